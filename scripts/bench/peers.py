"""Jobs of the peer implementations. Each runs in its own process: `peers.py FUNCTION ARGUMENT...`."""

import sys
from collections import deque
from pathlib import Path
from typing import Any


def count_pairs_duckdb(pairs: str, words: str, contexts: str, counts: str) -> None:
    """Write the same file as pairs2counts."""
    import duckdb

    csv_options = "delim=' ', header=false, quote='', escape='', auto_detect=false"
    database = duckdb.connect()
    for name, path in (("words", words), ("contexts", contexts)):
        labels = f"read_csv(?, {csv_options}, columns={{'label': 'VARCHAR', 'total': 'BIGINT'}})"
        database.execute(f"CREATE TABLE {name} AS SELECT label, row_number() OVER () - 1 AS id FROM {labels}", [path])
    pair_counts = (
        f"SELECT w, c, count(*) AS n FROM read_csv($1, {csv_options}, "
        f"columns={{'w': 'VARCHAR', 'c': 'VARCHAR'}}) GROUP BY w, c"
    )
    query = (
        f"SELECT words.id, contexts.id, n FROM ({pair_counts}) JOIN words ON w = words.label JOIN contexts ON c = "
        "contexts.label"
    )
    database.execute(f"COPY ({query} ORDER BY 1, 2) TO $2 (DELIMITER ' ', HEADER false)", [pairs, counts])


def _load_ppmi(prefix: str) -> Any:
    import numpy as np
    import scipy.sparse

    matrix = scipy.sparse.load_npz(f"{prefix}.npz")
    matrix.data = np.log(matrix.data).clip(0)
    matrix.eliminate_zeros()
    return matrix


def _save_svd(prefix: str, ut: Any, s: Any, vt: Any) -> None:
    import numpy as np

    order = np.argsort(-s)
    for name, array in (("ut", ut), ("s", s), ("vt", vt)):
        np.save(f"{prefix}.{name}.npy", array[order])


def compute_svd(solver: str, ppmi: str, output: str) -> None:
    """Compute a rank-300 SVD of the PPMI matrix. `solver` is `arpack` or `propack` (float32), or `sparsesvd`."""
    import scipy.sparse.linalg

    if solver == "sparsesvd":
        from sparsesvd import sparsesvd

        _save_svd(output, *sparsesvd(scipy.sparse.csc_matrix(_load_ppmi(ppmi), dtype=float), 300))
    else:
        u, s, vt = scipy.sparse.linalg.svds(_load_ppmi(ppmi), 300, solver=solver, rng=0)
        _save_svd(output, u.T, s, vt)


def compute_svd_cupy(ppmi: str, output: str, tolerance: str) -> None:
    import scipy.sparse
    from cupyx.scipy.sparse import csr_matrix, linalg

    u, s, vt = linalg.svds(csr_matrix(scipy.sparse.csr_matrix(_load_ppmi(ppmi))), 300, tol=float(tolerance))
    _save_svd(output, u.get().T, s.get(), vt.get())


def train_svd_hyperhyper(corpus: str, directory: str) -> None:
    import hyperhyper

    hyperhyper.Bunch(directory, hyperhyper.Corpus.from_file(corpus)).svd(dim=300, keyed_vectors=True, evaluate=False)


def read_vectors_gensim(vectors: str) -> Any:
    from gensim.models import KeyedVectors

    return KeyedVectors.load_word2vec_format(vectors)


def _load_keyed_vectors(prefix: str) -> Any:
    import numpy as np
    from gensim.models import KeyedVectors

    rows = np.load(f"{prefix}.npy")
    vectors = KeyedVectors(rows.shape[1])
    vectors.add_vectors([line.split(" ")[0] for line in Path(f"{prefix}.vocab").read_text("utf-8").splitlines()], rows)
    return vectors


def write_vectors_gensim(prefix: str, output: str) -> None:
    _load_keyed_vectors(prefix).save_word2vec_format(output)


def evaluate_analogies_gensim(prefix: str, questions: str) -> None:
    """Print the analogy accuracy. Vectors are loaded from .npy to exclude gensim's text parsing from the time."""
    print(_load_keyed_vectors(prefix).evaluate_word_analogies(questions)[0])


def train_sgns_gensim(corpus: str, output: str, workers: str) -> None:
    """Train SGNS and print the number of tokens retained after subsampling, summed over epochs."""
    from gensim.models import Word2Vec

    model = Word2Vec(vector_size=300, sg=1, window=5, negative=5, sample=1e-4, min_count=10, workers=int(workers))
    model.build_vocab(corpus_file=corpus)
    retained_token_count, _ = model.train(corpus_file=corpus, total_words=model.corpus_total_words, epochs=5)
    model.wv.save_word2vec_format(output, binary=True)
    print(retained_token_count)


def train_cbow_gensim(corpus: str, output: str, workers: str) -> None:
    from gensim.models import Word2Vec

    options = {"vector_size": 300, "window": 8, "negative": 15, "sample": 1e-4, "min_count": 10, "epochs": 10}
    Word2Vec(corpus_file=corpus, workers=int(workers), **options).wv.save_word2vec_format(output, binary=True)


def join_phrases_gensim(corpus: str, output: str) -> None:
    from gensim.models.phrases import Phrases
    from gensim.models.word2vec import LineSentence

    phrases = Phrases(LineSentence(corpus), min_count=10, threshold=0.6, scoring="npmi").freeze()
    with open(output, "w", encoding="utf-8") as file:
        file.writelines(" ".join(phrases[tokens]) + "\n" for tokens in LineSentence(corpus))


def vectorize_texts_gensim(vectors: str, texts: str, output: str) -> None:
    import numpy as np

    model = read_vectors_gensim(vectors)
    with open(texts, encoding="utf-8") as lines:
        np.save(output, [model.get_mean_vector(line.split() or [""]) for line in lines])


def find_collocates_nltk(corpus: str, word: str) -> None:
    """Print the top 20 collocations of `word`. NLTK cannot count pairs for one word only, so it counts all."""
    from nltk.collocations import BigramAssocMeasures, BigramCollocationFinder

    finder = BigramCollocationFinder.from_words(Path(corpus).read_text("utf-8").split(), window_size=6)
    finder.apply_ngram_filter(lambda *pair: word not in pair)
    print(finder.nbest(BigramAssocMeasures.likelihood_ratio, 20))


def build_vocab_duckdb(records: str, vocab: str) -> None:
    """Write the same file as corpus2vocab, provided that the only whitespace is spaces and line feeds."""
    import duckdb

    reader = {".jsonl": "read_json", ".csv": "read_csv", ".parquet": "read_parquet"}[Path(records).suffix]
    words = f"SELECT unnest(string_split(replace(text, chr(10), ' '), ' ')) AS word FROM {reader}($1)"
    counts = f"SELECT word, count(*) AS n FROM ({words}) GROUP BY word HAVING n >= 10 AND length(word) BETWEEN 1 AND 50"
    duckdb.execute(f"COPY ({counts} ORDER BY n DESC, word) TO $2 (DELIMITER ' ', HEADER false)", [records, vocab])


def segment_words_icu(directory: str) -> None:
    """Iterate over the words of each file in `directory` with ICU's segmenter, without writing output."""
    from icu4py.breakers import WordBreaker

    for path in sorted(Path(directory).iterdir()):
        deque(WordBreaker(path.read_text("utf-8"), "und"), maxlen=0)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
