# shellcheck shell=bash
# Puts `asrkit` on PATH: an installed one, or else the checkout's, whose environment is made on first use.

if ! command -v asrkit > /dev/null; then
  _asrkit_checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
  # This may be a recipe's copy of utils/; its path.sh has noted where the checkout is.
  if [ -f "$_asrkit_checkout/.asrkit-root" ]; then _asrkit_checkout=$(cat "$_asrkit_checkout/.asrkit-root"); fi
  if [ -f "$_asrkit_checkout/tools/setup.sh" ]; then
    "$_asrkit_checkout/tools/setup.sh" || return 1
    export PATH=$_asrkit_checkout/.venv/bin:$PATH
  elif [ -x "${_asrkit_checkout%/lib*/python*}/bin/asrkit" ]; then # an installed one, whose environment is not active
    export PATH=${_asrkit_checkout%/lib*/python*}/bin:$PATH
  else
    echo "asrkit is not on PATH. Activate the environment that it is installed in." >&2
    return 1
  fi
fi
