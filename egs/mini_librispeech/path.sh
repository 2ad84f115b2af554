# shellcheck shell=bash
# Finds asrkit, puts it on PATH, and gives this recipe its utils/. Source it to run commands by hand.

recipe=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
if command -v asrkit > /dev/null; then
  asrkit_root=$(asrkit root)
else
  # The one that is named, that this recipe lies in, that it last ran with, or that the user is in or has just left.
  for asrkit_root in "${ASRKIT_ROOT:-$recipe}" "$(cat "$recipe/.asrkit-root" 2> /dev/null)" "$PWD" "${OLDPWD:-}"; do
    while [[ $asrkit_root == /?* && ! -f $asrkit_root/local/recipe.sh ]]; do asrkit_root=${asrkit_root%/*}; done
    if [ -f "$asrkit_root/local/recipe.sh" ]; then break; fi
  done
fi
if [ ! -f "$asrkit_root/local/recipe.sh" ]; then
  echo "Cannot find asrkit. Activate the environment that it is installed in, or set ASRKIT_ROOT to its checkout." >&2
  return 1
fi
. "$asrkit_root/utils/env.sh" || return 1
if [ -w "$recipe" ]; then
  echo "$asrkit_root" > "$recipe/.asrkit-root"
  if [ ! -e "$recipe/utils" ]; then # whole or not at all
    cp -R "$asrkit_root/utils" "$recipe/.utils.$$" && mv "$recipe/.utils.$$" "$recipe/utils"
  fi
fi
