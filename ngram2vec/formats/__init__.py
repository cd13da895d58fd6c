"""File formats, with one module for the reader and the writer of each."""
