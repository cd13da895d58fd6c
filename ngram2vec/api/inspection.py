"""Detection of the type, size and recorded options of a file or directory."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from ngram2vec.core import strings
from ngram2vec.core.labelled_matrix import WEIGHTED_COUNTS
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.formats import csr_file, embeddings, file_types, record, sidecars, svd_files
from ngram2vec.formats.options import VectorOptions
from ngram2vec.formats.ppmi_file import PpmiFiles
from ngram2vec.pipeline.preparation import prepare_corpus
from ngram2vec.runtime import PathLike, archives, inputs
from ngram2vec.runtime.resources import Resources

PREVIEW_DOCUMENTS, PREVIEW_TOKENS = 3, 20
TEXT_FILE_TYPES = {
    "counts": file_types.TEXT_COUNTS,
    "vocabulary": file_types.VOCABULARY,
    "pairs": file_types.combine_types("pairs", file_types.PAIRS, file_types.TRIPLES),
    "vectors": file_types.combine_types("vectors", file_types.WORD2VEC, file_types.HEADERLESS),
}


def describe_path(path: PathLike, *, resources: Resources | None = None, **options: Any) -> dict[str, Any]:
    """Describe a file or directory, like `ngram2vec info`.

    The type of a text file is detected from its first lines. The sizes are exact.

    Parameters
    ----------
    path : path
        A corpus, a stage's file or prefix, a vectors file, or an output directory of `corpus2vectors`.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.
    **options
        The reading and cleaning options of `Corpus.of`. If any is given, `path` is read as a corpus.

    Returns
    -------
    dict
        The type under the key `"kind"`, followed by the sizes and recorded options for that type. A corpus has its
        reading plan under `"reading"`, and the first tokens of its first documents under `"first documents"`.

    Raises
    ------
    DataError
        If the file is malformed.

    Examples
    --------
    >>> description = ngram2vec.describe_path("corpus.txt")
    >>> description["kind"], description["tokens"], description["reading"]["format"]
    ('corpus', 36000, 'text')
    """
    resources = resources or Resources()
    if options or archives.is_archive(os.fspath(path)):
        return _describe_corpus(Corpus.of(path, **options), resources)
    if os.path.isdir(path) and (Path(path) / record.FILE_NAME).exists():
        steps = record.read_steps(path)
        return {
            "kind": "output directory",
            **{name: {"result": step["result"], **step["inputs"]} for name, step in steps.items()},
            **({"reading": plan} if (plan := record.read_plan(path)) else {}),
        }
    representation = embeddings.detect_representation(path)
    if representation == "SVD":
        factors = svd_files.read_svd(path, True, resources)
        sizes = {"words": len(factors.words), "contexts": len(factors.contexts or ()), "dimensions": len(factors.s)}
        return {
            "kind": "refined SVD" if factors.is_refined else "SVD",
            **sizes,
            "first singular value": float(factors.s[0]),
            "last singular value": float(factors.s[-1]),
            **factors.settings,
        }
    if representation == "PPMI":
        (row_count, column_count), nnz, holds, settings, _ = csr_file.read_metadata(PpmiFiles.from_path(path).matrix)
        return {
            "kind": "sparse matrix",
            "holds": _describe_counts(settings) if holds == "counts" else holds or "not recorded; read as ratios",
            "words": row_count,
            "contexts": column_count,
            "cells": nnz,
            **settings,
        }
    file_type = _detect_file_type(path)
    if file_type == "vectors":
        vectors = embeddings.read_vectors(path, None, VectorOptions(), resources)
        sizes = {
            "words": len(vectors),
            "dimensions": vectors.vector_size,
            "all-zero vectors": int((vectors.norms == 0).sum()),
        }
        return {"kind": f"{'sparse' if vectors.is_sparse else 'dense'} vectors", **sizes}
    if file_type == "corpus":
        return _describe_corpus(Corpus.of(path), resources)
    token_count, line_count = Corpus.of(path).measure_size(resources)
    settings = sidecars.read_metadata(path).get("settings", {}) if file_type in ("counts", "pairs") else {}
    content = {"holds": _describe_counts(settings)} if file_type == "counts" else {}
    return {"kind": file_type, **content, "lines": line_count, "tokens": token_count, **settings}


def _describe_corpus(corpus: Corpus, resources: Resources) -> dict[str, Any]:
    corpus, resources = prepare_corpus(corpus, resources)
    corpus, documents = corpus.read_documents((), resources)
    token_count = line_count = 0
    previews: dict[int, list[str]] = {}
    for lines in corpus.scan_chunks(lambda lines: lines, resources):
        for line in np.flatnonzero(np.diff(lines.line_starts)) if len(previews) <= PREVIEW_DOCUMENTS else ():
            preview = previews.setdefault(int(documents.find_by_line(np.asarray(line + line_count))), [])
            if len(previews) > PREVIEW_DOCUMENTS:
                break
            if len(preview) < PREVIEW_TOKENS:
                start, stop = lines.line_starts[line : line + 2]
                indices = slice(start, min(stop, start + PREVIEW_TOKENS - len(preview)))
                preview += strings.decode_spans(strings.select_spans(lines.tokens, indices))
        token_count, line_count = token_count + len(lines.tokens.starts), line_count + lines.newline_count
    return {
        "kind": "corpus",
        "lines": line_count,
        "tokens": token_count,
        "documents": line_count if corpus.reader.document_count is None else corpus.reader.document_count,
        "reading": corpus.plan.to_dict(corpus.reader),
        "first documents": list(previews.values())[:PREVIEW_DOCUMENTS],
    }


def _describe_counts(settings: dict[str, Any]) -> str:
    if "weighted" not in settings:
        return f"counts or {WEIGHTED_COUNTS}; not recorded"
    return WEIGHTED_COUNTS if settings["weighted"] else "counts"


def _detect_file_type(path: PathLike) -> str:
    if (path != "-" and not os.path.exists(path)) or os.fspath(path).endswith(".npy"):
        return "vectors"
    if os.path.isdir(path) or inputs.is_pipe(path):
        return "corpus"
    with inputs.open_input(path) as file:
        head = file.read(file_types.HEAD_BYTES)
    return next((name for name, file_type in TEXT_FILE_TYPES.items() if file_type.matches(head)), "corpus")
