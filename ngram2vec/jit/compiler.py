"""Compile a kernel with Numba into an object file that depends only on the C library."""

import functools
import typing
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from ngram2vec.jit import linker, numba_config
from ngram2vec.jit.linker import ObjectCode
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import Error
from ngram2vec.runtime.report import log

try:
    with numba_config.use_default_config():
        import numba
        from numba import types
        from numba.extending import register_jitable

        from ngram2vec.jit import lowering
except (ImportError, AttributeError) as error:
    raise Error(f"cannot compile kernels with the installed Numba ({error}); upgrade ngram2vec") from None

# Disabling the Numba runtime (NRT) removes reference counting from inner loops, and all NRT symbols from the output.
NUMBA_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
MAX_OPT_LEVEL = 3


def compile_kernel(
    function: Callable[..., Any], arguments: tuple[Any, ...], helpers: list[Callable[..., Any]]
) -> ObjectCode | None:
    """Return object code for the types of `arguments`, or None if the linker cannot call this Numba's output."""
    with numba_config.use_default_config():
        _register_helpers(helpers)
        return _emit_object_code(function, arguments) if _is_abi_supported() else None


def is_reproducible() -> bool:
    """Return whether Numba runs with the default configuration, so that other processes may reuse its output."""
    with numba_config.use_default_config():
        return numba_config.IS_ISOLATED and numba.config.OPT == MAX_OPT_LEVEL


def build_numba_caller(
    function: Callable[..., Any], helpers: list[Callable[..., Any]]
) -> Callable[[tuple[Any, ...], list[float]], Any]:
    """Return a caller that uses Numba's public dispatcher. Its code is not cached, so every process compiles it."""
    with numba_config.use_default_config():
        _register_helpers(helpers)
        dispatcher = numba.njit(nogil=True, **NUMBA_OPTIONS)(function)
    is_compiled = False

    def call_dispatcher(arguments: tuple[Any, ...], _: list[float]) -> Any:
        nonlocal is_compiled
        converted = _convert_argument(arguments)
        if not is_compiled:
            with numba_config.use_default_config():
                dispatcher.compile(tuple(map(numba.typeof, converted)))
            is_compiled = True
        return dispatcher(*converted)

    return call_dispatcher


def _register_helpers(helpers: list[Callable[..., Any]]) -> None:
    while helpers:
        register_jitable(forceinline=True, no_cpython_wrapper=True, **NUMBA_OPTIONS)(helpers.pop())


def _emit_object_code(function: Callable[..., Any], arguments: tuple[Any, ...]) -> ObjectCode | None:
    signature = _get_return_type(function.__annotations__["return"])(*map(_get_numba_type, arguments))
    try:
        dispatcher = numba.njit(signature, no_cpython_wrapper=True, **NUMBA_OPTIONS)(function)
        module = llvm.parse_assembly(dispatcher.inspect_llvm(signature.args))
        entry = module.get_function(dispatcher.overloads[signature.args].fndesc.llvm_func_name)
    except Exception as error:  # These calls use Numba internals. An error in the kernel recurs in the dispatcher.
        log.debug(f"{function.__name__} falls back to the Numba dispatcher: {error}")
        return None
    words: list[float] = []
    linker.flatten_argument(arguments, words)
    # The first two parameters are the pointers to the result and to the exception.
    expected = ["double" if isinstance(word, float) else "word" for word in (0, 0, *words)]
    actual = [_get_abi_type(str(argument.type)) for argument in entry.arguments]
    if actual != expected or not str(entry.global_value_type).startswith("i32 ("):
        return None
    entry.name = linker.ENTRY_SYMBOL
    declared = [symbol.name for symbol in (*module.functions, *module.global_variables) if symbol.is_declaration]
    imports = [name for name in declared if not name.startswith("llvm.")]
    return ObjectCode(imports, bytes(linker.create_target_machine().emit_object(module)))


def _get_abi_type(llvm_type: str) -> str:
    return "word" if llvm_type in ("ptr", "i64") else llvm_type


def _echo_arguments(integer: int, array: Array, real: float) -> tuple[int, int, int, int, int, int, int, int]:
    """Return the arguments as a kernel receives them. No array data is read, so an ABI mismatch cannot crash it."""
    address, (row_count, column_count) = int(array.ctypes.data), array.shape
    return integer, address, array.size, array.itemsize, row_count, column_count, array.strides[0], int(real)


@functools.cache
def _is_abi_supported() -> bool:
    """Test Numba's calling convention: the linked `_echo_arguments` must return the same values as in Python."""
    arguments = 11, np.zeros((3, 5), np.int16), 7.5
    words: list[float] = []
    linker.flatten_argument(arguments, words)
    code = _emit_object_code(_echo_arguments, arguments)
    caller = linker.link_kernel(code, _echo_arguments, words) if code else None
    try:
        is_supported = caller is not None and caller(arguments, words) == _echo_arguments(*arguments)
    except IndexError:
        is_supported = False
    if not is_supported:
        log.warning(f"Numba {numba.__version__} has an unsupported ABI, so every run compiles; upgrade ngram2vec")
    return is_supported


def _get_numba_type(argument: Any) -> types.Type:
    if isinstance(argument, np.ndarray):
        return lowering.UnsignedIndexArray(numba.from_dtype(argument.dtype), argument.ndim)
    if isinstance(argument, tuple):
        return types.NamedTuple([_get_numba_type(member) for member in argument], type(argument))
    return types.float64 if isinstance(argument, (float, np.floating)) else types.int64


def _convert_argument(argument: Any) -> Any:
    """Convert `argument` to the types of `_get_numba_type`: 64-bit scalars and writable arrays."""
    if isinstance(argument, np.ndarray):
        return argument if argument.flags.writeable else argument.copy()
    if isinstance(argument, tuple):
        members = map(_convert_argument, argument)
        return argument._make(members) if hasattr(argument, "_make") else tuple(members)
    return float(argument) if isinstance(argument, (float, np.floating)) else int(argument)


def _get_return_type(annotation: Any) -> types.Type:
    if members := typing.get_args(annotation):
        return types.UniTuple(types.int64, len(members))
    return {None: types.void, int: types.int64, float: types.float64}[annotation]
