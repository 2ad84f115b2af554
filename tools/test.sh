#!/usr/bin/env bash
# Runs the tests, setting up .venv/ first if need be. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
tools/setup.sh --dev
# A process a core does more than torch's threads do on such small models. By default xdist would leave the files with
# few tests, which are the slowest, to the end.
OMP_NUM_THREADS=1 PATH=$PWD/.venv/bin:$PATH exec tools/with_slurm.sh \
  python -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile --no-loadscope-reorder "$@"
