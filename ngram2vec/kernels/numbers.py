"""Decimal parsing and formatting of numbers, such that formatted values round-trip exactly."""

import math

import numpy as np

from ngram2vec.jit.loader import helper, kernel
from ngram2vec.jit.primitives import copy_16_bytes, multiply_add
from ngram2vec.kernels.text import Spans
from ngram2vec.runtime import Array

MAX_NUMBER_BYTES = 26  # The maximum output size of `write_number`.
ZERO, POINT, PLUS, MINUS, EXPONENT = b"0.+-e"
LOWERCASE_BIT = 32  # Setting this bit converts an ASCII letter to lowercase.
MAX_EXACT_INTEGER, MAX_EXACT_EXPONENT = 1 << 53, 22  # float64 is exact for integers to 2^53 and powers to 10^22.
MAX_EXPONENT = 400  # Any significand overflows or underflows float64 at this decimal exponent.
MAX_DIGITS, MAX_INTEGER = 18, 9.2e18  # The limits of int64.
MIN_FLOAT32_DIGITS, MIN_FLOAT64_DIGITS = 7, 15  # The first precisions that `write_number` tries.
MIN_FIXED_MAGNITUDE = -5  # A number below 10^-5 is written in scientific notation.
FLOAT_POWERS = np.array([float(10**exponent) for exponent in range(MAX_EXACT_EXPONENT + 1)])
INTEGER_POWERS = np.array([10**exponent for exponent in range(MAX_DIGITS + 1)])
# The text of 000 to 999, and then the longest prefix of a fraction. Both are padded for `copy_16_bytes`.
DIGIT_TRIPLES = np.frombuffer("".join(f"{number:03}" for number in range(1006)).encode(), np.uint8)
FRACTION_PREFIX = np.frombuffer(b"0.".ljust(16, b"0"), np.uint8)


@helper
def _scale_by_power_of_ten(high: float, low: float, exponent: int) -> tuple[float, float]:
    """Return (high + low) * 10^exponent in double-double arithmetic, as a new pair (high, low)."""
    while exponent:
        step = max(-MAX_EXACT_EXPONENT, min(MAX_EXACT_EXPONENT, exponent))
        power = FLOAT_POWERS[abs(step)]
        if step > 0:
            product = high * power
            high, low = product, multiply_add(high, power, -product) + low * power
        else:
            quotient = high / power
            high, low = quotient, (multiply_add(-quotient, power, high) + low) / power
        exponent -= step
    return high, low


@helper
def _convert_to_float(digits: int, exponent: int) -> float:
    """Return digits * 10^exponent as a float64."""
    if digits < MAX_EXACT_INTEGER and -MAX_EXACT_EXPONENT <= exponent <= 0:
        return float(digits / FLOAT_POWERS[-exponent])  # Both operands are exact, so the result is correctly rounded.
    high, low = _scale_by_power_of_ten(
        float(digits), float(digits - int(float(digits))), max(-MAX_EXPONENT, min(MAX_EXPONENT, exponent))
    )
    return high + low


@helper
def _parse_number(data: Array, position: int, end: int) -> float:
    """Parse data[position:end] as a decimal number. Return NaN if the syntax is invalid."""
    sign = -1.0 if data[position] == MINUS else 1.0
    position += int((data[position] == MINUS) | (data[position] == PLUS))
    digits = exponent = 0
    has_digit = is_fraction = False
    while position < end:
        digit = data[position] - ZERO
        if 0 <= digit <= 9:
            has_digit = True
            if digits < 10 ** (MAX_DIGITS - 1):
                digits, exponent = digits * 10 + digit, exponent - int(is_fraction)
            else:
                exponent += int(not is_fraction)
        elif data[position] == POINT and not is_fraction:
            is_fraction = True
        else:
            break
        position += 1
    if position + 1 < end and (data[position] | LOWERCASE_BIT) == EXPONENT:
        exponent_sign = -1 if data[position + 1] == MINUS else 1
        has_sign = (data[position + 1] == MINUS or data[position + 1] == PLUS) and position + 2 < end
        position += 2 if has_sign else 1
        exponent_value = 0
        while position < end and ZERO <= data[position] <= ZERO + 9:
            exponent_value, position = min(exponent_value * 10 + data[position] - ZERO, 10**6), position + 1
        exponent += exponent_sign * exponent_value
    if position < end or not has_digit:
        return math.nan
    return sign * (_convert_to_float(digits, exponent) if exponent else float(digits))


@kernel
def parse_numbers(spans: Spans, values: Array) -> int:
    """Parse span i into values[i]. Return the index of the first span that is invalid or overflows the dtype, or -1."""
    for index in range(len(values)):
        values[index] = _parse_number(spans.data, spans.starts[index], spans.ends[index])
        if not abs(values[index]) < math.inf:
            return index
    return -1


