"""Analyses of vectors and corpora: queries, evaluation, alignment, change, collocates, concordances and plots."""
