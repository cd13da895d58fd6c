"""The steps of all methods. The engines are imported lazily, since `--help` is built from the steps' options."""

from collections.abc import Callable
from typing import Any

from ngram2vec.core.options import PriorOptions, SpellingOptions
from ngram2vec.corpus.contexts import Contexts
from ngram2vec.counting.options import VocabOptions
from ngram2vec.factorization.als.options import FitOptions
from ngram2vec.factorization.options import SvdOptions
from ngram2vec.formats import file_types
from ngram2vec.pipeline.step import Step
from ngram2vec.runtime.options import Options
from ngram2vec.training.options import CorpusGloveOptions, CorpusSgnsOptions
from ngram2vec.weighting.options import MeasureOptions
lazy from ngram2vec.core.factors import Factors
lazy from ngram2vec.core.labelled_matrix import LabelledMatrix
lazy from ngram2vec.core.options import AddContextsOptions
lazy from ngram2vec.core.prior import apply_prior
lazy from ngram2vec.core.vectors import Vectors, add_context_vectors
lazy from ngram2vec.core.vocab import Vocab
lazy from ngram2vec.corpus.extractor import ContextExtractor
lazy from ngram2vec.corpus.extractors import build_extractor
lazy from ngram2vec.counting.from_corpus import count_corpus
lazy from ngram2vec.counting.totals import WordTotals
lazy from ngram2vec.counting.vocabulary import build_vocab
lazy from ngram2vec.factorization.als.refinement import refine_factors
lazy from ngram2vec.factorization.svd import compute_svd
lazy from ngram2vec.formats import (
    counts_file,
    csr_file,
    embeddings,
    ppmi_file,
    rare_pairs_file,
    svd_files,
    totals_file,
    vocab_file,
    word2vec_text,
)
lazy from ngram2vec.formats.options import VectorOptions
lazy from ngram2vec.formats.trained_files import TrainedFiles, select_fastest_copy
lazy from ngram2vec.pipeline.run import PipelineRun
lazy from ngram2vec.pipeline.workspace import Workspace
lazy from ngram2vec.runtime.outputs import Outputs
lazy from ngram2vec.runtime.resources import Resources
lazy from ngram2vec.runtime.store import load_array
lazy from ngram2vec.training import glove, sgns
lazy from ngram2vec.training.epochs import Trained, save_trained
lazy from ngram2vec.weighting.normalizers import apply_measure

# Each `take_result` below is passed straight to the engine, which can then free the input as soon as it has read it.
# It also precedes `run.resources`, so that a result which the run has released is not charged to the budget.


def _is_model_kept(run: PipelineRun) -> bool:
    """Return whether the run leaves a model that may be updated. `embed` without a directory does not."""
    return bool(run.workspace.directory) or run.config.method.model_step in run.pinned_steps


def _compute_vocab(run: PipelineRun) -> Vocab:
    totals = WordTotals() if _is_model_kept(run) else None
    vocab = build_vocab(run.prepared.corpus, run.config[VocabOptions], run.resources, totals)
    run.prepared.check_unchanged()
    return vocab


def _save_vocab(vocab: Vocab, prefix: str, workspace: Workspace) -> None:
    workspace.write_file(f"{prefix}vocab", vocab_file.format_vocab(vocab))
    workspace.write_file(prefix + totals_file.FILE_NAME, map(load_array, vocab.totals))


def _load_vocab(prefix: str, resources: Resources) -> Vocab:
    vocab = vocab_file.read_vocab(f"{prefix}vocab", resources)
    vocab.totals = totals_file.open_blocks(prefix)
    return vocab


VOCAB: Step[Vocab] = Step(
    "vocab",
    (VocabOptions,),
    (),
    lambda prefix: file_types.build_targets(file_types.VOCABULARY, f"{prefix}vocab", prefix + totals_file.FILE_NAME),
    _compute_vocab,
    _save_vocab,
    _load_vocab,
)


