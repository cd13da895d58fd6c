"""The implementations of `runtime.backend.Backend`: CPU, CUDA and Dask.

No other package imports Dask. A cluster requires a shared file system.
"""
