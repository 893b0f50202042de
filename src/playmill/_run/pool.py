"""Map work over local processes."""

import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Self, TypeVar

from playmill._errors import PlaymillError

if TYPE_CHECKING:
    from concurrent.futures import Future, ProcessPoolExecutor

T = TypeVar("T")
R = TypeVar("R")

Progress = Callable[[str, int, int], None]
"""Told the stage's name, the work done and the total."""


def no_progress(stage: str, done: int, total: int) -> None:
    pass


def cores() -> int:
    """The cores that this process may use, which in a container can be fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Pool:
    """One worker process per core, each on one thread. With one worker, the work runs in this process."""

    def __init__(self, workers: int | None = None, ahead: int = 4) -> None:
        """`ahead` is how many results each worker may have waiting."""
        if workers is not None and workers < 1:
            raise PlaymillError(f"workers must be 1 or more, not {workers}.")
        self.workers, self._ahead = workers or cores(), ahead
        self._executor: ProcessPoolExecutor | None = None
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        from threadpoolctl import threadpool_limits

        self._stack.enter_context(threadpool_limits(1))
        # Freeing one large block makes glibc keep smaller ones, instead of returning them to the system after each
        # batch of frames. Faulting them in again would double the cost of measuring.
        bytes(30 << 20)
        if self.workers > 1:
            import multiprocessing
            from concurrent.futures import ProcessPoolExecutor

            # Forked workers have their imports already, and the caller's script needs no __main__ guard.
            context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
            self._executor = ProcessPoolExecutor(self.workers, context, _start_worker, (os.getpid(),))
            self._stack.callback(self._executor.shutdown, cancel_futures=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def map(self, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Yield `work(item)` for each item, in order, taking only a few items ahead. Both must pickle."""
        if self._executor is None:
            yield from map(work, items)
            return
        from concurrent.futures import BrokenExecutor

        running: deque[Future[R]] = deque()
        try:
            for item in items:
                running.append(self._executor.submit(_unless_interrupted, work, item))
                if len(running) >= self._ahead * self.workers:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        except BrokenExecutor:
            raise PlaymillError(
                "A worker process died, most likely for lack of memory. Run again with fewer workers."
            ) from None


_interrupted = False


def _unless_interrupted(work: Callable[[T], R], item: T) -> R:
    """After Ctrl-C, a worker would go on to the items that are already queued."""
    global _interrupted
    if _interrupted:
        raise KeyboardInterrupt
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        return work(item)
    except KeyboardInterrupt:
        _interrupted = True
        raise
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)


def _start_worker(parent: int) -> None:
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # an idle worker would die with a traceback
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """A worker whose coordinator was killed would otherwise wait for work for ever."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGTERM)
