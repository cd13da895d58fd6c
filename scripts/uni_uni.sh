#!/bin/sh
# Words with word contexts: uni_uni.sh CORPUS OUT. See experiment.sh for the settings.
exec sh "$(dirname "$0")/experiment.sh" "$1" "$2" 1
