import json

import numpy as np
import pytest
import reference
from helpers import make_labelled_matrix, make_labels, write_file
from scipy import stats

import ngram2vec
from ngram2vec import Resources, Vectors
from ngram2vec.core.vectors import build_sparse_vectors

COSINES = np.array([1, 0.1, 0.2, 0.3])
VECTORS = Vectors.of(["a", "b", "c", "Oslo", "zero"], [*np.stack([COSINES, np.sqrt(1 - COSINES**2)], axis=1), [0, 0]])


def generate_random_space(is_dense, resources):
    generator = np.random.default_rng(0)
    words = [*make_labels(150), "w1@$w2"]
    rows = (
        generator.normal(size=(151, 12))
        if is_dense
        else generator.random((151, 40)) * (generator.random((151, 40)) < 0.4)
    )
    if is_dense:
        return words, rows, Vectors.of(words, rows, resources)
    return (
        words,
        rows,
        build_sparse_vectors(
            ngram2vec.LabelledMatrix.from_scipy(rows, words, make_labelled_matrix(rows).contexts, "weights"), resources
        ),
    )


@pytest.mark.parametrize(
    "text",
    [
        "a b 3\na c 8\na Oslo 12\n",
        "\ufeff# a comment\r\nWord 1\tWord 2\tHuman (mean)\r\n\r\nA\tB\t3\r\na\tc\t8\r\na\toslo\t12",
        'word1,word2,score\na, b, 3\n"a","c","8"\na,Oslo,12\n,,\n',
        "My ratings;;\nfirst;second;score\na;b;3,5\na;c;8,25\na;Oslo;12\n",
        "word1\tword2\tPOS\tSimLex999\tconc(w1)\na\tb\tN\t3\t9\na\tc\tN\t8\t8\na\tOslo\tN\t12\t7\n",
        "score,word2,word1\n3,a,b\n8,a,c\n12,a,Oslo\n",
        ",word1,word2,id,similarity\n0,a,b,9,3\n1,a,c,8,8\n2,a,Oslo,7,12\n",
    ],
)
def test_published_similarity_formats_are_parsed(text):
    score = ngram2vec.evaluate_similarity(VECTORS, write_file("set", text))
    assert (score.seen, score.total, score.spearman) == (3, 3, pytest.approx(1))


@pytest.mark.parametrize(
    "text",
    [
        "\na b n/a\na c 8\n",
        "x,y,score\na,b,\na,c,8\n",
        "a b 3\na c\n",
        "a b 3\na c high\n",
        "a b 3\nnew york 5 8\n",
        b"a b 3\ncaf\xe9 c 8\n",
    ],
)
def test_malformed_similarity_line_is_reported_with_its_number(text):
    with pytest.raises(ngram2vec.DataError, match="set:2:"):
        ngram2vec.evaluate_similarity(VECTORS, write_file("set", text))


def test_unknown_words_and_zero_vectors_are_not_seen():
    write_file("set", "a b 3\na c 8\na zero 1\na nothing 2\na OSLO 12\n")
    assert ngram2vec.evaluate_similarity(VECTORS, "set").seen == 3
    assert ngram2vec.evaluate_similarity(VECTORS, "set", keep_case=True).seen == 2


@pytest.mark.parametrize("label", ["caf\u00e9", "cafe\u0301"])
@pytest.mark.parametrize("word", ["Caf\u00e9", "Cafe\u0301"])
def test_accented_word_matches_in_any_normalization_form(label, word):
    vectors = Vectors.of(["a", "b", "c", label], VECTORS.vectors[:4])
    assert ngram2vec.evaluate_similarity(vectors, write_file("set", f"a b 3\na c 8\na {word} 12\n")).seen == 3


