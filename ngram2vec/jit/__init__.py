"""Compile kernels with Numba, cache their object code on disk, and link it with llvmlite."""
