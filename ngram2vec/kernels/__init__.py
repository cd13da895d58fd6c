"""Numba kernels: functions over arrays, with no I/O.

A kernel takes C-contiguous arrays, scalars and named tuples of them. It neither allocates nor checks bounds, so the
caller must size the outputs and validate the ids. Indices must be non-negative. A text buffer must be followed by
`text.PADDING_BYTES` bytes of padding.
"""
