"""Tokenize and normalize raw text by the rules in docs/raw-text.md, which tailor the word boundaries of UAX #29.

`table` is the character table of `characters`. The `_append_*` helpers read `data` from `position` and write `text`
from `end`; unless stated otherwise, they return the new values of both offsets.
"""

from ngram2vec.jit.loader import helper, kernel
from ngram2vec.jit.primitives import copy_16_bytes, count_bits, find_lowest_bit, get_bit_length, match_range
from ngram2vec.kernels.characters import (
    AT,
    CONNECTOR,
    DIGIT,
    DOUBLE_QUOTE,
    EMOJI,
    EMOJI_MODIFIER,
    FORM_SHIFT,
    HASH,
    HYPHEN_JOIN,
    HYPHEN_SPACE,
    INVISIBLE,
    IS_EXTEND,
    IS_LOWER,
    IS_UPPER,
    JOINER,
    LETTER,
    LINE_END,
    MID_LETTER,
    MID_NUM,
    MID_NUM_LET,
    PHRASE_BREAK,
    PLUS,
    REGIONAL_INDICATOR,
    SEPARATOR,
    SPACED_JOIN,
    TYPE_MASK,
    UNSPACED,
    append_character,
    read_character,
)
from ngram2vec.kernels.text import LF, SPACE
from ngram2vec.runtime import Array

KEEP_NUMBERS, DROP_NUMBERS, MERGE_NUMBERS = 0, 1, 2
LOWER_A, LOWER_Z, UPPER_A, UPPER_Z, ZERO, COLON, SLASH, OPEN_TAG, CLOSE_TAG, HYPHEN = b"azAZ0:/<>-"
APOSTROPHE, DOT, UPPER_I = b"'.I"
LOWERCASE_BIT = 0x20  # This bit is set in every lowercase ASCII letter and in the space.
# The scripts from Arabic to Sinhala, in which a joiner changes the spelling.
FIRST_JOINING, LAST_JOINING = 0x600, 0xDFF
FIRST_HEBREW_LETTER, LAST_HEBREW_LETTER = 0x5D0, 0x5F2
FIRST_ACCENTED_LETTER, LAST_ACCENTED_LETTER = 0xE0, 0x153  # From à to œ.
ZERO_WIDTH_JOINER = 0x200D
VOWELS = tuple(b"aeiouy")
MUTE_H = ord("h")
# The elided words of French, Italian and Catalan, and the English contractions that start like them, as integers.
CLITICS = tuple(
    int.from_bytes(word)
    for word in b"""c d j l m n s t v qu jusqu lorsqu puisqu quoiqu un all coll dall dell nell sull bell quell quest
    anch com cos dov nessun quand quant sant senz tutt""".split()
)
CONTRACTION_PREFIXES = tuple(int.from_bytes(prefix) for prefix in (b"d'ya", b"d'ye", b"d'yo", b"t'ot"))
MAX_CLITIC_BYTES = 6
MAX_ABBREVIATION_BYTES = 3
MAX_TAG_BYTES = 12
COPY_BYTES = 16  # The size that `copy_16_bytes` copies.


@helper
def _peek_entry(data: Array, position: int, table: Array) -> tuple[int, int]:
    """Return the entry of the first character from `position` without IS_EXTEND, and the position after it."""
    code, after = read_character(data, position)
    while table[code] & IS_EXTEND:
        code, after = read_character(data, after)
    return table[code], after


@helper
def _peek_type(data: Array, position: int, table: Array) -> int:
    return _peek_entry(data, position, table)[0] & TYPE_MASK


@helper
def _is_alphanumeric(char_type: int) -> bool:
    return char_type in (LETTER, DIGIT)


@helper
def _is_hebrew_letter(entry: int) -> bool:
    return FIRST_HEBREW_LETTER <= entry >> FORM_SHIFT <= LAST_HEBREW_LETTER


