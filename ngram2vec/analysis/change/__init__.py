"""A permutation test, for every word, of whether its contexts differ between groups of documents."""
