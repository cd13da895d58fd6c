#!/bin/sh
# Segmented Chinese with word, bigram and character contexts: chinese.sh CORPUS OUT. See experiment.sh for the settings.
exec sh "$(dirname "$0")/experiment.sh" "$1" "$2" 2 --ngram_context 2 --chars
