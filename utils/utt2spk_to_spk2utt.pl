#!/usr/bin/env bash
# utt2spk_to_spk2utt, under the name that Kaldi's recipes call.
set -euo pipefail
. "$(dirname "$0")/env.sh"
exec asrkit data spk2utt "$@"
