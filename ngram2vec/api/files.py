"""Loading and saving vocabularies, matrices, factors and vectors.

Every save is atomic, and a text output is compressed if its path has a compression suffix. The format modules are
imported lazily, so that each command imports only those that it uses.
"""

from ngram2vec.core.vocab import Vocab
from ngram2vec.formats.options import VectorOptions
from ngram2vec.runtime import PathLike
from ngram2vec.runtime.errors import UsageError, check_choice
from ngram2vec.runtime.outputs import Outputs
from ngram2vec.runtime.resources import Resources
lazy from ngram2vec.analysis.query_cleaning import QueryCleaner
lazy from ngram2vec.core.factors import Factors
lazy from ngram2vec.core.labelled_matrix import LabelledMatrix
lazy from ngram2vec.core.replicates import attach_origin
lazy from ngram2vec.core.vectors import Vectors
lazy from ngram2vec.formats import (
    counts_file,
    embeddings,
    npy_vectors,
    ppmi_file,
    projector_files,
    svd_files,
    vocab_file,
    word2vec_binary,
    word2vec_text,
)
lazy from ngram2vec.pipeline import memory

DENSE_FORMATS, SPARSE_FORMATS = ("text", "binary", "headerless", "npy", "projector"), ("sparse", "scipy")
VECTOR_FORMATS = DENSE_FORMATS + SPARSE_FORMATS


def load_vocab(vocab: Vocab | PathLike, *, resources: Resources | None = None) -> Vocab:
    """Load a vocabulary.

    Parameters
    ----------
    vocab : path or Vocab
        A file of `token count` lines. A `Vocab` is returned unchanged.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.

    Returns
    -------
    Vocab
        The entries and their counts.

    Raises
    ------
    DataError
        If the file is malformed.

    Examples
    --------
    >>> ngram2vec.save_vocab(ngram2vec.build_vocab(["a b a"], min_count=1), "vocab")
    >>> list(ngram2vec.load_vocab("vocab"))
    ['a', 'b']
    """
    resources = resources or Resources()
    with memory.estimate_vocab_job(vocab, resources):
        return vocab_file.resolve_vocab(vocab, resources)


def save_vocab(vocab: Vocab, path: PathLike, *, resources: Resources | None = None) -> None:
    """Save a vocabulary as `token count` lines.

    Parameters
    ----------
    vocab : Vocab
        The vocabulary.
    path : path
        The output file, or `"-"` for standard output.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.

    Examples
    --------
    >>> ngram2vec.save_vocab(ngram2vec.build_vocab(["a b a"], min_count=1), "vocab.gz")
    >>> ngram2vec.load_vocab("vocab.gz").counts.tolist()
    [2, 1]
    """
    with Outputs(resources or Resources()) as outputs:
        vocab_file.write_vocab(outputs, path, vocab)


def load_counts(
    words: Vocab | PathLike, contexts: Vocab | PathLike, counts: PathLike, *, resources: Resources | None = None
) -> LabelledMatrix:
    """Load a count matrix with its labels.

    Parameters
    ----------
    words, contexts : Vocab or path
        The row and column labels.
    counts : path
        A file of `row column count` lines, or a binary `.npz` file.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.

    Returns
    -------
    LabelledMatrix
        The counts.

    Raises
    ------
    DataError
        If the file is malformed, does not hold counts, or does not match `words` and `contexts`.

    Examples
    --------
    >>> counts = ngram2vec.LabelledMatrix.from_scipy(np.array([[3, 1], [1, 3]]), ["a", "b"], ["x", "y"])
    >>> ngram2vec.save_counts(counts, "words", "contexts", "counts")
    >>> ngram2vec.load_counts("words", "contexts", "counts").matrix.toarray().astype(int).tolist()
    [[3, 1], [1, 3]]
    """
    resources = resources or Resources()
    with memory.estimate_matrix_job(words, contexts, resources):
        return counts_file.read_counts(words, contexts, counts, resources)


def save_counts(
    matrix: LabelledMatrix,
    words: PathLike | None,
    contexts: PathLike | None,
    counts: PathLike,
    *,
    resources: Resources | None = None,
) -> None:
    """Save a count matrix with its labels.

    Parameters
    ----------
    matrix : LabelledMatrix
        The counts.
    words, contexts : path or None
        The output files for the row and column vocabularies. None skips that vocabulary.
    counts : path
        The output file: binary CSR if it ends in `.npz`, and otherwise `row column count` lines.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.

    Examples
    --------
    >>> counts = ngram2vec.LabelledMatrix.from_scipy(np.array([[3, 1], [1, 3]]), ["a", "b"], ["x", "y"])
    >>> ngram2vec.save_counts(counts, "words", "contexts", "counts.npz")
    >>> list(ngram2vec.load_vocab("contexts"))
    ['x', 'y']
    """
    counts_file.write_counts(matrix, words, contexts, counts, resources or Resources())


