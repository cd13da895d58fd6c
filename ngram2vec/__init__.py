"""Word and n-gram vectors by counting.

>>> vectors = ngram2vec.embed("corpus.txt", dim=100)
>>> vectors.most_similar("king")

Public names are imported lazily, so that `--help` does not import NumPy.
"""

lazy import ngram2vec.textbook as textbook
lazy from ngram2vec.analysis.alignment import Alignment, align_spaces
lazy from ngram2vec.analysis.evaluation import AnalogyScore, SimilarityScore, evaluate_analogies, evaluate_similarity
lazy from ngram2vec.analysis.explorer.page import Explorer
lazy from ngram2vec.analysis.plots.change_chart import plot_change
lazy from ngram2vec.analysis.plots.charts import plot_spectrum, plot_sweep
lazy from ngram2vec.analysis.plots.figures import save_plot
lazy from ngram2vec.analysis.plots.group_charts import plot_axis, plot_keywords
lazy from ngram2vec.analysis.plots.word_map import plot_map
lazy from ngram2vec.api.change import measure_change
lazy from ngram2vec.api.contrasts import find_keywords, score_axis
lazy from ngram2vec.api.conversion import convert_file
lazy from ngram2vec.api.evidence import find_collocates, find_examples
lazy from ngram2vec.api.explorer import build_explorer
lazy from ngram2vec.api.files import (
    load_counts,
    load_ppmi,
    load_svd,
    load_vectors,
    load_vocab,
    save_counts,
    save_ppmi,
    save_svd,
    save_vectors,
    save_vocab,
)
lazy from ngram2vec.api.inspection import describe_path
lazy from ngram2vec.api.model import Model, embed, load_model, train_model
lazy from ngram2vec.api.stages import (
    build_pair_vocabs,
    build_vocab,
    clean_text,
    count_corpus,
    count_pairs,
    find_phrases,
    merge_counts,
    ppmi,
    weigh,
    write_pairs,
)
lazy from ngram2vec.api.svd_stages import factorize, refine
lazy from ngram2vec.api.sweep import sweep_settings
lazy from ngram2vec.api.trainers import train_glove, train_sgns, train_sgns_on_corpus
lazy from ngram2vec.api.vectorizer import Vectorizer
lazy from ngram2vec.backends.cluster import Cluster
lazy from ngram2vec.core.factors import Factors
lazy from ngram2vec.core.labelled_matrix import LabelledMatrix
lazy from ngram2vec.core.vectors import Vectors
lazy from ngram2vec.core.vocab import Vocab
lazy from ngram2vec.corpus.contexts import Contexts
lazy from ngram2vec.corpus.corpus import Corpus
lazy from ngram2vec.runtime.errors import BudgetError, DataError, Error, UsageError
lazy from ngram2vec.runtime.resources import Resources
lazy from ngram2vec.training.epochs import Trained
lazy from ngram2vec.training.options import GloveOptions, SgnsOptions

__version__ = "3.0.0"

# Vectorizer is excluded so that `import *` and `help` work without scikit-learn.
__all__ = sorted({name for name in globals() if not name.startswith("_")} - {"Vectorizer", "textbook"})


def __dir__() -> list[str]:
    return [*__all__, "__version__", "textbook"]
