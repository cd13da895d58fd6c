import importlib.metadata
import math
import os
import pwd
import shutil
from pathlib import Path

import pytest
from helpers import ENVIRONMENT, ROOT, read_file, run_shell, write_file

from ngram2vec.jit import cache
from ngram2vec.jit.loader import kernel

pytestmark = pytest.mark.process

PROGRAM = """
import sys, numpy as np
from ngram2vec.kernels.hash_table import add_at
totals = np.zeros(2)
add_at(totals, np.array([1, {}]), np.array([0.5, 2.0]))
print(totals.tolist(), "numba" in sys.modules)
"""


def test_cache_hit_skips_numba_import_and_corrupt_entry_is_recompiled():
    write_file("program.py", PROGRAM.format(1))
    command = "NGRAM2VEC_CACHE=cache python program.py"
    assert [run_shell(command).stdout for _ in range(2)] == ["[0.0, 2.5] True\n", "[0.0, 2.5] False\n"]
    (cached,) = Path("cache").iterdir()
    write_file(cached, read_file(cached)[:200])
    assert [run_shell(command).stdout for _ in range(2)] == ["[0.0, 2.5] True\n", "[0.0, 2.5] False\n"]


def test_boundscheck_variable_raises_index_error():
    write_file("program.py", PROGRAM.format(2))
    assert (
        "IndexError: add_at"
        in run_shell("NUMBA_BOUNDSCHECK=1 NGRAM2VEC_CACHE=cache python program.py", status=1).stderr
    )


def test_concurrent_jobs_share_cold_cache_and_temporary_directory(corpus):
    os.mkdir("tmp")
    job = "corpus2vocab --tmp_dir tmp corpus.txt"
    log = run_shell(f"export NGRAM2VEC_CACHE=cache; {job} first & {job} second; wait $!; {job} third").stderr
    assert log.count("compiling kernels") == 2
    assert read_file("first") == read_file("second") == read_file("third")
    assert not os.listdir("tmp")


def test_command_runs_without_writable_cache_directory(corpus):
    environment = {name: value for name, value in ENVIRONMENT.items() if "CACHE" not in name} | {"HOME": os.devnull}
    assert run_shell("corpus2vocab corpus.txt - | wc -l", env=environment).stdout.strip() == "320"


COMPILED, LOADED = "[0.0, 2.5] True\n", "[0.0, 2.5] False\n"


def run_program(variables="", prelude=""):
    """Run PROGRAM after `prelude` with the environment assignments `variables`, and return its output."""
    write_file("program.py", prelude + PROGRAM.format(1))
    return run_shell(f"unset NUMBA_BOUNDSCHECK; NGRAM2VEC_CACHE=cache {variables} python program.py").stdout


def test_numba_variables_do_not_affect_result_or_cache():
    assert run_program("NUMBA_OPT=0 NUMBA_DISABLE_JIT=1 NUMBA_DUMP_IR=1 NUMBA_CPU_NAME=nonsense") == COMPILED
    (entry,) = Path("cache").iterdir()
    code = read_file(entry)
    entry.unlink()
    assert run_program("NUMBA_OPT=0", prelude="import numba; numba.njit(lambda: 0)()") == COMPILED
    assert not os.listdir("cache")
    assert run_program() == COMPILED
    assert len(read_file(entry)) == len(code)


def test_cold_cache_is_populated_with_global_lazy_imports():
    program = """
import sys
from ngram2vec.core import strings
ids = strings.StringTable().add(strings.encode_strings("aba"))
print(ids.tolist(), "numba" in sys.modules, sys.get_lazy_imports())
"""
    command = f"PYTHON_LAZY_IMPORTS=all NGRAM2VEC_CACHE=cache python {write_file('program.py', program)}"
    assert [run_shell(command).stdout for _ in range(2)] == ["[0, 1, 0] True all\n", "[0, 1, 0] False all\n"]


def test_world_writable_cache_is_not_loaded():
    run_program()
    (entry,) = Path("cache").iterdir()
    entry.chmod(0o666)
    assert [run_program(), run_program()] == [COMPILED, LOADED]
    Path("cache").chmod(0o777)
    assert [run_program(), run_program()] == [COMPILED, LOADED]
    assert Path(f"cache/user-{os.geteuid()}", entry.name).exists()


