"""The `Model` class, and the functions that train and load one."""

import functools
import os
from collections.abc import Iterator, Sequence
from typing import Any, Unpack

from ngram2vec.analysis.query_cleaning import QueryCleaner, join_phrase, normalize_queries, select_phrases
from ngram2vec.api.keywords import ModelKeywords, document_model_options, split_corpus_options
from ngram2vec.core.factors import Factors
from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.core.origin import Origin
from ngram2vec.core.replicates import attach_origin
from ngram2vec.core.vectors import Vectors
from ngram2vec.core.vocab import NGRAM_SEPARATOR, Vocab
from ngram2vec.corpus.contexts import Contexts
from ngram2vec.corpus.corpus import Corpus, CorpusLike
from ngram2vec.corpus.options import CorpusOptions
from ngram2vec.formats import record, replicate_files
from ngram2vec.formats.record import CLEAN_STEP
from ngram2vec.pipeline import preparation, steps, stored_model
from ngram2vec.pipeline.config import PipelineConfig
from ngram2vec.pipeline.prior import resolve_prior
from ngram2vec.pipeline.run import PipelineRun
from ngram2vec.pipeline.training import run_pipeline
from ngram2vec.pipeline.workspace import Workspace, open_workspace
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.resources import Resources
lazy from ngram2vec.analysis import occurrences
lazy from ngram2vec.analysis.change.pretrained import PretrainedModel
lazy from ngram2vec.analysis.explorer import builder
lazy from ngram2vec.analysis.explorer.page import Explorer
lazy from ngram2vec.api.files import load_vectors
lazy from ngram2vec.pipeline import updating


