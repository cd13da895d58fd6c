"""Conversion of vectors and counts between the formats of ngram2vec and of other tools."""

from ngram2vec.api import files
from ngram2vec.core.labelled_matrix import LabelledMatrix
from ngram2vec.core.vectors import build_sparse_vectors
from ngram2vec.counting.from_pairs import count_pairs_and_labels
from ngram2vec.formats import embeddings, file_types, glove_file, pairs_file, ppmi_file, sidecars
from ngram2vec.formats.counts_file import CountsFiles, find_vocab_path
from ngram2vec.formats.file_types import OutputTarget
from ngram2vec.formats.npy_vectors import NpyFiles
from ngram2vec.formats.options import VectorOptions
from ngram2vec.formats.overwrite import check_outputs
from ngram2vec.formats.ppmi_file import PpmiFiles
from ngram2vec.formats.projector_files import ProjectorFiles
from ngram2vec.pipeline import memory
from ngram2vec.runtime import PathLike, inputs
from ngram2vec.runtime.errors import UsageError, check_choice
from ngram2vec.runtime.outputs import Outputs
from ngram2vec.runtime.resources import Resources

COUNT_FORMATS = ("counts", "triples", "hyperwords", "glove")


def convert_file(
    source: PathLike,
    target: PathLike,
    to: str,
    source_format: str = "vectors",
    *,
    words: PathLike | None = None,
    contexts: PathLike | None = None,
    neg: float = VectorOptions.neg,
    eig: float = VectorOptions.eig,
    add_contexts: bool = VectorOptions.add_contexts,
    encoding: str = VectorOptions.encoding,
    errors: str = VectorOptions.errors,
    force: bool = False,
    resources: Resources | None = None,
) -> str:
    """Convert vectors or counts to another file format, like `ngram2vec convert`.

    Parameters
    ----------
    source : path
        The input file, prefix or directory.
    target : path
        The output file, or the prefix of the output files if the format has several.
    to : str
        The output format: a format of `save_vectors`, or one of the count formats `"counts"`, `"triples"`,
        `"hyperwords"` and `"glove"`. See `ngram2vec convert --help`.
    source_format : str, default "vectors"
        `"vectors"` for any input of `load_vectors`, `"scipy"` for weights from another program, or a count format.
    words, contexts : path, optional
        The vocabularies of `"counts"` input; `"glove"` input uses only `words`. By default they are searched for in
        the directory of `source`.
    neg : float, default 1
        For a PPMI matrix, the shift: `ln(neg)` is subtracted from each PMI.
    eig : float, default 0.5
        For an SVD, the exponent of the singular values.
    add_contexts : bool, default False
        Whether to add the context vectors to the word vectors.
    encoding : str, default "utf-8"
        The text encoding of a vectors file.
    errors : {"strict", "replace"}, default "strict"
        Whether to reject or to replace undecodable bytes.
    force : bool, default False
        Whether to overwrite a `target` of another file type.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.

    Returns
    -------
    str
        A one-line description of the converted data.

    Raises
    ------
    UsageError
        If the input cannot be written in format `to`, or `target` would overwrite an input or a file of another type.
    DataError
        If the input is malformed.

    Examples
    --------
    >>> vectors = ngram2vec.Vectors.of(["ship", "boat"], np.array([[1.0, 0.0, 0.0], [1.0, 1.0, 0.0]]))
    >>> ngram2vec.save_vectors(vectors, "vectors.txt")
    >>> description = ngram2vec.convert_file("vectors.txt", "vectors.bin", "binary")
    >>> ngram2vec.load_vectors("vectors.bin")["boat"].tolist()
    [1.0, 1.0, 0.0]
    """
    resources = resources or Resources()
    check_choice("\0--from", source_format, ("vectors", "scipy", *COUNT_FORMATS))
    check_choice("\0--to", to, (*files.VECTOR_FORMATS, *COUNT_FORMATS))
    if source_format != "vectors" and inputs.parse_decoding(encoding, errors):
        raise UsageError("\0--encoding and \0--errors apply to vectors; save counts as UTF-8")
    if source_format in COUNT_FORMATS and to not in COUNT_FORMATS:
        raise UsageError(f"counts can be written as {', '.join(COUNT_FORMATS)}; run counts2ppmi to get vectors")
    targets = _list_targets(target, to)
    if target == "-" and len(targets) > 1:
        raise UsageError(f"\0--to {to} writes several files; specify a path, not standard output")
    if source_format == "counts":
        words = words or find_vocab_path(source, "words.vocab", "\0--words_vocab|words")
        contexts = contexts or find_vocab_path(source, "contexts.vocab", "\0--contexts_vocab|contexts")
    elif source_format == "glove":
        words = words or find_vocab_path(source, "vocab", "\0--words_vocab|words")
    vocab_paths = [path for path in (words, contexts) if path]
    check_outputs(
        targets,
        [source, *vocab_paths] if source_format in COUNT_FORMATS else embeddings.list_input_paths(source),
        force,
    )

    if source_format in COUNT_FORMATS:
        matrix = _read_counts(source, source_format, vocab_paths, resources)
    else:
        if source_format == "scipy":
            weights = ppmi_file.read_ppmi(source, resources, is_weights=True).to_weights(neg, resources)
            vectors = build_sparse_vectors(weights, resources)
        else:
            options = VectorOptions(neg=neg, eig=eig, add_contexts=add_contexts, encoding=encoding, errors=errors)
            with memory.estimate_vectors_job(source, resources):  # Unlike load_vectors, keep all-zero rows.
                vectors = embeddings.read_vectors(source, None, options, resources)
        if to not in COUNT_FORMATS:
            files.save_vectors(vectors, target, to)
            return vectors.describe()
        if vectors.matrix is None or to != "triples":
            raise UsageError(f"\0--to {to} requires counts; specify the input format with \0--from")
        matrix = vectors.matrix
    _write_counts(matrix, target, to, resources)
    return matrix.describe()


