"""Distinguish the line breaks of hard-wrapped prose from intentional ones, by the rules in docs/raw-text.md.

Each break is classified from the lines of its document within SAMPLE_BYTES of it, so the result is independent of
chunk boundaries. `table` is the character table of `characters`.
"""

from typing import NamedTuple

from ngram2vec.jit.loader import helper, kernel
from ngram2vec.jit.primitives import count_bits, find_lowest_bit, get_bit_length, match_range
from ngram2vec.kernels.characters import (
    DIGIT,
    ERASED,
    FORM_SHIFT,
    HYPHEN_JOIN,
    IS_LOWER,
    IS_UPPER,
    LETTER,
    SPACED_JOIN,
    TYPE_MASK,
    UNSPACED,
    UNSPACED_JOIN,
    find_previous_character,
    read_character,
)
from ngram2vec.kernels.text import LF, SPACE
from ngram2vec.runtime import Array

CONTEXT_BYTES = 2048  # The radius within which the margin is measured.
SAMPLE_BYTES = 12 * 1024  # The radius within which line breaks are tested for independence.
MIN_WIDTH, MAX_WIDTH = 24, 200  # The range of wrap widths, in columns.
# Percentages of the mean width of the continued lines. Full lines set in a proportional font vary in length.
FULL_PERCENT, NEARLY_FULL_PERCENT, OVERFULL_PERCENT = 97, 85, 115
MIN_FULL_PERCENT, MIN_EXACT_PERCENT = 75, 90  # Percentages of the continued lines.
MIN_CONTINUED_PERCENT = 40  # A percentage of the full lines.
MIN_BLANK_LINES = 3
MAX_EXCESS_CAPITAL_PERCENT, MAX_TRUNCATED_PERCENT = 18, 50  # Percentages of the open lines.
MIN_LOWERCASE_STARTS = 3
FULL_STOP, QUESTION, EXCLAMATION, HYPHEN = b".?!-"
CLOSING_PUNCTUATION = 0x22, 0x27, 0x29, 0x5D, 0x5F, 0xBB, 0x2019, 0x201D, 0x300D, 0x300F  # Closing quotes and brackets.
SENTENCE_TERMINATORS = 0x21, 0x2E, 0x3F, 0x61F, 0x6D4, 0x964, 0x2026, 0x3002, 0xFF01, 0xFF1F
SOFT_HYPHEN = 0xAD
WIDE_LEAD_BYTES = 0xE3, 0xED  # The range of UTF-8 lead bytes of kana, Han and Hangul.


class LineFeatures(NamedTuple):
    """Features of each non-blank line. Those that depend on the next line are 0 for the last line of a document."""

    start: Array  # The offset of the line, including its indentation.
    text_start: Array  # The offset of the first non-whitespace byte.
    text_end: Array  # The offset after the last non-whitespace byte.
    end: Array  # The offset of the line feed.
    document: Array
    width: Array
    extended_width: Array  # The width with the first word of the next line appended.
    is_sentence_end: Array
    is_continued: Array  # The line ends no sentence, and the next starts with a letter that is not uppercase.
    has_successor: Array  # The next line is adjacent, or continues the sentence after blank lines.
    case_balance: Array  # The number of uppercase minus lowercase sentence starts inside the line.


class BreakCounts(NamedTuple):
    """Cumulative counts over the lines: element i is the count for the lines before line i.

    An open line ends in a letter or digit, has at least MIN_WIDTH columns, and directly precedes an unindented line.
    """

    open_lines: Array
    excess_capitals: Array  # Open lines before an uppercase letter, minus those whose last word starts with one.
    truncated: Array  # Open lines that are exactly as wide as the next line, without having been justified.
    full_stops: Array  # Lines that end in a full stop and precede a cased letter.
    lowercase_starts: Array  # Those of `full_stops` that precede a lowercase letter.
    case_balance: Array


@helper
def _mask_low_bits(bits: int, count: int) -> int:
    return bits if count >= 64 else bits & ((1 << count) - 1)


@helper
def _measure_width(data: Array, start: int, stop: int) -> int:
    """Return the display width of data[start:stop]. Kana, Han and Hangul characters are two columns wide."""
    count = stop - start
    for base in range(start, stop, 64):
        count -= count_bits(_mask_low_bits(match_range(data, base, 0x80, 0xBF), stop - base))
        count += count_bits(
            _mask_low_bits(match_range(data, base, WIDE_LEAD_BYTES[0], WIDE_LEAD_BYTES[1]), stop - base)
        )
    return count


