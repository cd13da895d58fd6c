"""The `kernel` and `helper` decorators, which compile functions on first use and load them from the cache afterwards.

Importing Numba takes longer than most commands, and uses 100 MB. It is therefore imported only to compile; later runs
link the cached object file with llvmlite alone. An invalid cache entry is recompiled, and code that cannot be linked is
called through Numba's dispatcher.
"""

import functools
import os
import sys
import threading
import typing
from collections.abc import Callable
from typing import Any

from ngram2vec.jit import cache, linker
from ngram2vec.runtime.report import log
lazy from ngram2vec.jit import compiler

# A caller takes the arguments of a kernel and their flattened machine words.
type KernelCaller = Callable[[tuple[Any, ...], list[float]], Any]

unregistered_helpers: list[Callable[..., Any]] = []  # The compiler removes each helper as it registers it.
_llvm_lock = threading.Lock()
os.register_at_fork(before=_llvm_lock.acquire, after_in_parent=_llvm_lock.release, after_in_child=_llvm_lock.release)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Register `function` as callable from kernels, into which it is inlined."""
    cache.record_source(function)
    _resolve_lazy_imports(function.__module__)
    unregistered_helpers.append(function)
    return function


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` once for each combination of argument types, and call it with the GIL released.

    The return annotation must be None, int, float or a tuple of ints.
    """
    cache.record_source(function)
    _resolve_lazy_imports(function.__module__)
    callers: dict[object, KernelCaller] = {}

    @functools.wraps(function)
    def call_kernel(*arguments: Any) -> Any:
        words: list[float] = []
        type_key = linker.flatten_argument(arguments, words)
        if type_key not in callers:
            with _llvm_lock:
                if type_key not in callers:
                    callers[type_key] = _load_kernel(function, arguments, type_key, words)
        return callers[type_key](arguments, words)

    return typing.cast(Function, call_kernel)


@functools.cache
def _resolve_lazy_imports(module_name: str) -> None:
    """Resolve the module's lazy import proxies. Numba reads the globals dict directly, which does not resolve them."""
    if module := sys.modules.get(module_name):
        for name in list(vars(module)):
            getattr(module, name)


def _load_kernel(
    function: Callable[..., Any], arguments: tuple[Any, ...], type_key: object, words: list[float]
) -> KernelCaller:
    key = cache.compute_key(function, type_key)
    if (code := cache.load_code(key)) and (caller := linker.link_kernel(code, function, words)):
        return caller
    _log_compilation()
    code = compiler.compile_kernel(function, arguments, unregistered_helpers)
    if code and (caller := linker.link_kernel(code, function, words)):
        if compiler.is_reproducible():
            cache.save_code(key, code)
        return caller
    return compiler.build_numba_caller(function, unregistered_helpers)


@functools.cache
def _log_compilation() -> None:
    directory = cache.find_trusted_directory()
    hint = (
        f"later runs load them from {directory}"
        if directory
        else "set NGRAM2VEC_CACHE to a directory that you own to cache them"
    )
    log.info(f"compiling kernels, which takes a few seconds; {hint}")
