"""Detection of markup and of id columns in text that is about to be counted as words."""

import re

# Syntax that is rare in prose, tokenized or not. Placeholder tokens such as <unk> and </s> do not match.
MARKUP = re.compile(
    r"</(?!s>)[A-Za-z][\w:]*>|<[A-Za-z][\w:]*(?: [\w:-]+=| ?/>)|-->|\{\{|\[\[|(?<!\S)__[a-z]+__\w+|\\[a-z]+\{|\{\\"
    # A first cell before prose. A paragraph number such as "12." or "(a)" is part of the text.
    r"|^[\w#:./-]{1,80}(?<![.:])(?<!^-)\t(?=(?:[^\t\n]{0,80}\t){0,8}(?:[^\s]{1,40} ){3})",
    re.MULTILINE,
)
MIN_MATCHES = 2
# Markup is reported if it is frequent among the tokens, or if it is less frequent but on most lines.
MIN_TOKEN_FRACTION = 0.02
MIN_LINE_FRACTION, MIN_TOKEN_FRACTION_ON_MOST_LINES = 0.6, 0.001
MAX_MEAN_TOKEN_BYTES = 8  # estimates the token count of a script without spaces
MAX_EXAMPLES = 3


def diagnose_markup(sample: str) -> str | None:
    """Return a message if markup or a column of ids makes up a substantial part of `sample`."""
    lines = [line for line in sample.splitlines() if line.strip()]
    line_matches = [matches for line in lines if (matches := MARKUP.findall(line))]
    matches = [match for matches in line_matches for match in matches]
    is_on_most_lines = len(line_matches) >= MIN_LINE_FRACTION * len(lines)
    min_fraction = MIN_TOKEN_FRACTION_ON_MOST_LINES if is_on_most_lines else MIN_TOKEN_FRACTION
    token_count = max(len(sample.split()), len(sample.encode()) // MAX_MEAN_TOKEN_BYTES)
    is_column = 2 * sum(match.endswith("\t") for match in matches) > len(matches)
    if len(matches) < max(MIN_MATCHES, min_fraction * token_count) or (is_column and not is_on_most_lines):
        return None
    examples = ", ".join(repr(match.strip()[:40]) for match in list(dict.fromkeys(matches))[:MAX_EXAMPLES])
    if is_column:
        return f"a column of ids or labels ({examples}) is counted as words; give --format tsv, or remove it with cut"
    return f"markup ({examples}) is counted as words; give --format if it is HTML or XML, or else remove it first"
