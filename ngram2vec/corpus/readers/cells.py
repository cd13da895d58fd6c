"""Decoding of text cells that were serialized before they were stored in a table: list literals and escapes."""

import ast
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
lazy from pyarrow import compute

from ngram2vec.corpus.readers import arrow, items
from ngram2vec.runtime import Array

STRING = r"""'(?:[^'\\\n]++|\\.)*+'|"(?:[^"\\\n]++|\\.)*+\""""
LIST_LITERAL = re.compile(rf"\s*\[(?:[\s,\[\]]*+(?:{STRING}))*+[\s,\[\]]*+(?<=\])\s*")  # NumPy omits the commas
INNER_LIST_END = re.compile(rf"{STRING}|\]")
LINE_ESCAPE = re.compile(r"(?<![\\:])\\n")  # not in a Windows path such as C:\new
OTHER_ESCAPE = re.compile(r"\\[^\Wnrt]|:\\")  # as in LaTeX and paths, where \n is not a line feed


class CellDecoder(NamedTuple):
    notice: str
    decode: Callable[[Any], Any]  # maps an Arrow array of strings to another


def detect_decoder(sample: Sequence[str | None]) -> CellDecoder | None:
    """Return the decoder for a text column whose first values are `sample`, or None if it is plain text."""
    texts = [text for text in sample if text]
    if 2 * sum(bool(LIST_LITERAL.fullmatch(text)) for text in texts) > len(texts):
        return CellDecoder("the text cells hold lists such as ['a', 'b'], which are read as their items", _decode_lists)
    if any(map(LINE_ESCAPE.search, texts)) and not any(map(OTHER_ESCAPE.search, texts)):
        return CellDecoder(r"\n, \r and \t in the text cells are read as line ends and tabs", _decode_escapes)
    return None


def _decode_lists(column: Any) -> Any:
    return arrow.build_strings([text and _decode_list(text) for text in column.to_pylist()])


def _decode_list(text: str) -> str:
    """Return one line for each innermost list of tokens, or for each string if most strings contain whitespace."""
    if not LIST_LITERAL.fullmatch(text):
        return text
    lists: list[list[str]] = [[]]
    for literal in INNER_LIST_END.findall(text):
        if literal == "]":
            lists.append([])
        else:
            lists[-1].append(_decode_literal(literal))
    has_lines = 2 * sum(bool(items.SPACE.search(item)) for part in lists for item in part) > sum(map(len, lists))
    lines = [("\n" if has_lines else " ").join(part) for part in lists if part]
    return "\n".join(lines).encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # JSON has surrogate pairs


def _decode_literal(literal: str) -> str:
    try:
        return ast.literal_eval(literal.replace("\\/", "/")) if "\\" in literal else literal[1:-1]
    except SyntaxError, ValueError:
        return literal[1:-1]


def _decode_escapes(column: Any) -> Any:
    for escape, character in ((r"\r\n", "\n"), (r"\n", "\n"), (r"\r", "\n"), (r"\t", "\t")):
        column = replace_text(column, escape, character)
    return column


def replace_text(column: Any, old: str, new: str) -> Any:
    return compute.replace_substring(column, old, new, memory_pool=arrow.MEMORY_POOL)


def has_line_escape(data: Array) -> bool:
    return bool((data[np.flatnonzero(data[:-1] == ord("\\")) + 1] == ord("n")).any())
