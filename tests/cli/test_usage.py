"""Help texts, option parsing and usage errors."""

import importlib
import inspect
import re

import pytest
from helpers import read_file

import ngram2vec
from ngram2vec.__main__ import COMMANDS
from ngram2vec.runtime.options import Options

# The command-line interface, written out independently of the option classes. Scripts depend on every flag here.
COMMON_FLAGS = "jobs memory_size tmp_dir quiet help version"
READING_FLAGS = "encoding errors format text document token name_fields where metadata join numbers unwrap"
CORPUS_FLAGS = f"{READING_FLAGS} clean phrases phrase_list"
CONTEXT_FLAGS = (
    "feature win sub dynamic_win dirty overlap ngram_word ngram_context chars ngram_char_low ngram_char_up position "
    "seed"
)
METHOD_FLAGS = (
    f"method min_count max_length max_vocab {CONTEXT_FLAGS} weight weighted_sub sampled_sub cds measure smoothing "
    "dim neg solver tol device sweeps w+c eig spelling iters rate negative x_max"
)
VECTOR_FLAGS = "w+c eig encoding errors neg"
EXPECTED_FLAGS = {
    "corpus2vectors": f"{METHOD_FLAGS} prior bootstrap unit {CORPUS_FLAGS} id scheduler force",
    "clean_corpus": f"{READING_FLAGS} id phrases phrase_list force",
    "corpus2phrases": f"min_count threshold {CORPUS_FLAGS} id scheduler force",
    "change": (
        "by step groups unit min_count permutations neighbours top win seed words targets columns plot "
        "reference control model "
        f"{CORPUS_FLAGS} force"
    ),
    "keywords": f"by step groups unit permutations seed min_count top words plot {CORPUS_FLAGS} force",
    "axis": f"positive negative words plot by step groups unit permutations seed top win {CORPUS_FLAGS} id force",
    "collocates": f"win min_count sort top by step words_vocab contexts_vocab {CORPUS_FLAGS}",
    "examples": f"near win top width fields kwic sort {READING_FLAGS} id clean",
    "explore": (
        f"output title max_words passages fields by step groups unit min_count seed {READING_FLAGS} id clean force"
    ),
    "corpus2vocab": f"ngram min_count max_length max_vocab {CORPUS_FLAGS} id scheduler force",
    "corpus2pairs": f"{CONTEXT_FLAGS} threads_num {CORPUS_FLAGS} id force",
    "pairs2vocab": "force",
    "pairs2counts": "make_vocab force",
    "corpus2counts": f"{CONTEXT_FLAGS} weight weighted_sub {CORPUS_FLAGS} id scheduler force",
    "counts2ppmi": "cds measure smoothing force",
    "ppmi2svd": "dim neg solver tol device scheduler force",
    "refine_svd": "dim neg sweeps device force",
    "svd2text": "w+c eig spelling dim binary force",
    "pairs2sgns": "dim iters rate seed negative force",
    "counts2glove": "dim iters rate seed x_max force",
    "distance": f"return_num ngram contexts guess {VECTOR_FLAGS} device",
    "ws_eval": f"json keep_case columns {VECTOR_FLAGS}",
    "analogy_eval": f"all_known device json keep_case columns {VECTOR_FLAGS}",
    "sweep": f"similarity analogy all_known {METHOD_FLAGS} {CORPUS_FLAGS} id force",
    "align": f"min_count targets columns top frequency neighbours save base_vocab other_vocab {VECTOR_FLAGS} force",
    "plot": f"neighbours {VECTOR_FLAGS} force",
    "convert": f"to from words_vocab contexts_vocab {VECTOR_FLAGS} force",
    "merge": "output allow_different force",
    "info": f"json {READING_FLAGS} id clean",
    "update": "top encoding errors format text document token name_fields where metadata join id device",
    "claim": "force",
    "warmup": "",
}


