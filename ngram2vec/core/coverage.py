"""Size statistics of the corpus that a vocabulary was counted from."""

from typing import NamedTuple


class Coverage(NamedTuple):
    token_count: int = 0
    line_count: int = 0
    text_bytes: int = 0
    unsegmented_bytes: int = 0  # in long character sequences of a script without spaces
    document_count: int = 0  # 0 if each line is a document, or if documents were not counted

    def add(self, other: Coverage) -> Coverage:
        return Coverage(*(left + right for left, right in zip(self, other, strict=True)))

    def describe(self, kept_token_count: float) -> str:
        corpus_size = f"{self.document_count:,} documents" if self.document_count else f"{self.line_count:,} lines"
        return f"{kept_token_count / self.token_count:.1%} of the {self.token_count:,} tokens in {corpus_size}"
