#!/usr/bin/env bash
# utils/combine_data.sh [--extra-files 'NAME...'] OUTPUT SOURCE...     (the output comes first here, as in Kaldi)
set -euo pipefail
. "$(dirname "$0")/env.sh"
# shellcheck disable=SC2034  # Kaldi's --skip-fix is taken, but the result never needs fixing
extra_files="" skip_fix=false option_names="extra_files skip_fix"
help_message="Usage: $0 [--extra-files 'NAME...'] OUTPUT SOURCE..."
. "$(dirname "$0")/parse_options.sh"
[ $# -ge 2 ] || { echo "$help_message" >&2; exit 2; }
exec asrkit data combine --extra-files "$extra_files" -- "${@:2}" "$1"
