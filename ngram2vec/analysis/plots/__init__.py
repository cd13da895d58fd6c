"""Plots of vectors and results. No other package imports matplotlib."""
