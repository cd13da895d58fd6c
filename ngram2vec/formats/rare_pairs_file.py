"""Reader and writer of `rare_pairs.npz`: the arrays of one CSR block, whose rows are the hashes of words."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike

from ngram2vec.core import csr
from ngram2vec.core.csr import StoredCsrBlock
from ngram2vec.formats import npy, npz, record
from ngram2vec.formats.npz import NpzMember
from ngram2vec.runtime.errors import DataError
from ngram2vec.runtime.outputs import Outputs
from ngram2vec.runtime.resources import Resources
from ngram2vec.runtime.store import StoredArray, load_array

FILE_NAME = "rare_pairs.npz"
MEMBERS = "hashes", "sizes", "indices", "data"  # the fields of StoredCsrBlock
SLICE_LENGTH = 1 << 17


def write_blocks(prefix: str, blocks: list[StoredCsrBlock], resources: Resources) -> None:
    def encode_member(index: int, dtype: DTypeLike) -> Iterator[bytes]:
        arrays: list[StoredArray] = [block[index] for block in blocks]
        slices = (each[start : start + SLICE_LENGTH] for each in arrays for start in range(0, len(each), SLICE_LENGTH))
        return npy.encode_blocks((sum(map(len, arrays)),), dtype, map(load_array, slices))

    value_dtype = np.result_type(np.uint8, *{block.values.dtype for block in blocks})
    dtypes: list[DTypeLike] = [np.int64, np.int64, np.int32, value_dtype]
    members = {name: encode_member(index, dtypes[index]) for index, name in enumerate(MEMBERS)}
    with Outputs(resources) as outputs:
        npz.write_arrays(outputs.open(prefix + FILE_NAME), dict(members))


def open_blocks(prefix: str) -> list[StoredCsrBlock]:
    """Return the file as one file-backed block without reading it, or [] if the model has no such file."""
    if not record.is_recorded_file(path := prefix + FILE_NAME):
        return []
    with npz.open_archive(path) as archive:
        members = [NpzMember(archive, name, "iu") for name in MEMBERS]
        return [StoredCsrBlock(*(member.read_deferred(*member.shape) for member in members))]


def iter_checked_blocks(prefix: str, column_count: int, resources: Resources) -> Iterator[StoredCsrBlock]:
    """Yield the file in blocks of the size of a task. Raise DataError if it is damaged."""
    for whole in open_blocks(prefix):
        error = DataError(f"{prefix}{FILE_NAME} is damaged; restore it, or delete it to update without its pairs")
        with npz.open_archive(prefix + FILE_NAME) as archive:
            if archive.testzip():
                raise error
        offset = 0
        for start in range(0, len(whole.rows), SLICE_LENGTH):
            rows = slice(start, start + SLICE_LENGTH)
            nnz = int(load_array(whole.sizes[rows]).sum())
            part = whole.get_slice(rows, slice(offset, offset := offset + nnz))
            for block in csr.split_block(part, csr.compute_task_nnz(resources)):
                if load_array(block.columns).max(initial=0) >= column_count:
                    raise error
                yield block
