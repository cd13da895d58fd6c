"""The stages from raw text to a weighted matrix, one function per command.

The engines are imported lazily, so that each command imports only its own.
"""

import os
from collections.abc import Iterable
from typing import Any

from ngram2vec.corpus.contexts import Contexts
from ngram2vec.counting.options import PairsFileOptions, PhraseOptions, VocabOptions
from ngram2vec.factorization.options import SvdOptions
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.resources import Resources
from ngram2vec.weighting.options import MeasureOptions
lazy from ngram2vec.core.labelled_matrix import LabelledMatrix
lazy from ngram2vec.core.vocab import Vocab
lazy from ngram2vec.corpus.corpus import Corpus, CorpusLike
lazy from ngram2vec.corpus.extractors import build_extractor
lazy from ngram2vec.counting import from_corpus, from_pairs, phrases, shards, to_pairs, vocabulary
lazy from ngram2vec.formats import vocab_file
lazy from ngram2vec.pipeline import memory
lazy from ngram2vec.pipeline.preparation import prepare_corpus
lazy from ngram2vec.pipeline.preprocessing import write_clean_text
lazy from ngram2vec.weighting import normalizers

DEFAULT_CONTEXTS = Contexts()


def clean_text(corpus: CorpusLike, path: PathLike, *, resources: Resources | None = None, **options: Any) -> int:
    """Write raw text as lower-case, space-separated tokens, like `clean_corpus`.

    Parameters
    ----------
    corpus : path, Corpus, data frame or iterable
        The raw documents.
    path : path
        The output file, or `"-"` for standard output.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.
    **options
        Keyword arguments of `Corpus.of` other than `clean`, such as `numbers="drop"`.

    Returns
    -------
    int
        The number of bytes written.

    Raises
    ------
    DataError
        If the corpus cannot be decoded or parsed.

    Examples
    --------
    >>> ngram2vec.clean_text(["The old ship, at sea."], "clean.txt")
    20
    >>> list(ngram2vec.build_vocab("clean.txt", min_count=1))
    ['at', 'old', 'sea', 'ship', 'the']
    """
    corpus, resources = prepare_corpus(Corpus.of(corpus, clean=True, **options), resources)
    return write_clean_text(corpus, path, False, resources.copy_without_cluster())


def find_phrases(
    corpus: CorpusLike,
    *,
    min_count: int = PhraseOptions.min_count,
    threshold: float = PhraseOptions.threshold,
    resources: Resources | None = None,
) -> list[tuple[str, int, float]]:
    """Find fixed expressions of two to five words, like `corpus2phrases`.

    The score is normalized PMI (Bouma 2009): 0 for independent words, and 1 for words that only occur together.

    Parameters
    ----------
    corpus : path, Corpus, data frame or iterable
        The documents. Use `Corpus.of` to set reading options.
    min_count : int, default 10
        Minimum count of a phrase.
    threshold : float, default 0.6
        Minimum score, from -1 to 1.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.

    Returns
    -------
    list of (str, int, float)
        The phrase, its count and its score, in descending order of score.

    Examples
    --------
    >>> corpus = ["new york", "a b", "a c", "b a", "b c", "c a", "c b"] * 10
    >>> [(phrase, count) for phrase, count, score in ngram2vec.find_phrases(corpus)]
    [('new york', 10)]
    """
    options = PhraseOptions(min_count=min_count, threshold=threshold)
    corpus, resources = prepare_corpus(corpus, resources)
    return phrases.find_phrases(corpus, options, resources).to_rows()


def build_vocab(
    corpus: CorpusLike,
    *,
    ngram: int = VocabOptions.ngram,
    min_count: int = VocabOptions.min_count,
    max_length: int = VocabOptions.max_length,
    max_vocab: int | None = VocabOptions.max_vocab,
    resources: Resources | None = None,
) -> Vocab:
    """Count the words and n-grams of a corpus exactly, like `corpus2vocab`.

    Parameters
    ----------
    corpus : path, Corpus, data frame or iterable
        The documents. Use `Corpus.of` to set reading options.
    ngram : int, default 1
        Maximum n-gram order. All orders from 1 to `ngram` are counted.
    min_count : int, default 10
        Minimum count of an entry.
    max_length : int, default 50
        Maximum length of an entry in characters, including the `@$` between the words of an n-gram.
    max_vocab : int, optional
        Keep only this many of the most frequent entries.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.

    Returns
    -------
    Vocab
        The entries and their counts, in descending order of count.

    Raises
    ------
    DataError
        If the corpus is empty or malformed, or no entry reaches `min_count`.

    Examples
    --------
    >>> vocab = ngram2vec.build_vocab(["a b a b a"], ngram=2, min_count=2)
    >>> list(vocab), vocab.counts.tolist()
    (['a', 'a@$b', 'b', 'b@$a'], [3, 2, 2, 2])
    """
    options = VocabOptions(ngram=ngram, min_count=min_count, max_length=max_length, max_vocab=max_vocab)
    corpus, resources = prepare_corpus(corpus, resources)
    return vocabulary.build_vocab(corpus, options, resources)


