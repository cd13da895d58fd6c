"""The Hypothesis profile and the fixtures that all tests share."""

import importlib
import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from daemons import DaskDaemons
from fake_cupy import build_fake_cupy
from helpers import generate_topic_corpus, list_directory_tree, run_shell, write_file
from hypothesis import HealthCheck, settings

import ngram2vec

# NGRAM2VEC_FUZZ=20000 runs 20,000 random examples per property instead of 60 deterministic ones.
FUZZ_EXAMPLES = int(os.environ.get("NGRAM2VEC_FUZZ", "0"))
settings.register_profile(
    "ngram2vec",
    max_examples=FUZZ_EXAMPLES or 60,
    derandomize=not FUZZ_EXAMPLES,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("ngram2vec")


class CapturedOutput(NamedTuple):
    out: str
    err: str


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def data_directory():
    """The directory that contains the original toolkit's files and the public evaluation sets."""
    if "NGRAM2VEC_TEST_DATA" not in os.environ:
        pytest.skip("NGRAM2VEC_TEST_DATA is not set")
    return Path(os.environ["NGRAM2VEC_TEST_DATA"])


@pytest.fixture
def run_command(capfd):
    """A function that runs a command line in this process, asserts its exit status and returns its output."""

    def run_command(line, status=0):
        name, *arguments = shlex.split(line)
        capfd.readouterr()
        actual_status = importlib.import_module(f"ngram2vec.{name}").main.run(arguments)
        output = CapturedOutput(*capfd.readouterr())
        assert actual_status == status, output.err
        return output

    return run_command


@pytest.fixture
def assert_fails(run_command):
    """A function that asserts that a command prints one error with all `fragments`, and adds or deletes no file."""

    def assert_fails(line, *fragments, status=1):
        initial_paths = list_directory_tree()
        lines = [
            text
            for text in run_command(line, status).err.splitlines()
            if not re.search("compiling kernels| is read as ", text)
        ]
        assert len(lines) == 1
        assert all(fragment in lines[0] for fragment in ("error: ", *fragments)), lines[0]
        assert list_directory_tree() == initial_paths

    return assert_fails


@pytest.fixture
def gensim_python():
    """The path of a separate interpreter with gensim, which has no build for this Python version."""
    return os.environ.get("NGRAM2VEC_TEST_GENSIM") or pytest.skip("NGRAM2VEC_TEST_GENSIM names no Python with gensim")


@pytest.fixture
def query_gensim(gensim_python):
    """A function that loads a word2vec file in gensim as `model` and returns the value of `expression`."""

    def evaluate_expression(path, expression, binary=False):
        lines = [
            "import json",
            "from gensim.models import KeyedVectors",
            f"model = KeyedVectors.load_word2vec_format({path!r}, binary={binary})",
            f"print(json.dumps(({expression}), default=lambda array: array.tolist()))",
        ]
        program = write_file("query_gensim.py", "\n".join(lines))
        return json.loads(run_shell(f"{shlex.quote(gensim_python)} {program}").stdout)

    return evaluate_expression


@pytest.fixture(scope="session")
def text():
    return generate_topic_corpus()


@pytest.fixture
def corpus(text):
    return write_file("corpus.txt", text)


@pytest.fixture
def stage_files(run_command, corpus):
    """Run every pipeline stage on `corpus`, writing the outputs to the working directory."""
    run_command("corpus2vocab corpus.txt vocab")
    run_command("corpus2pairs corpus.txt vocab pairs")
    run_command("pairs2vocab pairs words contexts")
    run_command("pairs2counts pairs words contexts counts")
    run_command("counts2ppmi --cds 0.75 words contexts counts ppmi")
    run_command("ppmi2svd --dim 10 ppmi svd")
    run_command("svd2text svd vectors.txt")


@pytest.fixture
def install_fake_cupy(monkeypatch):
    if not shutil.which("c++"):
        pytest.skip("the fake CuPy module requires a C++ compiler")
    return lambda **options: monkeypatch.setitem(sys.modules, "cupy", build_fake_cupy(**options))


@pytest.fixture
def cuda_gpu():
    try:
        ngram2vec.Resources(device="cuda")
    except ngram2vec.Error as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    pytest.importorskip("distributed")
    with DaskDaemons(tmp_path_factory.mktemp("dask"), workers=2) as daemons:
        yield daemons


@pytest.fixture(params=["memory", "disk", "fake-gpu", "gpu", pytest.param("cluster", marks=pytest.mark.process)])
def backend_resources(request):
    """`Resources` for each backend. The CPU backend runs both in memory and with spilling."""
    if request.param == "cluster":
        with ngram2vec.Cluster(request.getfixturevalue("shared_cluster").address, max_chunk_size=20_000) as cluster:
            yield cluster
    elif request.param.endswith("gpu"):
        if request.param == "gpu":
            request.getfixturevalue("cuda_gpu")
        else:
            request.getfixturevalue("install_fake_cupy")()
        yield ngram2vec.Resources(device="cuda")
    else:
        yield ngram2vec.Resources(3, max_chunk_size=150 if request.param == "disk" else 10**9)