class Model:
    """A trained model: the output directory of ``corpus2vectors``, or the same results in memory.

    `train_model` and `load_model` return instances. Each attribute is loaded on first use.

    Attributes
    ----------
    directory : pathlib.Path or None
        The output directory, or None for a model in memory.
    options : dict
        The method and its options, as keywords of `train_model`.
    preprocessing : CorpusOptions
        How the corpus was read and cleaned.
    reading_plan : dict or None
        The files that were read and skipped, the format, the fields and the warnings; None for a model of 2.x.
    contexts : Contexts
        The context options.
    vocab : Vocab
        The corpus vocabulary, with frequencies.
    phrases : Vocab or None
        The phrases that were joined into single tokens.
    counts : LabelledMatrix
        The co-occurrence counts. The method ``sgns`` has none.
    factors : Factors
        The factors of the methods ``refined`` and ``svd``.
    vectors : Vectors
        The word vectors.
    replicates : sequence of Vectors
        The bootstrap replicates of the vectors; empty unless the model was trained with `bootstrap`.

    Examples
    --------
    >>> model = ngram2vec.train_model("corpus.txt", dim=8)
    >>> model.options["win"], model.vectors.vector_size
    (5, 8)
    >>> model.counts.shape == (len(model.vocab), len(model.vocab))
    True
    """

    def __init__(
        self, run: PipelineRun, preprocessing: CorpusOptions, replicates: Sequence[Vectors] | None = None
    ) -> None:
        self._run, self._replicates, self.preprocessing = run, replicates, preprocessing
        self._scratch: Workspace | None = None  # owns the temporary files of an updated model without a directory
        self.directory, self.options, self.contexts = (
            run.workspace.directory,
            run.config.to_dict(),
            run.config[Contexts],
        )

    def __repr__(self) -> str:
        return f"<Model of method {self.options['method']} in {self.directory or 'memory'}>"

    @functools.cached_property
    def reading_plan(self) -> dict[str, Any] | None:
        plan = self._run.workspace.get_reading_plan()
        return plan or (record.read_plan(self.directory) if self.directory else None)

    @functools.cached_property
    def vocab(self) -> Vocab:
        return self._run.take_result(steps.VOCAB)

    @functools.cached_property
    def phrases(self) -> Vocab | None:
        if not self._run.source:
            return stored_model.read_joined_phrases(self._run.workspace, self.preprocessing)
        return joiner.ngrams if (joiner := self._run.source.corpus.phrases) else None

    @functools.cached_property
    def counts(self) -> LabelledMatrix:
        if steps.COUNTS not in self._run.config.method.model_step.list_lineage():
            raise UsageError(f"a model of \0--method {self.options['method']} has no counts")
        return self._run.take_result(steps.COUNTS)

    @functools.cached_property
    def factors(self) -> Factors:
        if (step := self._run.config.method.model_step) not in (steps.SVD, steps.REFINED):
            raise UsageError(f"a model of \0--method {self.options['method']} has no factors")
        return self._run.take_result(step)

    @functools.cached_property
    def vectors(self) -> Vectors:
        stored, replicates = self._run.take_result(self._run.config.method.vectors_step), self._replicates
        if replicates is None:
            replicates = replicate_files.read_replicates(self._run.workspace.get_storage_directory(), stored)
        options = self.preprocessing
        step_names = [self.options["method"], *([CLEAN_STEP] if options.clean else [])]
        settings = options.to_dict() | self.options | {"steps": step_names}
        cleaner = QueryCleaner(options.numbers) if options.clean else None
        return attach_origin(stored, Origin(settings, self.vocab, cleaner, replicates))

    @property
    def replicates(self) -> Sequence[Vectors]:
        return self.vectors.replicates

    def iter_occurrences(
        self, corpus: CorpusLike, words: str | Sequence[str], *, resources: Resources | None = None
    ) -> Iterator[occurrences.OccurrenceBatch]:
        """Yield every occurrence of `words` in a corpus, with the vector of its context.

        That vector is the L2-normalized sum of the unit `vectors` of the tokens in the model's window. Each is weighted
        by its distance, as in training, and by the fourth root of the probability that subsampling keeps it. It has the
        coordinates of `vectors`, and is zero if no token in the window has a vector.

        Occurrences are yielded in corpus order, in batches that fit in the memory budget. A batch is a named tuple.

        Parameters
        ----------
        corpus : path, Corpus, data frame or iterable
            The text, which need not be the training corpus. It gets the model's cleaning and phrases. Use `Corpus.of`
            for reading options such as `text` and `where`.
        words : str or sequence of str
            Words or phrases, which are cleaned like the corpus. They need not be in the vocabulary. A phrase is joined
            into one token. A word that does not occur is logged as a warning.
        resources : Resources, optional
            The thread count, memory budget and temporary directory; by default those of the model.

        Yields
        ------
        documents : ndarray of shape (n,)
            The 0-based index of each occurrence's document. Documents that `where` excludes keep their indices.
        positions : ndarray of shape (n,)
            The 0-based token index within that document, after cleaning and phrase joining.
        vectors : ndarray of shape (n, dim)
            The float32 context vectors.
        words : ndarray of shape (n,)
            The word of each occurrence, as a token: cleaned, and with underscores in a phrase.

        Raises
        ------
        UsageError
            If a word is empty, or if the model's contexts are documents or dependencies.
        DataError
            If the corpus is malformed.
        BudgetError
            If a copy of the model's vectors does not fit in the memory budget.

        Examples
        --------
        >>> model = ngram2vec.train_model("corpus.txt", dim=8, clean=True)
        >>> (batch,) = model.iter_occurrences(["The old Ship.", "A boat, and a ship at sea."], ["ship", "Boat"])
        >>> batch.documents.tolist(), batch.positions.tolist(), batch.words.tolist()
        ([0, 1, 1], [2, 1, 4], ['ship', 'boat', 'ship'])
        >>> batch.vectors.shape
        (3, 8)
        """
        resources = resources or self._run.resources
        model = open_pretrained_model(self, resources)
        corpus, vectors = model.open_corpus(corpus), model.vectors
        resources = resources.account_allocated(vectors.nbytes)
        resources = preparation.reserve_reader_memory(corpus, resources)
        labels = normalize_queries(words, corpus)
        tokens = list(dict.fromkeys(map(join_phrase, labels)))
        model_phrases = dict.fromkeys(model.phrases)
        new_phrases = select_phrases([label for label in labels if label not in model_phrases])
        if new_phrases or model_phrases:
            corpus = preparation.attach_phrases(corpus, [*new_phrases, *model_phrases])
        space = occurrences.ContextSpace.from_vectors(vectors, self.vocab, self.contexts, resources, extra_words=tokens)
        return occurrences.iter_occurrences(corpus, tokens, space, resources)

    def explore(
        self, corpus: CorpusLike | None = None, *, resources: Resources | None = None, **settings: Any
    ) -> Explorer:
        """Return the interactive page of ``ngram2vec explore``. A notebook displays it, and its `save` writes it.

        Parameters
        ----------
        corpus : path, Corpus, data frame or iterable, optional
            The text for collocates, passages and groups. It gets the model's cleaning and phrases.
        resources : Resources, optional
            The thread count, memory budget and temporary directory; by default those of the model.
        **settings
            The options of `build_explorer`.

        Returns
        -------
        Explorer

        Examples
        --------
        >>> ngram2vec.train_model("corpus.txt", dim=8).explore(max_words=100)
        <Explorer of 100 words>
        """
        resources = resources or self._run.resources
        return builder.build_page(open_pretrained_model(self, resources), corpus, settings, resources)

    def update(self, corpus: CorpusLike, *, resources: Resources | None = None) -> updating.UpdateReport:
        """Add text to the model in place, as ``ngram2vec update`` does. The vectors keep their coordinates.

        Text that the model already has is skipped. If the call fails or is killed, the directory holds the old model or
        the new one. A model without a directory is moved to temporary files. Replicates are discarded.

        Parameters
        ----------
        corpus : path, Corpus, data frame or iterable
            The new text. It gets the model's cleaning, phrases and contexts and, unless it is a `Corpus`, the model's
            reading options.
        resources : Resources, optional
            The thread count, memory budget and temporary directory; by default those of the model. An update does
            not use a cluster.

        Returns
        -------
        token_count : int
            The number of added tokens, which is 0 if the text was skipped.
        new_words : list of str
            The words that joined the vocabulary, most frequent first.
        moved_words : list of (str, float)
            The 10,000 most frequent words with ``1 - cosine`` of their old and new vectors, largest first.

        Raises
        ------
        UsageError
            If the model's method or context options cannot be updated.
        DataError
            If the corpus is malformed or empty, if some of its files were already added, or if a file of the model is
            missing.
        BudgetError
            If the model does not fit in the memory budget.

        Examples
        --------
        >>> model = ngram2vec.train_model("corpus.txt", dim=8)
        >>> model.update(["the old ship and the new hovercraft"] * 10).token_count
        70
        >>> "hovercraft" in model.vectors
        True
        """
        own_resources = self._run.workspace.resources
        storage = self._run.workspace if self.directory else self._scratch
        if not storage:
            storage = Workspace(None, own_resources)
            self.save(storage.get_storage_directory())
        directory = storage.get_storage_directory()
        report = updating.update_model(directory, corpus, {}, resources or self._run.resources)
        self._run, _ = stored_model.open_run(directory, own_resources)
        self._scratch = None if self.directory else storage
        self._replicates = None
        for name in ("vocab", "counts", "factors", "vectors"):
            vars(self).pop(name, None)
        return report

    def save(self, directory: PathLike, *, force: bool = False) -> None:
        """Write the model as an output directory of ``corpus2vectors``, which every command can read.

        Parameters
        ----------
        directory : path
            The directory, which is created if necessary.
        force : bool, default False
            Replace files there that no run of ngram2vec wrote.

        Raises
        ------
        Error
            If a file of the user's would be replaced, or another job is using the directory.

        Examples
        --------
        >>> ngram2vec.train_model("corpus.txt", dim=8).save("saved")
        >>> ngram2vec.load_model("saved").options["dim"]
        8
        """
        if self.directory and os.path.isdir(directory) and self.directory.samefile(directory):
            return
        with open_workspace(directory, self._run.resources, force) as target:
            target.reading_plan = self.reading_plan
            stored_model.copy_run(self._run, self.preprocessing, self.phrases, self.replicates, target)


