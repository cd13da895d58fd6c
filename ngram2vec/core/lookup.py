"""Resolution of query words to vocabulary labels, ignoring case and the separator within phrases."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from ngram2vec.core import strings
from ngram2vec.core.vocab import NGRAM_SEPARATOR, Vocab
from ngram2vec.runtime import Array

WILDCARD = "*"  # matches any substring in a word pattern

type VariantIndex = dict[str, list[int]]  # lookup key -> ids of the labels that have this key but differ from it


def get_lookup_key(text: str, keep_case: bool = False) -> str:
    """Return `text` with spaces and underscores replaced by NGRAM_SEPARATOR, case-folded unless `keep_case`."""
    joined = text.replace(" ", NGRAM_SEPARATOR).replace("_", NGRAM_SEPARATOR)
    return joined if keep_case else strings.fold_case(joined)


def build_variant_index(vocab: Vocab, is_present: Array, keep_case: bool) -> VariantIndex:
    variants = defaultdict(list)
    for start, chunk in vocab.iter_chunks():
        text = strings.to_lines(chunk.spans)
        if (keys := get_lookup_key(text, keep_case)) != text:  # usually every label equals its key
            for index, (label, key) in enumerate(zip(text.split("\n"), keys.split("\n"), strict=True), start):
                if key != label and is_present[index]:
                    variants[key].append(index)
    return dict(variants)


def find_spellings(
    words: Sequence[str], get_indices: Callable[[list[str]], Array], variants: VariantIndex, keep_case: bool
) -> list[list[int]]:
    """Return, for each of `words`, the ids of all labels with the same lookup key.

    The ids are in order of preference: the exact form, the case-folded form, the key, then vocabulary order.
    """
    keys = [get_lookup_key(word, keep_case) for word in words]
    exact_forms = [word.replace(" ", NGRAM_SEPARATOR) for word in words]
    forms = exact_forms, exact_forms if keep_case else list(map(strings.fold_case, exact_forms)), keys
    form_ids = zip(*(get_indices(form).tolist() for form in forms), strict=True)
    return [
        list(dict.fromkeys(index for index in (*preferred, *variants.get(key, ())) if index >= 0))
        for preferred, key in zip(form_ids, keys, strict=True)
    ]