def load_ppmi(path: PathLike, *, neg: float = VectorOptions.neg, resources: Resources | None = None) -> LabelledMatrix:
    """Load a weighted matrix, converting stored ratios to shifted PPMI.

    Parameters
    ----------
    path : path
        The prefix given to `save_ppmi` or `counts2ppmi`, with or without `.npz`.
    neg : float, default 1
        The shift: `ln(neg)` is subtracted from each PMI.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.

    Returns
    -------
    LabelledMatrix
        The PPMI values, or the weights of another measure. Its `holds` is `"weights"`.

    Raises
    ------
    DataError
        If the file holds counts, or does not match its vocabularies.

    Examples
    --------
    >>> counts = ngram2vec.LabelledMatrix.from_scipy(np.array([[3, 1], [1, 3]]), ["a", "b"], ["x", "y"])
    >>> ngram2vec.save_ppmi(ngram2vec.weigh(counts), "ppmi")
    >>> ngram2vec.load_ppmi("ppmi").holds
    'weights'
    """
    resources = resources or Resources()
    with memory.estimate_matrix_job(*ppmi_file.PpmiFiles.from_path(path).labels, resources):
        return ppmi_file.read_ppmi(path, resources).to_weights(neg, resources)


def save_ppmi(matrix: LabelledMatrix, path: PathLike, *, resources: Resources | None = None) -> None:
    """Save a weighted matrix as `<path>.npz`, `<path>.words.vocab` and `<path>.contexts.vocab`.

    Parameters
    ----------
    matrix : LabelledMatrix
        The result of `weigh` or `ppmi`. The file records whether it holds ratios or weights.
    path : path
        The prefix of the output files.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.

    Examples
    --------
    >>> counts = ngram2vec.LabelledMatrix.from_scipy(np.array([[3, 1], [1, 3]]), ["a", "b"], ["x", "y"])
    >>> ngram2vec.save_ppmi(ngram2vec.weigh(counts), "ppmi")
    >>> ngram2vec.describe_path("ppmi.npz")["holds"]
    'ratios'
    """
    ppmi_file.write_ppmi(matrix, path, resources or Resources())


def load_svd(path: PathLike, *, with_contexts: bool = True, resources: Resources | None = None) -> Factors:
    """Load the factors of an SVD.

    Parameters
    ----------
    path : path
        The prefix given to `save_svd` or `ppmi2svd`.
    with_contexts : bool, default True
        Whether to load `vt` and the context labels, which `refine`, `save_svd` and `add_contexts` require.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.

    Returns
    -------
    Factors
        The singular values and vectors.

    Raises
    ------
    DataError
        If the files are malformed or come from different runs.

    Examples
    --------
    >>> counts = ngram2vec.count_corpus("corpus.txt", ngram2vec.build_vocab("corpus.txt"))
    >>> ngram2vec.save_svd(ngram2vec.factorize(ngram2vec.ppmi(counts), dim=8), "svd")
    >>> ngram2vec.load_svd("svd").s.shape
    (8,)
    """
    resources = resources or Resources()
    with memory.estimate_matrix_job(*svd_files.SvdFiles.from_path(path).labels, resources):
        return svd_files.read_svd(path, with_contexts, resources)


def save_svd(factors: Factors, path: PathLike, *, resources: Resources | None = None) -> None:
    """Save factors as `<path>.ut.npy`, `<path>.s.npy` and `<path>.vt.npy`, with their two vocabularies.

    Parameters
    ----------
    factors : Factors
        The result of `factorize` or `refine`.
    path : path
        The prefix of the output files.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.

    Raises
    ------
    DataError
        If `factors` was loaded with `with_contexts=False`.

    Examples
    --------
    >>> counts = ngram2vec.count_corpus("corpus.txt", ngram2vec.build_vocab("corpus.txt"))
    >>> ngram2vec.save_svd(ngram2vec.factorize(ngram2vec.ppmi(counts), dim=8), "svd")
    >>> np.load("svd.ut.npy").shape
    (8, 320)
    """
    svd_files.write_svd(factors, path, resources or Resources())


