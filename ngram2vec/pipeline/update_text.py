"""The new text of an update: reading it like the model's corpus, and recognizing text that the model already has."""

import hashlib
import os
from pathlib import Path
from typing import Any

from ngram2vec.core import strings
from ngram2vec.corpus.corpus import Corpus, CorpusLike
from ngram2vec.corpus.options import FORMATS, CorpusOptions, ReadingOptions
from ngram2vec.formats import record
from ngram2vec.formats.lines import Lines
from ngram2vec.formats.record import StepRecord
from ngram2vec.kernels.text import PADDING_BYTES
from ngram2vec.pipeline.snapshots import Snapshot
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError, UsageError
from ngram2vec.runtime.resources import Resources

SELECTION_KEYS = "text", "where"  # options that select different text from the same files
FILE_DIGEST_DIGITS = 20

type TextRecord = dict[str, Any]  # the keys are `corpus`, `digest`, `files`, `token_digest` and SELECTION_KEYS


def open_corpus(source: CorpusLike, model_options: CorpusOptions, reading_options: dict[str, Any]) -> Corpus:
    """Return `source` with the model's cleaning. Unless it is a `Corpus`, it inherits the model's reading options."""
    cleaning = ReadingOptions.exclude_fields(model_options.to_dict())
    if not isinstance(source, Corpus):
        return Corpus.of(source, **_inherit_options(source, model_options, reading_options), **cleaning)
    if source.options.joins_phrases or (source.options.clean and not model_options.clean):
        raise UsageError("an update uses the model's cleaning and phrases; give Corpus.of only reading options")
    return Corpus.of(source, **cleaning)


def _inherit_options(source: Any, model_options: CorpusOptions, explicit: dict[str, Any]) -> dict[str, Any]:
    """Return the model's reading options that apply to the format of `source`, overridden by `explicit`."""
    defaults = ReadingOptions().to_dict()
    options = {name: value for name in defaults if (value := getattr(model_options, name)) != defaults[name]}
    model_format = options.pop("format", None)
    if not isinstance(source, str | os.PathLike):
        return {name: options[name] for name in SELECTION_KEYS if name in options} | explicit
    paths = Path(source).rglob("*") if os.path.isdir(source) else [Path(source)]
    suffixes = {suffix.lower() for path in paths for suffix in path.suffixes}
    formats = {name for name, each in FORMATS.items() if suffixes.intersection(each.suffixes)}
    formats = {explicit["format"]} if "format" in explicit else formats
    if formats and model_format not in formats:
        options = {
            name: options[name]
            for name in ("encoding", "errors", "metadata", "join", *SELECTION_KEYS)
            if name in options
        }
        if formats == {"text"}:
            options.pop("text", None)
    elif not formats and model_format in FORMATS and model_format != "text":  # by default, the content is checked
        options["format"] = model_format
    return options | explicit


def describe_text(corpus: Corpus, snapshot: Snapshot, resources: Resources) -> TextRecord:
    def hash_file(path: str) -> str:
        with open(path, "rb") as file:
            digest = hashlib.file_digest(file, lambda: hashlib.sha256(os.fsencode(os.path.basename(path)) + b"\0"))
        return digest.hexdigest()[:FILE_DIGEST_DIGITS]

    files = " ".join(resources.threads.map(hash_file, snapshot.detector.paths))
    selection = {"text": corpus.options.text, "where": list(corpus.options.where)}
    return {"corpus": corpus.name, "digest": snapshot.digest, **selection, "files": files}


def compute_token_digest(corpus: Corpus, resources: Resources) -> str:
    """Return the digest of the token sequence, which is independent of file names, compression and format."""

    def join_tokens(lines: Lines) -> Array:
        return strings.pack_spans(lines.tokens, b" ").data[:-PADDING_BYTES]

    digest = hashlib.sha256()
    for data in corpus.scan_chunks(join_tokens, resources):
        digest.update(data.data)
    return digest.hexdigest()


def is_already_added(text: TextRecord, paths: tuple[str, ...], steps: dict[str, StepRecord]) -> bool:
    """Return whether `text` is the model's corpus or an earlier update. Raise DataError if only some `paths` are."""
    inputs = steps[record.VOCAB_STEP]["inputs"]
    original = steps[record.CLEAN_STEP]["inputs"] if record.CLEAN_STEP in inputs else inputs
    earlier_texts = [each for each in (original, *record.get_updates(steps)) if _has_same_selection(each, text)]
    if any(each.get("digest") == text["digest"] for each in earlier_texts):
        return True
    known_digests = {digest for each in earlier_texts for digest in each.get("files", "").split()}
    digests = {path: digest for path, digest in zip(paths, text["files"].split(), strict=True) if os.path.getsize(path)}
    known_paths = [path for path, digest in digests.items() if digest in known_digests]
    if 0 < len(known_paths) < len(digests):
        cause = f"{len(known_paths):,} of its {len(digests):,} files were already added, such as {known_paths[0]}"
        raise DataError(f"{text['corpus']}: {cause}; give only the new files")
    return bool(known_paths)


def _has_same_selection(first: TextRecord, second: TextRecord) -> bool:
    """A `text` field of None was inferred, so it matches any field."""
    fields = {first.get("text"), second["text"]} - {None}
    return len(fields) < 2 and sorted(first.get("where", [])) == sorted(second["where"])