def write_pairs(
    corpus: CorpusLike,
    vocab: Vocab | PathLike,
    path: PathLike,
    contexts: Contexts = DEFAULT_CONTEXTS,
    *,
    files: int | None = None,
    resources: Resources | None = None,
) -> int:
    """Write a `word context` line for each co-occurrence in a corpus, like `corpus2pairs`.

    Parameters
    ----------
    corpus : path, Corpus, data frame or iterable
        The documents. Use `Corpus.of` to set reading options.
    vocab : Vocab or path
        The vocabulary from `build_vocab`.
    path : path
        The output file, or `"-"` for standard output.
    contexts : Contexts, optional
        The definition of a context. By default, the words within a window of 2.
    files : int, optional
        Distribute the pairs over this many files, `<path>_0` to `<path>_<files - 1>`.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.

    Returns
    -------
    int
        The number of pairs written.

    Raises
    ------
    UsageError
        If `contexts` has window or subsampling weights, which only `count_corpus` applies.

    Examples
    --------
    >>> corpus = ["the old ship"]
    >>> vocab = ngram2vec.build_vocab(corpus, min_count=1)
    >>> ngram2vec.write_pairs(corpus, vocab, "pairs", ngram2vec.Contexts(win=1))
    4
    """
    if contexts.weight != "flat" or contexts.weighted_sub:
        raise UsageError("a pairs file has no window or subsampling weights; use count_corpus to apply them")
    paths = PairsFileOptions(threads_num=files).get_paths(os.fspath(path))
    corpus, resources = prepare_corpus(corpus, resources)
    contexts.warn_unused_options()
    with memory.estimate_corpus_job(corpus, vocab, contexts, resources):
        extractor = build_extractor(corpus, vocab_file.resolve_vocab(vocab, resources), contexts, resources)
        return to_pairs.write_pairs(extractor, paths, resources)


def count_corpus(
    corpus: CorpusLike,
    vocab: Vocab | PathLike,
    contexts: Contexts = DEFAULT_CONTEXTS,
    *,
    resources: Resources | None = None,
) -> LabelledMatrix:
    """Count the co-occurrences of words and contexts in a corpus, like `corpus2counts`.

    The result equals that of `write_pairs` followed by `count_pairs`, but no pairs file is written.

    Parameters
    ----------
    corpus : path, Corpus, data frame or iterable
        The documents. Use `Corpus.of` to set reading options.
    vocab : Vocab or path
        The vocabulary from `build_vocab`.
    contexts : Contexts, optional
        The definition of a context. By default, the words within a window of 2.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.

    Returns
    -------
    LabelledMatrix
        The counts, with a row per word and a column per context.

    Raises
    ------
    DataError
        If the corpus yields no pairs.
    BudgetError
        If the memory budget is too small for the vocabularies.

    Examples
    --------
    >>> corpus = ["a b a"]
    >>> counts = ngram2vec.count_corpus(corpus, ngram2vec.build_vocab(corpus, min_count=1))
    >>> list(counts.words), counts.matrix.toarray().astype(int).tolist()
    (['a', 'b'], [[2, 2], [2, 0]])
    """
    corpus, resources = prepare_corpus(corpus, resources)
    contexts.warn_unused_options()
    with memory.estimate_corpus_job(corpus, vocab, contexts, resources):
        extractor = build_extractor(corpus, vocab_file.resolve_vocab(vocab, resources), contexts, resources)
        return from_corpus.count_corpus(extractor, resources)


def build_pair_vocabs(pairs: PathLike, *, resources: Resources | None = None) -> tuple[Vocab, Vocab]:
    """Count the words and the contexts of a pairs file, like `pairs2vocab`.

    Parameters
    ----------
    pairs : path
        A file of `word context` lines, each with an optional weight.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.

    Returns
    -------
    words, contexts : Vocab
        The labels of each axis, with their counts summed over all pairs.

    Raises
    ------
    DataError
        If the file is malformed or has no pairs.

    Examples
    --------
    >>> corpus = ["a b a"]
    >>> ngram2vec.write_pairs(corpus, ngram2vec.build_vocab(corpus, min_count=1), "pairs")
    6
    >>> words, contexts = ngram2vec.build_pair_vocabs("pairs")
    >>> list(words), words.counts.tolist()
    (['a', 'b'], [4, 2])
    """
    resources = resources or Resources()
    with memory.estimate_pairs_job(pairs, resources):
        return from_pairs.build_pair_vocabs(pairs, resources)


