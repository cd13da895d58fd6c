"""Typed access to a parsed command line, and the setup of the job that it describes."""

import contextlib
import gc
import os
from collections.abc import Iterable
from typing import Any

import ngram2vec
from ngram2vec.cli.options import ClusterOptions, OptionTable, OverwriteOptions, ResourceOptions, parse_option_value
from ngram2vec.corpus.options import CorpusOptions
from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.options import Options
lazy from ngram2vec import Corpus, Resources
lazy from ngram2vec.formats.file_types import OutputTarget
lazy from ngram2vec.formats.overwrite import check_outputs
lazy from ngram2vec.runtime import slabs


class Arguments:
    def __init__(self, values: dict[str, Any], option_table: OptionTable, exit_stack: contextlib.ExitStack) -> None:
        self._values, self._option_table, self._exit_stack = values, option_table, exit_stack
        self.unverified_outputs: set[str] = set()  # existing outputs whose type `start_job` could not verify

    def __getitem__(self, key: str) -> Any:
        """Return docopt's value for a key such as `<corpus>`."""
        return self._values[key]

    def get_explicit_options(self, *names: str) -> dict[str, Any]:
        """Return the parsed values of the options in `names` that appear on the command line."""
        options = [self._option_table[name] for name in names if name in self._option_table]
        values = [(option, self._values[f"--{option.flag}"]) for option in options]
        return {
            option.name: parse_option_value(option, value) for option, value in values if value not in (None, False, [])
        }

    def build_options[Group: Options](self, option_type: type[Group]) -> Group:
        return option_type(**self.get_explicit_options(*option_type.get_options()))

    def build_kwargs(self, option_type: type[Options]) -> dict[str, Any]:
        """Return all validated fields of `option_type`, including defaults, as keyword arguments."""
        return self.build_options(option_type).to_dict()

    def get_words(self) -> list[str]:
        return list(map(_decode_utf8, self["<word>"]))

    def get_text(self, key: str) -> str:
        return _decode_utf8(self[key] or "")

    def open_corpus(self, **extra_options: Any) -> Corpus:
        options = self.get_explicit_options(*CorpusOptions.get_options())
        return ngram2vec.Corpus.of(self["<corpus>"], **options, **extra_options)

    @property
    def force(self) -> bool:
        return self.build_options(OverwriteOptions).force

    def start_job(
        self, inputs: Iterable[str] = (), outputs: Iterable[OutputTarget] = (), shared_path: str = ""
    ) -> Resources:
        """Validate `inputs` and `outputs` before any computation, and return the resources of the job.

        Without --tmp_dir, a cluster spills to the parent directory of `shared_path`, or else of the first output.
        """
        inputs, outputs = [*inputs, *self.get_explicit_options("phrase_list", "metadata").values()], list(outputs)
        if inputs.count("-") > 1:
            raise UsageError("only one input can be standard input")
        if any(path.startswith("-.") for path in [*inputs, *(output.path for output in outputs)]):
            raise UsageError("this command reads or writes a set of files, so it needs a path prefix instead of -")
        self.unverified_outputs = check_outputs(outputs, inputs, self.force)
        if not gc.isenabled():
            gc.freeze()
            gc.enable()
        resource_kwargs = self.build_kwargs(ResourceOptions) | self.get_explicit_options("device")
        if not (scheduler := self.build_options(ClusterOptions).scheduler):
            resources = ngram2vec.Resources(**resource_kwargs)
            self._exit_stack.enter_context(slabs.reuse_slabs(resources.budget))
            return resources
        output_directory = os.path.dirname(os.path.abspath(shared_path or outputs[0].path))
        if (
            not resource_kwargs["tmp_dir"]
            and os.path.isdir(output_directory)
            and os.path.commonpath([output_directory, "/dev"]) != "/dev"
        ):
            resource_kwargs["tmp_dir"] = output_directory
        return self._exit_stack.enter_context(ngram2vec.Cluster(scheduler, **resource_kwargs))


def _decode_utf8(argument: str) -> str:
    """Decode the bytes of `argument` as UTF-8, regardless of the locale."""
    return os.fsencode(argument).decode(errors="replace")