def build_run_extractor(run: PipelineRun) -> ContextExtractor:
    """Build the context extractor, after checking that the model for this vocabulary fits in the budget."""
    vocab, config = run.take_result(VOCAB), run.config
    resources = run.resources.reserve(2 * vocab.nbytes, "the vocabularies")
    config.method.check_memory(config, *config.estimate_shape(vocab), resources)
    is_seed_used = any("seed" in options.get_options() for options in config.options if options is not Contexts)
    config[Contexts].warn_unused_options(is_seed_used or config.resampling.bootstrap > 0)
    return build_extractor(run.prepared.corpus, vocab, config[Contexts], run.resources)


def get_counts_files(prefix: str) -> counts_file.CountsFiles:
    return counts_file.CountsFiles(f"{prefix}words.vocab", f"{prefix}contexts.vocab", f"{prefix}counts.npz")


def needs_rare_pairs(run: PipelineRun) -> bool:
    """Under --max_vocab, the words outside the vocabulary can be most of the text, so their pairs are not kept."""
    has_factors = SvdOptions in run.config.options
    return _is_model_kept(run) and has_factors and not run.tags and not run.config[VocabOptions].max_vocab


def _compute_counts(run: PipelineRun) -> LabelledMatrix:
    counts = count_corpus(build_run_extractor(run), run.resources, needs_rare_pairs(run))
    run.prepared.check_unchanged()
    return counts


def _list_counts_targets(prefix: str) -> list[file_types.OutputTarget]:
    rare_targets = file_types.build_targets(file_types.RARE_PAIRS, prefix + rare_pairs_file.FILE_NAME)
    return get_counts_files(prefix).get_targets() + rare_targets


def _save_counts(counts: LabelledMatrix, prefix: str, workspace: Workspace) -> None:
    counts_file.write_counts(counts, *get_counts_files(prefix), workspace.resources)
    rare_pairs_file.write_blocks(prefix, counts.rare_pairs, workspace.resources)


def _load_counts(prefix: str, resources: Resources) -> LabelledMatrix:
    counts = counts_file.read_counts(*get_counts_files(prefix), resources)
    counts.rare_pairs.extend(rare_pairs_file.open_blocks(prefix))
    return counts


COUNTS: Step[LabelledMatrix] = Step(
    "counts",
    (Contexts,),
    (VOCAB,),
    _list_counts_targets,
    _compute_counts,
    _save_counts,
    _load_counts,
    lambda prefix: csr_file.read_metadata(get_counts_files(prefix).counts).shape,
)
PPMI: Step[LabelledMatrix] = Step(
    "ppmi",
    (MeasureOptions,),
    (COUNTS,),
    lambda prefix: ppmi_file.PpmiFiles.from_path(f"{prefix}ppmi").get_targets(),
    lambda run: apply_measure(run.take_result(COUNTS), run.config[MeasureOptions], run.resources),
    lambda matrix, prefix, workspace: ppmi_file.write_ppmi(matrix, f"{prefix}ppmi", workspace.resources),
    lambda prefix, resources: ppmi_file.read_ppmi(f"{prefix}ppmi", resources),
    lambda prefix: csr_file.read_metadata(f"{prefix}ppmi.npz").shape,
)


def define_factors_step(
    name: str,
    option_types: tuple[type[Options], ...],
    dependencies: tuple[Step[Any], ...],
    compute: Callable[[PipelineRun], Factors],
) -> Step[Factors]:
    return Step(
        name,
        option_types,
        dependencies,
        lambda prefix: svd_files.SvdFiles.from_path(prefix + name).get_targets(),
        compute,
        lambda factors, prefix, workspace: svd_files.write_svd(factors, prefix + name, workspace.resources),
        lambda prefix, resources: svd_files.read_svd(prefix + name, True, resources),
    )


def compute_svd_factors(run: PipelineRun, ppmi: Step[LabelledMatrix] = PPMI) -> Factors:
    return compute_svd(run.take_model_input(ppmi), run.config[SvdOptions], run.resources)


def compute_refined_factors(
    run: PipelineRun, counts: Step[LabelledMatrix] = COUNTS, ppmi: Step[LabelledMatrix] = PPMI
) -> Factors:
    """Start the fit from subspace iteration, or from an exact SVD if a solver or a tolerance was chosen."""
    options = run.config[SvdOptions]
    start: Factors | SvdOptions = options
    if options.is_solver_configured:
        start = compute_svd(run.take_model_input(ppmi, keep=True), options, run.resources)
    return refine_factors(
        run.take_model_input(counts), run.take_model_input(ppmi), start, run.config[FitOptions], run.resources
    )


