#!/usr/bin/env bash
# Speech Commands: one-second clips of single words. See ./run.sh --help.
set -euo pipefail
. "$(dirname "$0")/path.sh"
model=hybrid version=v0.02 official_test="" eval_dir="" sample_submission=""
option_names="version official_test eval_dir sample_submission"
more_help="
  --version v0.01|v0.02      which corpus to download (default: $version)
  --official-test PATH       the official 12-class test archive, its folder, or the word download
  --eval-dir DIR             unlabelled clip_*.wav, for which stage 6 writes a Kaggle submission
  --sample-submission FILE   the order of its rows (default: the sample_submission.csv in or above --eval-dir)"
. "$asrkit_root/local/recipe.sh"
[ -f "local/corpus_$version.yaml" ] || die "--version is v0.01 or v0.02, not '$version'."
. local/options.sh

if $uses_corpus && stage 0 "Download"; then
  locate_corpus "local/corpus_$version.yaml"
fi

if $uses_corpus && stage 1 "Data directories" "$data/train"; then
  ((stage == 0)) || locate_corpus "local/corpus_$version.yaml"
  asrkit prepare local/prepare_data.py "$corpus" "$data"
  asrkit run local/prepare_keywords.py "$corpus" "$data"
fi
if [ -n "$official_test" ] && ((stop_stage >= 1)); then
  folder=$(asrkit download local/official_test.yaml "${work}downloads" ${official_path:+--corpus "$official_path"})
  asrkit run local/prepare_official_test.py "$folder" "$data"
fi
if [ -n "$eval_dir" ] && ((stop_stage >= 1)); then
  asrkit run local/prepare_eval.py "$eval_dir" "$data"
fi
choose_sets
choose_noise

if stage 2 "Features" "$dump/train"; then
  asrkit features "${config[@]}" "$train" "$dump/train" --training --nj "$nj"
  for i in "${!decode_sets[@]}"; do
    asrkit features "${config[@]}" "${decode_sets[i]}" "$dump/${decode_names[i]}" --rate-of "$dump/train" --nj "$nj"
  done
fi

if stage 3 "Lexicon and language model" "$lang"; then
  make_dict local/lexicon.txt
  asrkit lang build "${config[@]}" "$train" "$dict" "$lang" ${lm:+--lm "$lm"} ${lm_text:+--lm-text "$lm_text"}
fi

if stage 4 "Training" "$exp/model.yaml"; then
  ${launcher[@]+"${launcher[@]}"} asrkit train "${config[@]}" "$dump/train" "$dump/dev" "$lang" "$exp" "${train_options[@]}"
fi

if stage 5 "Decoding"; then
  for set in "${decode_names[@]}"; do
    asrkit decode "$exp" "$dump/$set" "$exp/decode_$set" --config "${config[@]}" --skip-scoring --nj "$nj"
  done
  for set in "${decode_names[@]}"; do
    if [ -f "$dump/$set/text" ]; then asrkit keywords --all-words "$dump/$set" "$exp/decode_$set" >&2; fi
  done
  for set in $(twelve_class_sets); do
    asrkit decode "$exp" "$data/$set" "$exp/decode_$set" --config "${config[@]}" --skip-scoring --nj "$nj"
    asrkit keywords "$data/$set" "$exp/decode_$set" >&2
  done
  for set in "${decode_names[@]}"; do
    local/score.sh --brief --config "${config[@]}" "$dump/$set" "$exp/decode_$set"
  done
  asrkit results "$(dirname "$exp")" --save
fi

if stage 6 "Packing"; then
  asrkit pack "$exp" "$exp/model.zip"
  if [ -n "$eval_dir" ]; then
    asrkit decode "$exp" "$data/eval" "$exp/decode_eval" --config "${config[@]}" --skip-scoring --nj "$nj"
    asrkit submission "$exp/decode_eval" "$sample_submission" "$exp/submission.csv"
  fi
fi
