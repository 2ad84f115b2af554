#!/usr/bin/env bash
# utils/fix_data_dir.sh [--read-audio] DATA
set -euo pipefail
. "$(dirname "$0")/env.sh"
exec asrkit data fix "$@"
