"""Reader and writer of phrase lists: the table that corpus2phrases writes, or one phrase per line."""

from collections.abc import Iterable, Iterator

from ngram2vec.core.vocab import NGRAM_SEPARATOR
from ngram2vec.formats import tables, tsv, word_lists
from ngram2vec.runtime import PathLike, inputs

HEADINGS = "phrase", "count", "score"


def format_phrases(rows: Iterable[tuple[str, int, float]]) -> Iterator[bytes]:
    yield tsv.format_rows([HEADINGS, *((phrase, str(count), f"{score:.3f}") for phrase, count, score in rows)]).encode()


def read_phrases(path: PathLike) -> list[str]:
    """Return space-separated phrases. In the file, words may be joined by spaces, NGRAM_SEPARATOR or `_`."""
    if not inputs.is_pipe(path) and list(tables.read_lines(path).values()) == ["\t".join(HEADINGS)]:
        return []
    phrases = (phrase.replace(NGRAM_SEPARATOR, " ") for phrase in word_lists.read_words(path))
    return [phrase if " " in phrase else phrase.replace("_", " ") for phrase in phrases]
