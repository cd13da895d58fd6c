"""The options that control how a corpus is read and tokenized."""

from dataclasses import dataclass
from typing import NamedTuple

from ngram2vec.core.options import TextOptions
from ngram2vec.corpus.conditions import Condition
from ngram2vec.runtime.errors import UsageError
from ngram2vec.runtime.options import Options, define_option


class CorpusFormat(NamedTuple):
    module: str  # a module in `readers` that exports READER; imported only for a corpus of this format
    suffixes: tuple[str, ...] = ()


FORMATS = {
    "text": CorpusFormat("text"),
    "jsonl": CorpusFormat("json_records", (".jsonl", ".ndjson")),
    "json": CorpusFormat("json_records", (".json",)),
    "csv": CorpusFormat("delimited", (".csv",)),
    "tsv": CorpusFormat("delimited", (".tsv",)),
    "parquet": CorpusFormat("parquet", (".parquet",)),
    "conllu": CorpusFormat("conllu", (".conllu",)),
    "wiki": CorpusFormat("wiki"),
    "xml": CorpusFormat("xml_files", (".xml", ".tei")),
    "html": CorpusFormat("html_files", (".html", ".htm", ".xhtml")),
    "vertical": CorpusFormat("vertical", (".vert", ".vrt")),
}
NUMBER_MODES = "keep", "drop", "merge"
UNWRAP_MODES = "auto", "yes", "no"
WHERE_USAGE = "[--where CONDITION]..."


@dataclass(frozen=True, kw_only=True)
class ReadingOptions(TextOptions):
    format: str | None = define_option(None, f"{', '.join(FORMATS)}; inferred from the suffix", "NAME", choices=FORMATS)
    text: str | None = define_option(None, "The text field; by default `text`, or the only field with prose", "FIELD")
    document: str = define_option(
        "line", "In plain text, a document is a `line` or a `file`", "TYPE", choices=["line", "file"]
    )
    token: str = define_option(
        "form",
        "In CoNLL-U, TEI and vertical files, a token is a `form` or a `lemma`",
        "TYPE",
        choices=["form", "lemma"],
    )
    name_fields: str | None = define_option(
        None, "Parse fields from file names, as in '{country}_{year}.txt'", "PATTERN"
    )
    where: tuple[str, ...] = define_option((), "Filter documents, as in 'year>=1990'; may be repeated", "CONDITION")
    id: str | None = define_option(None, "The field that labels a document; by default # and its number", "FIELD")
    metadata: str | None = define_option(None, "A table whose columns become fields of the documents", "FILE")
    join: str | None = define_option(None, "The key of --metadata; by default the only shared column", "FIELD")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.parse_conditions()
        if self.join and not self.metadata:
            raise UsageError("\0--join requires \0--metadata")

    def parse_conditions(self) -> list[Condition]:
        return [Condition.parse(text) for text in self.where]


@dataclass(frozen=True, kw_only=True)
class CleanOptions(Options):
    clean: bool = define_option(False, "Tokenize and lower-case raw text in any script, and unwrap its lines")
    numbers: str = define_option(
        "keep", "With --clean: keep numbers, drop them, or merge them into 0", "MODE", choices=NUMBER_MODES
    )
    unwrap: str = define_option(
        "auto", "With --clean: whether to join hard-wrapped lines: auto, yes or no", "MODE", choices=UNWRAP_MODES
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("numbers", "unwrap"):
            if getattr(self, name) != getattr(CleanOptions, name) and not self.clean:
                raise UsageError(f"\0--{name} requires \0--clean")


@dataclass(frozen=True, kw_only=True)
class JoiningOptions(Options):
    phrases: bool = define_option(False, "Join the phrases that corpus2phrases finds into tokens such as human_rights")
    phrase_list: str | None = define_option(None, "Join the phrases in this file, one per line", "FILE")

    @property
    def joins_phrases(self) -> bool:
        return bool(self.phrases or self.phrase_list)


@dataclass(frozen=True, kw_only=True)
class CorpusOptions(JoiningOptions, CleanOptions, ReadingOptions):
    pass
