"""The character table of --clean: the class, flags and normalized form of each code point, computed on first use."""

import html
import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from ngram2vec.kernels import characters as classes
from ngram2vec.kernels.characters import FORM_SHIFT, IS_EXTEND, IS_LOWER, IS_UNSPACED, IS_UNSTABLE, IS_UPPER

VARIANTS = {"'": "‘’ʼ`´′׳", "-": "‐‑", '"': "״", "i": "İ"}
CANONICAL_FORMS = {variant: form for form, variants in VARIANTS.items() for variant in variants}
SPECIAL_CHARACTERS = {
    classes.LINE_END: "\n",
    classes.LETTER: "¸՚՛՜՞֊",  # punctuation with Word_Break=ALetter
    classes.DIGIT: "٫",  # the Arabic decimal separator
    classes.CONNECTOR: f"'-_‿⁀⁔&\ufffd{classes.HYPHEN_JOIN:c}",
    classes.MID_LETTER: "·՟‧",
    classes.MID_NUM: ",;։،؍٬߸⁄",
    classes.MID_NUM_LET: ".:․",
    classes.DOUBLE_QUOTE: '"',
    classes.JOINER: "\u200c\u200d",
    classes.AT: "@",
    classes.HASH: "#",
    classes.PLUS: "+",
    classes.SEPARATOR: "©®™",  # pictographic, but rarely meant as emoji
    classes.INVISIBLE: f"\u034f\u0640{classes.UNSPACED_JOIN:c}{classes.ERASED:c}",  # U+0640 is the Arabic tatweel
}
SPECIAL_CLASSES = {
    character: char_class for char_class, characters in SPECIAL_CHARACTERS.items() for character in characters
}
# Decomposition tags of purely typographic variants. Other variants, such as ™ and ², differ in meaning.
TYPOGRAPHIC_TAGS = "<wide>", "<narrow>", "<font>", "<initial>", "<medial>", "<final>", "<isolated>"
LIGATURES = "ĲĳſﬀﬁﬂﬃﬄﬅﬆǄǅǆǇǈǉǊǋǌ"
CLAUSE_PUNCTUATION = "，：；．＂＆＋"  # in Chinese text these always end a word
PICTOGRAPH_BLOCKS = range(0x2600, 0x2800), range(0x2B00, 0x2C00), range(0x1F300, 0x1FB00)
EMOJI_MODIFIERS = range(0x1F3FB, 0x1F400), range(0xE0020, 0xE0080)  # skin tones, and the tags of regional flags
# The modifier symbols, such as tone bars, that have Word_Break=ALetter.
LETTER_SYMBOLS = range(0x2C2, 0x2D8), range(0x2DE, 0x300), range(0xA708, 0xA78B), range(0xAB5B, 0xAB5C)
KEYCAP = "\u20e3"
JAMO = range(0x1100, 0x1200)  # these compose into Hangul syllables
CAPITAL_SIGMA = "Σ"  # its lower-case form depends on its position in the word
FINAL_SIGMA = re.compile(r"Σ(?<=[^\W\d_]Σ)(?![^\W\d_])")
ACCENTED_LETTER = re.compile(".[\u0300-\u036f]+")  # some, such as ǰ, are composed only in lower case
ENTITY = re.compile(r"&(?:amp;)*(#?\w+;)")
CONTROLS = re.compile("[\0- ]")

CHARACTER_TABLE = np.zeros(classes.CODE_POINT_COUNT, np.int32)  # untouched pages use no physical memory
_normalized_forms: dict[int, str] = {}  # only the code points that normalization changes


def register_characters(characters: Iterable[str]) -> None:
    """Add `characters` to `CHARACTER_TABLE`. Thread-safe, because concurrent calls write identical values."""
    for character in characters:
        if CHARACTER_TABLE[ord(character)] == classes.UNKNOWN:
            entry = _compute_entry(character)
            form = entry >> FORM_SHIFT  # the code point that replaces `character` in clean text
            CHARACTER_TABLE[form] = CHARACTER_TABLE[form] or _compute_entry(chr(form))
            CHARACTER_TABLE[ord(character)] = entry