def test_cache_directory_is_not_created_without_home_directory(monkeypatch):
    for name in ("HOME", "NGRAM2VEC_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    assert cache.find_trusted_directory.__wrapped__() is None
    assert not os.listdir()


@pytest.fixture
def isolated_cache(monkeypatch):
    os.mkdir("cache", 0o755)
    monkeypatch.setattr(cache, "find_trusted_directory", lambda: Path("cache"))


def multiply_by_two(number: int) -> int:
    return 2 * number


def multiply_by_three(number: int) -> int:
    return 3 * number


def compute_gamma(number: float) -> float:
    return math.gamma(number)


def test_swapped_or_unlinkable_cache_entries_are_recompiled(isolated_cache):
    assert (kernel(multiply_by_two)(5), kernel(multiply_by_three)(5)) == (10, 15)
    first, second = sorted(Path("cache").iterdir())
    contents = read_file(first), read_file(second)
    write_file(first, contents[1]), write_file(second, contents[0])
    assert (kernel(multiply_by_two)(5), kernel(multiply_by_three)(5)) == (10, 15)
    code = cache.load_code(second.stem)
    for corrupt in (
        code._replace(object_file=code.object_file.replace(b"ngram2vec_entry", b"ngram2vec_other")),
        code._replace(imports=["no_such_symbol"]),
    ):
        cache.save_code(second.stem, corrupt)
        assert kernel(multiply_by_two)(5) == 10
        assert cache.load_code(second.stem) != corrupt


def test_kernel_with_numba_runtime_symbol_runs_uncached(isolated_cache):
    assert [kernel(compute_gamma)(5.0), kernel(compute_gamma)(4.0)] == [24, 6]
    assert not os.listdir("cache")


def test_build_id_depends_on_numba_version(monkeypatch):
    assert importlib.metadata.version("numba").encode() in cache._read_numba_version()
    build_id = cache._get_build_id.__wrapped__()
    monkeypatch.setattr(cache, "_read_numba_version", lambda: b"99")
    assert cache._get_build_id.__wrapped__() != build_id


def test_abi_mismatch_falls_back_to_numba_dispatcher(corpus):
    write_file(
        "program.py",
        """
import sys, numpy as np, ngram2vec
from ngram2vec.jit import linker
flatten_argument = linker.flatten_argument

def flatten_swapped(argument, words):
    first = len(words)
    type_key = flatten_argument(argument, words)
    if isinstance(argument, np.ndarray):
        words[first], words[first + 4] = words[first + 4], words[first]
    return type_key

linker.flatten_argument = flatten_swapped
print(ngram2vec.build_vocab("corpus.txt").describe())
""",
    )
    result = run_shell("NGRAM2VEC_CACHE=cache python program.py")
    assert (result.stdout, os.listdir("cache")) == (
        "320 entries for 36,000 occurrences, keeping 100.0% of the 36,000 tokens in 3,000 lines\n",
        [],
    )
    assert "every run compiles" in result.stderr


def test_sources_replaced_at_runtime_do_not_leave_stale_cache_entries():
    shutil.copytree(ROOT / "ngram2vec", "ngram2vec", ignore=shutil.ignore_patterns("__pycache__"))
    edit = "p = Path('ngram2vec/kernels/hash_table.py'); "
    edit += "p.write_text(p.read_text().replace('{}= amounts', '{}= amounts'))\n"
    imports = "from pathlib import Path\nimport ngram2vec.{}\n"
    assert run_program(prelude=imports.format("kernels.hash_table") + edit.format("+", "-")) == COMPILED
    assert run_program() == "[0.0, -2.5] True\n"
    assert (
        run_program(
            "PYTHONDONTWRITEBYTECODE=1",
            imports.format("jit.loader")
            + edit.format("-", "+")
            + "__import__('shutil').rmtree('ngram2vec/kernels/__pycache__', True)",
        )
        == COMPILED
    )


def test_command_script_imports_its_package_with_global_lazy_imports():
    shutil.copytree(ROOT / "ngram2vec", "clone/ngram2vec", ignore=shutil.ignore_patterns("__pycache__"))
    write_file("clone/ngram2vec/__init__.py", '__version__ = "of the clone"')
    output = run_shell("PYTHON_LAZY_IMPORTS=all python clone/ngram2vec/info.py --version").stdout
    assert output == "ngram2vec of the clone\n"
