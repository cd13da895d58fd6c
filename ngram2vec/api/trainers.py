"""The SGNS and GloVe training stages. With an `output` prefix they write checkpoints and the final vectors."""

import functools

from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.contexts import Contexts
from ngram2vec.corpus.corpus import CorpusLike
from ngram2vec.corpus.extractors import build_extractor
from ngram2vec.formats import counts_file, vocab_file
from ngram2vec.pipeline import memory
from ngram2vec.pipeline.preparation import prepare_corpus
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.resources import Resources
from ngram2vec.training import glove, pair_source, sgns
from ngram2vec.training.epochs import Trained, save_trained
from ngram2vec.training.options import GloveOptions, SgnsOptions

SGNS_DEFAULTS, GLOVE_DEFAULTS = SgnsOptions(), GloveOptions()


def train_sgns(
    pairs: PathLike,
    words: Vocab | PathLike,
    contexts: Vocab | PathLike,
    options: SgnsOptions = SGNS_DEFAULTS,
    *,
    output: PathLike | None = None,
    resources: Resources | None = None,
) -> Trained:
    """Train skip-gram with negative sampling on a pairs file, like `pairs2sgns`.

    Parameters
    ----------
    pairs : path
        A file of `word context` lines.
    words, contexts : Vocab or path
        The vocabularies from `build_pair_vocabs`.
    options : SgnsOptions, optional
        The hyperparameters.
    output : path, optional
        The prefix of the output files `<output>.words` and `<output>.contexts`. An interrupted call resumes from
        `<output>.checkpoint.npz`. By default no files are written.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.

    Returns
    -------
    Trained
        The word vectors, the context vectors and the mean loss of each epoch.

    Raises
    ------
    BudgetError
        If the memory budget is too small for the model.

    Examples
    --------
    >>> pair_count = ngram2vec.write_pairs("corpus.txt", ngram2vec.build_vocab("corpus.txt"), "pairs")
    >>> words, contexts = ngram2vec.build_pair_vocabs("pairs")
    >>> trained = ngram2vec.train_sgns("pairs", words, contexts, ngram2vec.SgnsOptions(dim=8, iters=2))
    >>> trained.words["ship"].shape, len(trained.losses)
    ((8,), 2)
    """
    resources = resources or Resources()
    with memory.estimate_matrix_job(words, contexts, resources, functools.partial(sgns.estimate_min_bytes, options)):
        words, contexts = vocab_file.resolve_vocabs(words, contexts, resources)
        remaining = sgns.reserve_memory(options, len(words), len(contexts), resources)
    source = pair_source.build_file_pair_source(pairs, words, contexts, options.seed, remaining)
    return save_trained(sgns.train_sgns(source, options, output, remaining), output, remaining)


def train_sgns_on_corpus(
    corpus: CorpusLike,
    vocab: Vocab | PathLike,
    contexts: Contexts,
    options: SgnsOptions = SGNS_DEFAULTS,
    *,
    output: PathLike | None = None,
    resources: Resources | None = None,
) -> Trained:
    """Train skip-gram with negative sampling directly on a corpus.

    No pairs file is written, and the pairs are resampled in each epoch.

    Parameters
    ----------
    corpus : path, Corpus, data frame or iterable
        The documents. Use `Corpus.of` to set reading options.
    vocab : Vocab or path
        The vocabulary from `build_vocab`.
    contexts : Contexts
        The definition of a context.
    options : SgnsOptions, optional
        The hyperparameters.
    output : path, optional
        The prefix of the output files `<output>.words` and `<output>.contexts`. An interrupted call resumes from
        `<output>.checkpoint.npz`. By default no files are written.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.

    Returns
    -------
    Trained
        The word vectors, the context vectors and the mean loss of each epoch.

    Raises
    ------
    BudgetError
        If the memory budget is too small for the model.

    Examples
    --------
    >>> vocab, options = ngram2vec.build_vocab("corpus.txt"), ngram2vec.SgnsOptions(dim=8, iters=1)
    >>> trained = ngram2vec.train_sgns_on_corpus("corpus.txt", vocab, ngram2vec.Contexts(win=3), options)
    >>> trained.words["ship"].shape
    (8,)
    """
    corpus, resources = prepare_corpus(corpus, resources)
    with memory.estimate_corpus_job(
        corpus, vocab, contexts, resources, functools.partial(sgns.estimate_min_bytes, options)
    ):
        extractor = build_extractor(
            corpus, vocab_file.resolve_vocab(vocab, resources), contexts.to_sampled(), resources
        )
        source, remaining = sgns.read_corpus(extractor, options, resources)
    return save_trained(sgns.train_sgns(source, options, output, remaining), output, remaining)


def train_glove(
    counts: LabelledMatrix | tuple[PathLike, PathLike, PathLike],
    options: GloveOptions = GLOVE_DEFAULTS,
    *,
    output: PathLike | None = None,
    resources: Resources | None = None,
) -> Trained:
    """Train GloVe on co-occurrence counts, like `counts2glove`.

    Parameters
    ----------
    counts : LabelledMatrix or (path, path, path)
        The counts, or the paths of the word vocabulary, the context vocabulary and the counts.
    options : GloveOptions, optional
        The hyperparameters.
    output : path, optional
        The prefix of the output files `<output>.words` and `<output>.contexts`. An interrupted call resumes from
        `<output>.checkpoint.npz`. By default no files are written.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.

    Returns
    -------
    Trained
        The word vectors, the context vectors and the mean loss of each epoch.

    Raises
    ------
    BudgetError
        If the memory budget is too small for the model.

    Examples
    --------
    >>> counts = ngram2vec.count_corpus("corpus.txt", ngram2vec.build_vocab("corpus.txt"))
    >>> trained = ngram2vec.train_glove(counts, ngram2vec.GloveOptions(dim=8, iters=2))
    >>> trained.words["ship"].shape, len(trained.losses)
    ((8,), 2)
    """
    resources = resources or Resources()
    if isinstance(counts, LabelledMatrix):
        return save_trained(glove.train_glove(counts, options, output, resources), output, resources)
    words_path, contexts_path, counts_path = counts
    estimate_bytes = functools.partial(glove.estimate_min_bytes, options)
    with memory.estimate_matrix_job(words_path, contexts_path, resources, estimate_bytes):
        words, contexts = vocab_file.resolve_vocabs(words_path, contexts_path, resources)
        remaining = glove.reserve_memory(options, len(words), len(contexts), resources)
        trained = glove.train_glove(
            counts_file.read_counts(words, contexts, counts_path, remaining), options, output, resources
        )
    return save_trained(trained, output, remaining)
