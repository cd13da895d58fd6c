"""The weighted fit: alternating least squares that refines an SVD, weighting each entry by its count."""
