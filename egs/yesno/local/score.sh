#!/usr/bin/env bash
# local/score.sh DATA [LANG_OR_GRAPH] DECODE: the shared scorer, with this recipe's wer_*_filter if it has any.
set -euo pipefail
. "$(dirname "$0")/../path.sh"
ASRKIT_LOCAL=$recipe/local exec bash "$asrkit_root/local/score.sh" "$@"
