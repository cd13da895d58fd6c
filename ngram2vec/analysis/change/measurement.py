"""The steps of `ngram2vec change`: build one space for all groups, sample the occurrences, and test each word."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ngram2vec.analysis import query_cleaning
from ngram2vec.analysis.change import controls, groups, requested_words, sampling, table
from ngram2vec.analysis.change.comparison import PermutationTest
from ngram2vec.analysis.change.options import ChangeOptions
from ngram2vec.analysis.change.pretrained import PretrainedModel
from ngram2vec.analysis.change.table import Row
from ngram2vec.analysis.occurrences import WHITENING_COPIES, ContextSpace
from ngram2vec.core.vectors import Vectors
from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.contexts import Contexts
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.corpus.document_index import list_fields_to_copy
from ngram2vec.corpus.readers.base import Reader
from ngram2vec.corpus.readers.chained import ChainedReader
from ngram2vec.counting.options import VocabOptions
from ngram2vec.kernels.change import STATISTIC_COUNT
from ngram2vec.kernels.tiled_rows import compute_padded_width
from ngram2vec.pipeline import memory, preparation, steps
from ngram2vec.pipeline.config import PipelineConfig
from ngram2vec.pipeline.preprocessing import preprocess_corpus
from ngram2vec.pipeline.run import PipelineRun
from ngram2vec.pipeline.snapshots import FileChangeDetector
from ngram2vec.pipeline.workspace import open_workspace
from ngram2vec.runtime import Array
from ngram2vec.runtime.resources import Resources

DEFAULT_DIM = 61  # With the kernel's statistics, a row fills one tile.
SVD_TOLERANCE = 0.03  # The test is valid for any vectors, and a smaller tolerance adds no power.
# With a given model and this many units in each group, sign flips replace the permutations, whose cost grows with the
# number of units. Without a model the permutations stay, so that a published result can be reproduced.
MIN_SIGN_FLIP_UNITS = 50


def measure_change(
    corpora: Sequence[Corpus],
    names: Sequence[str],
    words: Sequence[str] | None,
    options: ChangeOptions,
    resources: Resources,
    model: PretrainedModel | None = None,
    assignment: tuple[groups.UnitGroups, Array] | None = None,
) -> list[Row]:
    """Return the rows of the table. `assignment` is the result of `assign_unit_groups`, if the caller has it."""
    min_count = min(VocabOptions.min_count, 2 * options.min_count)
    # With a model, a word that occurs once is a useful context.
    config = PipelineConfig.from_options(
        method="svd", dim=DEFAULT_DIM, tol=SVD_TOLERANCE, win=options.win, min_count=1 if model else min_count
    )
    labels = query_cleaning.normalize_queries(words or [], corpora[0], allow_patterns=True)
    readers = [_open_rereadable(corpus, options, resources) for corpus in corpora]
    detectors = list(map(FileChangeDetector.from_reader, readers))  # A ChainedReader does not expose its files.
    corpus = replace(corpora[0], reader=readers[0] if len(readers) == 1 else ChainedReader(readers))

    def estimate_model_bytes(word_count: int, context_count: int) -> int:
        whitening_bytes = WHITENING_COPIES * 4 * compute_padded_width(DEFAULT_DIM + STATISTIC_COUNT) * word_count
        if model:
            return whitening_bytes + model.vectors.nbytes
        svd_bytes = config.method.estimate_model_bytes(config, resources, word_count, context_count)
        return max(svd_bytes, whitening_bytes + 4 * DEFAULT_DIM * word_count)

    with open_workspace(None, resources) as workspace:
        workspace.is_quiet = True
        candidates = requested_words.expand_phrase_patterns(query_cleaning.select_phrases(labels), corpus, resources)
        phrases = itertools.chain(*candidates.values(), model.phrases if model else ())
        prepared = preprocess_corpus(corpus, workspace, query_phrases=list(phrases))
        corpus = prepared.corpus
        unit_groups, line_unit_groups = assignment or groups.assign_unit_groups(
            corpus, readers, names, options, workspace.resources, options.control
        )
        if options.reference is not None:
            groups.find_group(options.reference, unit_groups.names)
        if options.control:
            controls.check_controls(unit_groups)
        index_bytes = line_unit_groups.nbytes + unit_groups.groups.nbytes + unit_groups.units.nbytes
        workspace.resources = resources = workspace.resources.account_allocated(index_bytes)

        with memory.estimate_corpus_job(
            corpus, config[VocabOptions], config[Contexts], resources, estimate_model_bytes
        ):
            run = PipelineRun(config, prepared, workspace, pinned_steps={steps.VOCAB})
            run.ensure_step(steps.VOCAB)
            vocab = run.take_result(steps.VOCAB)
            vocab = model.select_vocab(vocab, min_count) if model else vocab
            labels = requested_words.expand_labels(labels, candidates, vocab)
            ids = None if words is None else query_cleaning.find_query_ids(vocab, labels, min_count)
            space = _build_context_space(run, vocab, model.vectors if model else None)
            resources = resources.reserve(space.nbytes + 8 * len(vocab) * len(unit_groups.names), "the contexts")
            if ids is None:
                word_mask = table.build_candidate_mask(vocab, options.min_count, corpus.options.clean)
            else:
                word_mask = np.isin(np.arange(len(vocab)), ids)
            sample = sampling.sample_occurrences(
                corpus, space, word_mask, unit_groups, line_unit_groups, options.seed, resources
            )
            for detector in detectors:
                detector.check_unchanged()

            if ids is None:
                tested_ids = table.select_testable_words(word_mask, sample.counts, options.min_count)
            else:
                tested_ids = ids[ids >= 0]
            has_large_groups = bool(unit_groups.sizes.min() >= MIN_SIGN_FLIP_UNITS)
            uses_sign_flips = bool(options.control) or (model is not None and has_large_groups)
            test = PermutationTest(sample, space, options, uses_sign_flips)
            resources = resources.account_allocated(sample.nbytes)
            rows = table.build_rows(tested_ids, ids is not None, test, unit_groups, resources)
    missing = [] if ids is None else [label for label, index in zip(labels, ids, strict=True) if index < 0]
    rows += [dict.fromkeys(rows[0]) | {"word": query_cleaning.join_phrase(label)} for label in missing]
    return rows[: options.top]


def _open_rereadable(corpus: Corpus, options: ChangeOptions, resources: Resources) -> Reader:
    """Return the reader of `corpus`. A pipe or an iterable is copied, with the fields of the groups and the units."""
    fields = [*filter(None, [options.by]), *options.control, *list_fields_to_copy(corpus.reader, options.unit)]
    return corpus.make_rereadable(
        preparation.reserve_reader_memory(corpus, resources), list(dict.fromkeys(fields))
    ).reader


def _build_context_space(run: PipelineRun, vocab: Vocab, vectors: Vectors | None) -> ContextSpace:
    """Return the whitened space of `vectors`, or else of the vectors that `run` trains."""
    resources = run.resources
    if vectors is None:
        step = run.config.method.vectors_step
        run.ensure_step(step)
        vectors = run.take_result(step)
        resources = run.resources.account_allocated(vectors.nbytes)
    return ContextSpace.from_vectors(
        vectors, vocab, run.config[Contexts], resources, spare_columns=STATISTIC_COUNT, whiten=True, max_dim=DEFAULT_DIM
    )
