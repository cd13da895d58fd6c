#!/bin/sh
# Run corpus2vectors as a batch job: sbatch slurm_job.sh CORPUS OUT [corpus2vectors options]
#
# ngram2vec detects the allocated CPUs. If the job exceeds its time limit, resubmit it: completed stages are reused.
#SBATCH --job-name=ngram2vec
#SBATCH --cpus-per-task=16
#SBATCH --mem=32G
#SBATCH --time=04:00:00
#SBATCH --requeue
set -eu
corpus=$1 out=$2
shift 2

has_option() {
    name=$1
    shift
    for argument; do case $argument in "$name" | "$name"=*) return 0 ;; esac; done
    return 1
}

# The default memory budget is 50% of the allocation. A dedicated job can use 75%, which leaves page cache for the spill
# files on node-local disk. SLURM_MEM_PER_NODE is 0 if the whole node is allocated, and unset under --mem-per-cpu.
if [ "${SLURM_MEM_PER_NODE:-0}" -gt 0 ] && ! has_option --memory_size "$@"; then
    set -- --memory_size "$((SLURM_MEM_PER_NODE * 3 / 4))MiB" "$@"
fi
if [ -n "${SLURM_TMPDIR:-}" ] && ! has_option --tmp_dir "$@"; then
    set -- --tmp_dir "$SLURM_TMPDIR" "$@"
fi
exec corpus2vectors "$@" "$corpus" "$out"
