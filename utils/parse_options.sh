# shellcheck shell=bash
# Source this after giving your options their defaults: it turns `--stop-stage 5`, `--stop_stage 5` or
# `--stop-stage=5` into stop_stage=5, and leaves the other arguments in "$@".
#
# An option that is an array collects every use. One whose default is true or false takes only those.
# If `option_names` is set, only the variables that it lists are options. --help prints `help_message`.

_nearest_option() {
  local name best="" best_score=2 score at
  for name in ${option_names:-$(compgen -v | grep '^[a-z]')}; do
    score=$((${#name} == ${#1}))
    for ((at = 0; at < ${#1}; at++)); do
      if [[ ^$name$ == *"${1:at:2}"* ]]; then score=$((score + 2)); fi
    done
    if [ "${name:0:1}" = "${1:0:1}" ]; then score=$((score + 1)); fi
    if ((score * 20 - ${#name} > best_score * 20)); then best=$name best_score=$score; fi
  done
  if [ -n "$best" ]; then echo " Did you mean --${best//_/-}?"; fi
}

while [ $# -gt 0 ]; do
  case $1 in
    -h | --help) printf '%s\n' "${help_message:-This script has no help.}"; exit 0 ;;
    --) shift; break ;;
    --*) ;;
    *) break ;;
  esac
  _flag=${1%%=*}
  _name=${_flag#--}
  _name=${_name//-/_}
  if ! [[ $_name =~ ^[a-zA-Z][a-zA-Z0-9_]*$ && " ${option_names:-$_name} " == *" $_name "* ]] ||
    ! _declared=$(declare -p "$_name" 2> /dev/null); then
    echo "$0: unknown option $_flag.$(_nearest_option "$_name")" >&2
    exit 2
  fi
  if [[ $1 == *=* ]]; then
    _value=${1#*=}
    shift
  elif [ $# -ge 2 ]; then
    _value=$2
    shift 2
  else
    echo "$0: $_flag needs a value." >&2
    exit 2
  fi
  if [[ $_declared == "declare -a"* ]]; then
    _items="${_name}[@]"
    _count=0
    for _ in ${!_items+"${!_items}"}; do _count=$((_count + 1)); done
    printf -v "${_name}[$_count]" %s "$_value"
  elif [[ ${!_name} =~ ^(true|false)$ && ! $_value =~ ^(true|false)$ ]]; then
    echo "$0: $_flag takes true or false, not '$_value'." >&2
    exit 2
  else
    printf -v "$_name" %s "$_value"
  fi
done