def count_pairs(
    pairs: PathLike,
    words: Vocab | PathLike | None = None,
    contexts: Vocab | PathLike | None = None,
    *,
    resources: Resources | None = None,
) -> LabelledMatrix:
    """Build a count matrix from a pairs file, like `pairs2counts`.

    Parameters
    ----------
    pairs : path
        A file of `word context` lines, each with an optional weight.
    words, contexts : Vocab or path, optional
        The row and column labels. If both are omitted, they are built in the same pass.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.

    Returns
    -------
    LabelledMatrix
        The counts, with a row per word and a column per context.

    Raises
    ------
    UsageError
        If only one of `words` and `contexts` is given.
    DataError
        If the file is malformed or has no pairs.

    Examples
    --------
    >>> corpus = ["a b a"]
    >>> ngram2vec.write_pairs(corpus, ngram2vec.build_vocab(corpus, min_count=1), "pairs")
    6
    >>> ngram2vec.count_pairs("pairs").matrix.toarray().astype(int).tolist()
    [[2, 2], [2, 0]]
    """
    resources = resources or Resources()
    if words is None and contexts is None:
        with memory.estimate_pairs_job(pairs, resources):
            return from_pairs.count_pairs_and_labels(pairs, resources)
    if words is None or contexts is None:
        raise UsageError("pass both `words` and `contexts`, or neither")
    with memory.estimate_matrix_job(words, contexts, resources):
        return from_pairs.count_pairs(pairs, *vocab_file.resolve_vocabs(words, contexts, resources), resources)


def merge_counts(
    matrices: Iterable[LabelledMatrix], *, allow_different: str | Iterable[str] = (), resources: Resources | None = None
) -> LabelledMatrix:
    """Sum count matrices by label, like `ngram2vec merge`.

    Parameters
    ----------
    matrices : iterable of LabelledMatrix
        The counts. With a generator, only one input matrix is in memory at a time.
    allow_different : str or iterable of str, optional
        Keys of `settings` in which the matrices may differ, such as `["win", "clean"]` or `"win,clean"`.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.

    Returns
    -------
    LabelledMatrix
        The sum. In its `settings`, a key on which the matrices differ has the value `"mixed"`.

    Raises
    ------
    DataError
        If two matrices were counted with different options.
    UsageError
        If `matrices` is empty, or a matrix does not hold counts.

    Examples
    --------
    >>> counts = ngram2vec.LabelledMatrix.from_scipy(np.array([[3, 1], [1, 3]]), ["a", "b"], ["x", "y"])
    >>> ngram2vec.merge_counts([counts, counts]).matrix.toarray().astype(int).tolist()
    [[6, 2], [2, 6]]
    """
    keys = allow_different.replace(",", " ").split() if isinstance(allow_different, str) else list(allow_different)
    return shards.merge_counts(matrices, resources or Resources(), keys)


def weigh(
    counts: LabelledMatrix,
    *,
    cds: float = MeasureOptions.cds,
    measure: str = MeasureOptions.measure,
    smoothing: float = MeasureOptions.smoothing,
    resources: Resources | None = None,
) -> LabelledMatrix:
    """Apply an association measure to counts, in the form that `counts2ppmi` stores.

    The measures `"ppmi"` and `"dirichlet"` return ratios, e^PMI, so that the shift `neg` can be chosen later.
    Use `ppmi` for PPMI values.

    Parameters
    ----------
    counts : LabelledMatrix
        The co-occurrence counts.
    cds : float, default 1
        Context distribution smoothing: the exponent of the context counts.
    measure : {"ppmi", "npmi", "dirichlet", "cca", "simple-ll", "log-simple-ll"}, default "ppmi"
        The association measure.
    smoothing : float, default 1e-4
        The pseudocount of the `"dirichlet"` measure.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.

    Returns
    -------
    LabelledMatrix
        A matrix with the labels of `counts`, whose `holds` is `"ratios"` or `"weights"`.

    Raises
    ------
    UsageError
        If `counts` does not hold counts.

    Examples
    --------
    >>> counts = ngram2vec.LabelledMatrix.from_scipy(np.array([[3, 1], [1, 3]]), ["a", "b"], ["x", "y"])
    >>> ngram2vec.weigh(counts).holds, ngram2vec.weigh(counts, measure="npmi").holds
    ('ratios', 'weights')
    """
    options = MeasureOptions(cds=cds, measure=measure, smoothing=smoothing)
    return normalizers.apply_measure(counts, options, resources or Resources())


def ppmi(
    counts: LabelledMatrix,
    *,
    cds: float = MeasureOptions.cds,
    neg: float = SvdOptions.neg,
    resources: Resources | None = None,
) -> LabelledMatrix:
    """Compute shifted positive pointwise mutual information, `max(PMI - ln(neg), 0)`, in natural logarithms.

    Parameters
    ----------
    counts : LabelledMatrix
        The co-occurrence counts.
    cds : float, default 1
        Context distribution smoothing: the exponent of the context counts.
    neg : float, default 1
        The shift: `ln(neg)` is subtracted from each PMI.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.

    Returns
    -------
    LabelledMatrix
        A matrix with the labels of `counts`, whose `holds` is `"weights"`.

    Raises
    ------
    UsageError
        If `counts` does not hold counts.

    Examples
    --------
    >>> counts = ngram2vec.LabelledMatrix.from_scipy(np.array([[3, 1], [1, 3]]), ["a", "b"], ["x", "y"])
    >>> np.allclose(ngram2vec.ppmi(counts).matrix.toarray(), np.log(1.5) * np.eye(2))
    True
    """
    return weigh(counts, cds=cds, resources=resources).to_weights(neg, resources)
