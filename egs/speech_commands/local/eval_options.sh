# shellcheck shell=bash disable=SC2034
# Resolves the options that name more clips to decode.
official_path=""
if [ "$official_test" != download ]; then official_path=$(found official-test "$official_test"); fi

twelve_class_sets() {
  if [[ $uses_corpus == true && -f $data/test_12class/text ]]; then echo test_12class; fi
  if [ -n "$official_test" ]; then echo official_12class; fi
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
