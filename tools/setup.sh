#!/usr/bin/env bash
# Makes .venv/ with the exact versions that asrkit is tested with. Does nothing if it is up to date.
#   tools/setup.sh [--pretrained | --dev]     --pretrained adds transformers; --dev also the test tools and oracles
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd -P)
venv=$root/.venv
case ${1:-} in
  "") lists=(requirements.txt) ;;
  --pretrained) lists=(requirements.txt requirements-pretrained.txt) ;;
  --dev) lists=(requirements.txt requirements-pretrained.txt requirements-dev.txt) ;;
  *) echo "Usage: tools/setup.sh [--pretrained | --dev]" >&2; exit 2 ;;
esac

find_python() {
  for python in ${PYTHON:+"$PYTHON"} python3 python3.11 python3.12 python3.13 python3.14; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11, 4))' 2>/dev/null; then return; fi
  done
  echo "asrkit needs Python 3.11.4 or later. Install it, or name it with PYTHON=/path/to/python." >&2
  exit 1
}

# An environment holds absolute paths, so one that was copied or moved with the checkout is made anew.
if [ "$(cat "$venv/asrkit-root" 2>/dev/null)" != "$root" ]; then
  find_python
  echo "Making $venv" >&2
  if [ -f "$venv/asrkit-root" ]; then "$python" -m venv --clear "$venv"; else "$python" -m venv "$venv"; fi
  echo "$root" > "$venv/asrkit-root"
  for recipe in "$root"/egs/*/; do echo "$root" > "$recipe/.asrkit-root"; done # so that a copy of one finds its way back
fi
for list in "${lists[@]}"; do
  if ! cmp -s "$root/tools/$list" "$venv/$list"; then
    echo "Installing tools/$list" >&2
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check -r "$root/tools/$list" >&2
    cp "$root/tools/$list" "$venv/$list"
  fi
done
if ! cmp -s "$root/pyproject.toml" "$venv/pyproject.toml"; then
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-deps --editable "$root" >&2
  cp "$root/pyproject.toml" "$venv/pyproject.toml"
fi
