"""Long work in short calls, on one thread or many, so that Ctrl-C always gets through."""

import itertools
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Self, TypeVar

from fastpac.core import checks
from fastpac_kernels.core.threads import cores, on_a_thread

Outcome = TypeVar("Outcome")

MAX_WORKERS = 1024

_CALL_SECONDS = 0.02
_CHUNK_SECONDS = 0.002
"""A shorter chunk would be mostly overhead."""
_POLL_SECONDS = 0.1
_GRACE_SECONDS = 0.4
_thread = threading.local()


class _Abandoned(BaseException):
    """Unwinds a worker whose job was interrupted or has failed elsewhere, past any handler."""


def count_workers(workers: int | None) -> int:
    """The threads asked for; by default, the cores that this process may use."""
    if workers is not None:
        return checks.whole("workers", workers, most=MAX_WORKERS)
    return cores()


def stop_signal() -> threading.Event | None:
    """What tells this worker to stop. The main thread has none: it gets Ctrl-C itself."""
    return getattr(_thread, "stop", None)


def checkpoint() -> None:
    """Unwind this worker if it should stop."""
    stop = stop_signal()
    if stop is not None and stop.is_set():
        raise _Abandoned


class Pacer:
    """Gives each kernel call about 20 ms of work, whatever a unit of work costs."""

    def __init__(self, work: float, growth: float = 4) -> None:
        self.work, self._growth = work, growth

    def call(self, kernel: Callable[..., int], *arguments: object) -> None:
        """Call a kernel whose last argument is the work allowed, and that returns what is left."""
        checkpoint()
        work, started = int(self.work), time.perf_counter()
        spent = work - max(0, kernel(*arguments, work))
        seconds = max(time.perf_counter() - started, 1e-9)
        if spent == work or seconds > _CALL_SECONDS:
            self.work = max(1, min(self._growth * self.work, spent * _CALL_SECONDS / seconds))


class Chunks:
    """Hands out range(total) in pieces, to every thread that iterates over it."""

    def __init__(self, total: int, workers: int) -> None:
        self._total, self._share = total, 1 if workers == 1 else 3 * workers
        self._next, self._lock = 0, threading.Lock()

    @property
    def all_taken(self) -> bool:
        return self._next == self._total

    def withdraw(self) -> None:
        with self._lock:
            self._next = self._total

    def __iter__(self) -> Iterator[range]:
        least = 1
        while True:
            with self._lock:
                # Chunks shrink towards the end, so that all threads finish together.
                start = self._next
                size = max(least, (self._total - start) // self._share)
                end = self._next = min(self._total, start + size)
            if start == end:
                return
            started = time.perf_counter()
            yield range(start, end)
            seconds = max(time.perf_counter() - started, 1e-9)
            least = 1 + int((end - start) * _CHUNK_SECONDS / seconds)


def share_out(work: Callable[[Iterator[range]], object], total: int, workers: int) -> None:
    """Call `work` once on each thread; between them, the ranges they get cover range(total)."""
    workers = min(workers, total)
    chunks = Chunks(total, workers)
    if workers == 1:
        work(iter(chunks))
    else:
        _on_workers(lambda: work(iter(chunks)), workers)


def on_a_worker(call: Callable[[], Outcome]) -> Outcome:
    """For a user's compiled code, which may loop for ever where Ctrl-C cannot reach it."""
    return call() if stop_signal() is not None else _on_workers(call, 1)[0]


def _on_workers(call: Callable[[], Outcome], workers: int) -> list[Outcome]:
    stop = threading.Event()

    def serve() -> Outcome:
        _thread.stop = stop
        return call()

    futures: list[Future[Outcome]] = []
    try:
        futures.extend(on_a_thread(serve) for _ in range(workers))
        return [future.result() for future in as_they_finish(futures)]
    finally:
        stop.set()
        # A thread that is compiling, or inside a user's slow call, is left to finish that alone.
        wait(futures, _GRACE_SECONDS)


def as_they_finish(futures: Iterable[Future[Outcome]]) -> Iterator[Future[Outcome]]:
    """Like `as_completed`, but it wakes for Ctrl-C on every platform, and for a stop signal."""
    finished: queue.SimpleQueue[Future[Outcome]] = queue.SimpleQueue()
    pending = 0
    for future in futures:
        future.add_done_callback(finished.put)
        pending += 1
    while pending:
        try:
            future = finished.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            checkpoint()
        else:
            pending -= 1
            yield future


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
    return next(as_they_finish([on_a_thread(call)])).result()
