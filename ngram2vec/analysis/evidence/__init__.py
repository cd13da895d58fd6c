"""Corpus evidence for individual words: collocates and concordances."""
