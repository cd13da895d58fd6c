"""Reader and writer of CSR matrices in SciPy-compatible `.npz` archives, streamed one row block at a time."""

import json
import zipfile
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ngram2vec.core import csr, merge
from ngram2vec.core.csr import StoredCsrBlock
from ngram2vec.core.labelled_matrix import ContentType, LabelledMatrix
from ngram2vec.formats import label_checksums, npy, npz
from ngram2vec.formats.label_checksums import LabelChecksums
from ngram2vec.formats.npz import Checksum, NpzMember
from ngram2vec.kernels.csr import CsrBlock
from ngram2vec.runtime import Array, PathLike
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.outputs import Outputs
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import load_array

FORMAT_VERSION = 1
METADATA_MEMBER = "ngram2vec"
MAX_LABELS = 2**31 - 1


class CsrMetadata(NamedTuple):
    shape: tuple[int, int]
    nnz: int
    holds: ContentType | None  # None if another program wrote the file.
    settings: dict[str, Any]
    labels: LabelChecksums | None  # None if another program, or version 1.1 or earlier, wrote the file.


def write_csr(outputs: Outputs, path: PathLike, matrix: LabelledMatrix) -> None:
    blocks, nnz = matrix.blocks, matrix.nnz
    indptr = csr.compute_offsets(csr.count_row_nnz(blocks, matrix.shape[0]))
    metadata = {"version": FORMAT_VERSION, "holds": matrix.holds, "settings": matrix.settings}
    metadata["labels"] = label_checksums.compute_checksums(words=matrix.words, contexts=matrix.contexts)
    arrays = {
        "format": npz.encode_array(b"csr"),
        "shape": npz.encode_array(matrix.shape),
        METADATA_MEMBER: npz.encode_array(json.dumps(metadata, sort_keys=True).encode()),
        "indptr": npz.encode_array(indptr.astype(np.int32) if nnz < 2**31 else indptr),
        "indices": npy.encode_blocks((nnz,), np.int32, (load_array(block.columns) for block in blocks)),
        "data": npy.encode_blocks((nnz,), csr.get_value_dtype(blocks), (load_array(block.values) for block in blocks)),
    }
    npz.write_arrays(outputs.open(path), dict(arrays))


def read_metadata(path: PathLike) -> CsrMetadata:
    with npz.open_archive(path) as archive:
        names = archive.namelist()
        if "format.npy" in names and (layout := NpzMember(archive, "format", "SU").read().astype(str).item()) != "csr":
            raise DataError(f"{path}: the matrix is stored as {layout}; save it with .tocsr()")
        row_count, column_count = NpzMember(archive, "shape", "iu").read(3).tolist()
        if not (0 < row_count <= MAX_LABELS and 0 < column_count <= MAX_LABELS):
            raise ValueError(f"invalid shape ({row_count}, {column_count})")
        (nnz,) = NpzMember(archive, "indices", "iu").shape
        if f"{METADATA_MEMBER}.npy" not in names:
            return CsrMetadata((row_count, column_count), nnz, None, {}, None)
        metadata = json.loads(NpzMember(archive, METADATA_MEMBER, "S").read().item())
        if metadata["version"] > FORMAT_VERSION:
            raise DataError(f"{path} has format version {metadata['version']}; upgrade ngram2vec to read it")
        if metadata["holds"] not in ("counts", "ratios", "weights"):
            raise ValueError("the metadata field `holds` is invalid")
        return CsrMetadata(
            (row_count, column_count), nnz, metadata["holds"], dict(metadata["settings"]), metadata.get("labels")
        )


def read_blocks(path: PathLike, shape: tuple[int, int], signed: bool, resources: Resources) -> list[StoredCsrBlock]:
    """Read and validate the row blocks. Negative values are an error unless `signed`.

    The caller must have checked `shape` against the label counts, because `shape` bounds the allocations.
    """
    store = resources.create_store()

    def validate_block(stored: StoredCsrBlock) -> tuple[StoredCsrBlock, bool, Checksum, Checksum]:
        columns, values = load_array(stored.columns), load_array(stored.values)
        if not 0 <= columns.min() <= columns.max() < shape[1]:
            raise ValueError("a column index is out of range")
        min_value = values.min()
        if not -np.inf < min_value <= values.max() < np.inf or (min_value < 0 and not signed):
            raise ValueError("a value is negative or not finite")
        dtype = np.int64 if values.dtype.kind in "ib" else np.float32 if _fits_float32(values) else np.float64
        rows, sizes = load_array(stored.rows), load_array(stored.sizes)
        block = CsrBlock(rows, sizes, columns.astype(np.int32, copy=False), values.astype(dtype, copy=False))
        is_ascending = block.columns[1:] > block.columns[:-1]
        is_ascending[csr.compute_offsets(block.sizes)[1:-1] - 1] = True
        result = csr.store_block(csr.select_positive(block) if min_value == 0 else block, store)
        return result, bool(is_ascending.all()), Checksum.from_array(columns), Checksum.from_array(values)

    with npz.open_archive(path) as archive:
        columns, values = NpzMember(archive, "indices", "iu"), NpzMember(archive, "data", "fiub")
        results = list(
            resources.threads.map(validate_block, _iter_stored_blocks(archive, columns, values, shape, resources))
        )
        columns.verify_crc(checksum for _, _, checksum, _ in results)
        values.verify_crc(checksum for _, _, _, checksum in results)
    runs = [block for block, *_ in results if block.nnz]
    return runs if all(is_sorted for _, is_sorted, *_ in results) else merge.merge_runs(runs, shape, resources)


def _fits_float32(values: Array) -> bool:
    return values.dtype.kind == "f" and values.itemsize <= 4


def _iter_stored_blocks(
    archive: zipfile.ZipFile, columns: NpzMember, values: NpzMember, shape: tuple[int, int], resources: Resources
) -> Iterator[StoredCsrBlock]:
    indptr_member = NpzMember(archive, "indptr", "iu")
    if indptr_member.shape != (shape[0] + 1,):
        raise ValueError("indptr does not match the shape")
    indptr = indptr_member.read().astype(np.int64)
    row_nnz = np.diff(indptr)
    if indptr[0] or indptr.min() < 0 or row_nnz.min() < 0 or not columns.shape == values.shape == (indptr[-1],):
        raise ValueError("indptr does not match indices and data")
    for start, stop in csr.partition_by_size(row_nnz, csr.compute_task_nnz(resources, int(indptr[-1]))):
        if nnz := int(indptr[stop] - indptr[start]):
            rows = np.flatnonzero(row_nnz[start:stop]) + start
            block = StoredCsrBlock(
                rows.astype(np.int32), row_nnz[rows], columns.read_deferred(nnz), values.read_deferred(nnz)
            )
            if not len(block.columns) == len(block.values) == nnz:
                raise EOFError("indices or data is truncated")
            yield block
