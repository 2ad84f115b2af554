#!/usr/bin/env bash
# utils/split_data.sh [--per-utt] DATA PARTS
set -euo pipefail
. "$(dirname "$0")/env.sh"
exec asrkit data split "$@"
