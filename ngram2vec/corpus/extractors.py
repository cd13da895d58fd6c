"""Selection of the `ContextExtractor` class for --feature."""

import importlib

from ngram2vec.core.vocab import Vocab
from ngram2vec.corpus.contexts import Contexts
from ngram2vec.corpus.corpus import Corpus
from ngram2vec.corpus.extractor import ContextExtractor
from ngram2vec.runtime.resources import Resources

# Maps --feature to a module that exports its class as EXTRACTOR. Other features use `ContextExtractor`.
EXTRACTOR_MODULES = {"word-text": "document_extractor", "dependency": "dependency_extractor"}


def build_extractor(corpus: Corpus, vocab: Vocab, options: Contexts, resources: Resources) -> ContextExtractor:
    return get_extractor_class(options).from_corpus(corpus, vocab, options, resources)


def get_extractor_class(options: Contexts) -> type[ContextExtractor]:
    if options.feature not in EXTRACTOR_MODULES:
        return ContextExtractor
    return importlib.import_module(f"ngram2vec.corpus.{EXTRACTOR_MODULES[options.feature]}").EXTRACTOR
