"""Errors and warnings for a corpus of which the vocabulary covers few tokens."""

import re

from ngram2vec.core import strings
from ngram2vec.core.coverage import Coverage
from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.counting.options import VocabOptions
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.report import log

MIN_COVERAGE_FRACTION = 0.6  # of all tokens in the corpus
MAX_UNSEGMENTED_FRACTION = 0.4  # of all bytes in the corpus
MIN_TOKENS_PER_LINE = 1.5
TRAILING_PUNCTUATION = re.compile(r"\w[,.;:!?]$", re.MULTILINE)
SAMPLE_LABELS, MIN_PUNCTUATED_LABELS = 2000, 60
RAW_TEXT_MESSAGE = "the text seems raw, with punctuation on its words; give --clean"


def check_segmented(corpus: Corpus, coverage: Coverage) -> None:
    is_exempt = corpus.reader.is_tokenized or corpus.options.clean
    if not is_exempt and coverage.unsegmented_bytes > MAX_UNSEGMENTED_FRACTION * coverage.text_bytes:
        cause = "it is Chinese, Japanese, Thai or the like, without spaces between its words"
        remedy = "give \0--clean to segment it, or \0--format text if it is already tokenized"
        raise DataError(f"{corpus.name}: {cause}; {remedy}")


def diagnose_low_coverage(corpus: Corpus, vocab: Vocab, options: VocabOptions) -> str:
    """Return a message with the most likely cause of low coverage."""
    assert vocab.coverage
    token_count, line_count, text_bytes, _, _ = vocab.coverage
    if len(vocab) == options.max_vocab:
        return "--max_vocab excludes the rest"
    if text_bytes > options.max_length * token_count:
        return f"most tokens are longer than --max_length {options.max_length}; put spaces between words"
    if token_count < MIN_TOKENS_PER_LINE * line_count:
        return "most lines are one token; put spaces between words, or give --format for a table"
    if _count_punctuated_labels(corpus, vocab):
        return RAW_TEXT_MESSAGE
    return f"the corpus is small for --min_count {options.min_count}; lower it"


def warn_if_low_coverage(corpus: Corpus, vocab: Vocab, options: VocabOptions) -> None:
    assert vocab.coverage
    if (fraction := vocab.token_count / vocab.coverage.token_count) < MIN_COVERAGE_FRACTION:
        cause = diagnose_low_coverage(corpus, vocab, options)
        log.warning(f"the vocabulary keeps only {fraction:.0%} of {corpus.name}: {cause}")
    elif _count_punctuated_labels(corpus, vocab) >= MIN_PUNCTUATED_LABELS and not corpus.reader.is_tokenized:
        log.warning(f"{corpus.name}: {RAW_TEXT_MESSAGE}")


def _count_punctuated_labels(corpus: Corpus, vocab: Vocab) -> int:
    """Return how many of the SAMPLE_LABELS most frequent labels end with punctuation."""
    if corpus.options.clean:
        return 0
    return len(TRAILING_PUNCTUATION.findall(strings.to_lines(vocab.take(slice(SAMPLE_LABELS)).spans)))
