"""Break a recipe's run in many ways, and check that the same command then gives the result of an unbroken run.

    python tools/faults.py [--kills 50] [--others 5] [--seed 0] [--recipe an4] [-- RUN_SH_OPTIONS]

The corpus is the recipe's synthetic sample, downloaded from a server on loopback. A signal comes at a random moment of
each stage in turn. A limit on the size of files stands for a full disk. It needs Linux.
"""

import argparse
import hashlib
import io
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from asrkit.core.config import read_yaml, to_yaml
from asrkit.steps.new import new_recipe

# Every kind of step, each of them brief.
OPTIONS = (
    "--model=hybrid",
    "--set=train.epochs=2",
    "--set=train.checkpoint_seconds=0.3",
    "--set=tune.gmm_weights=[0.2]",
)
RESULTS = ("exp/*/model.zip", "exp/*/decode_*/1best_recog/*", "exp/*/decode_*/ctm", "exp/*/decode_*/scoring/per_utt")
STAGES = 7
PATIENCE_SECONDS = 300


class Failure(Exception):
    pass


class Mirror(BaseHTTPRequestHandler):
    archive = b""
    cut_at: int | None = None

    def do_GET(self) -> None:
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Length", str(len(self.archive)))
            self.end_headers()
            self.wfile.write(self.archive[: self.cut_at])

    def log_message(self, *_: object) -> None:
        pass


