"""The tables of an explorer that `collocates` and `examples` define, for all its words at once."""

import numpy as np

from ngram2vec.analysis.evidence import association, examples, matches
from ngram2vec.analysis.evidence.options import CollocateOptions, ExampleOptions
from ngram2vec.analysis.explorer.tables import NO_WORD, LabelIndex, Table
from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.contexts import Contexts
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.corpus.extractor import ContextExtractor
from ngram2vec.pipeline.preprocessing import PreparedCorpus
from ngram2vec.runtime.resources import Resources

COLLOCATE_OPTIONS = CollocateOptions(top=10)
PASSAGE_WIDTH = 10


def build_collocate_table(corpus: Corpus, vocab: Vocab, labels: LabelIndex, resources: Resources) -> Table:
    """Return a row per word of `labels`. `vocab` has every word of `corpus`."""
    assert vocab.counts is not None
    options, shape = COLLOCATE_OPTIONS, (len(labels.words), COLLOCATE_OPTIONS.top)
    columns: Table = {
        "id": np.full(shape, NO_WORD, np.int32),
        "count": np.zeros(shape),
        "log_dice": np.zeros(shape, "f4"),
    }
    frequent = vocab.take(vocab.counts >= options.min_count)
    frequent.coverage, ids = vocab.coverage, frequent.get_indices(labels.words)
    if (ids >= 0).any():
        extractor = ContextExtractor.from_corpus(corpus, frequent, Contexts(win=options.win), resources)
        table = association.tabulate_vocab(extractor, resources)
        ids = table.words.get_indices(labels.words)
        for index in np.flatnonzero(ids >= 0):
            rows = association.rank_collocates(ids[index], table, options)
            columns["id"][index, : len(rows)] = labels.encode_labels(row["collocate"] for row in rows)
            for name in ("count", "log_dice"):
                columns[name][index, : len(rows)] = [row[name] for row in rows]
    return {**columns, "window": options.win, "min_count": options.min_count}


def build_passage_table(
    prepared: PreparedCorpus, vocab: Vocab, labels: LabelIndex, count: int, fields: list[str], resources: Resources
) -> Table:
    """Return up to `count` passages per word. They are in corpus order, in which they compress best."""
    options, ids = ExampleOptions(top=count, width=PASSAGE_WIDTH, kwic=True), vocab.get_indices(labels.words)
    ranges, indices = matches.sample_word_ranges(prepared.corpus, vocab.take(ids[ids >= 0]), options, resources)
    columns = examples.read_columns(prepared, ranges, fields, options, resources)
    texts = {name: columns.pop(name) for name in examples.KWIC_COLUMNS}
    if not prepared.corpus.options.id and columns.keys() - examples.RESERVED_COLUMNS:
        del columns["document"]  # The fields identify a document better than its number.
    columns.pop("line", None)
    word_ids = np.flatnonzero(ids >= 0)[indices].astype(np.int32)
    return {"id": word_ids, **texts, "field_names": list(columns), "field_values": list(columns.values())}
