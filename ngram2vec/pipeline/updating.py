"""Updating a model: its steps run again in a transaction, from its stored results and the new text."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ngram2vec.core import procrustes
from ngram2vec.core.factors import Factors
from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.core.options import PriorOptions, SpellingOptions
from ngram2vec.core.vectors import Vectors, remove_zero_vectors
from ngram2vec.core.vocab import NGRAM_SEPARATOR, Vocab
from ngram2vec.corpus.contexts import Contexts
from ngram2vec.corpus.corpus import CorpusLike
from ngram2vec.corpus.extractors import build_extractor
from ngram2vec.counting.options import VocabOptions
from ngram2vec.counting.totals import WordTotals
from ngram2vec.counting.updating import add_corpus_counts, check_additive
from ngram2vec.counting.vocabulary import count_frequent_ngrams
from ngram2vec.factorization.als.options import FitOptions
from ngram2vec.factorization.als.refinement import refine_factors
from ngram2vec.factorization.als.warm_start import reindex_factors
from ngram2vec.factorization.options import SvdOptions
from ngram2vec.formats import file_types, manifest, rare_pairs_file, record, totals_file, transaction
from ngram2vec.formats.embeddings import VECTORS_FILE_NAME, read_vectors
from ngram2vec.formats.options import VectorOptions
from ngram2vec.formats.overwrite import check_outputs
from ngram2vec.pipeline import preparation, steps, stored_model, update_text
from ngram2vec.pipeline.methods import REFINED_METHOD, SVD_METHOD
from ngram2vec.pipeline.preprocessing import PreparedCorpus
from ngram2vec.pipeline.prior import resolve_prior
from ngram2vec.pipeline.run import PipelineRun, list_targets
from ngram2vec.pipeline.snapshots import Snapshot
from ngram2vec.pipeline.step import Step, StepResult
from ngram2vec.pipeline.workspace import Workspace, open_workspace
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.blas import limit_blas_threads
from ngram2vec.runtime.errors import DataError, UsageError
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.scratch import create_scratch_directory
from ngram2vec.weighting.normalizers import apply_measure
from ngram2vec.weighting.options import MeasureOptions

ANCHOR_COUNT = 10_000  # the most frequent words determine the rotation, and are compared for the report
# The stored factors are a good start only if the added text is a small fraction of all text, and few of its tokens are
# new words. Otherwise the fit starts as in training.
MAX_ADDED_FRACTION, MAX_NEW_WORD_FRACTION = 0.22, 0.25
WARM_FIT_OPTIONS = FitOptions(sweeps=1)


class UpdateReport(NamedTuple):
    """The result of `Model.update`."""

    token_count: int  # in the added text; 0 if the model already had it
    new_words: list[str]  # most frequent first
    moved_words: list[tuple[str, float]]  # the most frequent words with 1 - cosine of old and new vector, descending


def update_model(
    directory: PathLike, source: CorpusLike, reading_options: dict[str, Any], resources: Resources
) -> UpdateReport:
    """Add `source` to the model in `directory`. Unless this returns, the directory holds the old or the new model."""
    resources = resources.copy_without_cluster()
    stored_model.open_run(directory, resources)  # raises before the lock would create the directory
    with open_workspace(directory, resources):
        stored, options = stored_model.open_run(directory, resources)
        path, old_steps = stored.workspace.get_storage_directory(), stored.workspace.steps
        _check_updatable(stored)
        corpus = update_text.open_corpus(source, options, reading_options)
        resources = preparation.reserve_reader_memory(corpus, resources)
        corpus = corpus.make_rereadable(resources)
        snapshot = Snapshot.from_reader(corpus.reader, resources)
        corpus.plan.complete(corpus.reader, resources)
        corpus.plan.log_summary(corpus.reader)
        text = update_text.describe_text(corpus, snapshot, resources)
        if update_text.is_already_added(text, snapshot.detector.paths, old_steps):
            return _skip_text(corpus.name)
        config = resolve_prior(stored.config, None)
        if (prior := config[PriorOptions]).prior_digest != old_steps[record.VECTORS_STEP]["inputs"].get("prior_digest"):
            raise DataError(f"the model's prior {prior.prior} has changed, and an update needs it; restore it")
        targets = list_targets(stored.config.method.vectors_step.list_lineage(), path, {})
        targets += file_types.build_targets(file_types.RECORD, path / record.FILE_NAME)
        if untracked := manifest.find_untracked_files(path, [totals_file.FILE_NAME, rare_pairs_file.FILE_NAME]):
            raise UsageError(f"{path / untracked[0]} exists and was not written by a run in that directory; move it")
        check_outputs(targets, filter(None, [corpus.reader.path]), force=True)
        corpus = corpus.cache_clean_text(resources)
        text["token_digest"] = update_text.compute_token_digest(corpus, resources)
        if any(each.get("token_digest") == text["token_digest"] for each in record.get_updates(old_steps)):
            return _skip_text(corpus.name)
        if (phrases := stored_model.read_joined_phrases(stored.workspace, options)) is not None:
            corpus = preparation.attach_phrases(corpus, [ngram.replace(NGRAM_SEPARATOR, " ") for ngram in phrases])
        inputs = old_steps[record.VOCAB_STEP]["inputs"] | {record.UPDATES_KEY: [*record.get_updates(old_steps), text]}
        with transaction.open_transaction(path) as staging:
            workspace = Workspace(staging, resources, steps=dict(old_steps), corpus_name=record.read_corpus_name(path))
            workspace.reading_plan = record.read_plan(path)
            run = PipelineRun(config, PreparedCorpus(corpus, inputs, snapshot, resources), workspace)
            report = _ModelUpdate(stored).run_steps(run)
    if record.BOOTSTRAP_STEP in old_steps:
        log.warning(f"the replicates in {directory} do not cover the added text, so they are no longer used")
    return report


def _skip_text(name: str) -> UpdateReport:
    log.info(f"{name} is already in the model")
    return UpdateReport(0, [], [])


def _check_updatable(stored: PipelineRun) -> None:
    method, directory = stored.config.method, stored.workspace.get_storage_directory()
    if method not in (REFINED_METHOD, SVD_METHOD):
        raise UsageError(f"cannot update a model of \0--method {method.name}; train on the whole corpus instead")
    check_additive(stored.config[Contexts])
    for step in (steps.VOCAB, steps.COUNTS, method.model_step):
        for name, (size, _) in stored.workspace.steps[step.name]["files"].items():
            if name == rare_pairs_file.FILE_NAME:  # it is optional, and has its own checksum
                continue
            if not (path := Path(directory, name)).is_file() or path.stat().st_size != size:
                raise DataError(f"{path} is missing or was edited, and an update needs it; restore it")


def _read_anchors(path: Path, resources: Resources) -> Vectors:
    """Return the first ANCHOR_COUNT vectors of a model's word2vec text, without parsing the others."""
    with create_scratch_directory(resources.tmp_dir) as directory, open(path, "rb") as source:
        row_count, dim = map(int, source.readline().split())
        with open(head_path := directory / path.name, "wb") as head:
            head.write(b"%d %d\n" % (min(row_count, ANCHOR_COUNT), dim))
            head.writelines(itertools.islice(source, ANCHOR_COUNT))
        return remove_zero_vectors(read_vectors(head_path, "VECTORS", VectorOptions(), resources))


