"""Data structures shared by all stages: vocabularies, sparse matrices, factors and vectors."""