@document_model_options
def train_model(
    corpus: CorpusLike,
    output_directory: PathLike | None = None,
    *,
    force: bool = False,
    resources: Resources | None = None,
    **options: Unpack[ModelKeywords],
) -> Model:
    """Train a model on a corpus, as ``corpus2vectors`` does.

    Parameters
    ----------
    corpus : path, Corpus, data frame or iterable
        The text. Each item of an iterable is a document: a string, a list of tokens or a dict.
    output_directory : path, optional
        Where each step's files are written. A later call computes only the steps whose inputs changed. Without it,
        the model is kept in memory as far as the budget allows.
    force : bool, default False
        Replace files in `output_directory` that no run of ngram2vec wrote.
    resources : Resources, optional
        The thread count, memory budget and temporary directory.
    **options
        The options of ``corpus2vectors``, listed below with the defaults of the default method.

    Returns
    -------
    Model

    Raises
    ------
    UsageError
        If an option is unknown, out of range, or not an option of the method.
    DataError
        If the corpus is malformed or empty, or changes while it is read.
    BudgetError
        If the model does not fit in the memory budget.

    Examples
    --------
    >>> model = ngram2vec.train_model("corpus.txt", "out", dim=8, win=2)
    >>> "ship" in model.vectors
    True
    """
    return _train(corpus, output_directory, force, resources, dict(options), keep_all_results=not output_directory)