def load_vectors(
    path: PathLike,
    representation: str | None = None,
    *,
    neg: float = VectorOptions.neg,
    eig: float = VectorOptions.eig,
    add_contexts: bool = VectorOptions.add_contexts,
    encoding: str = VectorOptions.encoding,
    errors: str = VectorOptions.errors,
    device: str | None = None,
    resources: Resources | None = None,
) -> Vectors:
    """Load word vectors, omitting all-zero vectors.

    Parameters
    ----------
    path : path
        A word2vec file in any format, a `.npy` file, an output directory of `corpus2vectors`, or the prefix of a
        stage's files.
    representation : {"PPMI", "SVD", "SGNS", "GLOVE", "VECTORS"}, optional
        Which model at `path` to load. By default it is detected from the file names.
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
    device : {"cpu", "cuda"}, optional
        Overrides the device of `resources`, on which dense vectors are searched. `"cuda"` requires CuPy.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default `Resources()`.

    Returns
    -------
    Vectors
        Sparse for a PPMI matrix or a file in `sparse` format, and otherwise dense.

    Raises
    ------
    DataError
        If there are no vectors at `path`, or the file is malformed.
    UsageError
        If `add_contexts` is set and `path` has no context vectors.

    Examples
    --------
    >>> vectors = ngram2vec.Vectors.of(["ship", "boat"], np.array([[1.0, 0.0, 0.0], [1.0, 1.0, 0.0]]))
    >>> ngram2vec.save_vectors(vectors, "vectors.txt")
    >>> ngram2vec.load_vectors("vectors.txt").vectors.shape
    (2, 3)
    """
    options = VectorOptions(neg=neg, eig=eig, add_contexts=add_contexts, encoding=encoding, errors=errors)
    resources = (resources or Resources()).with_device(device)
    with memory.estimate_vectors_job(path, resources):
        stored_vectors = embeddings.read_vectors(path, representation, options, resources)
    has_replicates = (representation or "VECTORS").upper() == "VECTORS"
    replicates = embeddings.read_replicates(path, stored_vectors) if has_replicates else ()
    origin = embeddings.read_origin(path)._replace(clean=QueryCleaner.from_path(path), replicates=replicates)
    return attach_origin(stored_vectors, origin).with_device(resources.device)


def save_vectors(
    vectors: Vectors, path: PathLike, file_format: str | None = None, *, resources: Resources | None = None
) -> None:
    """Save word vectors.

    Parameters
    ----------
    vectors : Vectors
        Dense or sparse vectors.
    path : path
        The output file, or the prefix of the output files for `"npy"`, `"projector"` and `"scipy"`.
    file_format : str, optional
        For dense vectors, `"text"` (the default), `"binary"`, `"headerless"`, `"npy"` or `"projector"`.
        For sparse vectors, `"sparse"` (the default) or `"scipy"`. See `ngram2vec convert --help`.
    resources : Resources, optional
        Thread count, memory budget and spill directory. By default those of `vectors`.

    Raises
    ------
    UsageError
        If `file_format` is unknown or does not apply to `vectors`.

    Examples
    --------
    >>> vectors = ngram2vec.Vectors.of(["ship", "boat"], np.array([[1.0, 0.0, 0.0], [1.0, 1.0, 0.0]]))
    >>> ngram2vec.save_vectors(vectors, "vectors", "npy")
    >>> np.load("vectors.npy").shape
    (2, 3)
    """
    resources = (resources or vectors.resources).account_allocated(vectors.nbytes)
    layout, formats = ("sparse", SPARSE_FORMATS) if vectors.is_sparse else ("dense", DENSE_FORMATS)
    file_format = file_format or formats[0]
    check_choice("file_format", file_format, VECTOR_FORMATS)
    if file_format not in formats:
        raise UsageError(f"{layout} vectors can be written as {', '.join(formats[:-1])} or {formats[-1]}")
    if vectors.matrix and file_format == "scipy":
        return ppmi_file.write_ppmi(vectors.matrix, path, resources)
    with Outputs(resources) as outputs:
        if file_format == "npy":
            npy_vectors.write_npy(outputs, path, vectors)
        elif file_format == "projector":
            projector_files.write_projector(outputs, path, vectors)
        elif file_format == "binary":
            word2vec_binary.write_binary(outputs, path, vectors)
        else:
            word2vec_text.write_text(outputs, path, vectors, header=file_format != "headerless")