@dataclass
class _ModelUpdate:
    """The steps of an update. They have the names, options and files of the steps of training."""

    stored: PipelineRun
    token_count: int = 0
    new_words: list[str] | None = None
    is_warm: bool = False
    anchors: Vectors | None = None  # the old vectors of the most frequent words

    def __post_init__(self) -> None:
        method = self.stored.config.method
        self.vocab_step = replace(steps.VOCAB, compute=self._compute_vocab)
        self.counts_step = replace(steps.COUNTS, dependencies=(self.vocab_step,), compute=self._compute_counts)
        self.ppmi_step = replace(steps.PPMI, dependencies=(self.counts_step,), compute=self._compute_ppmi)
        inputs = (self.counts_step, self.ppmi_step) if method is REFINED_METHOD else (self.ppmi_step,)
        self.model_step = replace(method.model_step, dependencies=inputs, compute=self._compute_factors)
        self.vectors_step = replace(method.vectors_step, dependencies=(self.model_step,), compute=self._compute_vectors)

    def run_steps(self, run: PipelineRun) -> UpdateReport:
        run.ensure_step(self.vectors_step)
        assert self.anchors is not None
        cosines = procrustes.compute_cosines(self.anchors, run.take_result(self.vectors_step))
        order = np.argsort(cosines, kind="stable")[: np.isfinite(cosines).sum()]
        moved_words = zip(self.anchors.vocab.take(order), np.maximum(1 - cosines[order], 0).tolist(), strict=True)
        return UpdateReport(self.token_count, self.new_words or [], list(moved_words))

    def _load_stored[Result: StepResult](self, step: Step[Result], resources: Resources) -> Result:
        return step.load(self.stored.get_prefix(step), resources)

    def _compute_vocab(self, run: PipelineRun) -> Vocab:
        old: Vocab = self._load_stored(steps.VOCAB, run.resources)
        resources = run.resources.reserve(old.nbytes, "the vocabulary")

        def iter_stored_totals() -> Iterator[Vocab]:
            yield old
            if not old.totals:
                log.warning("the model has no totals of words under --min_count, so they are counted from this text on")
                return
            for part in totals_file.iter_totals(self.stored.get_prefix(steps.VOCAB), resources):
                yield part.take(old.table.find(part.spans) < 0)

        totals = WordTotals(iter_stored_totals())
        vocab, _ = count_frequent_ngrams(run.prepared.corpus, run.config[VocabOptions], resources, totals)
        run.prepared.check_unchanged()
        assert vocab.coverage
        self.token_count, vocab.coverage = vocab.coverage.token_count, None
        new_words = vocab.take(old.table.find(vocab.spans) < 0)
        self.new_words = list(new_words)
        # A new word had fewer than `min_count` occurrences, so this many of its tokens are in the added text.
        joined_count = new_words.token_count - len(new_words) * run.config[VocabOptions].min_count
        self.is_warm = (
            self.token_count <= MAX_ADDED_FRACTION * vocab.token_count
            and joined_count <= MAX_NEW_WORD_FRACTION * self.token_count
        )
        return vocab

    def _compute_counts(self, run: PipelineRun) -> LabelledMatrix:
        vocab, config = run.take_result(self.vocab_step), run.config
        resources = run.resources.reserve(2 * vocab.nbytes, "the vocabularies")
        config.method.check_memory(config, *config.estimate_shape(vocab), resources)
        extractor = build_extractor(run.prepared.corpus, vocab, config[Contexts], resources)
        old_vocab, old_counts = self._load_stored(steps.VOCAB, resources), self._load_stored(steps.COUNTS, resources)
        old_rare_pairs = None
        if steps.needs_rare_pairs(run):
            prefix = self.stored.get_prefix(steps.COUNTS)
            old_rare_pairs = rare_pairs_file.iter_checked_blocks(prefix, len(old_vocab), resources)
        counts = add_corpus_counts(old_counts, old_vocab, old_rare_pairs, extractor, run.resources)
        run.prepared.check_unchanged()
        return counts

    def _compute_ppmi(self, run: PipelineRun) -> LabelledMatrix:
        return apply_measure(run.take_result(self.counts_step), run.config[MeasureOptions], run.resources)

    def _compute_factors(self, run: PipelineRun) -> Factors:
        factors, options = self._fit_factors(run), run.config[SpellingOptions]
        resources = run.resources.account_allocated(factors.nbytes)
        self.anchors = _read_anchors(self.stored.workspace.get_storage_directory() / VECTORS_FILE_NAME, resources)
        run.workspace.resources = run.workspace.resources.account_allocated(self.anchors.nbytes)
        resources = resources.account_allocated(self.anchors.nbytes)
        unrotated = factors.vectors(options.eig, options.add_contexts, None, resources)
        with limit_blas_threads(1):
            return replace(factors, rotation=procrustes.compute_rotation(self.anchors, unrotated).T)

    def _fit_factors(self, run: PipelineRun) -> Factors:
        if run.config.method is SVD_METHOD:
            return steps.compute_svd_factors(run, self.ppmi_step)
        if not self.is_warm:
            return steps.compute_refined_factors(run, self.counts_step, self.ppmi_step)
        matrices = [run.take_model_input(self.counts_step), run.take_model_input(self.ppmi_step)]
        resources = run.resources.account_allocated(sum(matrix.nbytes for matrix in matrices))
        start = reindex_factors(
            self._load_stored(steps.REFINED, resources), matrices[1], run.config[SvdOptions].neg, resources
        )
        resources = run.resources.account_allocated(start.nbytes)
        return refine_factors(matrices.pop(0), matrices.pop(), start, WARM_FIT_OPTIONS, resources, is_warm_start=True)

    def _compute_vectors(self, run: PipelineRun) -> Vectors:
        return steps.compute_vectors(run, model_step=self.model_step)