def _list_targets(target: PathLike, to: str) -> list[OutputTarget]:
    if to == "npy":
        return NpyFiles.from_path(target).get_targets()
    if to == "projector":
        return ProjectorFiles.from_prefix(target).get_targets()
    if to == "scipy":
        return PpmiFiles.from_path(target).get_targets()
    if to not in COUNT_FORMATS:
        return file_types.build_targets(
            file_types.combine_types("a file of vectors", file_types.WORD2VEC, file_types.HEADERLESS), target
        )
    vocab_paths = {"counts": CountsFiles.from_path(target)[:2], "glove": [glove_file.get_vocab_path(target)]}.get(
        to, []
    )
    counts_type = file_types.combine_types(
        "a file of counts", file_types.COUNTS, file_types.TRIPLES, file_types.HYPERWORDS, file_types.COOCCUR
    )
    return file_types.build_targets(file_types.VOCABULARY, *vocab_paths) + file_types.build_targets(counts_type, target)


def _read_counts(
    source: PathLike, source_format: str, vocab_paths: list[PathLike], resources: Resources
) -> LabelledMatrix:
    if source_format == "counts":
        return files.load_counts(vocab_paths[0], vocab_paths[1], source, resources=resources)
    if source_format == "glove":
        return glove_file.read_cooccur(source, files.load_vocab(vocab_paths[0], resources=resources), resources)
    return count_pairs_and_labels(source, resources, count_first=source_format == "hyperwords")


def _write_counts(matrix: LabelledMatrix, target: PathLike, to: str, resources: Resources) -> None:
    if to == "counts":
        return files.save_counts(matrix, *CountsFiles.from_path(target), resources=resources)
    with Outputs(resources) as outputs:
        if to == "glove":
            glove_file.write_cooccur(outputs, target, matrix, resources)
        else:
            labels = matrix.words.spans, matrix.contexts.spans
            pairs_file.write_triples(outputs, target, matrix.blocks, *labels, resources, to == "hyperwords")
            if matrix.holds == "counts":
                sidecars.write_sidecar(outputs, target, {"settings": matrix.settings})
