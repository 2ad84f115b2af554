"""Parallel work: a function over chunks that the data cut, with results in chunk order."""

import os
import re
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from asrkit.core.errors import AsrkitError

if TYPE_CHECKING:
    from asrkit.core.slurm import SlurmWorkers

Chunk = TypeVar("Chunk")
Result = TypeVar("Result")


def cut(items: Sequence[Chunk], sizes: Iterable[float], target: float) -> list[list[Chunk]]:
    """Consecutive runs of `items` of about equal size, none much above `target` unless one item is."""
    sizes = list(sizes)
    total = sum(sizes)
    share = total / -(-total // target) if total else 1
    chunks: dict[float, list[Chunk]] = {}
    before = 0.0
    for item, size in zip(items, sizes):
        middle = min(before + size / 2, total - share / 2)
        chunks.setdefault(middle // share, []).append(item)
        before += size
    return list(chunks.values())


class Lazy(Generic[Result]):
    """A value that is made where it is first needed, so that a model travels to a worker as the way to load it."""

    def __init__(self, make: Callable[[], Result]) -> None:
        self._make, self._made, self._lock = make, cache(make), threading.Lock()

    def __call__(self) -> Result:
        with self._lock:
            return self._made()

    def __reduce__(self) -> tuple[Any, ...]:
        return Lazy, (self._make,)


class Jobs:
    """Runs chunks on `count` threads, by default one a core, or on as many Slurm workers."""

    def __init__(self, count: int = 0, command: str = "local", logs: Path = Path("log")) -> None:
        """`command` is `local`, or `slurm` and sbatch's options."""
        self._cores = (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()) or 1
        self.count, self._logs = count or self._cores, logs
        self._sbatch_options = _sbatch_options(command)
        self._workers: SlurmWorkers | None = None

    def here(self) -> "Jobs":
        """For work that cannot leave this process."""
        return self if self._sbatch_options is None else Jobs(min(self.count, self._cores))

    def close(self) -> None:
        if self._workers:
            self._workers.close()

    def map(self, work: Callable[[Chunk], Result], chunks: Iterable[Chunk]) -> Iterator[Result]:
        """Results in order. Few are held at a time, so memory does not grow with the chunks.

        `work` may run on another machine, so all that it changes must be files.
        """
        if self._sbatch_options is None:
            return self._in_order(ThreadPoolExecutor(self.count), work, chunks)
        from asrkit.core.slurm import SlurmWorkers

        self._workers = self._workers or SlurmWorkers(self.count, self._sbatch_options, self._logs / "slurm")
        return self._workers.map(work, chunks)

    def map_in_processes(self, work: Callable[[Chunk], Result], chunks: Sequence[Chunk]) -> Iterator[Result]:
        """Like `map`, for work that is mostly Python, where threads would queue for the interpreter.

        Only forking starts a process quickly enough, and only on Linux is it safe.
        """
        if self._sbatch_options is not None or sys.platform != "linux" or min(self.count, len(chunks)) < 2:
            return self.map(work, chunks)
        return self._in_order(_forked(work, min(self.count, len(chunks))), _run_in_worker, chunks)

    def _in_order(self, pool: Executor, work: Callable[[Chunk], Result], chunks: Iterable[Chunk]) -> Iterator[Result]:
        running, submitted = deque[Future[Result]](), 0
        try:
            with single_threaded_blas():
                for chunk in chunks:
                    running.append(pool.submit(work, chunk))
                    submitted += 1
                    if len(running) > 2 * self.count:
                        yield running.popleft().result()
                while running:
                    yield running.popleft().result()
        except BrokenExecutor:
            problem = f"A worker process died in job {max(submitted - len(running), 1)}, or in one beside it."
            raise AsrkitError(problem, "If memory ran out, use a smaller --nj.") from None
        finally:
            pool.shutdown(cancel_futures=True)

    def sum(self, work: Callable[[Chunk], tuple[Any, ...]], chunks: Iterable[Chunk]) -> list[Any]:
        """Add up tuples of statistics in chunk order, so that rounding does not depend on `count`."""
        results = self.map(work, chunks)
        totals = list(next(results))
        for result in results:
            for index, value in enumerate(result):
                totals[index] += value
        return totals


@contextmanager
def meanwhile(work: Callable[[], Result], is_worth_a_fork: bool) -> Iterator[Callable[[], Result]]:
    """Starts `work` in another process, if it can. What the block is given waits for the result."""
    if not (is_worth_a_fork and sys.platform == "linux"):
        yield work
        return
    try:
        with _forked(lambda _: work(), 1) as pool:
            yield pool.submit(_run_in_worker, None).result
    except BrokenExecutor:
        raise AsrkitError("A worker process died.", "If memory ran out, free some.") from None


def _forked(work: Callable[[Any], Any], count: int) -> Executor:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    return ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _start_worker, (work,))


def _sbatch_options(command: str) -> list[str] | None:
    """None for local jobs."""
    back_end, *words = re.split(r"\s+(?=--)", command.strip() or "local")
    options = [re.sub(r"[\s=]+", "=", word, count=1) for word in words]
    if not (back_end == "slurm" or (back_end == "local" and not options)) or re.search(r"\s", "".join(options)):
        raise AsrkitError(
            f"'{command}' is not a way to run jobs.",
            "Give 'local', or 'slurm' with sbatch's long options, as in 'slurm --partition=cpu --mem=4G'.",
        )
    return options if back_end == "slurm" else None


_work: Any = None  # in a worker process; inherited at the fork, so that it is never pickled


def _start_worker(work: Any) -> None:
    import multiprocessing

    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle

    def end_with_parent() -> None:
        cast(Any, multiprocessing.parent_process()).join()
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _run_in_worker(chunk: Any) -> Any:
    return _work(chunk)


def single_threaded_blas() -> Any:
    """A context in which BLAS does not start threads of its own, which would fight ours."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
