"""Detection of the corpus format, and construction of its reader."""

import os
import re
from dataclasses import replace

from ngram2vec.corpus.options import FORMATS, ReadingOptions
from ngram2vec.corpus.plan import ReadingPlan
from ngram2vec.corpus.readers.base import Reader
from ngram2vec.corpus.readers.files import CorpusFiles, FileReader, create_file_reader
from ngram2vec.corpus.readers.listing import FileListing
from ngram2vec.corpus.readers.names import get_suffix_format
from ngram2vec.runtime import inputs
from ngram2vec.runtime.errors import DataError, UsageError
from ngram2vec.runtime.report import log
lazy from ngram2vec.corpus.readers.python import PythonReader

WIKI_START = re.compile(rb"(\xef\xbb\xbf)?\s*<doc [^\n]*>")
# Formats that must not be read as plain text, but may lack a suffix when piped or split.
FORMAT_SIGNATURES = {
    "jsonl": re.compile(rb'(\xef\xbb\xbf)?\s*\[?\s*\{\s*"[^"\n]+"\s*:'),
    "conllu": re.compile(rb"(\xef\xbb\xbf)?(#[^\n]*\n)*1(-[0-9]+)?(\t[^\t\n]+){9}\n[12]"),
}
PARQUET_METADATA = re.compile(r"(^|/)_")
FORMATS_BY_OPTION = {
    "document": {"text"},
    "token": {"conllu", "xml", "vertical"},
    "text": set(FORMATS) - {"text", "conllu", "wiki", "html", "vertical"},
}


def create_reader(corpus: object, options: ReadingOptions) -> tuple[Reader, ReadingPlan]:
    if not isinstance(corpus, (str, os.PathLike)):
        return PythonReader.from_object(corpus, options), ReadingPlan()
    inputs.parse_decoding(options.encoding, options.errors)  # validates the encoding before blocking on a pipe
    listing = FileListing.from_path(os.fspath(corpus))
    if options.metadata and len(listing.files) > 1:
        table_path = os.path.relpath(os.path.realpath(options.metadata), os.path.realpath(listing.root))
        listing.skip_files("the table of --metadata", table_path.__eq__)
    name = _select_files(listing, options.format)
    files = CorpusFiles.from_path(os.fspath(corpus), listing)
    name = name or _detect_content_format(files)
    for option, formats in FORMATS_BY_OPTION.items():
        if name not in formats and getattr(options, option) != getattr(ReadingOptions, option):
            cause = f"{inputs.get_display_name(corpus)} is read as {name}, to which \0--{option} does not apply"
            raise UsageError(f"{cause}; omit it, or give \0--format")
    reader: FileReader = create_file_reader(files.apply_options(options), replace(options, format=name))
    reader.is_tokenized = reader.is_tokenized or options.format == "text"
    for description in listing.describe_skipped():
        log.warning(f"{reader.name}: skipped {description}")
    paths = [listing.get_relative_path(file_range.path) for file_range in reader.files.ranges]
    return reader, ReadingPlan(paths, listing.skipped)


def _select_files(listing: FileListing, requested_format: str | None) -> str | None:
    """Skip the files of other formats. Return the format, or None if the options and suffixes do not determine it."""
    formats = {file.path: get_suffix_format(file.path) for file in listing.files}
    if len(formats) > 1 and (requested_format == "parquet" or (not requested_format and "parquet" in formats.values())):
        listing.skip_files("in a Parquet dataset, a name that starts with _ is not data", PARQUET_METADATA.search)
    listing.check_not_empty()
    examples = {formats[file.path]: file.path for file in reversed(listing.files)}
    if requested_format:
        suffix_format = "text" if requested_format == "wiki" else requested_format
        if any(_is_same_reader(name, suffix_format) for name in examples):
            listing.skip_files(
                f"not named as a {requested_format} file",
                lambda path: not _is_same_reader(get_suffix_format(path), suffix_format),
            )
        return requested_format
    if len({FORMATS[name].module for name in examples}) > 1:
        contents = " and ".join(f"{name} ({path})" for name, path in sorted(examples.items()))
        raise DataError(f"{listing.root} contains {contents}; select one with \0--format, or give a subdirectory")
    return min(examples.keys() - {"text"}, default=None)


def _detect_content_format(files: CorpusFiles) -> str:
    if WIKI_START.match(files.head):
        return "wiki"
    if detected := next((name for name, signature in FORMAT_SIGNATURES.items() if signature.match(files.head)), None):
        remedy = f"give \0--format {detected}, or \0--format text to read it as plain text"
        raise DataError(f"{files.ranges[0].name} appears to be {detected} but lacks that suffix; {remedy}")
    return "text"


def _is_same_reader(first_format: str, second_format: str) -> bool:
    return FORMATS[first_format].module == FORMATS[second_format].module
