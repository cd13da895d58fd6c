"""Selection of documents by --where, for the fields of records, paths and --metadata alike."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from ngram2vec.corpus import field_types
from ngram2vec.corpus.conditions import ORDERINGS, Condition, Predicate
from ngram2vec.corpus.documents import Categorical
from ngram2vec.corpus.field_types import FieldType
from ngram2vec.runtime import Array
from ngram2vec.runtime.errors import DataError

SAMPLE_VALUES = 100
MAX_LISTED_VALUES = 12


class DocumentFilter:
    """The state of --where during one pass over a corpus."""

    def __init__(self, conditions: Sequence[Condition], types: Mapping[str, FieldType]) -> None:
        """`types` may be filled until the first call of `select`. Absent types are inferred in that call."""
        self._conditions, self._types = conditions, types
        self._predicates: list[Predicate] = []
        self._examples: dict[str, dict[str, None]] = {condition.field: {} for condition in conditions}
        self._satisfied: set[Condition] = set()
        self.document_count = self.selected_count = 0

    def select(self, fields: Mapping[str, Categorical], count: int) -> Array:
        """Return a mask of the next `count` documents. Each distinct value is evaluated once."""
        self._predicates = self._predicates or [self._bind(condition, fields) for condition in self._conditions]
        is_selected = np.ones(count, bool)
        for predicate in self._predicates:
            values, codes = fields[predicate.condition.field]
            is_satisfied = np.array(predicate.evaluate(values), bool)[codes]
            is_selected &= is_satisfied
            if is_satisfied.any():
                self._satisfied.add(predicate.condition)
            if len(examples := self._examples[predicate.condition.field]) <= MAX_LISTED_VALUES:
                examples |= dict.fromkeys(value[:40] for value in values[: MAX_LISTED_VALUES + 1])
        self.document_count += count
        self.selected_count += int(is_selected.sum())
        return is_selected

    def finish(self, corpus_name: str) -> list[str]:
        """Raise DataError if no document was selected. Otherwise return the warnings about the conditions."""
        if self.document_count and not self.selected_count:
            failed = [item for item in self._conditions if item not in self._satisfied] or self._conditions
            causes = dict.fromkeys(map(self._describe_values, failed))
            raise DataError(f"{corpus_name}: no document meets every \0--where; {'; '.join(causes)}")
        warnings = []
        for predicate in self._predicates:
            condition, prefix = predicate.condition, f"{corpus_name}: in the condition {predicate.condition.text!r}"
            unmatched = [item.text for item in condition.operands if item.text and item not in predicate.matches]
            if unmatched and condition.symbol not in ORDERINGS:
                warnings.append(f"{prefix}, no document has {unmatched[0]!r}; {self._describe_values(condition)}")
            if predicate.field_type.name in field_types.EPOCH_UNITS and condition.operands[0].date_range:
                warnings.append(f"{prefix}, {condition.field} is read as {predicate.field_type.name} in UTC")
        return warnings

    def _bind(self, condition: Condition, fields: Mapping[str, Categorical]) -> Predicate:
        sample = fields[condition.field].categories[:SAMPLE_VALUES]
        return Predicate(condition, self._types.get(condition.field) or field_types.infer_type(condition.field, sample))

    def _describe_values(self, condition: Condition) -> str:
        examples = self._examples[condition.field]
        listing = ", ".join(map(repr, itertools.islice(examples, MAX_LISTED_VALUES)))
        description = f"{condition.field} has the values {listing}{', ...' * (len(examples) > MAX_LISTED_VALUES)}"
        if "," in (value := condition.operands[0].text) and "=" in condition.symbol:
            membership = "not in" if condition.symbol == "!=" else "in"
            return f"{description}; for several values, write '{condition.field} {membership} {value}'"
        return description
