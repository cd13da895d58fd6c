"""Domain-independent infrastructure: streams, atomic outputs, executors, the memory budget and progress reports."""

import os
from typing import Any

lazy from numpy.typing import NDArray  # Lazy, because `--help` imports this package and must not load NumPy.

type Array = NDArray[Any]
type PathLike = str | os.PathLike[str]
