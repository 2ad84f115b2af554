#!/usr/bin/env bash
# Installs the last commit into a new environment, from a wheel and then from a git URL, and takes a new recipe to a WER
# with each. It downloads the dependencies.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd -P)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
"${PYTHON:-python3}" -m venv "new env"
export PATH="$scratch/new env/bin:$PATH" PIP_DISABLE_PIP_VERSION_CHECK=1

reaches_a_wer() {
  local recipe=$1
  shift
  [[ $(asrkit root) == "$scratch"/* ]]
  asrkit new "$recipe"
  "$recipe/run.sh" --corpus sample "$@" 2> log | tee results || { cat log; exit 1; }
  awk '/^%WER/ && $2 < 30 {good++} END {exit good != 2}' results
  (cd "$recipe" && utils/validate_data_dir.sh data/test && asrkit report exp)
}

git clone --quiet "$root" source
pip wheel --quiet --no-deps --wheel-dir wheel ./source
pip install --quiet --no-compile "$(grep ^torch== "$root/tools/requirements.txt")" wheel/asrkit-*.whl
reaches_a_wer from-wheel

pip uninstall --quiet --yes asrkit
pip install --quiet "git+file://$scratch/source"
reaches_a_wer from-git --model gmm