@pytest.mark.parametrize("name", COMMANDS)
def test_command_has_help_version_and_usage_errors(run_command, assert_fails, name):
    assert re.search(rf"\nExample:\n .*{name}", run_command(f"{name} --help").out)
    assert run_command(f"{name} --version").out == f"ngram2vec {ngram2vec.__version__}\n"
    assert_fails(f"{name} --frobnicate", "no option --frobnicate", status=2)
    assert_fails(f"{name} {'extra' * (name == 'warmup')}", "expected ", status=2)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("corpus2vocab --min-count 5 a b", "closest is --min_count"),
        ("corpus2pairs --ngram 2 a b c", "could be --ngram_word or"),
        ("corpus2vocab -j 1 --jobs=2 a b", "--jobs is given twice"),
        ("corpus2vocab --min_count ten a b", "an integer, not 'ten'"),
        ("corpus2vocab a b --ngram", "--ngram requires argument"),
        ("corpus2vocab -j 0 a b", "--jobs must be from 1"),
        ("corpus2vocab --tmp_dir nowhere a b", "--tmp_dir nowhere"),
        ("pairs2counts - - c n", "only one input"),
        ("counts2ppmi w c n -", "needs a path prefix"),
        ("counts2ppmi --cds -1 w c n p", "--cds"),
        ("corpus2pairs --threads_num 2 a b -", "--jobs"),
    ],
)
def test_usage_error_names_cause(assert_fails, command, cause):
    open("a", "w").close()
    assert_fails(command, cause, status=2)


def test_option_arity_is_consistent_across_commands():
    takes_value = {}
    for name in COMMANDS:
        usage = importlib.import_module(f"ngram2vec.{name}").USAGE
        for option, value in re.findall(r"^  (--[\w+]+)( \w+)?", usage, re.MULTILINE):
            assert takes_value.setdefault(option, bool(value)) == bool(value), f"{name} {option}"


def test_convert_accepts_abbreviated_vocab_options(run_command, stage_files):
    run_command("convert --from counts --words_vocab words --contexts_vocab contexts --to triples counts full")
    run_command("convert --from counts --words words --contexts contexts --to triples counts short")
    assert read_file("full") == read_file("short")
    assert read_file("full").startswith(b"t")


def test_summary_line_is_logged_unless_quiet(run_command, corpus):
    assert run_command("corpus2vocab -q --min 1 corpus.txt vocab") == ("", "")
    assert re.fullmatch(
        r"corpus2vocab: 320 entries for 36,000 occurrences, .* lines in [\d.]+ s\n",
        run_command("corpus2vocab corpus.txt vocab").err,
    )


@pytest.mark.parametrize("name", COMMANDS)
def test_help_lists_expected_options(run_command, name):
    help_text = run_command(f"{name} --help").out
    flags = re.findall(r"^  (?:-\w(?: \w+)?, )?--([\w+]+)", help_text, re.MULTILINE)
    assert sorted(flags) == sorted(f"{EXPECTED_FLAGS[name]} {COMMON_FLAGS}".split())
    assert max(map(len, help_text.splitlines())) <= 120


class CallInterceptedError(Exception):
    """Stops a command at the call under test. `args[0]` is the arguments of that call, by parameter name."""


def flatten_arguments(arguments):
    """Return `arguments` with `**kwargs`, option objects, corpus options and resources expanded into their fields."""
    fields = {}
    for name, value in arguments.items():
        match value:
            case dict():
                fields |= value
            case Options():
                fields |= value.to_dict()
            case ngram2vec.Corpus():
                fields |= value.options.to_dict()
            case ngram2vec.Resources():
                fields |= {"jobs": value.jobs, "budget": value.budget}
            case _:
                fields[name] = value
    return fields


