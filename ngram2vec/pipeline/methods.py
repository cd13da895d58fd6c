"""The table of methods, from which corpus2vectors, sweep, warmup, the memory check and the help are derived."""

from __future__ import annotations  # a dataclass would evaluate the annotations, and so trigger the lazy imports

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ngram2vec.core.options import AddContextsOptions, SpellingOptions
from ngram2vec.corpus.contexts import Contexts
from ngram2vec.factorization.als.options import FitOptions
from ngram2vec.factorization.options import SvdOptions
from ngram2vec.pipeline import steps
from ngram2vec.pipeline.step import Step
from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.options import Option, Options
from ngram2vec.training.options import CorpusGloveOptions, CorpusSgnsOptions
from ngram2vec.weighting.options import MeasureOptions
lazy from ngram2vec.core import spelling
lazy from ngram2vec.core.vectors import Vectors
lazy from ngram2vec.factorization import requirements
lazy from ngram2vec.factorization.als import factor_matrix, refinement
lazy from ngram2vec.pipeline.config import PipelineConfig
lazy from ngram2vec.runtime.resources import Resources
lazy from ngram2vec.training import glove, sgns


@dataclass(frozen=True, eq=False)
class Method:
    """A step that yields factors or trained vectors, with the defaults and the memory estimate of its lineage."""

    name: str
    model_step: Step[Any]
    output_options: type[Options]  # the options that turn the result of `model_step` into vectors
    estimate_model_bytes: Callable[[PipelineConfig, Resources, int, int], int]  # the counts of words and contexts
    defaults: dict[str, Any]  # those that differ from the defaults of the stage commands
    sweep_options: tuple[str, ...]  # the options that a sweep may vary, in the order of their steps
    has_nested_dims: bool = False  # whether the first dimensions of a larger model equal the smaller model
    adjust_config: Callable[[PipelineConfig], PipelineConfig] = lambda config: config  # it may raise UsageError

    @functools.cached_property
    def vectors_step(self) -> Step[Vectors]:
        return steps.define_vectors_step(self.model_step, self.output_options)

    @property
    def option_types(self) -> list[type[Options]]:
        lineage = self.vectors_step.list_lineage()
        return list(dict.fromkeys(option_type for step in lineage for option_type in step.option_types))

    @functools.cached_property
    def options(self) -> dict[str, Option]:
        """Every option of the method, with the method's default."""
        options = {name: option for each in self.option_types for name, option in each.get_options().items()}
        del options["ngram"]  # it is derived from ngram_word and ngram_context
        options.pop("prior_digest", None)
        return {name: each._replace(default=self.defaults.get(name, each.default)) for name, each in options.items()}

    def check_requirements(self, config: PipelineConfig, resources: Resources) -> None:
        """Raise before any work if the solver is unavailable, or the method cannot use the device."""
        if SvdOptions in config.options:
            requirements.check_dependencies(config[SvdOptions], resources)
        elif resources.device != "cpu":
            raise UsageError(f"\0--device is not an option of \0--method {self.name}")

    def check_memory(self, config: PipelineConfig, word_count: int, context_count: int, resources: Resources) -> None:
        """Raise if the model does not fit in the budget, or in the memory of the GPU."""
        shape = word_count, context_count
        if _needs_exact_svd(config):
            requirements.reserve_memory(config[SvdOptions], shape, sum(shape), 0, resources)
        if FitOptions in config.options:
            factor_matrix.check_device_memory(shape, config[SvdOptions].dim, resources)
        resources.check_memory(
            self.estimate_model_bytes(config, resources, *shape), f"the vectors of {word_count:,} words"
        )


def _estimate_svd_bytes(config: PipelineConfig, resources: Resources, word_count: int, context_count: int) -> int:
    """Return the peak of the SVD, the weighted fit and spelling, as far as the configuration runs them."""
    svd_options, options, shape = config[SvdOptions], config[SpellingOptions], (word_count, context_count)
    label_count = sum(shape) if options.add_contexts else word_count
    return max(
        requirements.estimate_min_bytes(svd_options, shape, sum(shape), resources.backend.uses_host_memory)
        if _needs_exact_svd(config)
        else 0,
        refinement.estimate_min_bytes(shape, svd_options.dim) if FitOptions in config.options else 0,
        spelling.estimate_min_bytes(label_count, min(svd_options.dim, word_count)) if options.spelling else 0,
    )


def _needs_exact_svd(config: PipelineConfig) -> bool:
    return SvdOptions in config.options and (
        FitOptions not in config.options or config[SvdOptions].is_solver_configured
    )


def _adjust_svd_config(config: PipelineConfig) -> PipelineConfig:
    config[MeasureOptions].check_shiftable(config[SvdOptions].neg)
    if config[Contexts].feature == "word-text" or config[Contexts].win == "line":  # the labels are ids, not words
        return config.replace_options(replace(config[SpellingOptions], spelling=0))
    return config


SVD_METHOD = Method(
    name="svd",
    model_step=steps.SVD,
    output_options=SpellingOptions,
    estimate_model_bytes=_estimate_svd_bytes,
    defaults={"win": 5, "weight": "linear", "sub": 1e-5, "weighted_sub": True, "cds": 0.75},
    sweep_options=("win", "sub", "cds", "neg", "dim", "eig"),
    has_nested_dims=True,
    adjust_config=_adjust_svd_config,
)
REFINED_METHOD = replace(
    SVD_METHOD,
    name="refined",
    model_step=steps.REFINED,
    defaults=SVD_METHOD.defaults | {"spelling": 1.0},
    sweep_options=(*SVD_METHOD.sweep_options, "spelling"),
    has_nested_dims=False,
)
SGNS_METHOD = Method(
    name="sgns",
    model_step=steps.SGNS,
    output_options=AddContextsOptions,
    estimate_model_bytes=lambda config, _, *shape: sgns.estimate_min_bytes(config[CorpusSgnsOptions], *shape),
    defaults={"win": 5, "weight": "linear", "sub": 1e-4, "dirty": True},
    sweep_options=("win", "sub", "dim", "iters", "rate", "negative"),
    adjust_config=lambda config: config.replace_options(config[Contexts].to_sampled()),
)
GLOVE_METHOD = Method(
    name="glove",
    model_step=steps.GLOVE,
    output_options=AddContextsOptions,
    estimate_model_bytes=lambda config, _, *shape: glove.estimate_min_bytes(config[CorpusGloveOptions], *shape),
    defaults={"win": 10, "weight": "harmonic", "add_contexts": True},
    sweep_options=("win", "sub", "dim", "iters", "rate", "x_max"),
)
METHODS = {method.name: method for method in (REFINED_METHOD, SVD_METHOD, SGNS_METHOD, GLOVE_METHOD)}
DEFAULT_METHOD = REFINED_METHOD.name
