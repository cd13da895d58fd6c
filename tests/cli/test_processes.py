"""Commands run as real processes, with pipes, terminals and signals."""

import os
import pty
import re
import signal
import subprocess
import sys
import time

import docopt
import pytest
from helpers import ENVIRONMENT, ROOT, list_directory_tree, read_file, run_shell, write_file

from ngram2vec.__main__ import COMMANDS

pytestmark = pytest.mark.process


def test_entry_points_agree_and_help_runs_without_numpy():
    assert (
        run_shell("ngram2vec svd2text -h").stdout
        == run_shell("svd2text -h").stdout
        == run_shell("python -m ngram2vec.svd2text -h").stdout
    )
    assert "closest is distance" in run_shell("ngram2vec distanse", status=2).stderr
    docopt_directory = os.path.dirname(docopt.__file__)
    os.symlink(docopt_directory, "docopt")  # -S disables site-packages, so only docopt is importable.
    for name in COMMANDS:
        assert "Usage:" in run_shell(f"PYTHONPATH=. python -S {ROOT}/ngram2vec/{name}.py --help").stdout


def test_pipes_and_files_produce_identical_output(stage_files):
    run_shell(
        "gzip < corpus.txt | corpus2pairs - <(cat corpus.txt | corpus2vocab - -) - | pairs2counts "
        "--make_vocab - w c - > n"
    )
    assert [*map(read_file, "wcn")] == [*map(read_file, ["words", "contexts", "counts"])]
    run_shell("counts2ppmi --cds 0.75 w c - piped < <(cat n); ppmi2svd --dim 10 piped piped; svd2text piped - > text")
    assert read_file("text") == read_file("vectors.txt")
    assert run_shell("cat text | ws_eval VECTORS - <(echo 't0w0 t0w1 9'; echo 't0w0 t1w1 1')").stdout.endswith(
        "\t1.000\n"
    )
    run_shell("pairs2sgns -j 1 --dim 4 pairs w c one; xz < pairs | pairs2sgns -j 1 --dim 4 - w c two")
    assert read_file("one.words") == read_file("two.words")


def test_corpus2vectors_accepts_non_seekable_input(corpus):
    run_shell(
        "run='corpus2vectors --dim 5'; $run corpus.txt a; cat corpus.txt | $run - b; "
        "$run <(bzip2 < corpus.txt) c; $run - d < corpus.txt"
    )
    assert len({read_file(f"{directory}/vectors.txt") for directory in "abcd"}) == 1


def test_invalid_utf8_in_large_compressed_file_reports_one_line_error(corpus):
    run_shell(
        "corpus2vocab corpus.txt warm; (printf '\\377'; for i in $(seq 200); do cat corpus.txt; done) | xz -0 > bad.xz"
    )
    assert re.fullmatch(
        r".*bad.xz:1: .*\n", run_shell("corpus2vocab -j 2 --memory_size 4 bad.xz vocab", status=1).stderr
    )


def test_output_is_independent_of_locale():
    write_file("corpus", "猫 吃 鱼")
    environment = ENVIRONMENT | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    run_shell(
        "corpus2vocab --min_count 1 corpus v; corpus2counts --win 1 corpus v w c n; counts2ppmi w c n p",
        env=environment,
    )
    assert read_file("n") == b"0 1 1\n0 2 1\n1 0 1\n2 0 1\n"
    assert (
        run_shell("echo 猫 | ngram2vec distance p; ngram2vec distance p 猫", env=environment).stdout
        == "猫\t鱼\t1.000\n猫\t吃\t0.000\n" * 2
    )


