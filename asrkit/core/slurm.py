"""Workers on a Slurm cluster.

Training a GMM maps over its shards a hundred times, and a wait in the queue for each would cost more than the work.
So workers stay for the whole command, and claim tasks from a private folder on the shared file system by renaming them.
"""

import logging
import os
import pickle
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from asrkit.core.errors import AsrkitError
from asrkit.core.files import replacing
from asrkit.core.stamps import digest

log = logging.getLogger(__name__)

_IDLE_SECONDS = 60  # after which a worker gives its place back, as when a network trains or the command was killed
_POLL_SECONDS = 0.02
_QUEUE_SECONDS = (1, 15)  # between questions to the scheduler, at first and at most
_LOG_LINES = 15


class SlurmWorkers:
    def __init__(self, size: int, options: Sequence[str], folder: Path) -> None:
        """`options` are sbatch's, as `--name=value`. Logs go to `folder`."""
        try:
            import submitit
        except ImportError:
            raise AsrkitError("Slurm needs the submitit package.", "In the checkout, pip install '.[slurm]'.") from None
        if not shutil.which("sbatch"):
            raise AsrkitError("There is no sbatch on PATH.", "Run this on a cluster, or choose 'local' in cmd.sh.")
        self._size, folder = size, folder.resolve()
        job_name = f"asrkit-{digest(str(folder))[:10]}"
        self._ours = ("--user", str(os.getuid()), "--name", job_name)
        self._cancel()  # those of a killed run, which would write where we do
        for stale in folder.glob(".tasks_*"):
            shutil.rmtree(stale, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        self._tasks = Path(tempfile.mkdtemp(prefix=".tasks_", dir=folder))
        for part in ("work", "waiting", "claimed", "done", "left"):
            (self._tasks / part).mkdir()
        given = {name[2:]: value or True for name, _, value in (option.partition("=") for option in options)}
        self._executor = submitit.SlurmExecutor(folder)
        self._executor.update_parameters(
            time=None, stderr_to_stdout=True, use_srun=False, additional_parameters=given | {"job_name": job_name}
        )
        self._jobs: list[Any] = []
        self._missed: set[str] = set()
        self._maps, self._checked, self._pause = count(), 0.0, float(_QUEUE_SECONDS[0])

    def map(self, work: Callable[[Any], Any], chunks: Iterable[Any]) -> Iterator[Any]:
        number, open_tasks = f"{next(self._maps):06}", deque[str]()
        _send(self._tasks / "work" / number, work)
        for index, chunk in enumerate(chunks):
            open_tasks.append(f"{number}.{index:06}")
            _send(self._tasks / "waiting" / open_tasks[-1], chunk)
            if len(open_tasks) > 4 * self._size:
                yield self._result(open_tasks.popleft())
        while open_tasks:
            yield self._result(open_tasks.popleft())
        (self._tasks / "work" / number).unlink()

    def close(self) -> None:
        self._cancel()
        shutil.rmtree(self._tasks, ignore_errors=True)

    def _cancel(self) -> None:
        subprocess.run(["scancel", *self._ours], capture_output=True, check=False)

    def _result(self, task: str) -> Any:
        # Listing the folder makes NFS look again, where it would remember that one file is missing.
        while task not in os.listdir(self._tasks / "done"):
            if time.monotonic() - self._checked > self._pause:
                self._look_after_workers()
            time.sleep(_POLL_SECONDS)
        job, result = _receive(self._tasks / "done" / task)
        if isinstance(result, AsrkitError):
            raise AsrkitError(f"Slurm job {job} failed:\n{result}")
        return result

    def _look_after_workers(self) -> None:
        """Name one that has failed, and replace those that have left."""
        queued, left = self._queued(), os.listdir(self._tasks / "left")
        self._jobs = [job for job in self._jobs if job.job_id not in left]
        missed = {job.job_id for job in self._jobs} - queued
        for job in self._jobs:
            if job.job_id in missed & self._missed:  # twice, since the file system may lag behind the scheduler
                raise _failure(job)
        wanted = min(self._size, len(os.listdir(self._tasks / "waiting"))) - len(self._jobs)
        if wanted > 0:
            self._submit(wanted)
        self._missed, self._checked = missed, time.monotonic()
        self._pause = _QUEUE_SECONDS[0] if missed else min(1.2 * self._pause, _QUEUE_SECONDS[1])

    def _queued(self) -> set[str]:
        command = ["squeue", *self._ours, "--array", "--noheader", "--format", "%i"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        # A busy scheduler that does not answer says nothing against the jobs.
        return {job.job_id for job in self._jobs} if done.returncode else set(done.stdout.split())

    def _submit(self, workers: int) -> None:
        from submitit.core.utils import FailedJobError

        try:
            jobs = self._executor.map_array(serve, [self._tasks] * workers)
        except FailedJobError as error:
            raise AsrkitError(
                f"sbatch refused the jobs: {str(error).strip()}", "Check the options in cmd.sh."
            ) from None
        self._jobs += jobs
        log.info("Slurm: submitted %s; logs are in %s", ", ".join(job.job_id for job in jobs[:3]), self._tasks.parent)


def serve(tasks: Path) -> None:
    """A worker's life. An unexpected error ends it, with the traceback in its log."""
    import submitit

    from asrkit.core.jobs import single_threaded_blas

    job, out_of_time = submitit.JobEnvironment().job_id, threading.Event()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # submitit would ignore scancel
    signal.signal(signal.SIGUSR2, lambda *_: out_of_time.set())  # Slurm's notice of the time limit
    number, work, last_busy = "", None, time.monotonic()
    while tasks.is_dir() and time.monotonic() - last_busy < _IDLE_SECONDS:
        if not (task := _claim(tasks)):
            time.sleep(_POLL_SECONDS)
            continue
        print(f"Task {task}", flush=True)
        if (wanted := task.partition(".")[0]) != number:
            number, work = wanted, pickle.loads((tasks / "work" / wanted).read_bytes())
        assert work
        try:
            with single_threaded_blas():
                result = work(_receive(tasks / "claimed" / task))
        except AsrkitError as error:
            result = error
        _send(tasks / "done" / task, (job, result))
        last_busy = time.monotonic()
        if out_of_time.is_set():
            break
    if tasks.is_dir():
        (tasks / "left" / job).touch()


def _claim(tasks: Path) -> str | None:
    for task in sorted(name for name in os.listdir(tasks / "waiting") if not name.startswith(".")):
        try:
            (tasks / "waiting" / task).rename(tasks / "claimed" / task)
        except FileNotFoundError:  # another worker was quicker
            continue
        return task
    return None


def _send(path: Path, value: Any) -> None:
    import cloudpickle

    with replacing(path) as temporary:
        temporary.write_bytes(cloudpickle.dumps(value))


def _receive(path: Path) -> Any:
    """Only this command and its workers can write to the folder, so its pickles are our own."""
    value = pickle.loads(path.read_bytes())
    path.unlink()
    return value


def _failure(job: Any) -> AsrkitError:
    path = job.paths.stdout
    lines = path.read_text(errors="replace").splitlines()[-_LOG_LINES:] if path.is_file() else []
    ending = "\n".join([f"The end of {path}:", *(f"  {line}" for line in lines)]) if lines else "It left no log."
    return AsrkitError(
        f"Slurm job {job.job_id} failed. {ending}", "If memory or time ran out, raise --mem or --time in cmd.sh."
    )
