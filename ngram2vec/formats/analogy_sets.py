"""Reader of analogy test sets: four words per line, or word pairs (BATS), any two of which form a question."""

import bisect
import itertools
import re
from typing import NamedTuple

from ngram2vec.formats import tables
from ngram2vec.formats.similarity_sets import COMMENT
from ngram2vec.formats.tables import ColumnSelection, TableRow, TextTable
from ngram2vec.runtime import PathLike, inputs
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.report import log

QUESTION_FIELD_COUNT = 4
FIELD_COUNTS = QUESTION_FIELD_COUNT, 2  # A line is a question or a pair of words.
MAX_SECTION_PAIRS = 1_000  # n pairs form n * (n - 1) questions. A BATS section has 50 pairs.
DISTINCTIVE_HEADING = re.compile(r"[ab](\*|'|_star|_prime)|word[ _]?[1-4]", re.IGNORECASE)
WORD_HEADING = re.compile(rf"[ab]|target|answer|{DISTINCTIVE_HEADING.pattern}", re.IGNORECASE)
SECTION_HEADING = re.compile(r"type|category|section|relation", re.IGNORECASE)


class AnalogyQuestion(NamedTuple):
    query_words: tuple[str, ...]  # a, a* and b
    answers: tuple[str, ...]  # The accepted values of b*.
    section: str


class AnalogySet(NamedTuple):
    questions: list[AnalogyQuestion]
    columns: list[str]  # The selected columns, formatted for display.


def read_analogies(path: PathLike, columns: ColumnSelection | None = None) -> AnalogySet:
    name = inputs.get_display_name(path)
    lines = {number: line for number, line in tables.read_lines(path).items() if not COMMENT.match(line.lstrip())}
    sections = {
        number: lines.pop(number).strip(' \t":,;') for number in list(lines) if _is_section_header(lines[number])
    }
    if not lines:
        raise DataError(f"{name}: the file contains no questions")
    table = _parse_table(name, lines, columns)
    word_columns = table.resolve_columns(columns, FIELD_COUNTS) if columns else _infer_columns(table)
    titles = list(map(table.format_column, word_columns))
    if table.column_count > len(word_columns):
        log.info(f"{name}: the words are columns {', '.join(titles)}")

    section_starts, section_names = list(sections), ["", *sections.values()]
    section_columns = table.find_columns(SECTION_HEADING)
    items = []
    for row in table.rows:
        words = tuple(map(row.get_cell, word_columns))
        if not all(words) or (len(row.cells) > table.column_count and not columns):
            table.raise_at_row(row, f"{len(word_columns)} words or `: section`")
        section = section_names[bisect.bisect(section_starts, row.line_number)]
        items.append((row.get_cell(section_columns[0]) if section_columns else section, words))
    if len(word_columns) == QUESTION_FIELD_COUNT:
        return AnalogySet([AnalogyQuestion(words[:3], words[3:], section) for section, words in items], titles)
    questions = []
    for section, pairs in itertools.groupby(items, lambda item: item[0]):
        questions += _build_pair_questions(name, section, [words for _, words in pairs])
    if not questions:
        raise DataError(f"{name}: the file contains no questions; a question requires two pairs in one section")
    return AnalogySet(questions, titles)


def _is_section_header(line: str) -> bool:
    """Return whether `line` is a `: section` header rather than a question whose first word starts with a colon."""
    fields = re.findall(r'[^\s,;"]+', line) if ":" in line else []
    return bool(fields) and fields[0].startswith(":") and (fields[0] == ":" or len(fields) != QUESTION_FIELD_COUNT)


def _parse_table(name: str, lines: dict[int, str], columns: ColumnSelection | None) -> TextTable:
    def is_header(row: TableRow) -> bool:
        heading_count = sum(bool(DISTINCTIVE_HEADING.fullmatch(cell)) for cell in row.cells)
        return tables.has_column_names(row, columns) or heading_count > 1

    for field_count in FIELD_COUNTS:
        if separator := tables.detect_separator(list(lines.values()), field_count):
            break
    rows = tables.split_rows(lines, separator or tables.SPACE_SEPARATOR, field_count)
    return tables.build_table(name, rows, is_header)


def _infer_columns(table: TextTable) -> list[int]:
    nonempty = table.find_nonempty_columns()
    if len(word_columns := table.find_columns(WORD_HEADING)) == QUESTION_FIELD_COUNT:
        return sorted(word_columns, key=lambda column: _get_heading_sort_key(table.headings[column].lower()))
    if len(nonempty) in FIELD_COUNTS:
        return nonempty
    if len(nonempty) < QUESTION_FIELD_COUNT:
        table.raise_at_row(table.rows[0], "four words, a pair or `: section`")
    if len(non_numeric := [column for column in nonempty if not table.is_numeric(column)]) == QUESTION_FIELD_COUNT:
        return non_numeric
    remedy = "specify a, a*, b and b*, as in \0--columns 1,2,3,4"
    raise DataError(f"{table.name}: cannot infer which of {table.format_columns()} contain the words; {remedy}")


def _get_heading_sort_key(heading: str) -> tuple[bool, str]:
    """Return a key that sorts a, a*, b, b* and word1 to word4 alphabetically, and `target` or `answer` last."""
    return heading in ("target", "answer"), heading


def _build_pair_questions(name: str, section: str, pairs: list[tuple[str, ...]]) -> list[AnalogyQuestion]:
    """Return a question for each ordered pair of `pairs`. Of slash-separated answers, the first is used as a*."""
    if len(pairs) > MAX_SECTION_PAIRS:
        raise DataError(f"{name}: {len(pairs):,} pairs in one section exceed the limit of {MAX_SECTION_PAIRS:,}")
    parsed_pairs = [(word, tuple(filter(None, answers.split("/"))) or (answers,)) for word, answers in pairs]
    return [
        AnalogyQuestion((a, a_stars[0], b), answers, section)
        for (a, a_stars), (b, answers) in itertools.permutations(parsed_pairs, 2)
    ]