@document_model_options
def embed(
    corpus: CorpusLike,
    output_dir: PathLike | None = None,
    *,
    force: bool = False,
    resources: Resources | None = None,
    **options: Unpack[ModelKeywords],
) -> Vectors:
    """Return the vectors of `train_model`. Intermediate results are freed as soon as they have been used.

    Parameters
    ----------
    corpus : path, Corpus, data frame or iterable
        The text. Each item of an iterable is a document: a string, a list of tokens or a dict.
    output_dir : path, optional
        Where each step's files are written. A later call computes only the steps whose inputs changed. Without it,
        only bootstrap replicates and results that exceed the budget are written, to temporary files.
    force : bool, default False
        Replace files in `output_dir` that no run of ngram2vec wrote.
    resources : Resources, optional
        The thread count, memory budget and temporary directory.
    **options
        The options of ``corpus2vectors``, listed below with the defaults of the default method.

    Returns
    -------
    Vectors

    Raises
    ------
    UsageError
        If an option is unknown, out of range, or not an option of the method.
    DataError
        If the corpus is malformed or empty, or changes while it is read.
    BudgetError
        If the model does not fit in the memory budget.

    Examples
    --------
    >>> vectors = ngram2vec.embed("corpus.txt", dim=8)
    >>> vectors["ship"].shape
    (8,)
    """
    return _train(corpus, output_dir, force, resources, dict(options), keep_all_results=False).vectors


def load_model(directory: PathLike, *, resources: Resources | None = None) -> Model:
    """Open an output directory of ``corpus2vectors``, of this or any earlier release.

    Parameters
    ----------
    directory : path
        The directory. Only its record is read until an attribute of the model is used.
    resources : Resources, optional
        The thread count, memory budget and temporary directory.

    Returns
    -------
    Model

    Raises
    ------
    DataError
        If the directory does not hold a finished run.

    Examples
    --------
    >>> vectors = ngram2vec.embed("corpus.txt", "out", dim=8)
    >>> ngram2vec.load_model("out").factors.s.shape
    (8,)
    """
    return Model(*stored_model.open_run(directory, resources or Resources()))


def open_pretrained_model(model: Model | Vectors | PathLike, resources: Resources) -> PretrainedModel:
    """Return the dense vectors and the joined phrases of `model`. A path without `record.json` is read as vectors."""
    if not isinstance(model, (Model, Vectors)):
        load = load_model if os.path.isfile(os.path.join(model, record.FILE_NAME)) else load_vectors
        model = load(model, resources=resources)
    if isinstance(model, Model):
        return PretrainedModel(model.vectors, [ngram.replace(NGRAM_SEPARATOR, " ") for ngram in model.phrases or ()])
    if model.is_sparse:
        raise UsageError("the model needs dense vectors, and these are sparse; give an SVD or a model directory")
    return PretrainedModel(model)


def _train(
    corpus: CorpusLike,
    directory: PathLike | None,
    force: bool,
    resources: Resources | None,
    options: dict[str, Any],
    keep_all_results: bool,
) -> Model:
    corpus_options, options = split_corpus_options(options)
    resources = (resources or Resources()).with_device(options.pop("device", None))
    config, corpus = PipelineConfig.from_options(**options), Corpus.of(corpus, **corpus_options)
    config = resolve_prior(config, directory)
    pinned_steps = config.method.vectors_step.list_lineage() if keep_all_results else [steps.VOCAB]
    with open_workspace(directory and os.path.abspath(directory), resources, force) as workspace:
        run, replicates = run_pipeline(corpus, config, workspace, pinned_steps)
    return Model(run, corpus.options, replicates)
