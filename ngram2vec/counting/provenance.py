"""The provenance record of counts and pairs that are extracted from a corpus."""

import contextlib
from typing import Any

from ngram2vec.core.provenance import DIGEST_LENGTH, ProvenanceRecord, compute_vocab_digest
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.corpus.extractor import ContextExtractor
from ngram2vec.formats import file_types, sidecars
from ngram2vec.runtime.errors import DataError

CLEANING_KEYS = "numbers", "unwrap", "phrases", "phrase_digest"


def build_counting_record(extractor: ContextExtractor) -> ProvenanceRecord:
    """Return the options of the corpus and of the contexts, with digests of the vocabulary and of the phrases."""
    options = extractor.options
    return {
        **_build_corpus_record(extractor.corpus),
        **options.to_dict(),
        "sub": float(options.sub),
        "vocab_digest": compute_vocab_digest(extractor.vocab, options.order),
        "weighted": bool(options.weighted_sub and options.sub) or options.weight_scale > 1,
    }


def build_cleaning_sidecar(corpus: Corpus) -> dict[str, Any]:
    """Return the sidecar metadata for the clean text of `corpus`, with the options that determine its tokens."""
    settings = {key: value for key, value in _build_corpus_record(corpus).items() if key in CLEANING_KEYS}
    return {"kind": file_types.CLEAN_TEXT_SIDECAR_KIND, "settings": settings}


def _build_corpus_record(corpus: Corpus) -> ProvenanceRecord:
    """Return the corpus options. `phrases` is true if any are joined; the path of `phrase_list` is not recorded."""
    record = corpus.options.to_dict() | {"where": list(corpus.options.where), "phrases": False}
    del record["phrase_list"]
    if not corpus.options.clean and (sidecar := _read_cleaning_sidecar(corpus)):
        for key in CLEANING_KEYS:  # a sidecar of 2.x has no settings, so they are unknown
            record.pop(key, None)
        record |= {"clean": True, **sidecar.get("settings", {})}
    if corpus.phrases and len(corpus.phrases.ngrams):
        record |= {"phrases": True, "phrase_digest": corpus.phrases.ngrams.digest[:DIGEST_LENGTH]}
    return record


def _read_cleaning_sidecar(corpus: Corpus) -> dict[str, Any]:
    """Return the sidecar metadata of the corpus if it is an output of clean_corpus, or else an empty dict."""
    if path := corpus.reader.path:
        with contextlib.suppress(DataError):  # an unrelated file has the name of the sidecar
            if (metadata := sidecars.read_metadata(path)).get("kind") == file_types.CLEAN_TEXT_SIDECAR_KIND:
                return metadata
    return {}
