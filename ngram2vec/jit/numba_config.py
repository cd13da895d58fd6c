"""Isolate kernel compilation from Numba's environment variables and from the global lazy import mode."""

import contextlib
import os
import sys
from collections.abc import Iterator

from ngram2vec.jit import linker

# These variables do not affect code generation, and Numba rejects changes to some of them once its threads start.
IGNORED_VARIABLES = "NUMBA_NUM_THREADS", "NUMBA_THREADING_LAYER", "NUMBA_CACHE_DIR", "NUMBA_CUDA"
CONFIGURATION_FILE = ".numba_config.yaml"


def _get_numba_variables() -> dict[str, str]:
    """Return the NUMBA_* environment variables that can affect code generation."""
    return {
        name: value
        for name, value in os.environ.items()
        if name.startswith("NUMBA_") and not name.startswith(IGNORED_VARIABLES)
    }


def _get_required_variables() -> dict[str, str]:
    required = {"NUMBA_CPU_NAME": "generic"} if linker.get_target_cpu() == ("generic", "") else {}
    if linker.is_bounds_check_enabled():
        required["NUMBA_BOUNDSCHECK"] = "1"
    if os.path.exists(CONFIGURATION_FILE):  # An environment variable overrides the file.
        required["NUMBA_DISABLE_JIT"] = "0"
    return required


# Numba freezes some settings on import, so they cannot be reset if the user's program has already imported it.
IS_ISOLATED = not os.path.exists(CONFIGURATION_FILE) and (
    "numba" not in sys.modules or _get_numba_variables() == _get_required_variables()
)


@contextlib.contextmanager
def use_default_config() -> Iterator[None]:
    """Import or call Numba with its default configuration, and restore the user's configuration afterwards."""
    actual, required = _get_numba_variables(), _get_required_variables()
    with contextlib.ExitStack() as stack:
        # Numba registers its implementations as side effects of imports, and cannot compile a lazy import proxy.
        if sys.get_lazy_imports() == "all":
            sys.set_lazy_imports("normal")
            stack.callback(sys.set_lazy_imports, "all")
        if actual != required:
            _replace_variables(actual, required)
            stack.callback(_replace_variables, required, actual)
        yield


def _replace_variables(old: dict[str, str], new: dict[str, str]) -> None:
    for name in old:
        del os.environ[name]
    os.environ.update(new)
    if configuration := sys.modules.get("numba.core.config"):
        configuration.reload_config()