@helper
def _count_digits(number: int) -> int:
    count = 1
    while count <= MAX_DIGITS and number >= INTEGER_POWERS[count]:
        count += 1
    return count


@helper
def _write_digits(text: Array, position: int, number: int, count: int) -> int:
    """Write `number` at `position`, zero-padded to `count` digits, and return the end position."""
    remaining = np.uint64(number)
    for index in range(position + count - 1, position - 1, -1):
        text[index] = np.uint64(ZERO) + remaining % np.uint64(10)
        remaining //= np.uint64(10)
    return position + count


@helper
def write_integer(text: Array, position: int, number: int) -> int:
    return _write_digits(text, position, number, _count_digits(number))


@helper
def _round_to_decimals(value: float, decimal_count: int) -> tuple[int, bool]:
    """Return round(value * 10^decimal_count), and whether that decimal is parsed as the float32 `value`."""
    digits = np.floor(value * FLOAT_POWERS[decimal_count] + 0.5)
    return int(digits), np.float32(digits / FLOAT_POWERS[decimal_count]) == value


@helper
def _write_float32_fraction(text: Array, position: int, value: float) -> int:
    """Write 10^-5 <= `value` < 1, the range of unit vectors, with few branches. Return the end position.

    Up to 16 bytes after the end are overwritten.
    """
    zero_count = 0
    for bound in (1e-1, 1e-2, 1e-3, 1e-4):  # Rounded to float32, so that no rounding below carries into a zero.
        zero_count += int(value < np.float32(bound))
    digits7, is_exact7 = _round_to_decimals(value, zero_count + 7)
    digits8, is_exact8 = _round_to_decimals(value, zero_count + 8)
    digits = 100 * digits7 if is_exact7 else 10 * digits8 if is_exact8 else _round_to_decimals(value, zero_count + 9)[0]
    copy_16_bytes(text, position, FRACTION_PREFIX, 0)
    position += 2 + zero_count
    for index, triple in enumerate((digits // 10**6, digits // 1000 % 1000, digits % 1000)):
        copy_16_bytes(text, position + 3 * index, DIGIT_TRIPLES, 3 * triple)
    position += 9 - int(is_exact7) - int(is_exact7 | is_exact8)
    while text[position - 1] == ZERO:
        position -= 1
    return position


@helper
def write_number(text: Array, position: int, values: Array, index: int) -> int:
    """Write values[index] at `position` with enough digits to round-trip in its dtype. Return the end position."""
    text[position] = MINUS
    position += int(values[index] < 0)
    value, is_float32 = abs(np.float64(values[index])), values.itemsize == 4
    if is_float32 and 10.0**MIN_FIXED_MAGNITUDE <= value < 1:
        return _write_float32_fraction(text, position, value)
    if value < MAX_INTEGER and value == math.floor(value):
        return write_integer(text, position, abs(int(values[index])))
    magnitude = math.floor(math.log10(value))
    digits = exponent = 0
    for precision in range(MIN_FLOAT32_DIGITS if is_float32 else MIN_FLOAT64_DIGITS, MAX_DIGITS + 1):
        exponent = magnitude + 1 - precision
        high, low = _scale_by_power_of_ten(value, 0.0, -exponent)
        digits = int(high) + math.floor(high - int(high) + low + 0.5)
        parsed = _convert_to_float(digits, exponent)
        if (np.float32(parsed) if is_float32 else parsed) == value:
            break
    while digits % 10 == 0 and digits:
        digits, exponent = digits // 10, exponent + 1
    if -MAX_DIGITS <= exponent < 0 and magnitude >= MIN_FIXED_MAGNITUDE:
        integer = digits // INTEGER_POWERS[-exponent] if magnitude >= -1 and digits >= INTEGER_POWERS[-exponent] else 0
        position = write_integer(text, position, integer)
        text[position] = POINT
        return _write_digits(text, position + 1, digits - integer * INTEGER_POWERS[-exponent], -exponent)
    position = write_integer(text, position, digits)
    text[position], text[position + 1] = EXPONENT, MINUS if exponent < 0 else PLUS
    return write_integer(text, position + 2, abs(exponent))


@kernel
def format_numbers(values: Array, output: Spans) -> None:
    """Format `values` consecutively into output.data, and set span i of `output` to the text of values[i].

    output.data needs MAX_NUMBER_BYTES bytes for each value, and its padding.
    """
    position = 0
    for index in range(len(values)):
        output.starts[index] = position
        position = write_number(output.data, position, values, index)
        output.ends[index] = position
