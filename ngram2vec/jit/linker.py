"""Link a kernel's object file into this process, and marshal arguments in Numba's calling convention."""

import ctypes
import functools
import os
import typing
from collections.abc import Callable
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numpy as np

ENTRY_SYMBOL = "ngram2vec_entry"
NULL_OWNER = 0, 0  # The `meminfo` and `parent` pointers that start Numba's array struct.

_engines: list[llvm.ExecutionEngine] = []  # Each engine owns the executable memory of a kernel.


class ObjectCode(NamedTuple):
    imports: list[str]  # The symbols to resolve in the C library.
    object_file: bytes


def flatten_argument(argument: Any, words: list[float]) -> object:
    """Append the machine words of `argument` to `words`, and return a hashable key for its type."""
    if isinstance(argument, np.ndarray):
        if not argument.flags.c_contiguous:
            raise ValueError("array arguments of a kernel must be C-contiguous")
        words += (
            *NULL_OWNER,
            argument.size,
            argument.itemsize,
            argument.ctypes.data,
            *argument.shape,
            *argument.strides,
        )
        return argument.dtype, argument.ndim
    if isinstance(argument, tuple):
        return tuple([flatten_argument(member, words) for member in argument])
    is_float = isinstance(argument, (float, np.floating))
    words.append(float(argument) if is_float else int(argument))
    return is_float


def link_kernel(
    code: ObjectCode, function: Callable[..., Any], words: list[float]
) -> Callable[[tuple[Any, ...], list[float]], Any] | None:
    """Return a caller for `code`, or None if a symbol is missing: LLVM would resolve it to a null pointer."""
    if not all(hasattr(ctypes.CDLL(None), name) for name in code.imports):
        return None
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), create_target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
    engine.finalize_object()
    if not (address := engine.get_function_address(ENTRY_SYMBOL)):
        return None
    _engines.append(engine)
    word_types = [ctypes.c_double if isinstance(word, float) else ctypes.c_int64 for word in words]
    native_function = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, *word_types)(address)
    return_type = function.__annotations__["return"]
    result_type = (ctypes.c_double if return_type is float else ctypes.c_int64) * max(
        1, len(typing.get_args(return_type))
    )

    def call_native(_: tuple[Any, ...], words: list[float]) -> Any:
        result, exception = result_type(), ctypes.c_void_p()
        if native_function(result, ctypes.byref(exception), *words) > 0:
            # A kernel returns an error status only under NUMBA_BOUNDSCHECK=1.
            raise IndexError(f"{function.__name__} indexed an array out of bounds")
        if return_type is None:
            return None
        return result[0] if return_type in (int, float) else tuple(result)

    return call_native


def create_target_machine() -> llvm.TargetMachine:
    name, features = get_target_cpu()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    relocation = "static" if target.name.startswith("x86") else "default"  # This matches Numba's execution engine.
    return target.create_target_machine(name, features, opt=3, reloc=relocation, codemodel="jitdefault", jit=True)


@functools.cache
def get_target_cpu() -> tuple[str, str]:
    """Return the name and features of the host CPU, or of the generic CPU if NUMBA_CPU_NAME requests it.

    Other values of NUMBA_CPU_NAME are ignored, because their code might not run on this host.
    """
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    if os.environ.get("NUMBA_CPU_NAME") in ("generic", "x86-64"):
        return "generic", ""
    try:
        return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list the CPU features on every platform.
        return llvm.get_host_cpu_name(), ""


@functools.cache
def is_bounds_check_enabled() -> bool:
    return os.environ.get("NUMBA_BOUNDSCHECK") == "1"