def normalize_text(text: str) -> str:
    """Return `text` with the characters that it would have in clean text, without tokenizing it."""
    return normalize_characters(text).lower()


def normalize_characters(text: str) -> str:
    """Unescape and NFC-normalize `text`, so that `CHARACTER_TABLE` can map each character separately.

    Case is preserved where the table can convert it, because word boundaries depend on it.
    """
    text = ENTITY.sub(_unescape_entity, text)
    register_characters(set(text))
    text = unicodedata.normalize("NFC", text.translate(_normalized_forms)).replace("İ", "i").replace("i\u0307", "i")
    text = ACCENTED_LETTER.sub(lambda match: unicodedata.normalize("NFC", match[0].lower()), text)
    text = FINAL_SIGMA.sub("ς", text)
    register_characters(set(text))
    return text


def _unescape_entity(entity: re.Match[str]) -> str:
    text = html.unescape(f"&{entity[1]}")
    return entity[0] if len(text) > 2 else CONTROLS.sub(" ", text)  # rejects prefix matches: &notes; to ¬es;


def _compute_entry(character: str) -> int:
    is_variant = unicodedata.decomposition(character).startswith(TYPOGRAPHIC_TAGS) or character in LIGATURES
    normalized = unicodedata.normalize(
        "NFKC" if is_variant and character not in CLAUSE_PUNCTUATION else "NFC", character
    )
    normalized = CANONICAL_FORMS.get(normalized, normalized)
    form = normalized.lower()
    char_class = _classify_character(form[0])
    if normalized != character or char_class == classes.INVISIBLE:
        _normalized_forms[ord(character)] = "" if char_class == classes.INVISIBLE else normalized
    is_mark = unicodedata.category(form[0])[0] == "M"
    may_compose = (is_mark and char_class != classes.INVISIBLE) or ord(form[0]) in JAMO
    flags = {
        IS_EXTEND: char_class >= classes.INVISIBLE or (is_mark and char_class == classes.LETTER),
        IS_UPPER: character.isupper(),
        IS_LOWER: character.islower(),
        IS_UNSTABLE: len(form) > 1 or may_compose or character == CAPITAL_SIGMA,
        IS_UNSPACED: char_class == classes.UNSPACED,
    }
    return (ord(form[0]) << FORM_SHIFT) | sum(flag for flag, is_set in flags.items() if is_set) | char_class


def _classify_character(character: str) -> int:
    code, category = ord(character), unicodedata.category(character)
    if character in SPECIAL_CLASSES:
        return SPECIAL_CLASSES[character]
    if any(code in block for block in EMOJI_MODIFIERS):
        return classes.EMOJI_MODIFIER
    if character == KEYCAP or any(code in block for block in LETTER_SYMBOLS):
        return classes.LETTER
    if category in ("Cf", "Me") or (category == "Mn" and "VARIATION SELECTOR" in unicodedata.name(character, "")):
        return classes.INVISIBLE
    if category in ("So", "Cn"):
        if character.isupper() or character.islower():  # circled and squared letters
            return classes.LETTER
        if unicodedata.grapheme_cluster_break(character) == "Regional_Indicator":
            return classes.REGIONAL_INDICATOR
        if unicodedata.extended_pictographic(character) or any(code in block for block in PICTOGRAPH_BLOCKS):
            return classes.EMOJI
    if category == "Nd":
        return classes.DIGIT
    if category[0] in "LM" or category in ("Nl", "Cn"):  # a Cn code point may be assigned in a newer Unicode version
        return classes.UNSPACED if classes.is_unspaced(code) else classes.LETTER
    return classes.SEPARATOR


register_characters(map(chr, range(0x80)))
