"""Run a command on one thread, and print as JSON the CPU seconds of each step that more cores cannot shorten.

Usage: serial.py COMMAND ARGUMENT...

Each step has three figures: its total, the part outside thread pool tasks, and the part inside tasks that holds the
GIL. A write that would overlap the next step counts as a task, and is listed as a step of its own. SIGPROF samples the
process by CPU time, so other load on the machine has little effect, and time spent waiting for a disk is omitted.
"""

import contextlib
import ctypes
import importlib
import json
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import llvmlite.binding as llvm

SAMPLE_SECONDS = 0.001
OTHER_STEP, TOTAL_STEP = "startup and exit", "total"
# A Python signal handler runs only once its thread holds the GIL, so this one is native. It increments
# counters[2 * in_task + holds_gil]; a thread has a thread state only while it holds the GIL.
HANDLER_IR = """
define void @count_sample(i32 %signal) {{
  %thread_state = call ptr inttoptr (i64 {get_thread_state} to ptr)()
  %holds_gil = icmp ne ptr %thread_state, null
  %in_task = load volatile i64, ptr inttoptr (i64 {in_task} to ptr)
  %column = zext i1 %holds_gil to i64
  %counter = getelementptr [2 x i64], ptr inttoptr (i64 {counters} to ptr), i64 %in_task, i64 %column
  atomicrmw add ptr %counter, i64 1 monotonic
  ret void
}}
"""


class SerialProfiler:
    def __init__(self) -> None:
        self.in_task, self.counters = ctypes.c_int64(), (ctypes.c_int64 * 4)()
        self.step = OTHER_STEP
        self.steps: dict[str, list[float]] = {}  # Step name -> [total, outside tasks, in tasks under the GIL].
        self._recorded_seconds = 0.0

    def start_sampling(self) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        source = HANDLER_IR.format(
            get_thread_state=ctypes.cast(ctypes.pythonapi.PyThreadState_GetUnchecked, ctypes.c_void_p).value,
            in_task=ctypes.addressof(self.in_task),
            counters=ctypes.addressof(self.counters),
        )
        machine = llvm.Target.from_default_triple().create_target_machine()
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(source), machine)
        ctypes.CDLL(None).signal(signal.SIGPROF, ctypes.c_void_p(self._engine.get_function_address("count_sample")))
        signal.setitimer(signal.ITIMER_PROF, SAMPLE_SECONDS, SAMPLE_SECONDS)

    def switch_step(self, name: str) -> None:
        """Charge the CPU time since the last call to the current step, and make `name` the current step."""
        counters, self.counters[:] = list(self.counters), [0] * 4
        seconds, sample_count = time.process_time() - self._recorded_seconds, sum(counters)
        self._recorded_seconds += seconds
        fractions = [1, 1 - self.in_task.value, 0]
        if sample_count:
            fractions[1:] = sum(counters[:2]) / sample_count, counters[3] / sample_count
        previous = self.steps.get(self.step, [0.0] * 3)
        self.steps[self.step] = [old + seconds * fraction for old, fraction in zip(previous, fractions, strict=True)]
        self.step = name

    @contextlib.contextmanager
    def measure_step(self, name: str) -> Iterator[None]:
        outer_step = self.step
        self.switch_step(name)
        yield
        self.switch_step(outer_step)

    def run_task(self, task: Callable[..., Any], *arguments: Any) -> Any:
        was_in_task, self.in_task.value = self.in_task.value, 1
        result = task(*arguments)
        self.in_task.value = was_in_task
        return result

    def patch_package(self) -> None:
        from ngram2vec.pipeline.run import PipelineRun
        from ngram2vec.pipeline.workspace import Workspace
        from ngram2vec.runtime.executor import BackgroundQueue, ThreadPool

        original_run_step = PipelineRun._run_step

        def run_step(run: PipelineRun, step: Any) -> None:
            with self.measure_step(step.name):
                original_run_step(run, step)

        def run_background_job(_queue: BackgroundQueue, job: Callable[[], None]) -> None:
            with self.measure_step(f"{self.step}, background write"):
                self.run_task(job)

        def iter_results(_pool: ThreadPool, task: Callable[[Any], Any], items: Iterable[Any], **_: int) -> Any:
            return (self.run_task(task, item) for item in items)

        PipelineRun._run_step, BackgroundQueue.submit = run_step, run_background_job
        ThreadPool._iter_results, Workspace.can_write_in_background = iter_results, lambda *_: True


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    profiler = SerialProfiler()
    profiler.start_sampling()
    profiler.patch_package()
    status = importlib.import_module(f"ngram2vec.{sys.argv[1]}").main.run(["--jobs", "1", *sys.argv[2:]])
    signal.setitimer(signal.ITIMER_PROF, 0)
    profiler.switch_step(OTHER_STEP)
    print(json.dumps(profiler.steps | {TOTAL_STEP: list(map(sum, zip(*profiler.steps.values(), strict=True)))}))
    sys.exit(status)
