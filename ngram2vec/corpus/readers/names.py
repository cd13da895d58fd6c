"""What a file path determines: the format, and the fields `file`, `folder`, hive partitions and --name_fields."""

import os
import re
lazy from urllib.parse import unquote

from ngram2vec.corpus.options import FORMATS
from ngram2vec.runtime.compression import FORMAT_SIGNATURES
from ngram2vec.runtime.errors import DataError, UsageError

FILE, FOLDER = "file", "folder"  # the path relative to the corpus, and its first directory
PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
PARTITION = re.compile(r"(?:^|(?<=/))([^/=]+)=([^/]*)/")  # a hive partition directory, such as year=1990/
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
COMPRESSION_SUFFIX = rf"(?i:\.(?:{'|'.join(FORMAT_SIGNATURES)}))?"
SUFFIX = re.compile(rf"(\.\w+){COMPRESSION_SUFFIX}\Z")
SUFFIX_FORMATS = {suffix: name for name, corpus_format in FORMATS.items() for suffix in corpus_format.suffixes}


def get_suffix_format(path: str) -> str:
    """Return the corpus format that the suffix of `path` names, before any compression suffix, or else "text"."""
    suffix = SUFFIX.search(path)
    return SUFFIX_FORMATS.get(suffix[1].lower(), "text") if suffix else "text"


def compile_template(template: str) -> re.Pattern[str]:
    """Compile a --name_fields `template` to a regex for the end of a path. `{}` matches without capturing."""
    parts = PLACEHOLDER.split(template)
    literals, names = parts[::2], [name for name in parts[1::2] if name]
    is_valid = all(map(str.isidentifier, names)) and len(set(names)) == len(names) and all(literals[1:-1])
    if not (is_valid and names) or set("{}") & set("".join(literals)):
        expected = "names in braces with text between them, as in '{country}_{year}.txt'"
        raise UsageError(f"\0--name_fields {template!r} is invalid; expected {expected}")
    groups = [f"(?P<{name}>[^/]+?)" if name else "[^/]+?" for name in parts[1::2]]
    *inner, last = (group + re.escape(literal) for group, literal in zip(groups, literals[1:], strict=True))
    # The earliest occurrence of an inner literal never prevents a match, so atomic groups lose none and bound the time.
    body = re.escape(literals[0]) + "".join(f"(?>{part})" for part in inner) + last
    return re.compile(rf"(?:^|/){body}{COMPRESSION_SUFFIX}\Z")


def get_relative_path(path: str, root: str) -> str:
    """Return `path` relative to the corpus `root`, or its base name if it is the whole corpus."""
    return os.path.basename(path) if path == root else path.removeprefix(root).lstrip("/")


def parse_path_fields(path: str, root: str, pattern: re.Pattern[str] | None) -> dict[str, str]:
    relative_path = get_relative_path(path, root)
    fields = {FILE: relative_path, FOLDER: relative_path.partition("/")[0] if "/" in relative_path else ""}
    for key, value in PARTITION.findall(relative_path):
        fields[unquote(key)] = "" if value == NULL_PARTITION else unquote(value)
    if pattern is None:
        return fields
    if not (match := pattern.search(path)):
        raise DataError(f"the path {path} does not match \0--name_fields; change the pattern or move the file")
    return fields | match.groupdict()
