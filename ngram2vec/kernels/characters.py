"""UTF-8 decoding and encoding, and the format of the character table that --clean uses.

The table has an int32 entry for each code point: the character type in the bits of TYPE_MASK, the IS_* flags, and the
normalized code point from bit FORM_SHIFT up.
"""

from ngram2vec.jit.loader import helper, kernel
from ngram2vec.jit.primitives import find_lowest_bit, match_range
from ngram2vec.kernels.text import SPACE, Spans, is_continuation
from ngram2vec.runtime import Array

CODE_POINT_COUNT = 1 << 21  # A 4-byte UTF-8 sequence encodes 21 bits.
TYPE_MASK, FORM_SHIFT = 0x1F, 10
UNKNOWN = 0  # The entry has not been computed yet.
LETTER, DIGIT, UNSPACED = 1, 2, 3  # Word characters. UNSPACED is a letter of a script without word spaces.
SEPARATOR, LINE_END, EMOJI, REGIONAL_INDICATOR = 4, 5, 6, 7
CONNECTOR = 8  # A character such as - or ', which is kept between any two word characters.
# The Word_Break classes of UAX #29 for punctuation that is kept between letters, between digits, or between either.
MID_LETTER, MID_NUM, MID_NUM_LET = 9, 10, 11
DOUBLE_QUOTE, AT, HASH, PLUS = 12, 13, 14, 15
INVISIBLE, JOINER, EMOJI_MODIFIER = 16, 17, 18
IS_EXTEND = 1 << 5  # The character belongs to the preceding one, and boundary rules ignore it (rule WB4).
IS_UPPER, IS_LOWER = 1 << 6, 1 << 7
IS_UNSTABLE = 1 << 8  # The normalized form is not a single character, or depends on adjacent characters.
IS_UNSPACED = 1 << 9

# These bytes replace the line feeds in a wrapped paragraph. The scanner has converted any in the input to spaces.
SPACED_JOIN, UNSPACED_JOIN, HYPHEN_JOIN = 0x1C, 0x1D, 0x1E
HYPHEN_SPACE = 0x1F  # Replaces the space in `non- aligned`, which may come from a removed line break.
ERASED = 0x7F
PHRASE_BREAK = ord("\t")  # Separates two words of clean text between which punctuation or a number was removed.
AMPERSAND, SEMICOLON = b"&;"
MAX_ENTITY_BYTES = 32
MIN_UNSEGMENTED_IDEOGRAPHS = 6  # Most Chinese words are shorter.
MIN_UNSEGMENTED_LETTERS = 16  # Most Thai words are shorter.
FIRST_IDEOGRAPH = 0x3005


@helper
def read_character(data: Array, position: int) -> tuple[int, int]:
    """Return the code point at `position` and the position of the next character."""
    lead = int(data[position])
    if lead < 0xC0:
        return lead, position + 1
    size = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    code_point = lead & (0x7F >> size)
    for offset in range(1, size):
        code_point = (code_point << 6) | (data[position + offset] & 0x3F)
    return code_point, position + size


@helper
def find_previous_character(data: Array, position: int) -> int:
    """Return the start of the character that ends at `position`."""
    start = position - 1
    while start > 0 and is_continuation(data[start]):
        start -= 1
    return start


@helper
def append_character(text: Array, position: int, code_point: int) -> int:
    """Write `code_point` as UTF-8 at `position`, and return the end position."""
    if code_point < 0x80:
        text[position] = code_point
        return position + 1
    size = 2 if code_point < 0x800 else 3 if code_point < 0x10000 else 4
    text[position] = ((0xF00 >> size) & 0xFF) | (code_point >> (6 * (size - 1)))
    for offset in range(1, size):
        text[position + offset] = 0x80 | ((code_point >> (6 * (size - 1 - offset))) & 0x3F)
    return position + size


@helper
def is_unspaced(code: int) -> bool:
    """Return whether `code` is in a script without word spaces: Thai, Lao, Burmese, Khmer, kana or Han."""
    if code < FIRST_IDEOGRAPH:
        return 0xE00 <= code <= 0xEFF or 0x1000 <= code <= 0x109F or 0x1780 <= code <= 0x17FF
    is_han = code <= 0x3007 or 0x3400 <= code <= 0x9FFF or 0xF900 <= code <= 0xFAFF or 0x20000 <= code <= 0x3FFFF
    return is_han or 0x3040 <= code <= 0x30FF


@helper
def _is_entity_start(data: Array, position: int) -> bool:
    semicolon_offset = find_lowest_bit(match_range(data, position, SEMICOLON, SEMICOLON))
    return semicolon_offset < min(find_lowest_bit(match_range(data, position, 0, SPACE)), MAX_ENTITY_BYTES)


@kernel
def find_tokens(table: Array, size: int, flag: int, tokens: Spans) -> int:
    """List the tokens of tokens.data[:size] that have a character whose `table` entry is UNKNOWN or has `flag`.

    Only tokens with a non-ASCII character or an ampersand are examined. An HTML entity such as &amp; counts as
    IS_UNSTABLE. Write the bounds to `tokens`, which needs one spare element, and return their count.
    """
    data = tokens.data
    count = base = 0
    while base < size:
        candidates = match_range(data, base, 0xC0, 0xFF) | match_range(data, base, AMPERSAND, AMPERSAND)
        position = base + find_lowest_bit(candidates)
        if not candidates or position >= size:
            base += 64
            continue
        start, is_match = position, False
        while start > 0 and data[start - 1] > SPACE:
            start -= 1
        while position < size and data[position] > SPACE:
            code_point, next_position = read_character(data, position)
            is_entity = code_point == AMPERSAND and flag == IS_UNSTABLE and _is_entity_start(data, position)
            is_match |= table[code_point] == UNKNOWN or (table[code_point] & flag) != 0 or is_entity
            position = next_position
        tokens.starts[count], tokens.ends[count] = start, min(position, size)
        count, base = count + int(is_match), position
    return count


@kernel
def count_unsegmented_bytes(tokens: Spans) -> int:
    """Return the total size in bytes of the `tokens` that are too long to be single words of an unspaced script.

    Such a token has at least MIN_UNSEGMENTED_IDEOGRAPHS Han or kana characters, or at least MIN_UNSEGMENTED_LETTERS
    characters of any unspaced script.
    """
    total = 0
    for index in range(len(tokens.starts)):
        position, end = tokens.starts[index], tokens.ends[index]
        if end - position >= 3 * MIN_UNSEGMENTED_IDEOGRAPHS:
            ideographs = letters = 0
            while position < end:
                code_point, position = read_character(tokens.data, position)
                ideographs += int(is_unspaced(code_point) and code_point >= FIRST_IDEOGRAPH)
                letters += int(is_unspaced(code_point))
            if ideographs >= MIN_UNSEGMENTED_IDEOGRAPHS or letters >= MIN_UNSEGMENTED_LETTERS:
                total += end - tokens.starts[index]
    return total
