"""Parallel work: a function over chunks that the data cut, with results in chunk order."""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar, cast

from asrkit.core.errors import AsrkitError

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


class Jobs:
    """Runs chunks on `count` threads; by default one a core."""

    def __init__(self, count: int = 0) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self.count = count or cores or 1

    def map(self, work: Callable[[Chunk], Result], chunks: Iterable[Chunk]) -> Iterator[Result]:
        """Results in order. Few are held at a time, so memory does not grow with the chunks."""
        return self._in_order(ThreadPoolExecutor(self.count), work, chunks)

    def map_in_processes(self, work: Callable[[Chunk], Result], chunks: Sequence[Chunk]) -> Iterator[Result]:
        """Like `map`, for work that is mostly Python, where threads would queue for the interpreter.

        Only forking starts a process quickly enough, and only on Linux is it safe.
        """
        if sys.platform != "linux" or min(self.count, len(chunks)) < 2:
            return self.map(work, chunks)
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        context, count = multiprocessing.get_context("fork"), min(self.count, len(chunks))
        return self._in_order(ProcessPoolExecutor(count, context, _start_worker, (work,)), _run_in_worker, chunks)

    def _in_order(self, pool: Executor, work: Callable[[Chunk], Result], chunks: Iterable[Chunk]) -> Iterator[Result]:
        running: deque[Future[Result]] = deque()
        try:
            with single_threaded_blas():
                for chunk in chunks:
                    running.append(pool.submit(work, chunk))
                    if len(running) > 2 * self.count:
                        yield running.popleft().result()
                while running:
                    yield running.popleft().result()
        except BrokenExecutor:
            raise AsrkitError("A worker process died.", "If memory ran out, use a smaller --nj.") from None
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
