"""Validate UTF-8 text and split it into tokens, using bit masks over blocks of 64 bytes."""

from ngram2vec.jit.loader import helper, kernel
from ngram2vec.jit.primitives import count_bits, find_lowest_bit, match_range, shift_right
from ngram2vec.kernels.text import CR, LF, SPACE, TAB, Spans
from ngram2vec.runtime import Array

PADDING_VALUE = ord("x")  # Padding must be valid UTF-8 and must not contain a separator.


@kernel
def find_invalid_byte(data: Array, size: int) -> int:
    """Return the position of the first NUL or invalid UTF-8 byte in data[:size], or -1.

    The padding must be filled with PADDING_VALUE. A sequence that is truncated at the end is reported at `size`.
    """
    carry = 0
    for base in range(0, size + 1, 64):
        if match_range(data, base, 1, 0x7F) == -1 and carry == 0:
            continue
        leads2 = match_range(data, base, 0xC0, 0xFF)
        leads3 = match_range(data, base, 0xE0, 0xFF)
        leads4 = match_range(data, base, 0xF0, 0xFF)
        continuations = carry | leads2 << 1 | leads3 << 2 | leads4 << 3
        carry = shift_right(leads2, 63) | shift_right(leads3, 62) | shift_right(leads4, 61)
        invalid = continuations ^ match_range(data, base, 0x80, 0xBF)
        invalid |= match_range(data, base, 0, 0) | match_range(data, base, 0xC0, 0xC1)
        # These lead bytes restrict the second byte, to exclude overlong forms, surrogates and values above U+10FFFF.
        restricted = leads4 | match_range(data, base, 0xE0, 0xE0) | match_range(data, base, 0xED, 0xED)
        while restricted:
            lead, second = data[base + find_lowest_bit(restricted)], data[base + find_lowest_bit(restricted) + 1]
            low = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
            high = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
            if lead > 0xF4 or not low <= second <= high:
                invalid |= restricted & -restricted
            restricted &= restricted - 1
        if invalid:
            return base + find_lowest_bit(invalid)
    return -1


@kernel
def normalize_separators(data: Array, size: int, all_whitespace: bool) -> tuple[int, int]:
    """Rewrite the separators of data[:size] in place, so that only space, tab and LF remain.

    A lone CR becomes LF, and the CR of a CRLF becomes a space. If `all_whitespace` is true, so does every byte of other
    Unicode whitespace and of byte order marks. Return the number of separator bytes and the number of LFs.
    """
    separator_count = line_count = 0
    for base in range(0, size, 64):
        candidates = match_range(data, base, CR, CR)
        if all_whitespace:
            candidates |= match_range(data, base, 11, 31) | match_range(data, base, 0xC2, 0xC2)
            candidates |= match_range(data, base, 0xE1, 0xE3) | match_range(data, base, 0xEF, 0xEF)
        while candidates:
            position = base + find_lowest_bit(candidates)
            candidates &= candidates - 1
            if data[position] == CR and data[position + 1] != LF:
                data[position] = LF
            else:
                for offset in range(_count_whitespace_bytes(data, position)):
                    data[position + offset] = SPACE
        separator_count += count_bits(_match_separators(data, base))
        line_count += count_bits(match_range(data, base, LF, LF))
    return separator_count, line_count


@helper
def _count_whitespace_bytes(data: Array, position: int) -> int:
    """Return the size of the whitespace character or byte order mark at `position`, or 0 for any other character."""
    lead = data[position]
    if lead < SPACE:
        return 1 if lead <= CR or lead >= 0x1C else 0
    if lead == 0xC2:
        return 2 if data[position + 1] == 0x85 or data[position + 1] == 0xA0 else 0
    code = (lead & 15) << 12 | (data[position + 1] & 63) << 6 | data[position + 2] & 63
    return 3 if 0x2000 <= code <= 0x200A or code in (0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000, 0xFEFF) else 0


@helper
def _match_separators(data: Array, base: int) -> int:
    return match_range(data, base, SPACE, SPACE) | match_range(data, base, TAB, LF)


@kernel
def split_tokens(tokens: Spans, size: int, line_starts: Array, keep_blank: bool) -> tuple[int, int, int]:
    """Split tokens.data[:size] at spaces, tabs and LFs, and write the token bounds to `tokens`.

    Line i has the tokens from line_starts[i] to line_starts[i + 1]; lines without tokens are skipped unless
    `keep_blank` is true. A final token without a separator is not listed. Return the token count, the number of
    terminated lines, and the maximum token size in bytes, including that final token.
    """
    data, starts, ends = tokens
    count = line = start = max_size = line_start = 0
    line_starts[0] = 0
    for base in range(0, size, 64):
        separators = _match_separators(data, base)
        line_ends = match_range(data, base, LF, LF)
        while separators:  # All stores are unconditional, because branches here would be mispredicted.
            bit = find_lowest_bit(separators)
            separators &= separators - 1
            end = base + bit
            starts[count], ends[count] = start, end
            max_size = max(max_size, end - start)
            count += end > start
            start = end + 1
            line_starts[line + 1] = count
            is_line_end = line_ends >> bit & (keep_blank | (count > line_start))
            line += is_line_end
            line_start = count if is_line_end else line_start
    line_starts[line + 1] = count
    return count, line, max(max_size, size - start)
