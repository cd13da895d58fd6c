"""Vocabularies and co-occurrence counts, computed from a corpus or from a pairs file."""
