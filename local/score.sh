#!/usr/bin/env bash
# Scores a decode directory of asrkit, ESPnet or Kaldi. Options go to `asrkit score`.
#   local/score.sh [--metric cer] [--cer-keep-spaces] DATA [LANG_OR_GRAPH] DECODE
# LANG_OR_GRAPH is what Kaldi's scripts pass; hypotheses are words already, so it is not read.
set -euo pipefail
here=$(dirname "$0")
. "$here/../utils/env.sh"

options=() directories=()
for side in ref hyp; do
  filter=${ASRKIT_LOCAL:-$here}/wer_${side}_filter
  if [ -f "$filter" ]; then options+=("--$side-filter" "$filter"); fi
done
while [ $# -gt 0 ]; do
  case $1 in
    --cmd | --m??[-_]lmwt | --word[-_]ins[-_]penalty) shift ;; # Kaldi's, for lattices
    --metric | --config | --set | --???[-_]filter) options+=("$1" "${2-}"); shift ;;
    -*) options+=("$1") ;;
    *) directories+=("$1") ;;
  esac
  shift || break
done
count=${#directories[@]}
if [ "$count" -lt 2 ] || [ "$count" -gt 3 ]; then
  echo "Usage: local/score.sh [--metric cer] [--cer-keep-spaces] DATA [LANG_OR_GRAPH] DECODE" >&2
  exit 2
fi
exec asrkit score ${options[@]+"${options[@]}"} -- "${directories[0]}" "${directories[count - 1]}"
