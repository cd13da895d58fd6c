"""Corpus readers, one module per input format. `corpus.options.FORMATS` maps format names to modules."""
