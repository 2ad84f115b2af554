#!/usr/bin/env bash
# utils/subset_data_dir.sh [--speakers|--shortest|--first|--last|--per-spk] SOURCE COUNT OUTPUT
# utils/subset_data_dir.sh --spk-list|--utt-list FILE SOURCE OUTPUT
set -euo pipefail
. "$(dirname "$0")/env.sh"
exec asrkit data subset "$@"