@helper
def _get_case_sign(data: Array, position: int, table: Array) -> int:
    """Return 1 if the character at `position` is uppercase, -1 if it is lowercase, and 0 otherwise."""
    entry = table[read_character(data, position)[0]]
    return int(entry & IS_UPPER != 0) - int(entry & IS_LOWER != 0)


@helper
def _compute_case_balance(data: Array, start: int, stop: int, table: Array) -> int:
    """Return the sum of `_get_case_sign` over the sentence starts that follow a terminator in data[start:stop]."""
    balance = 0
    for base in range(start, stop, 64):
        mask = match_range(data, base, FULL_STOP, FULL_STOP) | match_range(data, base, QUESTION, QUESTION)
        mask = _mask_low_bits(mask | match_range(data, base, EXCLAMATION, EXCLAMATION), stop - base)
        while mask:
            after = base + find_lowest_bit(mask) + 1
            mask &= mask - 1
            if data[after] == SPACE and after + 1 < stop:
                balance += _get_case_sign(data, after + 1 + int(data[after + 1] == SPACE), table)
    return balance


@helper
def _is_sentence_end(data: Array, text_start: int, text_end: int) -> bool:
    position = find_previous_character(data, text_end)
    while position > text_start and read_character(data, position)[0] in CLOSING_PUNCTUATION:
        position = find_previous_character(data, position)
    return read_character(data, position)[0] in SENTENCE_TERMINATORS


@helper
def _set_successor_features(data: Array, table: Array, lines: LineFeatures, line: int) -> None:
    """Set the features of line `line - 1` that depend on line `line`."""
    previous, start = line - 1, lines.text_start[line]
    entry = table[read_character(data, start)[0]]
    word_size = find_lowest_bit(match_range(data, start, 0, SPACE))
    # Chinese punctuation cannot start a line, so two wide characters (4 columns) may wrap together.
    lines.extended_width[previous] = (
        lines.width[previous]
        + 1
        + (4 if entry & TYPE_MASK == UNSPACED else _measure_width(data, start, start + word_size))
    )
    is_continued = (
        not lines.is_sentence_end[previous] and entry & TYPE_MASK in (LETTER, UNSPACED) and not entry & IS_UPPER
    )
    is_adjacent = lines.start[line] == lines.end[previous] + 1
    lines.has_successor[previous] = is_adjacent or (is_continued and entry & IS_LOWER != 0)
    lines.is_continued[previous] = (
        is_continued and lines.has_successor[previous] == 1 and lines.width[previous] >= MIN_WIDTH
    )


@kernel
def measure_lines(data: Array, size: int, table: Array, document_ends: Array, lines: LineFeatures) -> int:
    """Write the features of each non-blank line of data[:size] to `lines`, and return the line count.

    The arrays of `lines` must be zero-initialized. `document_ends` holds ascending byte offsets.
    """
    count = start = document = 0
    for base in range(0, size, 64):
        line_ends = _mask_low_bits(match_range(data, base, LF, LF), size - base)
        while line_ends:
            left, end = start, base + find_lowest_bit(line_ends)
            line_ends &= line_ends - 1
            right = end
            while left < end and data[left] <= SPACE:
                left += 1
            while right > left and data[right - 1] <= SPACE:
                right -= 1
            if left < right:
                while document < len(document_ends) and document_ends[document] <= start:
                    document += 1
                lines.start[count], lines.end[count] = start, end
                lines.text_start[count], lines.text_end[count] = left, right
                lines.document[count], lines.is_sentence_end[count] = document, _is_sentence_end(data, left, right)
                is_short = right - start <= 3 * MAX_WIDTH
                lines.width[count] = _measure_width(data, start, right) if is_short else right - start
                lines.case_balance[count] = _compute_case_balance(data, left, right, table) if is_short else 0
                if count and lines.document[count - 1] == document:
                    _set_successor_features(data, table, lines, count)
                count += 1
            start = end + 1
    return count


@helper
def _is_justified(data: Array, start: int, stop: int) -> bool:
    """Return whether data[start:stop] has two consecutive spaces."""
    for base in range(start, stop, 63):
        spaces = _mask_low_bits(match_range(data, base, SPACE, SPACE), stop - base)
        if spaces & (spaces << 1):
            return True
    return False


