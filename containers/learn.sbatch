#!/usr/bin/env bash
# One rank per GPU, in the CUDA image. The arguments go to `gpubn learn`:
#
#   sbatch containers/learn.sbatch expression.tsv --variables rows --discretize quantile -o network.tsv
#
# If the time limit ends the job, submit the same command again, on any number of nodes: it resumes.
#SBATCH --job-name=gpubn
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=01:00:00
#SBATCH --signal=USR1@60
set -euo pipefail

image=${GPUBN_IMAGE:-gpubn-cuda.sif}
checkpoint=${GPUBN_CHECKPOINT:-gpubn-checkpoint}

# pmix suits an image built with Open MPI; one built with MPICH needs pmi2.
srun --mpi="${GPUBN_SRUN_MPI:-pmix}" --kill-on-bad-exit \
  apptainer exec --nv "$image" gpubn learn --device cuda --checkpoint "$checkpoint" "$@"
