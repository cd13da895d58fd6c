"""Corpus input shared by counting and training: readers, cleaning, context extraction and sampling units."""