@helper
def _count_breaks(data: Array, table: Array, lines: LineFeatures, counts: BreakCounts) -> None:
    open_lines = excess_capitals = truncated = full_stops = lowercase_starts = case_balance = 0
    for line in range(len(lines.end) - 1):
        start, end, next_start = lines.text_start[line], lines.text_end[line], lines.text_start[line + 1]
        is_adjacent = lines.has_successor[line] and lines.start[line + 1] == lines.end[line] + 1
        if is_adjacent and MIN_WIDTH <= lines.width[line] <= MAX_WIDTH:
            next_case = _get_case_sign(data, next_start, table)
            last_type = table[read_character(data, find_previous_character(data, end))[0]] & TYPE_MASK
            if data[end - 1] == FULL_STOP:
                full_stops, lowercase_starts = full_stops + int(next_case != 0), lowercase_starts + int(next_case < 0)
            elif last_type in (LETTER, DIGIT) and next_start - lines.start[line + 1] <= start - lines.start[line]:
                base = max(end - 63, start)
                last_word = base + get_bit_length(_mask_low_bits(match_range(data, base, 0, SPACE), end - base))
                open_lines += 1
                excess_capitals += int(next_case > 0) - int(_get_case_sign(data, last_word, table) > 0)
                truncated += int(lines.width[line] == lines.width[line + 1] and not _is_justified(data, start, end))
        case_balance += lines.case_balance[line]
        counts.open_lines[line + 1], counts.excess_capitals[line + 1] = open_lines, excess_capitals
        counts.truncated[line + 1], counts.case_balance[line + 1] = truncated, case_balance
        counts.full_stops[line + 1], counts.lowercase_starts[line + 1] = full_stops, lowercase_starts


@helper
def _are_lines_independent(counts: BreakCounts, low: int, high: int) -> bool:
    """Return whether lines low..high (inclusive) are separate texts, such as posts that were cut at a length limit.

    Wrapping breaks a text at arbitrary spaces. The words before and after a break are thus capitalized equally often,
    a full stop precedes a capital as it does inside the lines, and widths vary.
    """
    open_lines = counts.open_lines[high] - counts.open_lines[low]
    excess_capitals = counts.excess_capitals[high] - counts.excess_capitals[low]
    truncated = counts.truncated[high] - counts.truncated[low]
    lowercase_starts = counts.lowercase_starts[high] - counts.lowercase_starts[low]
    return (
        100 * (excess_capitals - 1) > MAX_EXCESS_CAPITAL_PERCENT * open_lines
        or 100 * (truncated - 1) > MAX_TRUNCATED_PERCENT * open_lines
        or (
            lowercase_starts >= MIN_LOWERCASE_STARTS
            and 2 * lowercase_starts > counts.full_stops[high] - counts.full_stops[low]
            and counts.case_balance[high] > counts.case_balance[low]
        )
    )


@helper
def _is_next_indented(lines: LineFeatures, line: int) -> bool:
    return lines.text_start[line + 1] - lines.start[line + 1] > lines.text_start[line] - lines.start[line]


@helper
def _detect_wrapping(
    data: Array, table: Array, lines: LineFeatures, low: int, high: int, margin: int
) -> tuple[bool, int]:
    """Return whether lines low..high (inclusive) are prose wrapped at `margin`, and their maximum width.

    Lines wider than OVERFULL_PERCENT of `margin` are excluded from the maximum.
    """
    lower_bound, upper_bound = margin * FULL_PERCENT // 100, margin * OVERFULL_PERCENT // 100
    continued = full_continued = full = max_width = 0
    balance, sentence_ends = lines.case_balance[high], lines.is_sentence_end[high]
    for line in range(low, high):
        is_full = (lines.extended_width[line] >= lower_bound) & (lines.width[line] <= upper_bound)
        continued += lines.is_continued[line]
        full_continued += lines.is_continued[line] & is_full
        full += lines.has_successor[line] & is_full
        max_width = max(max_width, lines.width[line] if lines.width[line] <= upper_bound else 0)
        balance += lines.case_balance[line]
        sentence_ends += lines.is_sentence_end[line]
    if 100 * full_continued < MIN_FULL_PERCENT * continued or 100 * full_continued < MIN_CONTINUED_PERCENT * full:
        return False, max_width
    if balance > 0:
        return True, max_width
    # Without uppercase sentence starts inside the lines, stricter criteria apply.
    exact = 0
    for line in range(low, high + 1):
        exact += int(line < high and lines.is_continued[line] and lines.extended_width[line] > max_width)
        is_sentence_start = line == low or lines.is_sentence_end[line - 1] or not lines.has_successor[line - 1]
        balance += _get_case_sign(data, lines.text_start[line], table) if is_sentence_start else 0
    is_exact = 100 * exact >= MIN_EXACT_PERCENT * continued and continued > 2
    return sentence_ends > 0 and (balance > 0 or is_exact), max_width