@helper
def _is_word_internal(data: Array, table: Array, entry: int, after: int, previous: int, part_length: int) -> bool:
    """Return whether the punctuation character with `entry` that ends at `after` is part of the current word.

    `previous` is the entry of the word's last character, and `part_length` its length since the last punctuation.
    """
    char_type, form, previous_type = entry & TYPE_MASK, entry >> FORM_SHIFT, previous & TYPE_MASK
    following, following_end = _peek_entry(data, after, table)
    next_type = following & TYPE_MASK
    if previous_type == UNSPACED or not part_length:
        return False
    if not _is_alphanumeric(next_type):
        return form == APOSTROPHE and _is_hebrew_letter(previous)
    if char_type in (MID_LETTER, MID_NUM_LET) and previous_type == next_type == LETTER:
        if form not in (DOT, COLON) or not following & IS_UPPER:
            return True
        # A space is missing in `end.The` and `end.I`, but not in `U.S.A`, `ASP.NET` or `Ph.D`.
        is_capitalized = _peek_entry(data, following_end, table)[0] & IS_LOWER != 0
        return not (is_capitalized or (previous & IS_LOWER != 0 and part_length > 2))
    if char_type in (MID_NUM, MID_NUM_LET):
        return previous_type == next_type == DIGIT
    if char_type == DOUBLE_QUOTE:
        return _is_hebrew_letter(previous) and _is_hebrew_letter(following)
    return char_type == CONNECTOR or (char_type == JOINER and FIRST_JOINING <= previous >> FORM_SHIFT <= LAST_JOINING)


@helper
def _is_clitic(data: Array, after: int, table: Array, text: Array, start: int, end: int) -> bool:
    """Return whether text[start:end] is an elided word, given the `data` from `after`, which follows its apostrophe."""
    if end - start > MAX_CLITIC_BYTES:
        return False
    following, following_end = _peek_entry(data, after, table)
    form = following >> FORM_SHIFT
    is_vowel = form in VOWELS or form == MUTE_H or FIRST_ACCENTED_LETTER <= form <= LAST_ACCENTED_LETTER
    if not (is_vowel and following & TYPE_MASK == LETTER) and following & TYPE_MASK != DIGIT:
        return False
    word = 0
    for index in range(start, end):
        word = (word << 8) | text[index]
    second_form = _peek_entry(data, following_end, table)[0] >> FORM_SHIFT
    prefix = (word << 24) | (APOSTROPHE << 16) | (form << 8) | second_form
    return word in CLITICS and not (max(form, second_form) < 0x80 and prefix in CONTRACTION_PREFIXES)


@helper
def _is_abbreviation(data: Array, start: int, stop: int) -> bool:
    """Return whether the word data[start:stop] is an initial, ends in one, or has no vowel, as in F, U.S and Mrs."""
    if not UPPER_A <= data[start] <= UPPER_Z or stop - start > MAX_ABBREVIATION_BYTES:
        return False
    if stop - start == 1:
        return data[start] != UPPER_I
    is_short_form = True
    for index in range(start + 1, stop):
        is_short_form &= LOWER_A <= data[index] <= LOWER_Z and int(data[index]) not in VOWELS
    return data[start + 1] == DOT or (is_short_form and data[start] | LOWERCASE_BIT not in VOWELS)


@helper
def _append_address(data: Array, position: int, table: Array, text: Array, end: int) -> tuple[int, int]:
    """Append the rest of a URL or an e-mail address, up to its last letter or digit."""
    offsets = position, end
    while SPACE < data[position] < 0x7F and data[position] != OPEN_TAG:
        entry = table[data[position]]
        end, position = append_character(text, end, entry >> FORM_SHIFT), position + 1
        if _is_alphanumeric(entry & TYPE_MASK):
            offsets = position, end
    return offsets


@helper
def _append_suffix(
    data: Array, position: int, table: Array, text: Array, end: int, part_length: int
) -> tuple[int, int]:
    """Append the ++ of a name such as c++, or the # of a name such as c# if `part_length` is 1."""
    size = 2 if data[position] == data[position + 1] and table[data[position]] & TYPE_MASK == PLUS else 1
    is_suffix = size == 2 or (part_length == 1 and table[data[position]] & TYPE_MASK == HASH)
    if not is_suffix or data[position] >= 0x80 or _peek_type(data, position + size, table) == LETTER:
        return position, end
    copy_16_bytes(text, end, data, position)
    return position + size, end + size


