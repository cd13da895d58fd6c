"""Association measures, such as PPMI, computed from co-occurrence counts."""
