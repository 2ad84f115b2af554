# shellcheck shell=bash disable=SC2034,SC2154
# What every run.sh shares. Sourcing it reads the options, moves into the recipe and names the directories:
#
#   config          the config file and its --set options, as arguments for asrkit
#   train_options   more arguments, for `asrkit train`
#   launcher        what cmd.sh puts before `asrkit train`, such as torchrun
#   data, dump, dict, lang, exp
#
# A recipe sets `model` first, and lists any options of its own in `option_names`.

help_message="Usage: run.sh [options]
  --stage N --stop-stage N   0 download, 1 data, 2 features, 3 lang, 4 train, 5 decode, 6 pack (default: all)
  --corpus PATH|sample       the corpus, in place of any download; sample is synthetic speech
  --model NAME               use conf/NAME.yaml (default: $model)
  --config FILE              use this config
  --set KEY=VALUE            change a config value; may be repeated
  --tag NAME                 train in exp/MODEL_NAME
  --metric wer|cer           the error rate that is reported, and that choices on dev go by
  --nj N                     parallel jobs (default: one a core)
  --cmd 'local|slurm ...'    where they run (default: as cmd.sh says)
  --train-set DIR --dev-set DIR --test-sets 'DIR...'   your own data directories
  --dict DIR --lm ARPA --lm-text FILE                  your own lexicon, language model or text for one${more_help:-}"

stage=0 stop_stage=6 corpus="" config="" set=() tag="" metric="" nj="" cmd="" launcher=()
train_set="" dev_set="" test_sets=() dict="" lm="" lm_text=""
option_names="stage stop_stage corpus model config set tag metric nj cmd ${option_names:-}"
option_names+=" train_set dev_set test_sets dict lm lm_text"
. "$asrkit_root/utils/parse_options.sh"

die() {
  printf '%s\n' "$@" >&2
  exit 1
}