class Run:
    """run.sh in a session of its own, so that all that it starts can be found."""

    def __init__(self, command: list[str], most_bytes: int | None = None) -> None:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.process = subprocess.Popen(
            command,
            env=os.environ | {"PATH": path, "no_proxy": "127.0.0.1", "PYTHONDONTWRITEBYTECODE": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        if most_bytes:
            resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
        self.output, self.stage_starts = "", list[float]()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        for line in self.process.stdout or ():
            self.output += line
            if line.startswith("Stage "):
                self.stage_starts.append(time.monotonic())

    def reach(self, stage: int) -> None:
        while len(self.stage_starts) <= stage and self.process.poll() is None:
            time.sleep(0.002)

    def members(self) -> dict[int, int]:
        """The parent of each of its living processes."""
        found = {}
        for path in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                state, parent, _, session = (path / "stat").read_text().rpartition(")")[2].split()[:4]
                if int(session) == self.process.pid and state != "Z":
                    found[int(path.name)] = int(parent)
        return found

    def end(self) -> int:
        try:
            self.process.wait(PATIENCE_SECONDS)
            deadline = time.monotonic() + 5
            while self.members() and time.monotonic() < deadline:
                time.sleep(0.02)
            if strays := self.members():
                raise Failure(f"processes are left: {list(strays)}\n{self.output}")
        except subprocess.TimeoutExpired:
            raise Failure(f"it hangs:\n{self.output}") from None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self._reader.join()
        return self.process.returncode

    def expect(self, *messages: str) -> None:
        if not self.end() or "Traceback" in self.output or not any(own in self.output for own in messages):
            raise Failure(f"expected it to stop with '{messages[0]}':\n{self.output}")


class Trials:
    def __init__(self, template: Path, options: list[str], seed: int) -> None:
        self.template, self.recipe, self.random = template, template.with_name("my recipe"), random.Random(seed)
        self.command = [str(self.recipe / "run.sh"), "--nj=2", *options]
        shutil.copytree(template, self.recipe)
        self.expected, run = self._finish()
        self.lengths = [end - start for start, end in zip(run.stage_starts, [*run.stage_starts[1:], time.monotonic()])]
        self.largest = max(path.stat().st_size for path in self.recipe.glob("exp/**/*"))

    def check(self, fault: Callable[["Trials", int], str], number: int) -> str:
        shutil.rmtree(self.recipe)
        shutil.copytree(self.template, self.recipe)
        what, found = fault(self, number), self._finish()[0]
        if differing := sorted({name for name, _ in found.items() ^ self.expected.items()}):
            raise Failure(f"after {what}, these differ: {differing}")
        return what

    def _finish(self) -> tuple[dict[str, bytes], Run]:
        run = Run(self.command)
        if run.end():
            raise Failure(f"the command does not finish:\n{run.output}")
        files = (path for pattern in RESULTS for path in self.recipe.glob(pattern))
        return {str(path.relative_to(self.recipe)): path.read_bytes() for path in files}, run

    def _at_random(self, stage: int) -> tuple[Run, str]:
        run, delay = Run(self.command), self.random.uniform(0, self.lengths[stage])
        run.reach(stage)
        time.sleep(delay)
        return run, f"{delay:.2f} s into stage {stage}"

    def kill(self, number: int) -> str:
        """All of it, or in every other round the running command alone, as when memory runs out."""
        run, when = self._at_random((number + 4) % STAGES)
        alone = [pid for pid, parent in run.members().items() if parent == run.process.pid and number // STAGES % 2]
        with suppress(ProcessLookupError):
            os.kill(alone[0] if alone else -run.process.pid, signal.SIGKILL)
        run.end()
        return f"kill -9 of {'one command' if alone else 'everything'}, {when}"

    def interrupt(self, number: int) -> str:
        run, when = self._at_random((4, 2, 5, 0, 1, 3)[number % 6])
        reached = len(run.stage_starts)
        with suppress(ProcessLookupError):
            os.killpg(run.process.pid, signal.SIGINT)
        run.end()
        if len(run.stage_starts) > reached + 1:
            raise Failure(f"Ctrl-C {when} did not stop it:\n{run.output}")
        return f"Ctrl-C {when}"

    def full_disk(self, number: int) -> str:
        if number:  # or it is always the archive that does not fit
            Run([*self.command, f"--stop-stage={(3, 1, 4, 3)[number % 4]}"]).end()
        most_bytes = int(2000 ** (share := self.random.random()) * (self.largest / 2) ** (1 - share))
        Run(self.command, most_bytes).expect("File too large", "disk")
        return f"no room for files over {most_bytes} bytes"

    def cut_download(self, _: int) -> str:
        Mirror.cut_at = self.random.randrange(len(Mirror.archive))
        Run(self.command).expect("Could not download")
        what, Mirror.cut_at = f"a download cut at byte {Mirror.cut_at}", None
        return what

    def dead_worker(self, number: int) -> str:
        for _ in range(10):  # workers are brief, and may be done before they are found
            run = Run([*self.command, "--stop-stage=2"])
            run.reach(2)
            while run.process.poll() is None:
                members = run.members()
                if workers := [pid for pid, parent in members.items() if members.get(parent) == run.process.pid]:
                    with suppress(ProcessLookupError):
                        os.kill(workers[number % len(workers)], signal.SIGKILL)
            if run.end():
                run.expect("worker process died")
                return "a dead worker"
            shutil.rmtree(self.recipe / "dump")
        raise Failure("no worker could be killed")

    def two_runs(self, number: int) -> str:
        first, when = self._at_random((2, 0, 3, 1)[number % 4])
        Run(self.command).expect("another run")
        if first.end():
            raise Failure(f"a second run {when} broke the first:\n{first.output}")
        return f"a second run {when}"


def served_recipe(name: str, target: Path) -> Path:
    """A copy that downloads its own sample."""
    new_recipe(target, name, None)
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz", compresslevel=1) as archive:
        archive.add(target / "sample", "corpus")
    shutil.rmtree(target / "sample")
    Mirror.archive, server = content.getvalue(), ThreadingHTTPServer(("127.0.0.1", 0), Mirror)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url, checksum = f"http://127.0.0.1:{server.server_port}/", f"sha256:{hashlib.sha256(Mirror.archive).hexdigest()}"
    for path in target.glob("local/corpus*.yaml"):
        path.write_text(to_yaml(read_yaml(path) | {"mirrors": [url], "checksum": checksum, "more": []}))
    return target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--others", type=int, default=5, help="trials of each other kind of fault")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--recipe", default="an4")
    parser.add_argument("options", nargs="*", default=list(OPTIONS))
    arguments = parser.parse_args()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # in a background job it is ignored, also by our children
    others = (Trials.interrupt, Trials.full_disk, Trials.cut_download, Trials.dead_worker, Trials.two_runs)
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        trials = Trials(served_recipe(arguments.recipe, Path(scratch, "template")), arguments.options, arguments.seed)
        for fault, count in ((Trials.kill, arguments.kills), *((fault, arguments.others) for fault in others)):
            for number in range(count):
                try:
                    print(f"ok: {trials.check(fault, number)}", flush=True)
                except Failure as failure:
                    print(f"FAILED: {fault.__name__} {number}: {failure}", flush=True)
                    failures += 1
    sys.exit(f"{failures} trials failed." if failures else 0)


if __name__ == "__main__":
    main()
