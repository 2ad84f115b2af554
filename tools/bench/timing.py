"""What the benchmarks share."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
ENVIRONMENT.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode


# A process starts out with its parent's peak of memory, so a small one starts the command.
_WATCH = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", time.perf_counter() - started, usage.ru_maxrss, file=sys.stderr)
sys.exit(bool(status))
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process
    output: str


def timed(*command: object, cwd: Path | None = None, **variables: str) -> Run:
    """Run a whole command, start-up included."""
    arguments = [str(part) for part in command]
    watched = [sys.executable, "-S", "-c", _WATCH, *arguments]
    done = subprocess.run(watched, cwd=cwd, env=ENVIRONMENT | variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(arguments)} failed:\n{done.stdout}{done.stderr[-2000:]}")
    seconds, kilobytes = map(float, done.stderr.split()[-2:])
    return Run(seconds, kilobytes / 1024, done.stdout)


def prepared_recipe(name: str, corpus: Path, work: Path) -> Path:
    """A fresh copy of a recipe, with stages 0 and 1 done."""
    made_by_runs = shutil.ignore_patterns("data", "downloads", "dump", "exp", "utils", "sample_run")
    recipe = shutil.copytree(ROOT / "egs" / name, work / name, ignore=made_by_runs)
    timed(recipe / "run.sh", "--corpus", corpus.resolve(), "--stop-stage", 1)
    return recipe
