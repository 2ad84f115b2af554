# shellcheck shell=bash
# Where jobs run: features, alignment, GMM statistics and decoding. For a cluster, with any of sbatch's long options:
#   export ASRKIT_CMD="slurm --partition=cpu --mem=4G --time=4:00:00"
export ASRKIT_CMD=${ASRKIT_CMD:-local}

# How many run at once when run.sh gets no --nj. 0 means one for each core here.
nj=${nj:-0}

# To train networks on several GPUs:
#   launcher=(torchrun --standalone --nproc-per-node=4 --no-python)
