"""Find the record boundaries in CSV and JSON text, so that chunks of records can be parsed independently."""

from typing import NamedTuple

from ngram2vec.jit.loader import helper, kernel
from ngram2vec.jit.primitives import find_lowest_bit, match_range
from ngram2vec.kernels.text import CR, LF, SPACE
from ngram2vec.runtime import Array

NO_BYTE = 0xFF  # This byte never occurs in UTF-8, so it disables a field of `CsvSyntax`.
BARE_CR = 0x1C  # Replaces a CR that is part of a cell while the row is parsed.
QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT = b'"\\,[]{}'


class CsvSyntax(NamedTuple):
    separator: int
    quote: int = QUOTE
    escape: int = NO_BYTE
    row_end: int = LF  # LF or CR. With LF, a lone CR is cell content, which pandas writes unquoted.


@helper
def _match_byte(data: Array, base: int, byte: int) -> int:
    return match_range(data, base, byte, byte)


@kernel
def find_rows(data: Array, size: int, syntax: CsvSyntax, ends: Array, cell_counts: Array) -> tuple[int, int]:
    """Find the complete CSV rows in data[:size]: ends[i] is the end offset of row i, and cell_counts[i] its width.

    If syntax.row_end is LF, an unquoted CR without an LF is replaced with BARE_CR in place. Scanning stops at a closing
    quote that is followed by text. Return the row count, and the position of that quote or -1.
    """
    separator, quote, escape, row_end = syntax
    count = cell_start = skip_until = 0
    cell_count, is_quoted = 1, False
    for base in range(0, size, 64):
        mask = _match_byte(data, base, quote) | _match_byte(data, base, escape)
        if mask or not is_quoted:
            mask |= _match_byte(data, base, separator) | _match_byte(data, base, LF) | _match_byte(data, base, CR)
        while mask:
            position = base + find_lowest_bit(mask)
            mask &= mask - 1
            if position < skip_until or position >= size:
                continue
            byte, next_byte = data[position], data[position + 1]
            is_last_byte = position + 1 == size  # Its meaning depends on the next byte, which has not been read yet.
            if byte == escape or (is_quoted and byte == quote and next_byte == quote):
                skip_until = position + 2
            elif is_quoted:
                is_quoted = byte != quote
                if not (is_quoted or is_last_byte or next_byte in (LF, CR) or next_byte == separator):
                    return count, position
            elif byte == quote:
                is_quoted = position == cell_start
            elif byte == separator:
                cell_count, cell_start = cell_count + 1, position + 1
            elif byte == CR and (next_byte == LF or is_last_byte):
                continue
            elif byte == CR and row_end == LF:
                data[position] = BARE_CR
            else:
                ends[count], cell_counts[count] = position + 1, cell_count
                count, cell_count, cell_start = count + 1, 1, position + 1
    return count, -1


@kernel
def separate_values(data: Array, size: int) -> tuple[int, int]:
    """Replace the top-level commas and the closing bracket of a JSON array in data[:size] with spaces.

    `data` must start between two values, after the opening bracket. Return the end offset of the last complete value,
    and the position of the closing bracket or -1.
    """
    depth = end = skip_until = 0
    is_quoted = False
    for base in range(0, size, 64):
        mask = _match_byte(data, base, QUOTE) | _match_byte(data, base, BACKSLASH)
        if mask or not is_quoted:
            mask |= _match_byte(data, base, COMMA) | match_range(data, base, OPEN_LIST, CLOSE_LIST)
            mask |= match_range(data, base, OPEN_OBJECT, CLOSE_OBJECT)
        while mask:
            position = base + find_lowest_bit(mask)
            mask &= mask - 1
            byte = data[position]
            if position < skip_until or position >= size:
                continue
            if byte == BACKSLASH:
                skip_until = position + 2
            elif byte == QUOTE:
                is_quoted = not is_quoted
            elif is_quoted:
                continue
            elif byte in (OPEN_LIST, OPEN_OBJECT):
                depth += 1
            elif depth and byte in (CLOSE_LIST, CLOSE_OBJECT):
                depth -= 1
                end = end if depth else position + 1
            elif not depth and byte in (COMMA, CLOSE_LIST):
                data[position], end = SPACE, position + 1
                if byte == CLOSE_LIST:
                    return end, position
    return end, -1
