#!/bin/sh
# Build PPMI, SVD, SGNS and GloVe models from one pairs file, and evaluate each.
#
#   experiment.sh CORPUS OUT NGRAM [corpus2pairs options]
#
# Settings come from the environment. SIMILARITY and ANALOGY are space-separated paths of test sets.
set -eu
corpus=$1 out=$2 ngram=$3
shift 3
: "${MIN_COUNT:=10}" "${WIN:=2}" "${SUB:=1e-4}" "${DIM:=300}" "${SIMILARITY:=}" "${ANALOGY:=}"
words=$out/words.vocab contexts=$out/contexts.vocab counts=$out/counts.npz

mkdir -p "$out"
corpus2vocab --ngram "$ngram" --min_count "$MIN_COUNT" "$corpus" "$out/vocab"
corpus2pairs --win "$WIN" --sub "$SUB" "$@" "$corpus" "$out/vocab" "$out/pairs.zst"
pairs2counts --make_vocab "$out/pairs.zst" "$words" "$contexts" "$counts"
counts2ppmi --cds 0.75 "$words" "$contexts" "$counts" "$out/ppmi"
ppmi2svd --dim "$DIM" "$out/ppmi" "$out/svd"
pairs2sgns --dim "$DIM" --iters 5 "$out/pairs.zst" "$words" "$contexts" "$out/sgns"
counts2glove --dim "$DIM" --x_max 10 "$words" "$contexts" "$counts" "$out/glove"

for name in ppmi svd sgns glove; do
    [ -z "$SIMILARITY" ] || ws_eval "$name" "$out/$name" $SIMILARITY
    [ -z "$ANALOGY" ] || analogy_eval "$name" "$out/$name" $ANALOGY
done
