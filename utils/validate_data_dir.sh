#!/usr/bin/env bash
# utils/validate_data_dir.sh [--no-feats] [--no-text] [--no-wav] [--read-audio] DATA
set -euo pipefail
. "$(dirname "$0")/env.sh"
exec asrkit data validate "$@"
