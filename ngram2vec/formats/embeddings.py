"""Format detection and loading of vectors from a file, a file prefix or an output directory."""

import os
from collections.abc import Sequence
from typing import Any

from ngram2vec.core import provenance
from ngram2vec.core.origin import Origin
from ngram2vec.core.vectors import Vectors, add_context_vectors, build_sparse_vectors
from ngram2vec.formats import (
    csr_file,
    npy_vectors,
    ppmi_file,
    record,
    replicate_files,
    sidecars,
    svd_files,
    trained_files,
    vector_tables,
    word2vec_binary,
    word2vec_layout,
    word2vec_text,
)
from ngram2vec.formats.npy_vectors import NpyFiles
from ngram2vec.formats.options import VectorOptions
from ngram2vec.formats.ppmi_file import PpmiFiles
from ngram2vec.formats.svd_files import SvdFiles
from ngram2vec.formats.trained_files import TrainedFiles
from ngram2vec.formats.word2vec_layout import HEAD_BYTES
from ngram2vec.runtime import PathLike, inputs, streams
from ngram2vec.runtime.errors import DataError, UsageError, check_choice
from ngram2vec.runtime.report import log
from ngram2vec.runtime.resources import Resources

REPRESENTATIONS = ("PPMI", "SVD", "SGNS", "GLOVE", "VECTORS")
VECTORS_FILE_NAME = "vectors.txt"
MAX_DENSE_DIM = 1 << 20


def detect_representation(path: PathLike) -> str:
    name = os.fspath(path)
    is_prefix = name != "-" and not os.path.exists(name)
    has_factors = os.path.exists(SvdFiles.from_path(name).ut) or svd_files.is_omitted_svd(name)
    if name != svd_files.get_prefix(name) or (is_prefix and has_factors):
        return "SVD"
    return "PPMI" if name.endswith(".npz") or (is_prefix and os.path.exists(f"{name}.npz")) else "VECTORS"


def list_input_paths(path: PathLike) -> list[str]:
    """Return every path that `read_vectors(path)` may open."""
    name = os.fspath(path)
    if os.path.isdir(name):
        return [os.path.join(name, VECTORS_FILE_NAME)]
    return [
        name,
        *NpyFiles.from_path(name),
        *PpmiFiles.from_path(name).paths,
        *SvdFiles.from_path(name).paths,
        *TrainedFiles.from_prefix(name).paths,
    ]


def find_replaced_step(path: PathLike) -> str | None:
    """Return the name of an upstream step of the vectors at `path` that a later run has replaced, or None."""
    return record.find_replaced_step(_find_main_file(path))


def read_origin(path: PathLike) -> Origin:
    """Return the options and the corpus vocabulary from `record.json`, or else the options from the file's record."""
    if not (settings := record.read_settings(main_file := _find_main_file(path))):
        return Origin(_read_stage_options(main_file), None)
    vocab = os.path.join(os.path.dirname(main_file), record.VOCAB_STEP)
    return Origin(settings, vocab if os.path.isfile(vocab) else None)


def _read_stage_options(path: str) -> dict[str, Any]:
    """Return the options in the provenance record of a PPMI matrix or an SVD, in the form of `record.read_settings`."""
    if path.endswith(".npz") and os.path.isfile(path):
        settings, steps = csr_file.read_metadata(path).settings, []
    elif path.endswith(".ut.npy"):
        metadata = sidecars.read_metadata(path)
        settings, steps = metadata.get("settings", {}), ["svd", "refined"] if metadata.get("refined") else ["svd"]
    else:
        return {}
    if "clean" not in settings:  # `steps` would wrongly state that the corpus was not cleaned.
        return {}
    options = {key: value for key, value in settings.items() if key not in provenance.DERIVED_KEYS}
    return options | {"steps": [*steps, record.CLEAN_STEP] if settings["clean"] else steps}


def read_replicates(path: PathLike, vectors: Vectors) -> Sequence[Vectors]:
    directory, name = os.path.split(main_file := _find_main_file(path))
    if name != VECTORS_FILE_NAME or not record.read_settings(main_file):
        return ()
    return replicate_files.read_replicates(directory, vectors)


def _find_main_file(path: PathLike) -> str:
    name = os.fspath(path)
    if os.path.isdir(name):
        return os.path.join(name, VECTORS_FILE_NAME)
    files = name, SvdFiles.from_path(name).ut, PpmiFiles.from_path(name).matrix, TrainedFiles.from_prefix(name).words
    return next(filter(os.path.isfile, files), name)


