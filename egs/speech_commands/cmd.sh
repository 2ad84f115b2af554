# shellcheck shell=bash
# How many jobs run at once when run.sh gets no --nj. 0 means one for each core.
nj=${nj:-0}
