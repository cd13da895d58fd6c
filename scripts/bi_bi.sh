#!/bin/sh
# Words and bigrams with word and bigram contexts: bi_bi.sh CORPUS OUT. See experiment.sh for the settings.
exec sh "$(dirname "$0")/experiment.sh" "$1" "$2" 2 --ngram_word 2 --ngram_context 2 --overlap
