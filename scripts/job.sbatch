#!/bin/bash
# A template. Copy it, fit the sizes to your cluster, and submit:
#     sbatch job.sbatch fit.lua n=500000
#     sbatch job.sbatch sweep study.lua seed=1:1000 -j 8
# Give each socket a rank, or each GPU, and give the ranks all of the node's cores.
#SBATCH --job-name=tessera
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=32
#SBATCH --mem=0
#SBATCH --time=02:00:00
##SBATCH --gpus-per-node=2
set -euo pipefail

# Load the modules of the MPI and of Tessera here.

# pmix goes with Open MPI and pmi2 with MPICH; `srun --mpi=list` shows what the cluster has.
# Some versions of srun do not take --cpus-per-task from the lines above.
exec srun --mpi=pmix --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit tessera "$@"
