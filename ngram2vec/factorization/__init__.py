"""Truncated SVD and its weighted refinement. Matrix products run in memory, from disk, on a GPU or on a cluster."""