@helper
def _append_word(data: Array, position: int, table: Array, text: Array, end: int) -> tuple[int, int, bool]:
    """Append one normalized word. Return the new `position` and `end`, and whether the word contains a letter."""
    start, previous, length, has_letter = end, 0, 0, False
    is_unspaced = data[position] >= 0x80 and _peek_type(data, position, table) == UNSPACED
    while True:
        size = 0 if is_unspaced else min(find_lowest_bit(~match_range(data, position, LOWER_A, LOWER_Z)), COPY_BYTES)
        if size:  # This fast path copies lowercase ASCII, which is most of the text.
            copy_16_bytes(text, end, data, position)
            position, end, length, has_letter = position + size, end + size, length + size, True
            previous = table[LOWER_A]
        if data[position] == SPACE:
            break
        code, after = read_character(data, position)
        entry = table[code]
        char_type, form = entry & TYPE_MASK, entry >> FORM_SHIFT
        if char_type == (UNSPACED if is_unspaced else LETTER) or (char_type == DIGIT and not is_unspaced):
            end = append_character(text, end, form)
            if not entry & IS_EXTEND:
                length, previous, has_letter = length + 1, entry, has_letter or char_type != DIGIT
        elif char_type < CONNECTOR or (data[after] == SPACE and char_type < HASH and form != APOSTROPHE):
            break
        elif form == APOSTROPHE and _is_clitic(data, after, table, text, start, end):
            return after, end, has_letter
        elif _is_word_internal(data, table, entry, after, previous, length):
            end, length = append_character(text, end, form), 0
        elif not entry & IS_EXTEND:
            is_url = code == COLON and data[after] == SLASH and data[after + 1] == SLASH
            if not is_unspaced and (is_url or (char_type == AT and _is_alphanumeric(_peek_type(data, after, table)))):
                position, end = _append_address(data, position, table, text, end)
            elif char_type in (PLUS, HASH) and previous & TYPE_MASK == LETTER:
                position, end = _append_suffix(data, position, table, text, end, length)
            break
        position = after
    return position, end, has_letter


@helper
def _append_emoji(data: Array, position: int, table: Array, text: Array, end: int) -> tuple[int, int]:
    """Append a flag, or an emoji with its modifiers and the emoji that zero-width joiners attach to it."""
    code, position = read_character(data, position)
    end, is_flag_open, is_joined = (
        append_character(text, end, code),
        table[code] & TYPE_MASK == REGIONAL_INDICATOR,
        False,
    )
    while True:
        code, after = read_character(data, position)
        char_type = table[code] & TYPE_MASK
        if char_type == EMOJI and is_joined:
            end, is_flag_open = append_character(text, append_character(text, end, ZERO_WIDTH_JOINER), code), False
        elif char_type == REGIONAL_INDICATOR and is_flag_open:
            end, is_flag_open = append_character(text, end, code), False
        elif char_type == EMOJI_MODIFIER:
            end = append_character(text, end, code)
        elif not table[code] & IS_EXTEND:
            return position, end
        position, is_joined = after, code == ZERO_WIDTH_JOINER or (is_joined and char_type == INVISIBLE)


@helper
def _append_ascii_words(data: Array, position: int, size: int, text: Array, end: int) -> int:
    """Lowercase and append the leading ASCII words of the next 64 bytes, each with one space. Return the byte count."""
    spaces = match_range(data, position, SPACE, SPACE)
    letters = match_range(data, position, LOWER_A, LOWER_Z) | match_range(data, position, UPPER_A, UPPER_Z)
    word_ends = spaces & (letters << 1)
    prefix_size = min(find_lowest_bit(~(letters | word_ends)), size - position, 63)
    for offset in range(64):
        text[end + offset] = data[position + offset] | LOWERCASE_BIT
    return get_bit_length(word_ends & ((1 << prefix_size) - 1))