@pytest.mark.parametrize("is_dense", [True, False])
def test_spearman_and_its_interval_match_scipy_with_ties(is_dense):
    words, rows, vectors = generate_random_space(is_dense, Resources(2, max_chunk_size=100))
    generator, unit_rows = np.random.default_rng(1), rows / np.linalg.norm(rows, axis=1, keepdims=True)
    pairs = np.array([(first, first + step) for first in range(100) for step in (1, 7)])
    cosines = (unit_rows[pairs[:, 0]] * unit_rows[pairs[:, 1]]).sum(axis=1)
    gold = np.round(5 * cosines + generator.normal(size=200))
    write_file(
        "set",
        "".join(
            f"{words[first]} {words[second]} {value}\n" for (first, second), value in zip(pairs, gold, strict=True)
        ),
    )
    score = ngram2vec.evaluate_similarity(vectors, "set")
    assert score.spearman == pytest.approx(stats.spearmanr(cosines, gold)[0], abs=1e-6)
    expected = stats.bootstrap(
        (cosines, gold),
        lambda *samples: stats.spearmanr(*samples)[0],
        paired=True,
        n_resamples=1000,
        method="percentile",
        rng=0,
    )
    assert score.intervals()["spearman"] == pytest.approx(tuple(expected.confidence_interval), abs=0.03)


@pytest.mark.parametrize("max_chunk_size", [50, 10**9])
@pytest.mark.parametrize("backend", ["dense", "sparse", "fake gpu", "gpu"])
def test_analogy_scores_match_reference(request, backend, max_chunk_size):
    if backend.endswith("gpu"):
        request.getfixturevalue("cuda_gpu") if backend == "gpu" else request.getfixturevalue("install_fake_cupy")()
    words, rows, vectors = generate_random_space(backend != "sparse", Resources(3, max_chunk_size=max_chunk_size))
    queries = [list(np.random.default_rng(seed).choice(words[:150], 3, replace=False)) for seed in range(60)]
    answers = [reference.solve_analogy(words, rows, query, backend != "sparse") for query in queries]
    sections = [
        f": {name}\n"
        + "".join(
            f"{' '.join(query)} {solutions[method_index]}\n" for query, solutions in zip(queries, answers, strict=True)
        )
        for method_index, name in enumerate(["add", "mul"])
    ]
    write_file("set", "".join(sections) + ": odd\nw1 w2 w3 unknown\nw1 w2 unknown w3\n")
    score = ngram2vec.evaluate_analogies(vectors, "set", device="cuda" if backend.endswith("gpu") else "cpu")
    add, mul, odd = score.sections
    assert (add.add, mul.mul, odd.seen, score.seen, score.total) == (1, 1, 1, 121, 122)
    assert add.mul == mul.add == np.mean([first == second for first, second in answers]) < 1
    assert ngram2vec.evaluate_analogies(vectors, "set", all_known=True).seen == 120


def test_scores_match_gensim(run_command, stage_files, query_gensim):
    vectors, generator = ngram2vec.load_vectors("vectors.txt"), np.random.default_rng(0)
    words = generator.choice([*vectors.index_to_key, "unknown"], (300, 3))
    predictions = [
        vectors.most_similar([b, c], [a], topn=2)[generator.integers(2)][0] if "unknown" not in (a, b, c) else a
        for a, b, c in words
    ]
    write_file(
        "questions",
        ": all\n"
        + "".join(
            f"{' '.join(query).upper()} {prediction}\n" for query, prediction in zip(words, predictions, strict=True)
        ),
    )
    write_file(
        "pairs.tsv", "".join(f"{a}\t{b}\t{generator.random() + (a[1] == b[1]):.2f}\n" for a, b, _ in words if a != b)
    )
    accuracy, spearman = query_gensim(
        "vectors.txt", "model.evaluate_word_analogies('questions')[0], model.evaluate_word_pairs('pairs.tsv')[1][0]"
    )
    record = json.loads(run_command("analogy_eval --json --all_known SVD svd questions").out)
    assert 0 < record["add"] == accuracy < 1
    assert record["intervals"]["add"][0] < record["add"] < record["intervals"]["add"][1]
    assert (record["settings"]["all_known"], record["settings"]["eig"], record["sections"][0]["task"]) == (
        True,
        0.5,
        "all",
    )
    record = json.loads(run_command("ws_eval --json VECTORS vectors.txt pairs.tsv").out)
    assert record["spearman"] == pytest.approx(spearman, abs=1e-4)


@pytest.mark.parametrize(("command", "line"), [("ws_eval", "x y 1\n"), ("analogy_eval", "x y z w\n")])
def test_zero_coverage_exits_with_an_error(run_command, command, line):
    ngram2vec.save_vectors(VECTORS, "vectors")
    out, err = run_command(f"{command} VECTORS vectors {write_file('set', line * 2)}", status=1)
    assert out.startswith("seen/total: 0/2\n")
    assert "nan" not in out
    assert "none of its items" in err
