import sys

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import ngram2vec
from ngram2vec.core import strings
from ngram2vec.formats import line_writer
from ngram2vec.formats.lines import WHITESPACE
from ngram2vec.kernels import numbers, splitting

EDGE_BYTES = st.sampled_from(b"a\x00\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xdf\xe0\xed\xef\xf0\xf4\xf5\xff")


def parse_texts(texts, dtype=np.float64):
    values = np.empty(len(texts), dtype)
    return values if numbers.parse_numbers(strings.encode_strings(texts), values) < 0 else None


@given(
    st.integers(55, 66),
    st.lists(st.lists(EDGE_BYTES, max_size=4).map(bytes) | st.text(max_size=3).map(str.encode), max_size=4),
)
def test_utf8_validation_matches_python(offset, fragments):
    data = b"a" * offset + b"".join(fragments) + b"\n"
    is_valid = b"\0" not in data and data.decode(errors="replace").encode() == data
    assert (splitting.find_invalid_byte(np.frombuffer(data + b"x" * 128, np.uint8), len(data)) < 0) == is_valid


def test_whitespace_matches_python_plus_byte_order_mark():
    characters = "".join(chr(code) for code in range(1, sys.maxunicode + 1) if not 0xD800 <= code < 0xE000)
    assert set(WHITESPACE) == {character for character in characters if character.isspace()} | {"\ufeff"}
    tokens = [f"a{character}b" for character in characters[:70_000]]
    expected = {token for line in tokens for token in line.replace("\ufeff", " ").split()}
    assert set(ngram2vec.build_vocab(tokens, min_count=1)) == expected


def test_formatted_numbers_round_trip():
    generator = np.random.default_rng(0)
    float32_values = generator.integers(0, 0x7F800000, 200_000, np.uint32).view(np.float32)
    float64_values = generator.normal(size=200_000) * 10.0 ** generator.integers(-280, 280, 200_000)
    moderate_values = generator.normal(size=200_000) * 10.0 ** generator.integers(-7, 20, 200_000)
    powers = np.concatenate([np.nextafter(10.0 ** np.arange(-30, 30), direction) for direction in (0, np.inf)])
    for values in (
        float32_values,
        -float32_values,
        float64_values,
        moderate_values,
        moderate_values.astype(np.float32),
        powers,
        powers.astype(np.float32),
    ):
        formatted = strings.decode_spans(line_writer.format_numbers(values))
        assert max(map(len, formatted)) <= numbers.MAX_NUMBER_BYTES
        np.testing.assert_array_equal(np.array(formatted, np.float64).astype(values.dtype), values)
        np.testing.assert_array_equal(parse_texts(formatted, values.dtype), values)


def format_float32(value):
    texts = (
        np.format_float_positional(value, digits, unique=False, fractional=False, trim="-") for digits in (7, 8, 9)
    )
    return next(text for text in texts if np.float32(text) == value)


def test_float32_fractions_have_the_fewest_digits_from_7_that_round_trip():
    near_powers = np.float32(10.0 ** np.arange(-4, 1)).view(np.int32)[:, None] + np.arange(-3, 4, dtype=np.int32)
    random_values = np.float32(10 ** np.random.default_rng(0).uniform(-4.99, 0, 5_000))
    values = np.concatenate([near_powers.ravel().view(np.float32), random_values, -np.float32([0.5, 0.25, 0.003])])
    assert strings.decode_spans(line_writer.format_numbers(values)) == list(map(format_float32, values))


def test_format_numbers_omits_redundant_digits():
    assert strings.decode_spans(line_writer.format_numbers(np.array([0, 3, 0.1, -2.5, 1e-7, 1 / 3, 3e9]))) == [
        "0",
        "3",
        "0.1",
        "-2.5",
        "1e-7",
        "0.3333333333333333",
        "3000000000",
    ]
    assert strings.decode_spans(line_writer.format_numbers(np.array([9 * 10**18 + 1]))) == [str(9 * 10**18 + 1)]


@given(st.text("0123456789+-.eEx", min_size=1, max_size=8) | st.floats(1e-200, 1e200).map(repr))
def test_number_parsing_matches_python(string):
    try:
        expected = float(string)
    except ValueError:
        expected = np.inf
    actual = parse_texts([string])
    assert actual is None if np.isinf(expected) else actual[0] == expected or abs(expected) < 1e-290


@given(
    st.lists(st.tuples(st.text("ab猫", min_size=1, max_size=30), st.integers(1, 2)), unique_by=lambda entry: entry[0])
)
def test_argsort_by_count_breaks_ties_by_bytes(entries):
    order = strings.argsort_by_count(
        strings.encode_strings(word for word, _ in entries), np.array([count for _, count in entries], np.int64)
    )
    assert [entries[index] for index in order] == sorted(entries, key=lambda entry: (-entry[1], entry[0].encode()))


def test_string_table_compares_bytes_on_key_collision():
    first, second = strings.encode_strings(["x" * 40]), strings.encode_strings(["x" * 20 + "y" + "x" * 19])
    table = strings.StringTable.from_spans(first)
    table.labels.data[:40] = second.data[:40]  # Simulate a hash collision between the two strings.
    assert table.find(first).tolist() == [-1]