def read_vectors(path: PathLike, representation: str | None, options: VectorOptions, resources: Resources) -> Vectors:
    representation = str(representation or detect_representation(path)).upper()
    check_choice("representation", representation, REPRESENTATIONS)
    name = os.fspath(path)
    if os.path.isdir(name):
        name = _resolve_directory(name, representation)
    if replaced := find_replaced_step(name):
        log.warning(f"{name} is from an earlier run; a later run in its directory has replaced its {replaced}")
    is_svd = representation == "SVD" and (name != svd_files.get_prefix(name) or not os.path.isfile(name))
    if options.neg != VectorOptions.neg and representation != "PPMI":
        log.warning(f"--neg has no effect on {name}; it shifts a PPMI matrix, such as out/ppmi")
    if options.eig != VectorOptions.eig and not is_svd:
        log.warning(f"--eig has no effect on {name}; it scales the factors of an SVD, such as out/svd")
    if representation == "PPMI":
        if options.add_contexts:
            raise UsageError("\0--w+c does not apply to PPMI, which has no context vectors")
        return build_sparse_vectors(ppmi_file.read_ppmi(name, resources).to_weights(options.neg, resources), resources)
    if is_svd:
        factors = svd_files.read_svd(name, options.add_contexts, resources)
        return factors.vectors(options.eig, options.add_contexts, None, resources)
    if name == "-" or os.path.exists(name):
        if options.add_contexts:
            raise UsageError(f"\0--w+c needs word and context vectors; pass their common prefix, not the file {name}")
        return _read_vector_file(name, options, resources)
    if not options.add_contexts and os.path.exists(f"{name}.npy"):
        return _read_vector_file(f"{name}.npy", options, resources)
    return read_trained_vectors(name, options, resources)


def _resolve_directory(directory: str, representation: str) -> str:
    """Return the path of `representation` in `directory`, and raise or warn if it predates the last run."""
    name = os.path.join(directory, VECTORS_FILE_NAME if representation == "VECTORS" else representation.lower())
    if find_replaced_step(name) == record.VOCAB_STEP:
        cause = f"{name} is from an earlier run, and a later run has replaced its vocabulary"
        raise DataError(f"{cause}; regenerate it, or specify {name} directly to use it unchanged")
    if representation not in ("VECTORS", "PPMI") and not find_replaced_step(name):
        last_inputs = record.read_steps(directory).get(record.VECTORS_STEP, {}).get("inputs")
        source_steps = set(last_inputs or ())
        if "refined" in source_steps:  # before 3.0, the fit started from the SVD
            source_steps |= record.read_steps(directory)["refined"]["inputs"].keys()
        if source_steps and representation.lower() not in source_steps and not svd_files.is_omitted_svd(name):
            latest_path = os.path.join(directory, VECTORS_FILE_NAME)
            log.warning(f"{name} is from an earlier run than {latest_path}, computed by another method")
    return name


def read_trained_vectors(prefix: str, options: VectorOptions, resources: Resources) -> Vectors:
    files = TrainedFiles.from_prefix(prefix)
    if not os.path.exists(words_path := trained_files.select_fastest_copy(files.words)):
        raise DataError(f"{prefix}: no such file, and no {files.words}, {prefix}.npz or {prefix}.ut.npy either")
    words = _read_vector_file(words_path, options, resources)
    if not options.add_contexts:
        return words
    return add_context_vectors(
        words, _read_vector_file(trained_files.select_fastest_copy(files.contexts), options, resources), resources
    )


def _read_vector_file(path: str, options: VectorOptions, resources: Resources) -> Vectors:
    if path.endswith(".npy"):
        return npy_vectors.read_npy(path, resources)
    name, decoding = inputs.get_display_name(path), inputs.parse_decoding(options.encoding, options.errors)
    with inputs.to_utf8_stream(inputs.open_input(path), name) as file:
        stream, head = file, file.read(HEAD_BYTES)
        is_binary = word2vec_layout.detect_layout(head)[0].is_binary
        if decoding and not is_binary:
            stream = inputs.to_utf8_stream(streams.prepend_bytes(head, stream, name), name, decoding)
            head = stream.read(HEAD_BYTES)
        if not is_binary and (table_layout := vector_tables.detect_table_layout(head)):
            stream = streams.to_stream(
                vector_tables.convert_to_word2vec(streams.prepend_bytes(head, stream, name), table_layout, name), name
            )
            head = stream.read(HEAD_BYTES)
        layout, head = word2vec_layout.detect_layout(head)
        if not layout.is_sparse and layout.dim > MAX_DENSE_DIM:
            raise DataError(f"{name}:1: {layout.dim:,} dimensions exceed the limit of {MAX_DENSE_DIM:,}")
        if not layout.dim and not layout.is_sparse:
            raise DataError(f"{name}:1: the file contains no vectors; expected a label and its values on each line")
        rest = streams.prepend_bytes(head, stream, name)
        if layout.is_binary:
            return word2vec_binary.read_binary(rest, layout, name, options, resources)
        return word2vec_text.Word2vecTextParser(rest, layout, name, resources).read()
