"""Make the package importable from `python ngram2vec/NAME.py` by replacing the script directory in `sys.path`."""

import os
import sys

sys.path[0] = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
