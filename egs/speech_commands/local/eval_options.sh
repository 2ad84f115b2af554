# shellcheck shell=bash
# Resolves --eval-dir and --sample-submission. Kaggle unpacks to test/audio/ beside sample_submission.csv.
eval_dir=$(found eval-dir "$eval_dir")
sample_submission=$(found sample-submission "$sample_submission")
if [[ -n $eval_dir && -z $sample_submission ]]; then
  for folder in "$eval_dir/../.." "$eval_dir/.." "$eval_dir"; do
    if [ -f "$folder/sample_submission.csv" ]; then sample_submission=$folder/sample_submission.csv; fi
  done
  [ -n "$sample_submission" ] || die "There is no sample_submission.csv in or above $eval_dir." "Name it with --sample-submission."
fi
