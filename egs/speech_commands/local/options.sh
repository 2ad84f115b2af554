# shellcheck shell=bash disable=SC2034
# This recipe's own options: more clips to decode, and noise to train with.
official_path=""
if [ "$official_test" != download ]; then official_path=$(found official-test "$official_test"); fi

twelve_class_sets() {
  if [[ $uses_corpus == true && -f $data/test_12class/text ]]; then echo test_12class; fi
  if [ -n "$official_test" ]; then echo official_12class; fi
}

# A config that names data/local/noise means whatever noise stage 1 found in this run's corpus.
choose_noise() {
  local noise=$data/local/noise
  grep -q 'noise_dir: *data/local/noise' "${config[0]}" || return 0
  if ! compgen -G "$noise/*.[wW][aA][vV]" > /dev/null; then
    if ((stop_stage >= 4)); then echo "There is no $noise, so no noise is added in training" >&2; fi
    noise=null
  fi
  config=("${config[0]}" --set "augment.noise_dir=$noise" "${config[@]:1}")
}

# Kaggle unpacks to test/audio/ beside sample_submission.csv.
eval_dir=$(found eval-dir "$eval_dir")
sample_submission=$(found sample-submission "$sample_submission")
if [[ -n $eval_dir && -z $sample_submission ]]; then
  for folder in "$eval_dir/../.." "$eval_dir/.." "$eval_dir"; do
    if [ -f "$folder/sample_submission.csv" ]; then sample_submission=$folder/sample_submission.csv; fi
  done
  [ -n "$sample_submission" ] || die "There is no sample_submission.csv in or above $eval_dir." "Name it with --sample-submission."
fi
