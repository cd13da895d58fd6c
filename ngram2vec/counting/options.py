"""Options for vocabularies, phrase detection and pairs files."""

from dataclasses import dataclass

from ngram2vec.corpus.contexts import MAX_ORDER
from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.options import MAX_INTEGER, Options, define_option

MAX_PAIRS_FILES = 256


@dataclass(frozen=True, kw_only=True)
class VocabOptions(Options):
    ngram: int = define_option(1, "Count n-grams of every order up to N", "N", low=1, high=MAX_ORDER)
    min_count: int = define_option(10, "Minimum count of an n-gram", "N", high=MAX_INTEGER)
    max_length: int = define_option(50, "Maximum characters of an n-gram, including any @$", "N", low=1, high=2**31)
    max_vocab: int | None = define_option(None, "Keep only the N most frequent entries", "N", low=1)


@dataclass(frozen=True, kw_only=True)
class PhraseOptions(Options):
    min_count: int = define_option(10, "Minimum count of a phrase", "N", low=1, high=MAX_INTEGER)
    threshold: float = define_option(0.6, "Minimum normalized PMI of a phrase", "S", low=-1, high=1)


@dataclass(frozen=True, kw_only=True)
class PairsFileOptions(Options):
    threads_num: int | None = define_option(
        None, "Write the N files <pairs>_0 to <pairs>_<N-1> instead of one", "N", low=1, high=MAX_PAIRS_FILES
    )

    def get_paths(self, path: str) -> list[str]:
        if self.threads_num is None:
            return [path]
        if path == "-":
            raise UsageError(
                "\0--threads_num writes numbered files; to write to standard output on many threads, use \0--jobs"
            )
        return [f"{path}_{number}" for number in range(self.threads_num)]
