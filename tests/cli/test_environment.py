"""Behaviour under external conditions: forks, closed streams, terminals and resource limits."""

import io
import os
import pickle
import pstats
import pty
import subprocess
import threading
import time
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import ENVIRONMENT, get_matrix_entries, read_file, run_shell, write_file

import ngram2vec
from ngram2vec import Resources, Vectors
from ngram2vec.runtime import report

FORK_SCRIPT = """
import multiprocessing, ngram2vec
context = multiprocessing.get_context("fork")

def find_nearest(word):
    return vectors.most_similar(word, topn=1)[0][0]

def iter_lines():
    global pool  # The pool must outlive the generator.
    pool = context.Pool(2)
    yield from pool.imap(str.lower, open("corpus.txt"), 500)

vectors = ngram2vec.embed(iter_lines(), "out", dim=8, resources=ngram2vec.Resources(2, max_chunk_size=500))
ngram2vec.embed(iter_lines(), dim=8)
ngram2vec.embed("corpus.txt", "out", dim=8)
expected = find_nearest("t0w0")
with context.Pool(2) as forked:
    print(forked.map(find_nearest, ["t0w0"] * 4) == [expected] * 4)
"""


@pytest.mark.process
def test_forked_pools_work_during_and_after_a_job(corpus):
    assert run_shell(f"python {write_file('program.py', FORK_SCRIPT)}", timeout=120).stdout == "True\n"


def test_spilled_results_pickle_and_own_no_threads(corpus):
    resources = Resources(2, max_chunk_size=100)
    counts = ngram2vec.count_corpus(corpus, ngram2vec.build_vocab(corpus), resources=resources)
    factors = ngram2vec.factorize(ngram2vec.ppmi(counts), dim=8, resources=resources)
    vectors = factors.vectors(resources=resources)
    pickled = pickle.dumps((counts, factors, vectors, resources))
    expected = get_matrix_entries(counts), factors.ut.tolist(), vectors.most_similar("t0w0"), resources
    del counts, factors, vectors
    counts, factors, vectors, resources = pickle.loads(pickled)
    assert (get_matrix_entries(counts), factors.ut.tolist(), vectors.most_similar("t0w0"), resources) == expected
    thread_count = threading.active_count()
    instances = [Vectors.of("ab", np.eye(2), Resources(2)) for _ in range(500)]
    assert all(instance.most_similar("a") for instance in instances)
    assert threading.active_count() <= thread_count + 2


@pytest.mark.process
def test_commands_handle_closed_streams_and_profiler(stage_files):
    run_shell("corpus2vocab corpus.txt a 2>&-; corpus2vocab corpus.txt b <&- >&-")
    assert read_file("a") == read_file("b") == read_file("vocab")
    for command in ("corpus2vocab - v <&-", "corpus2vocab corpus.txt - >&-", "ngram2vec distance svd t0w0 >&-"):
        assert run_shell(command, status=1).stderr.endswith("error: standard input or output is closed\n")
    run_shell("python -m cProfile -o profile -m ngram2vec.corpus2vocab corpus.txt c")
    assert any(name == "build_vocab" for _, _, name in pstats.Stats("profile").stats)


def test_help_abbreviations_and_double_dash_are_parsed(run_command, corpus):
    for flags in ("--he", "-qh", "--min 3 --hel", "--unknown -h"):
        assert "Usage:" in run_command(f"corpus2vocab {flags} corpus.txt vocab").out
    assert run_command("corpus2vocab --vers corpus.txt vocab").out.startswith("ngram2vec ")
    assert not os.path.exists("vocab")
    run_command("corpus2vocab -qj1 -- corpus.txt -h")
    assert read_file("-h").startswith(b"t")


@pytest.mark.process
def test_exit_on_piped_input_is_a_query():
    write_file("vectors", "EXIT 1 0\ndoor 1 1\n")
    assert (
        run_shell("printf 'EXIT\\ndoor\\n' | ngram2vec distance vectors").stdout
        == "EXIT\tdoor\t0.707\ndoor\tEXIT\t0.707\n"
    )


@pytest.mark.process
def test_default_budget_respects_address_space_limit(corpus):
    program = "import ngram2vec; print(ngram2vec.Resources().budget)"
    assert int(run_shell(f"ulimit -v 2000000; python -c '{program}'").stdout) < 1.1e9
    run_shell("ulimit -v 2000000; corpus2vectors -j 64 --dim 8 corpus.txt out")


def test_blocking_on_fifo_is_logged(run_command, monkeypatch):
    monkeypatch.setattr(report, "WAIT_NOTICE_SECONDS", 0.01)
    os.mkfifo("in"), os.mkfifo("out")
    ngram2vec.build_vocab(["a"], min_count=1)

    def simulate_slow_peer():
        time.sleep(0.3)
        with open("in", "w") as pipe:
            time.sleep(0.3)
            pipe.write("a a a a a a a a a a\n")
        time.sleep(0.6)
        read_file("out")

    threading.Thread(target=simulate_slow_peer, daemon=True).start()
    stderr = run_command("corpus2vocab in out").err
    assert all(f"waiting for {target}" in stderr for target in ("a writer of in", "input from in"))


UNSAFE_TOKENS = ['"quote', "=SUM(A1)", "@cmd(1)", "\x1b]0;title\x07", "a\ufffeb", "-ing", "plain"]


@pytest.fixture
def unsafe_vectors():
    ngram2vec.save_vectors(
        Vectors.of(UNSAFE_TOKENS, np.random.default_rng(0).random((len(UNSAFE_TOKENS), 3))), "vectors"
    )


def test_tokens_are_escaped_in_tsv(run_command, unsafe_vectors):
    pandas = pytest.importorskip("pandas")
    expected = {f"'{token}" if token[0] in "=@" else token for token in UNSAFE_TOKENS}
    for command, column in (("distance vectors plain", 1), ("align --neighbours 2 vectors vectors", 0)):
        table = pandas.read_csv(io.StringIO(run_command(command).out), sep="\t", header=None)
        assert {*table[column], "plain"} == expected


def test_tokens_are_escaped_in_svg(run_command, unsafe_vectors):
    pytest.importorskip("matplotlib")
    run_command("plot map vectors map.svg plain")
    assert ElementTree.parse("map.svg").getroot().tag.endswith("svg")


@pytest.mark.process
@pytest.mark.parametrize(
    "command",
    ["distance vectors plain", "convert --to text vectors -", "distance vectors ]0;title", "align vectors vectors"],
)
def test_control_characters_are_escaped_on_terminal(unsafe_vectors, command):
    master_fd, slave_fd = pty.openpty()
    subprocess.run(["ngram2vec", *command.split()], stdout=slave_fd, stderr=slave_fd, env=ENVIRONMENT, check=False)
    output = os.read(master_fd, 1 << 16)
    os.close(master_fd), os.close(slave_fd)
    assert b"\\x1b]0;title\\x07" in output
    assert b"\x1b" not in output