def test_outputs_can_be_fifos_and_devices(stage_files):
    run_shell("mkfifo w c; (cat w; cat c) > both & pairs2vocab pairs w c; wait")
    assert read_file("both") == read_file("words") + read_file("contexts")
    run_shell("echo first > log; corpus2vocab corpus.txt /dev/stdout >> log; pairs2vocab pairs /dev/null /dev/null")
    assert read_file("log") == b"first\n" + read_file("vocab")
    run_shell(
        "mkfifo fifo.npz; cat fifo.npz > n.npz & pairs2counts pairs words contexts fifo.npz; wait; "
        "counts2ppmi --cds 0.75 words contexts n.npz p"
    )
    assert read_file("p.npz") == read_file("ppmi.npz")
    assert "the input" in run_shell("corpus2vocab - corpus.txt < corpus.txt", status=2).stderr


@pytest.mark.parametrize("command", ["corpus2pairs corpus.txt vocab -", "yes t0w1 | ngram2vec distance svd"])
def test_broken_pipe_exits_silently(stage_files, command):
    run_shell("ngram2vec distance svd t0w1")
    assert run_shell(f"{command} | head -1", status=141).stderr == ""


def test_full_disk_preserves_existing_output(stage_files):
    original_tree, original_pairs = list_directory_tree(), read_file("pairs")
    assert re.fullmatch(
        r".*pairs: File too large\n",
        run_shell("ulimit -f 100; corpus2pairs --win 3 corpus.txt vocab pairs", status=1).stderr,
    )
    assert (list_directory_tree(), read_file("pairs")) == (original_tree, original_pairs)
    if os.path.exists("/dev/full"):
        assert "No space left" in run_shell("corpus2vocab corpus.txt - > /dev/full", status=1).stderr


@pytest.mark.parametrize(
    ("signal_number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_signal_preserves_existing_output_and_leaves_no_temporary_files(stage_files, signal_number, status):
    original_tree, original_pairs = list_directory_tree(), read_file("pairs")
    with subprocess.Popen(
        ["corpus2pairs", "-q", "-", "vocab", "pairs"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=ENVIRONMENT,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(read_file("corpus.txt") * 100)  # This exceeds the pipe buffer, so the job has started.
        process.stdin.flush()
        process.send_signal(signal_number)
        assert (process.wait(30), process.stderr.read()) == (status, b"")
    assert (list_directory_tree(), read_file("pairs")) == (original_tree, original_pairs)


def test_scratch_directory_is_removed_after_sigkill():
    program = (
        "import os; from ngram2vec.runtime.scratch import create_scratch_directory\n"
        "with create_scratch_directory('.') as directory: (directory / 'x').touch(); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == -9
    deadline = time.monotonic() + 30
    while os.listdir() and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not os.listdir()


def test_many_spills_stay_within_descriptor_limit(stage_files):
    write_file(
        "program.py",
        "import ngram2vec as n\nr = n.Resources(2, max_chunk_size=40)\n"
        "n.save_counts(n.count_corpus('parts', n.build_vocab('parts', resources=r), resources=r), 'w', 'c', 'n')",
    )
    run_shell("mkdir parts; split -l 10 corpus.txt parts/; ulimit -n 32; python program.py")
    assert read_file("n") == read_file("counts")


def test_prompt_and_progress_bar_appear_on_terminal(stage_files):
    def run_on_terminal(command, keystrokes=b""):
        master_fd, slave_fd = pty.openpty()
        with subprocess.Popen(
            ["bash", "-c", f"stty cols 100 rows 40; {command}"],
            stdin=slave_fd,
            stdout=slave_fd,
            stderr=slave_fd,
            env=ENVIRONMENT,
        ) as process:
            os.write(master_fd, keystrokes)
            assert process.wait(120) == 0
        output = os.read(master_fd, 1 << 16).decode()
        os.close(master_fd)
        os.close(slave_fd)
        return output

    output = run_on_terminal("ngram2vec distance --return_num 1 svd", b"t0w1x\nt3w1\nEXIT\n")
    assert re.search(r"close spellings: t0w1.*> .*t3w\d+\t0\.9", output, re.DOTALL)
    slow_command = "(for i in $(seq 30); do cat corpus.txt; sleep 0.08; done) | corpus2vocab -j 1 - out"
    assert "reading:" in run_on_terminal(slow_command)
    assert "reading:" not in run_shell(slow_command).stderr
