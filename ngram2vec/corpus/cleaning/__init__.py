"""Tokenization of raw text for --clean: normalization, line unwrapping, hyphen resolution and word segmentation."""