# found OPTION PATH: where the user's PATH is, looking from the caller's directory first, then in the recipe.
found() {
  local path=$2
  if [ -z "$path" ]; then return; fi
  if [[ $path != /* && -e $caller/$path ]]; then path=$caller/$path; fi
  [ -e "$path" ] || die "--$1 $2: no such file or directory."
  if [ -d "$path" ]; then path=$(cd "$path" && pwd); fi
  printf '%s\n' "${path#"$recipe"/}"
}

# stage N TITLE [OUTPUT...]: whether to run stage N.
# Before --stage, its OUTPUTs must exist if the run goes on to use them. Features and lang are then
# checked against their inputs all the same, so that nothing is trained on what an earlier corpus left.
stage() {
  local number=$1 title=$2 output
  shift 2
  if ((number > stop_stage)); then return 1; fi
  if ((number >= stage)); then
    echo "Stage $number: $title" >&2
    return 0
  fi
  case $number in
    1) ((stage <= 5)) ;;
    2) ((stage <= 5 && stop_stage >= 4)) ;;
    3) ((stage == 4)) ;;
    *) true ;;
  esac || return 1
  for output; do
    [ -e "$output" ] || die "$output does not exist yet." "Run stage $number first: ./run.sh --stage $number, with the same options."
  done
  ((number == 2 || number == 3))
}

# locate_corpus [DESCRIPTION]: the corpus's top folder. Only stage 0 may download it; stage 1 alone takes the one that
# stage 0 found. Where no file describes a download, the corpus is whatever --corpus gives, now or the last time.
locate_corpus() {
  local note=${work}downloads/corpus-location folder
  if [[ ($stage -gt 0 || ! -f ${1:-}) && -z $corpus && -f $note ]]; then corpus=$(cat "$note"); fi
  if [ -f "${1:-}" ]; then
    # shellcheck disable=SC2046
    folder=$(asrkit download "$1" "${work}downloads" ${corpus:+--corpus "$corpus"} $( ((stage == 0)) || echo --offline)) || exit
  else
    [ -n "$corpus" ] || die "This recipe has no corpus of its own." "Give --corpus PATH, or try it with --corpus sample."
    folder=$(asrkit unpack -- "$corpus" "${work}downloads") || exit
  fi
  corpus=${folder#"$recipe"/}
  mkdir -p "${work}downloads" && printf '%s\n' "$corpus" > "$note"
}

# Settles `train`, `dev`, `decode_sets` (dev and the test sets) and their
# `decode_names`, once stage 1 has made the data. Where there is no dev set, training gives one up.
choose_sets() {
  local set
  if [[ -z $dev_set && (-n $train_set || ! -f $data/dev/utt2spk) ]]; then
    train=$data/train_rest dev=$data/train_held_out
    if ((stop_stage >= 1 && stage <= 5)); then asrkit data hold-out "${train_set:-$data/train}" "$train" "$dev"; fi
  fi
  if [[ ${#test_sets[@]} -eq 0 && $uses_corpus == true && -f $data/test/utt2spk ]]; then test_sets=("$data/test"); fi
  decode_sets=("$dev" ${test_sets[@]+"${test_sets[@]}"}) decode_names=(dev)
  for set in "${decode_sets[@]:1}"; do
    set=$(basename "$set")
    [[ " train ${decode_names[*]} " != *" $set "* ]] || die "--test-sets: two sets are called '$set'." "Rename one."
    decode_names+=("$set")
  done
}

# make_dict [LEXICON]: unless --dict gave one. Where there is no LEXICON, or no corpus, words are spelled.
make_dict() {
  local lexicon=""
  if [ -n "$own_dict" ]; then return; fi
  if $uses_corpus && [ -f "${1:-}" ]; then lexicon=$1; fi
  asrkit lang dict "$train" "$dict" ${lexicon:+--lexicon "$lexicon"} ${lm_text:+--lm-text "$lm_text"}
}

# Whether anything here was made from recorded speech.
holds_real_results() {
  [[ -f data/train/utt2spk && ! -f data/train/synthetic ]] || grep -qsx 'synthetic: false' exp/*/model.yaml
}

[ $# -eq 0 ] || die "run.sh takes only options, not '$1'." "See ./run.sh --help."
for number in "$stage" "$stop_stage" "${nj:-1}"; do
  [[ $number =~ ^(0|[1-9][0-9]*)$ ]] || die "--stage, --stop-stage and --nj take a whole number, not '$number'."
done
((stage <= stop_stage && stage <= 6)) || die "There is no stage from $stage to $stop_stage; they run from 0 to 6."
[[ $tag$model != */* ]] || die "--model and --tag take a name, not a path." "For a file, use --config."

caller=$PWD
cd "$recipe" || exit
. ./cmd.sh
if [ -n "$cmd" ]; then export ASRKIT_CMD=$cmd; fi

if [ -n "$config" ]; then
  config=$(found config "$config")
  model=$(basename "${config%.*}")
else
  # A recipe holds the configs that are special to it, and has the first recipe's for the rest.
  config=conf/$model.yaml general=$asrkit_root/egs/an4
  [ -f "$config" ] || config=$general/$config
  [ -f "$config" ] || die "--model $model: there is no conf/$model.yaml." \
    "The choices are: $(printf '%s\n' conf/*.yaml "$general"/conf/*.yaml | sed 's|.*/||; s/\.yaml$//' | sort -u | xargs)"
fi
config=("$config")
for setting in ${set[@]+"${set[@]}"} ${metric:+"scoring.metric=$metric"}; do config+=(--set "$setting"); done
train_options=(--nj "$nj")
for side in ref hyp; do
  if [ -f "local/wer_${side}_filter" ]; then train_options+=("--$side-filter" "local/wer_${side}_filter"); fi
done

work=""
if [[ -z $corpus$train_set && -f local/corpus_path ]]; then corpus=$(cat local/corpus_path); fi
if [ "$corpus" != sample ]; then corpus=$(found corpus "$corpus"); fi
if [[ $corpus == sample || -f $corpus/SYNTHETIC ]] && holds_real_results; then
  work=sample_run/
  echo "This recipe holds results on real speech, so the sample runs under $work" >&2
fi
data=${work}data

train_set=$(found train-set "$train_set")
dev_set=$(found dev-set "$dev_set")
own_dict=$(found dict "$dict")
lm=$(found lm "$lm")
lm_text=$(found lm-text "$lm_text")
train=${train_set:-$data/train} dev=${dev_set:-$data/dev}
given=(${test_sets[@]+"${test_sets[@]}"}) test_sets=()
for value in ${given[@]+"${given[@]}"}; do
  if [[ -e $caller/$value || -e $value ]]; then parts=("$value"); else read -ra parts <<< "$value"; fi
  for part in ${parts[@]+"${parts[@]}"}; do
    part=$(found test-sets "$part")
    test_sets+=("$part")
  done
done
# With a training set of the user's own and no corpus named, stages 0 and 1 have nothing to give.
if [[ -n $train_set && -z $corpus ]]; then uses_corpus=false; else uses_corpus=true; fi

names=$(asrkit names "${config[@]}" --sets "$train_set$dev_set" --lang-sources "$own_dict${lm:+lm $lm}$lm_text")
dump=${work}dump/${names% *} lang=$data/${names#* } dict=${own_dict:-$data/local/dict}
exp=${work}exp/$model${tag:+_$tag}

mkdir -p .locks
exec 9>> ".locks/${exp//\//_}"
asrkit lock 9 -- "$exp"
