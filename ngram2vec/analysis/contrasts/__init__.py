"""Word frequencies and axis scores by group, with each group tested against the rest."""
