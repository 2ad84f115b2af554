#!/usr/bin/env bash
# Runs the tests, setting up .venv/ first if need be. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
tools/setup.sh --dev
PATH=$PWD/.venv/bin:$PATH exec python -m pytest "$@"
