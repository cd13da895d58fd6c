"""Real Dask scheduler and worker processes that listen only on the loopback interface."""

import json
import subprocess
import sys
import time

from helpers import ENVIRONMENT


class DaskDaemons:
    def __init__(self, directory, workers):
        self.directory, self.scheduler_file, self.workers = directory, str(directory / "scheduler.json"), []
        self._initial_worker_count = workers

    def __enter__(self):
        from distributed import Client

        self.scheduler = self._start_process("scheduler", "--port", "0")
        self.client = Client(scheduler_file=self.scheduler_file, set_as_default=False)
        with open(self.scheduler_file) as file:
            self.address = json.load(file)["address"]
        self.add_workers(self._initial_worker_count)
        return self

    def __exit__(self, *_):
        self.client.close(timeout=2)
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()

    def add_workers(self, count):
        expected_count = len(self.client.nthreads()) + count
        self.workers += [self._start_process("worker", "--nthreads", "1", "--no-nanny") for _ in range(count)]
        self.client.wait_for_workers(expected_count, timeout=60)

    def kill_worker(self):
        expected_count, worker = len(self.client.nthreads()) - 1, self.workers.pop(0)
        worker.kill()
        worker.wait()
        while len(self.client.nthreads()) > expected_count:
            time.sleep(0.02)

    def _start_process(self, role, *options):
        loopback_options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [
            sys.executable,
            "-m",
            "dask",
            role,
            "--scheduler-file",
            self.scheduler_file,
            *loopback_options,
            *options,
        ]
        environment = {**ENVIRONMENT, "DASK_TEMPORARY_DIRECTORY": str(self.directory)}
        return subprocess.Popen(
            command, cwd=self.directory, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
