"""The explorer: one HTML file with a model, its precomputed tables and the page that shows them."""
