#!/usr/bin/env bash
# Your own corpus, in any layout that `asrkit data import` reads. See ./run.sh --help.
set -euo pipefail
. "$(dirname "$0")/path.sh"
model=hybrid
. "$asrkit_root/local/recipe.sh"

if $uses_corpus && stage 0 "Corpus"; then
  locate_corpus local/corpus.yaml # without that file, nothing is downloaded
fi

if $uses_corpus && stage 1 "Data directories" "$data/train"; then
  ((stage == 0)) || locate_corpus local/corpus.yaml
  asrkit data import --split --plain-words -- "$corpus" "$data"
fi
choose_sets

if stage 2 "Features" "$dump/train"; then
  asrkit features "${config[@]}" "$train" "$dump/train" --training --nj "$nj"
  for i in "${!decode_sets[@]}"; do
    asrkit features "${config[@]}" "${decode_sets[i]}" "$dump/${decode_names[i]}" --rate-of "$dump/train" --nj "$nj"
  done
fi

if stage 3 "Lexicon and language model" "$lang"; then
  make_dict local/lexicon.txt # without that file, words are spelled by their letters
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
    local/score.sh --brief --config "${config[@]}" "$dump/$set" "$exp/decode_$set"
  done
  asrkit results "$(dirname "$exp")" --save
fi

if stage 6 "Packing"; then
  asrkit pack "$exp" "$exp/model.zip"
fi
