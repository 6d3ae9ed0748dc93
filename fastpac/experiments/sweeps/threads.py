"""Cells on this machine's threads."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial

from fastpac.core.progress import Progress
from fastpac.core.workers import Chunks, checkpoint, share_out
from fastpac.experiments.replicate import Batch
from fastpac.experiments.sweeps.cells import Cell
from fastpac.experiments.sweeps.outcome import CELL_FAULTS, Outcome

Ending = Outcome | BaseException


def run_on_threads(
    cells: dict[int, Cell], threads: int, bar: Progress, finish: Callable[[int, Ending], None]
) -> None:
    """Each thread takes whole cells while there are any, and then joins those still running."""
    jobs = [_Job(cell, threads, bar, partial(finish, index)) for index, cell in cells.items()]
    unstarted = iter(jobs)  # shared; a job that two threads both took would only be joined

    def work(_: Iterator[range]) -> None:
        for job in itertools.chain(unstarted, jobs):
            job.join()

    share_out(work, threads if jobs else 1, threads)


class _Job:
    """A cell whose runs any threads may share. The last one to leave finishes it."""

    def __init__(
        self, cell: Cell, threads: int, bar: Progress, finish: Callable[[Ending], None]
    ) -> None:
        self._cell, self._bar, self._finish = cell, bar, finish
        self._chunks, self._lock = Chunks(cell.runs, threads), threading.Lock()
        self._batch: Batch | None = None
        self._fault: BaseException | None = None
        self._present, self._seconds = 0, 0.0

    def join(self) -> None:
        checkpoint()
        with self._lock:
            if self._chunks.all_taken or (self._present and self._cell.prepared.takes_turns):
                return
            self._present += 1
        seconds = self._make_runs()
        with self._lock:
            self._seconds += seconds
            self._present -= 1
            if self._present:
                return
            batch, self._batch = self._batch, None
        if self._fault is not None:
            self._finish(self._fault)
        elif batch is not None:
            self._finish(Outcome.of(batch.conclude(self._seconds)))

    def _make_runs(self) -> float:
        try:
            with self._lock:
                self._batch = batch = self._batch or self._cell.new_batch()
            started = time.perf_counter()
            batch.make(iter(self._chunks), self._bar.advance)
            return time.perf_counter() - started
        except CELL_FAULTS as fault:
            self._fault = self._fault or fault
            self._chunks.withdraw()
            return 0.0
