#!/usr/bin/env bash
# grep -H WER exp/*/decode_dev/scoring/wer | utils/best_wer.sh
set -euo pipefail
. "$(dirname "$0")/env.sh"
exec asrkit best-wer