SVD: Step[Factors] = define_factors_step("svd", (SvdOptions,), (PPMI,), compute_svd_factors)
REFINED: Step[Factors] = define_factors_step(
    "refined", (SvdOptions, FitOptions), (COUNTS, PPMI), compute_refined_factors
)


def define_trainer_step(
    name: str,
    option_types: tuple[type[Options], ...],
    dependency: Step[Any],
    compute: Callable[[PipelineRun], Trained],
) -> Step[Trained]:
    def save_result(trained: Trained, prefix: str, workspace: Workspace) -> None:
        save_trained(trained, prefix + name, workspace.resources)

    def load_result(prefix: str, resources: Resources) -> Trained:
        files = TrainedFiles.from_prefix(prefix + name)
        words, contexts = (
            embeddings.read_vectors(select_fastest_copy(path), "VECTORS", VectorOptions(), resources)
            for path in (files.words, files.contexts)
        )
        return Trained(words, contexts, [])

    return Step(
        name,
        option_types,
        (dependency,),
        lambda prefix: TrainedFiles.from_prefix(prefix + name).get_targets(),
        compute,
        save_result,
        load_result,
    )


def _compute_sgns(run: PipelineRun) -> Trained:
    options = run.config[CorpusSgnsOptions]
    source, resources = sgns.read_corpus(build_run_extractor(run), options, run.resources)
    run.prepared.check_unchanged()
    return sgns.train_sgns(source, options, run.get_checkpoint_prefix(SGNS), resources)


def _compute_glove(run: PipelineRun) -> Trained:
    options = run.config[CorpusGloveOptions]
    return glove.train_glove(run.take_model_input(COUNTS), options, run.get_checkpoint_prefix(GLOVE), run.resources)


SGNS: Step[Trained] = define_trainer_step("sgns", (Contexts, CorpusSgnsOptions), VOCAB, _compute_sgns)
GLOVE: Step[Trained] = define_trainer_step("glove", (CorpusGloveOptions,), COUNTS, _compute_glove)


def compute_vectors(run: PipelineRun, dim: int | None = None, model_step: Step[Any] | None = None) -> Vectors:
    """Return the vectors of the run's factors, in their first `dim` dimensions, or those of its trainer."""
    model = run.take_result(model_step or run.config.method.model_step)
    if isinstance(model, Factors):
        options, dim = run.config[SpellingOptions], min(dim or len(model.s), len(model.s))
        vectors = model.vectors(options.eig, options.add_contexts, dim, run.resources, spelling=options.spelling)
        if path := run.config[PriorOptions].prior:
            resources = run.resources.account_allocated(model.nbytes)
            prior = embeddings.read_vectors(path, None, VectorOptions(), resources.account_allocated(vectors.nbytes))
            return apply_prior(vectors, model.words, prior, path, resources)
        return vectors
    if run.config[AddContextsOptions].add_contexts:
        return add_context_vectors(model.words, model.contexts, run.resources.account_allocated(model.nbytes))
    return model.words


def _save_vectors(vectors: Vectors, prefix: str, workspace: Workspace) -> None:
    with Outputs(workspace.resources.account_allocated(vectors.nbytes)) as outputs:
        word2vec_text.write_text(outputs, prefix + embeddings.VECTORS_FILE_NAME, vectors)


def define_vectors_step(model_step: Step[Any], options: type[Options]) -> Step[Vectors]:
    return Step(
        "vectors",
        (options, PriorOptions) if options is SpellingOptions else (options,),
        (model_step,),
        lambda prefix: file_types.build_targets(file_types.WORD2VEC, prefix + embeddings.VECTORS_FILE_NAME),
        compute_vectors,
        _save_vectors,
        lambda prefix, resources: embeddings.read_vectors(
            prefix + embeddings.VECTORS_FILE_NAME, "VECTORS", VectorOptions(), resources
        ),
    )