@helper
def _is_wrapped_line(data: Array, table: Array, lines: LineFeatures, line: int, low: int, high: int) -> bool:
    """Return whether the break after `line` results from wrapping, given the context lines low..high."""
    count = total = 0
    for other in range(low, high):
        is_counted = lines.is_continued[other] & (lines.width[other] <= MAX_WIDTH)
        count += is_counted
        total += lines.width[other] * is_counted
    if not count or 100 * count * lines.extended_width[line] < NEARLY_FULL_PERCENT * total:
        return False
    is_wrapped, max_width = _detect_wrapping(data, table, lines, low, high, total // count)
    if not is_wrapped or not lines.is_sentence_end[line]:
        return is_wrapped and (lines.width[line] <= max_width or lines.is_continued[line] == 1)
    blank_lines = 0
    for other in range(low, high):
        blank_lines += 1 - lines.has_successor[other]
    # If blank lines do not separate paragraphs, a line that is only nearly full may end a paragraph.
    is_full = max_width < lines.extended_width[line] or blank_lines >= MIN_BLANK_LINES
    return is_full and lines.width[line] <= max_width and not _is_next_indented(lines, line)


@helper
def _mark_join(data: Array, table: Array, start: int, stop: int) -> None:
    """Replace the line feeds in data[start:stop] with join markers.

    An unspaced join also erases the whitespace, and an ambiguous hyphen before `start`, which HYPHEN_JOIN then encodes.
    """
    last_start = find_previous_character(data, start)
    last_code, next_entry = read_character(data, last_start)[0], table[read_character(data, stop)[0]]
    previous_entry = table[read_character(data, find_previous_character(data, max(last_start, 1)))[0]]
    has_hyphen = table[last_code] >> FORM_SHIFT == HYPHEN and previous_entry & TYPE_MASK in (LETTER, DIGIT)
    is_unspaced = (
        has_hyphen or last_code == SOFT_HYPHEN or table[last_code] & TYPE_MASK == next_entry & TYPE_MASK == UNSPACED
    )
    # A hyphen before an uppercase letter or next to a digit is lexical. Any other may come from hyphenation.
    is_ambiguous = has_hyphen and previous_entry & TYPE_MASK == next_entry & TYPE_MASK == LETTER
    is_ambiguous = is_ambiguous and not (next_entry & IS_UPPER and previous_entry & IS_LOWER)
    marker = HYPHEN_JOIN if is_ambiguous else UNSPACED_JOIN if is_unspaced else SPACED_JOIN
    for position in range(last_start if is_ambiguous else start, stop):
        if data[position] == LF:
            data[position], marker = marker, UNSPACED_JOIN
        elif is_unspaced:
            data[position] = ERASED


@helper
def _advance_window(lines: LineFeatures, line: int, radius: int, low: int, high: int) -> tuple[int, int]:
    """Advance `low` and `high` to the first and last lines of the document within `radius` bytes of `line`'s end."""
    end = lines.end[line]
    while low < line and (lines.start[low] < end - radius or lines.document[low] != lines.document[line]):
        low += 1
    high = max(high, line)
    while high + 1 < len(lines.end) and lines.end[high + 1] <= end + radius and lines.extended_width[high]:
        high += 1
    return low, high


@kernel
def join_wrapped_lines(
    data: Array, table: Array, lines: LineFeatures, counts: BreakCounts, start: int, stop: int, is_forced: bool
) -> int:
    """Replace the line feeds in data[start:stop] that result from wrapping with join markers, and return their count.

    `lines` is the output of `measure_lines`, and `counts` is zero-initialized workspace of the same length. `data` must
    extend more than SAMPLE_BYTES beyond both ends of the range, except at the start and end of the input. If
    `is_forced`, the text is assumed to be wrapped.
    """
    _count_breaks(data, table, lines, counts)
    low = high = sample_low = sample_high = join_count = 0
    for line in range(len(lines.end)):
        if not (start <= lines.end[line] < stop and lines.has_successor[line]):
            continue
        low, high = _advance_window(lines, line, CONTEXT_BYTES, low, high)
        sample_low, sample_high = _advance_window(lines, line, SAMPLE_BYTES, sample_low, sample_high)
        if high == line or lines.end[line] - lines.start[line] > CONTEXT_BYTES:
            continue
        if is_forced:
            is_wrapped = not (lines.is_sentence_end[line] and _is_next_indented(lines, line))
        else:
            is_wrapped = (
                lines.width[line] <= MAX_WIDTH
                and not _are_lines_independent(counts, sample_low, sample_high)
                and _is_wrapped_line(data, table, lines, line, low, high)
            )
        if is_wrapped:
            _mark_join(data, table, lines.text_end[line], lines.text_start[line + 1])
            join_count += 1
    return join_count
