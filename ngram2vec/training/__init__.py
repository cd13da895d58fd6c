"""The SGNS and GloVe trainers, and their common epoch loop."""
