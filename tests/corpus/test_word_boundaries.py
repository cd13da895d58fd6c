"""Tests of --clean against ICU's implementation of Unicode word boundaries (UAX #29)."""

import random
import re
import unicodedata
from itertools import accumulate, pairwise

import pytest
from icu4py.breakers import WordBreaker

from ngram2vec.corpus.cleaning.words import clean_strings

LOWER, UPPER, HEBREW, DIGITS = "adlxéя", "BЖ", "צה", "1٣"
LETTERS = f"{LOWER}{UPPER}{HEBREW}क"
ALPHANUMERIC = f"[{LETTERS}{DIGITS}]"
EMOJI, FLAG_LETTERS, SKIN_TONE = "👩🌾⏰", "🇫🇷", "🏽"
MARKS, JOINER, INVISIBLE = "\u05b8\u093f", "\u200d", "\ufe0f\xad"
EXTENDERS = MARKS + JOINER + SKIN_TONE + INVISIBLE

# The departures from UAX #29 that docs/raw-text.md lists. Each pattern matches one character, which is either attached
# to both neighbours or separated from them.
ATTACHED = [f"(?<={ALPHANUMERIC})[-_&'](?={ALPHANUMERIC})", f"(?<=[{DIGITS}]):(?=[{DIGITS}])"]
SEPARATED = [f"[.:](?=[{UPPER}][{LOWER}])", f"(?<={ALPHANUMERIC}{{2}}[{LOWER}])[.:](?=[{UPPER}])"]
CLITIC = re.compile(f"[dl]'(?=[aé{DIGITS}])")


def find_icu_boundaries(text):
    return {0, *accumulate(map(len, WordBreaker(text, "und")))}


def tokenize_reference(text):
    """Return ICU's words with the documented departures. Rules see base characters only, as in rule WB4."""
    clusters = re.findall(f".[{EXTENDERS}]*", text)
    bases = "".join(cluster[0] for cluster in clusters)
    icu_offsets = find_icu_boundaries(text.replace("_", "-"))  # an underscore is treated as a hyphen
    boundaries = {
        index for index, offset in enumerate(accumulate(map(len, clusters), initial=0)) if offset in icu_offsets
    }
    for match in re.finditer("|".join(ATTACHED), bases):
        boundaries -= {*match.span()}
    for match in re.finditer("|".join(SEPARATED), bases):
        boundaries |= {*match.span()}
    for match in re.finditer(f"(?<![{EMOJI}{FLAG_LETTERS}])[{EMOJI}]", bases):  # a joiner attaches an emoji to no word
        boundaries.add(match.start())
    for match in CLITIC.finditer(bases):
        if match.start() in boundaries:
            boundaries |= {match.start() + 1, match.end()}
    segments = ["".join(clusters[start:stop]) for start, stop in pairwise(sorted(boundaries))]
    return [word for segment in segments if (word := normalize_segment(segment))]


def normalize_segment(segment):
    if segment[0] in EMOJI + FLAG_LETTERS:
        return re.sub(f"{JOINER}(?![{EMOJI}])", "", re.sub(f"[{MARKS}{INVISIBLE}]", "", segment))
    return re.sub(f"[{JOINER}{SKIN_TONE}{INVISIBLE}]", "", segment).lower() if re.match(ALPHANUMERIC, segment) else ""


@pytest.mark.parametrize(
    "alphabet",
    [
        f"{LETTERS}{DIGITS} .:,;·'\"-_&!٬{MARKS}{INVISIBLE}",
        f"{LOWER}{UPPER}1 .:''",
        f"{HEBREW}a1 '\".{MARKS}",
        f"{EMOJI}{FLAG_LETTERS}{SKIN_TONE}{JOINER * 2}{INVISIBLE}{MARKS}a1 .",
    ],
)
def test_tokenization_matches_icu(alphabet):
    generator = random.Random(0)
    texts = [" " + "".join(generator.choices(alphabet, k=generator.randint(1, 12))) for _ in range(5000)]
    texts = [
        text for text in texts if not re.search(f"&.*;|{JOINER}[{INVISIBLE}]", text)
    ]  # entities; removed before WB3c
    for text, clean in zip(texts, clean_strings(texts, "keep"), strict=True):
        assert clean.split() == tokenize_reference(text), ascii(text)


@pytest.mark.parametrize(("template", "departures"), [("x{}x", "-&\ufffd״"), ("1{}1", "-&\ufffd:")])
def test_character_classes_match_icu(template, departures):
    """Test every character outside the scripts that ICU segments by dictionary or tailors, such as Han and Hangul."""
    tailored_scripts = re.compile(
        "CJK|HANGUL|KANA|HIRAGANA|IDEOGRAPH|TANGUT|KHITAN|NUSHU|HENTAIGANA|HANGZHOU|CHINESE|"
        "VIETNAMESE|YANGQIN|VERTICAL|MASU|THAI|LAO|KHMER|MYANMAR|TAI |AHOM"
    )
    characters = [
        character
        for character in map(chr, range(0x21, 0x1FC00))
        if unicodedata.category(character)[0] not in "CZ"
        and unicodedata.is_normalized("NFKC", character)
        and not tailored_scripts.search(unicodedata.name(character, "CJK"))
    ]
    texts = [template.format(character) for character in characters]
    mismatches = {
        character
        for character, text, clean in zip(
            characters, texts, clean_strings(texts, "keep", is_segmented=True), strict=True
        )
        if (" " not in clean) != (len(find_icu_boundaries(text)) == 2)
    }
    assert mismatches == {*departures, "@", "‐", "`", "′"}  # an e-mail address; variants of - and '


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("🇫🇷🇩🇪 ⏰ 👩‍🌾👍🏽 🏳️‍🌈", "🇫🇷 🇩🇪 ⏰ 👩‍🌾 👍🏽 🏳‍🌈"),
        (
            "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f!",
            "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
        ),
        ('Leser:innen, צה"ל צה״ל www.example.org.', 'leser:innen צה"ל צה"ל www.example.org'),
        ("Ph.D. ASP.NET Mr.Smith cafe\u0301.The end.I", "ph.d asp.net mr smith café the end i"),
        ("l'usine L’Europe dell'acqua jusqu'à n'y l'homme", "l usine l europe dell acqua jusqu à n y l homme"),
        ("qu'aujourd'hui chef-d'œuvre c'è l'11", "qu aujourd'hui chef-d'œuvre c è l 11"),
        ("don't o'clock O'Brien king's", "don't o'clock o'brien king's"),
        ("all's Dell's d'you t'other c'mon ma'am y'all", "all's dell's d'you t'other c'mon ma'am y'all"),
        ("J\u030c ΟΔΟΣ.", "ǰ οδος"),
    ],
)
def test_clean_tokenizes_examples_and_is_idempotent(raw, expected):
    assert clean_strings([raw, expected], "keep") == [expected, expected]
