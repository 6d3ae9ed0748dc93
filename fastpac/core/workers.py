"""Long work in short calls, on one thread or many, so that Ctrl-C always gets through."""

import itertools
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from typing import Self, TypeVar

from fastpac.core import checks

Outcome = TypeVar("Outcome")

MAX_WORKERS = 1024

_CALL_SECONDS = 0.02
_thread = threading.local()


class _AbandonedError(Exception):
    """Unwinds a worker whose job was interrupted or has failed elsewhere."""


def count_workers(workers: int | None) -> int:
    """The threads asked for; by default, the cores that this process may use."""
    if workers is not None:
        return checks.whole("workers", workers, most=MAX_WORKERS)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def stop_signal() -> threading.Event | None:
    """What tells this worker to stop. The main thread has none: it gets Ctrl-C itself."""
    return getattr(_thread, "stop", None)


def checkpoint() -> None:
    """Unwind this worker if it should stop."""
    stop = stop_signal()
    if stop is not None and stop.is_set():
        raise _AbandonedError


class Pacer:
    """Rations the fuel of kernel calls, so that each takes a moment whatever a unit costs."""

    def __init__(self, fuel: int) -> None:
        self._fuel = fuel

    def call(self, kernel: Callable[..., int], *arguments: object) -> None:
        """Call a kernel whose last argument is fuel and that returns the fuel left."""
        checkpoint()
        started = time.perf_counter()
        spent = self._fuel - max(0, kernel(*arguments, self._fuel))
        seconds = max(time.perf_counter() - started, 1e-9)
        if spent == self._fuel or seconds > _CALL_SECONDS:
            self._fuel = max(1, int(min(4 * self._fuel, spent * _CALL_SECONDS / seconds)))


def share_out(work: Callable[[Iterator[range]], None], total: int, workers: int) -> None:
    """Call `work` once on each thread; between them, the ranges they get cover range(total)."""
    workers = min(workers, total)
    if workers == 1:
        work(iter([range(total)]))
        return

    lock, stop = threading.Lock(), threading.Event()
    handed_out = 0

    def chunks() -> Iterator[range]:
        nonlocal handed_out
        while True:
            with lock:
                # Chunks shrink towards the end, so that all threads finish together.
                start = handed_out
                end = handed_out = min(total, start + 1 + (total - start) // (3 * workers))
            if start == end:
                return
            yield range(start, end)

    def serve() -> None:
        _thread.stop = stop
        try:
            work(chunks())
        except _AbandonedError:
            return

    with ThreadPoolExecutor(workers, thread_name_prefix="fastpac") as pool:
        try:
            futures = [pool.submit(serve) for _ in range(workers)]
            # The timeout lets the signal in on platforms where a plain wait would block it.
            while not all(future.done() for future in futures):
                for future in wait(futures, 0.1, FIRST_EXCEPTION).done:
                    future.result()
            for future in futures:
                future.result()
        finally:
            stop.set()


class Team:
    """Threads that split one short kernel call after another; the caller takes a share too."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._pool = ThreadPoolExecutor(max(1, size - 1), thread_name_prefix="fastpac")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown()

    def split(
        self, kernel: Callable[..., Outcome], cuts: Sequence[int], *arguments: object
    ) -> list[Outcome]:
        """Call `kernel(*arguments, first, last)` for each stretch between the cuts."""
        checkpoint()
        mine, *others = itertools.pairwise(cuts)
        futures = [self._pool.submit(kernel, *arguments, *stretch) for stretch in others]
        return [kernel(*arguments, *mine), *(future.result() for future in futures)]


def interruptibly(call: Callable[[], Outcome]) -> Outcome:
    """Make a long library call that releases the GIL, on a thread that Ctrl-C can abandon."""
    future: Future[Outcome] = Future()

    def serve() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=serve, daemon=True).start()
    while not wait([future], 0.1).done:
        checkpoint()
    return future.result()