@helper
def _skip_tag(data: Array, position: int) -> int:
    """Return the end of a tag such as <br /> or </p> whose < precedes `position`, or `position` if there is none."""
    name_start = position + int(data[position] == SLASH)
    if not LOWER_A <= data[name_start] <= LOWER_Z:
        return position
    end = name_start + min(find_lowest_bit(~match_range(data, name_start, LOWER_A, LOWER_Z)), MAX_TAG_BYTES)
    end += int(data[end] == SPACE and data[end + 1] == SLASH)
    end += int(data[end] == SLASH)
    return end + 1 if data[end] == CLOSE_TAG else position


@helper
def _is_hyphen_space(data: Array, position: int, table: Array) -> bool:
    is_gap = data[position] == HYPHEN and data[position + 1] == SPACE
    return is_gap and table[read_character(data, position + 2)[0]] & (TYPE_MASK | IS_EXTEND) == LETTER


@helper
def _count_joins(data: Array, start: int, stop: int) -> int:
    count = 0
    for base in range(start, stop, 64):
        mask = match_range(data, base, SPACED_JOIN, HYPHEN_JOIN)
        count += count_bits(mask if stop - base >= 64 else mask & ((1 << (stop - base)) - 1))
    return count


@helper
def _mark_phrase_break(text: Array, end: int) -> int:
    """Replace the space that ends text[:end] with PHRASE_BREAK, or write one if `end` is 0. Return the new `end`."""
    if end and text[end - 1] != SPACE:
        return end
    text[max(end, 1) - 1] = PHRASE_BREAK
    return max(end, 1)


@kernel
def write_words(
    data: Array, size: int, table: Array, number_mode: int, mark_breaks: bool, text: Array
) -> tuple[int, int]:
    """Write the normalized words of data[:size] to `text`, separated by single spaces.

    With `mark_breaks`, the separator is PHRASE_BREAK where punctuation or a number was removed, and the output may
    start or end with one. Each line that was joined into a paragraph becomes an empty line after that paragraph, which
    preserves line numbers. `number_mode` is one of the *_NUMBERS constants, and the padding of `data` must start with a
    space. Return the output size in bytes, and the number of empty lines pending for the last, unterminated paragraph.
    """
    position = end = line_start = 0
    while position < size:
        ascii_size = _append_ascii_words(data, position, size, text, end)
        position, end = position + ascii_size, end + ascii_size
        code, after = read_character(data, position)
        char_type, start, separator = table[code] & (TYPE_MASK | IS_EXTEND), end, SPACE
        if char_type in (AT, HASH) and _peek_type(data, after, table) == LETTER:
            end, position, char_type = append_character(text, end, table[code] >> FORM_SHIFT), after, LETTER
        if char_type < SEPARATOR:
            after, end, has_letter = _append_word(data, position, table, text, end)
            if not has_letter and number_mode != KEEP_NUMBERS:
                text[start], end = ZERO, start + int(number_mode == MERGE_NUMBERS)
                if mark_breaks and number_mode == DROP_NUMBERS:
                    start = end = _mark_phrase_break(text, end)
            separator = HYPHEN_SPACE if has_letter and _is_hyphen_space(data, after, table) else SPACE
            if mark_breaks and data[after] == DOT and _is_abbreviation(data, position, after):
                after += 1
            after = max(after + int(data[after] == SPACE), position + 1)
        elif char_type in (EMOJI, REGIONAL_INDICATOR):
            after, end = _append_emoji(data, position, table, text, end)
        elif char_type == LINE_END:
            end -= int(end > 0 and (text[end - 1] == SPACE or text[end - 1] == PHRASE_BREAK))
            for _ in range(1 + _count_joins(data, line_start, position)):
                text[end], end = LF, end + 1
            line_start, start = after, end
        elif code > SPACE and not char_type & IS_EXTEND:
            if mark_breaks:
                start = end = _mark_phrase_break(text, end)
            after = _skip_tag(data, after) if code == OPEN_TAG else after
            after += int(data[after] == SPACE)
        text[end], end, position = separator, end + int(end > start), after
    return end - int(end > 0 and text[end - 1] == SPACE), _count_joins(data, line_start, size)
