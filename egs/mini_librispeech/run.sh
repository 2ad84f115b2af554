#!/usr/bin/env bash
# Mini LibriSpeech: 5.3 hours of English audiobooks. See ./run.sh --help.
set -euo pipefail
. "$(dirname "$0")/path.sh"
model=gmm cmudict="" option_names=cmudict
more_help="
  --cmudict FILE|none        in place of the corpus folder's cmudict.dict or the download; none spells every word"
. "$asrkit_root/local/recipe.sh"

if $uses_corpus && stage 0 "Download"; then
  locate_corpus local/corpus.yaml
fi

if $uses_corpus && stage 1 "Data directories" "$data/train"; then
  ((stage == 0)) || locate_corpus local/corpus.yaml
  asrkit prepare local/prepare_data.py "$corpus" "$data"
fi
choose_sets

if stage 2 "Features" "$dump/train"; then
  asrkit features "${config[@]}" "$train" "$dump/train" --training --nj "$nj"
  for i in "${!decode_sets[@]}"; do
    asrkit features "${config[@]}" "${decode_sets[i]}" "$dump/${decode_names[i]}" --rate-of "$dump/train" --nj "$nj"
  done
fi

if stage 3 "Lexicon and language model" "$lang"; then
  lexicon=""
  if [[ $cmudict != none && -z $own_dict ]]; then
    if [[ -z $cmudict && -f $corpus/cmudict.dict ]]; then cmudict=$corpus/cmudict.dict; fi
    [ -n "$cmudict" ] || cmudict=$(asrkit download local/cmudict.yaml "${work}downloads")/cmudict.dict
    cmudict=$(found cmudict "$cmudict") lexicon=$data/local/lexicon/lexicon.txt
    asrkit run local/prepare_lexicon.py "$cmudict" "$train" "$data/local/lexicon" ${lm_text:+"$lm_text"}
  fi
  make_dict "$lexicon"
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
