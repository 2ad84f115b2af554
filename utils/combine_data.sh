#!/usr/bin/env bash
# utils/combine_data.sh OUTPUT SOURCE...     (the output comes first here, as in Kaldi)
set -euo pipefail
. "$(dirname "$0")/env.sh"
[ $# -ge 2 ] || { echo "Usage: $0 OUTPUT SOURCE..." >&2; exit 2; }
exec asrkit data combine "${@:2}" "$1"
