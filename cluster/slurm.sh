#!/usr/bin/env bash
# sbatch cluster/slurm.sh ccs-race, from an environment that has raysearch, with RAYSEARCH_HOME on a shared disk.
#SBATCH --job-name=raysearch
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --gpus-per-node=1
#SBATCH --time=12:00:00
#SBATCH --requeue
set -euo pipefail

RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled
head=$(hostname)
port=$((20000 + SLURM_JOB_ID % 10000))
size=(--num-cpus="$SLURM_CPUS_PER_TASK" --num-gpus="${SLURM_GPUS_ON_NODE:-0}")

# A head whose home has this file does not ask cloud metadata addresses who its provider is.
scratch=$(mktemp -d)
echo '{}' > "$scratch/ray_bootstrap_config.yaml"
export HF_HOME="${HF_HOME:-$HOME/.cache/huggingface}"
HOME=$scratch ray start --head --port="$port" --include-dashboard=false "${size[@]}"

# The search takes nodes up as they join, and Slurm ends them all with the job.
if ((SLURM_JOB_NUM_NODES > 1)); then
    others=$((SLURM_JOB_NUM_NODES - 1))
    srun --nodes="$others" --ntasks="$others" --exclude="${SLURMD_NODENAME:-$head}" \
        ray start --block --address="$head:$port" "${size[@]}" &
fi
RAY_ADDRESS=$head:$port raysearch tune "$@"