@pytest.mark.parametrize(
    ("command", "function_name", "expected"),
    [
        ("corpus2vocab -j 3 --memory_size 2 corpus.txt out", "build_vocab", {"jobs": 3, "budget": 2 * 10**9}),
        ("corpus2vocab --ngram 2 --max_vocab=7 corpus.txt out", "build_vocab", {"ngram": 2, "max_vocab": 7}),
        ("corpus2vocab --clean --numbers drop corpus.txt out", "build_vocab", {"clean": True, "numbers": "drop"}),
        ("corpus2phrases --threshold 0.25 corpus.txt out", "find_phrases", {"threshold": 0.25}),
        ("corpus2pairs --win 4 --threads_num 2 corpus.txt vocab out", "write_pairs", {"win": 4, "files": 2}),
        ("corpus2counts --sub 1e-3 --dirty corpus.txt vocab w c n", "count_corpus", {"sub": 1e-3, "dirty": True}),
        ("counts2ppmi --cds 0.5 --measure cca words contexts counts out", "weigh", {"cds": 0.5, "measure": "cca"}),
        ("ppmi2svd --dim 7 --neg 2 --tol 0.01 ppmi out", "factorize", {"dim": 7, "neg": 2, "tol": 0.01}),
        ("refine_svd --sweeps 5 counts ppmi svd out", "refine", {"sweeps": 5}),
        ("svd2text --binary svd out", "save_vectors", {"file_format": "binary"}),
        ("pairs2sgns --negative 9 --seed 4 pairs words contexts out", "train_sgns", {"negative": 9, "seed": 4}),
        ("counts2glove --x_max 3 --iters 2 words contexts counts out", "train_glove", {"x_max": 3, "iters": 2}),
        ("merge --allow_different win --output out words contexts counts", "merge_counts", {"allow_different": "win"}),
        ("convert --from scipy --to sparse --force ppmi x", "convert_file", {"source_format": "scipy", "force": True}),
        ("distance --w+c --eig 0 svd t0w0", "load_vectors", {"add_contexts": True, "eig": 0}),
        ("align --eig 1 svd svd", "load_vectors", {"eig": 1}),
        ("ws_eval --keep_case SVD svd pairs", "evaluate_similarity", {"keep_case": True}),
        ("analogy_eval --all_known SVD svd pairs", "evaluate_analogies", {"all_known": True}),
        ("collocates --top 3 --words_vocab words counts t0w0", "find_collocates", {"top": 3, "words_vocab": "words"}),
        ("examples --near t0w1 --width 30 corpus.txt t0w0", "find_examples", {"near": "t0w1", "width": 30}),
        ("change --permutations 999 corpus.txt pairs", "measure_change", {"permutations": 999}),
        (
            "sweep --win 2,5 --analogy a --analogy b corpus.txt out",
            "sweep_settings",
            {"win": [2, 5], "analogy": ["a", "b"]},
        ),
    ],
)
def test_option_reaches_api_function(run_command, stage_files, monkeypatch, command, function_name, expected):
    signature = inspect.signature(getattr(ngram2vec, function_name))

    def intercept_call(*args, **kwargs):
        raise CallInterceptedError(signature.bind(*args, **kwargs).arguments)

    monkeypatch.setattr(ngram2vec, function_name, intercept_call)
    with pytest.raises(CallInterceptedError) as caught:
        run_command(command)
    actual = flatten_arguments(caught.value.args[0])
    assert {name: actual.get(name) for name in expected} == expected


def test_stage_defaults_match_original_toolkit(run_command):
    for name, defaults in {
        "corpus2vocab": {"ngram": 1, "min_count": 10, "max_length": 50},
        "corpus2pairs": {"win": 2, "sub": 0, "ngram_word": 1, "ngram_context": 1},
        "counts2ppmi": {"cds": 1},
        "ppmi2svd": {"dim": 300, "neg": 1},
        "ws_eval": {"neg": 1, "eig": 0.5},
    }.items():
        help_defaults = dict(re.findall(r"--(\w+) .*\[default: (.*?)\]", run_command(f"{name} --help").out))
        assert {key: float(help_defaults[key]) for key in defaults} == defaults


def test_axis_reads_a_directory_without_a_record(run_command, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/vectors.txt").write_text("3 2\nship 1 0\nboat 3 4\nking 0 2\n")
    arguments = "axis --positive ship --negative king"
    assert run_command(f"{arguments} out").out == run_command(f"{arguments} out/vectors.txt").out
