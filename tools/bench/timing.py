"""What the benchmarks share."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


class Run(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process
    output: str


def timed(*command: object, cwd: Path | None = None, **variables: str) -> Run:
    """Run a whole command, start-up included."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        arguments, environment = [str(part) for part in command], ENVIRONMENT | variables
        process = subprocess.Popen(arguments, cwd=cwd, env=environment, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        output.seek(0)
        errors.seek(0)
        if status:
            sys.exit(f"{' '.join(arguments)} failed:\n{output.read()}{errors.read()[-2000:]}")
        return Run(seconds, usage.ru_maxrss / 1024, output.read())


def prepared_recipe(name: str, corpus: Path, work: Path) -> Path:
    """A fresh copy of a recipe, with stages 0 and 1 done."""
    made_by_runs = shutil.ignore_patterns("data", "downloads", "dump", "exp", "utils", "sample_run")
    recipe = shutil.copytree(ROOT / "egs" / name, work / name, ignore=made_by_runs)
    timed(recipe / "run.sh", "--corpus", corpus.resolve(), "--stop-stage", 1)
    return recipe
