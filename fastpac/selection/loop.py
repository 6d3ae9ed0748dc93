"""Keeping workers busy with a race's pulls, through failures and Ctrl-C."""

import collections
import contextlib
import dataclasses
import heapq
import math
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from typing import Any

from fastpac.bandits.race import Pull, Race
from fastpac.bandits.scale import real_number
from fastpac.core.errors import FastpacError
from fastpac.selection.calls import Submit
from fastpac.selection.result import EvaluationError, Selection

FIRST_WAIT, WAIT_GROWTH, LONGEST_WAIT = 0.3, 3, 60.0

_POLL_SECONDS = 0.1
_SIGNAL_SECONDS = 0.05
"""Ctrl-C reaches a scorer's child processes too, and may reach them this much earlier."""
_MOST_RESTING = 500


class ScoredRace(Race):
    """A race whose pulls fastpac makes itself, so it also knows of failures and of Ctrl-C."""

    @property
    def interrupted(self) -> bool:
        return self._interrupted

    def interrupt(self) -> None:
        self._interrupted = True

    def arguments_for(self, pull: Pull) -> tuple[Any, ...]:
        return (pull.candidate,) if self._items is None else (pull.candidate, pull.item)

    def describe(self, pull: Pull) -> str:
        return self._describe(pull)

    def tell_failure(self, pull: Pull, score: float) -> None:
        self._tell(pull, score, failed=True)

    def check_failure_score(self, score: float | None) -> None:
        if self._source is not None:
            self._source.check_failure_score(score)


class Loop:
    def __init__(
        self,
        race: ScoredRace,
        submit: Submit,
        workers: int,
        retries: int,
        failure_score: float | None,
    ) -> None:
        self._race, self._submit, self._workers = race, submit, workers
        self._retries, self._failure_score = retries, failure_score
        self._running: dict[Future[Any], Pull] = {}
        self._finished: queue.SimpleQueue[tuple[Future[Any], float]] = queue.SimpleQueue()
        self._resting: list[tuple[float, int, Pull, Exception]] = []
        """A heap of the pulls whose last attempt failed, by when they are next due."""
        self._attempts = collections.Counter[int]()
        self._failures_settled = 0
        self._error: Exception | None = None
        self._interruptible, self._interrupted_at = False, math.inf
        self.evaluations = 0

    def run(self, report: Callable[[Race], None]) -> Selection:
        """After the end or an error, evaluations under way are awaited: they have been paid for."""
        with self._guarding_the_books():
            try:
                while self._step():
                    report(self._race)
            except KeyboardInterrupt:
                self._salvage()
                return self._selection("interrupted")
            except Exception as error:
                self._error = self._error or error
            if self._error is None:
                return self._selection("running")
            with contextlib.suppress(AttributeError):
                self._error.result = self._selection("failed")  # type: ignore[attr-defined]
            raise self._error

    def _step(self) -> bool:
        self._stop_if_interrupted()
        self._wake()
        if self._error is None:
            for pull in self._race.ask(self._free_workers()):
                self._launch(pull)
        self._stop_if_interrupted()
        if not (self._running or self._resting):
            return False
        due = self._resting[0][0] - time.monotonic() if self._resting else math.inf
        with contextlib.suppress(queue.Empty):
            finished = self._finished.get(timeout=max(0.0, min(due, _POLL_SECONDS)))
            if self._race.interrupted:
                self._finished.put(finished)
            else:
                self._collect(finished[0])
        return True

    def _free_workers(self) -> int:
        """A resting pull holds no worker. But a service that is down must not be flooded.

        So only a few may rest at first, and more as failures prove to be a part of this job.
        """
        allowed = min(_MOST_RESTING, 8 * (self._workers - 1) + 4 * self._failures_settled)
        return max(0, self._workers - len(self._running) - max(0, len(self._resting) - allowed))

    def _stop_if_interrupted(self) -> None:
        if self._race.interrupted:
            raise KeyboardInterrupt

    @contextlib.contextmanager
    def _guarding_the_books(self) -> Iterator[None]:
        """Ctrl-C may break into an evaluation, but must wait while a score is being counted."""

        def interrupt(*signalled: object) -> None:
            self._race.interrupt()
            self._interrupted_at = min(self._interrupted_at, time.monotonic())
            if self._interruptible:
                raise KeyboardInterrupt

        on_main = threading.current_thread() is threading.main_thread()
        if ours := on_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        finally:
            if ours:
                signal.signal(signal.SIGINT, signal.default_int_handler)

    def _salvage(self) -> None:
        """Keep the scores that came before Ctrl-C. It may have cut any later one short."""
        self._interruptible = False
        cutoff = min(self._interrupted_at, time.monotonic()) - _SIGNAL_SECONDS
        while not self._finished.empty():
            future, finished_at = self._finished.get()
            if finished_at < cutoff and not future.cancelled() and future.exception() is None:
                self._collect(future)
        for future in self._running:
            future.cancel()

    def _launch(self, pull: Pull) -> None:
        arguments = self._race.arguments_for(pull)
        self._interruptible = True
        try:
            future = self._submit(*arguments)
        except Exception as error:  # of the executor itself
            self._error = self._error or error
            self._race.fail(pull)
            return
        finally:
            self._interruptible = False
        self._running[future] = pull
        future.add_done_callback(lambda done: self._finished.put((done, time.monotonic())))

    def _collect(self, future: Future[Any]) -> None:
        pull = self._running.pop(future)
        try:
            score = future.result()
            if score is None or math.isnan(real_number(score) or 0):
                raise ValueError(f"the score is {'None' if score is None else 'NaN'}")
        except Exception as failure:
            self._attempts[pull.id] += 1
            wait = min(
                LONGEST_WAIT, FIRST_WAIT * WAIT_GROWTH ** min(self._attempts[pull.id] - 1, 99)
            )
            wait = wait if self._may_retry(pull, failure) else _SIGNAL_SECONDS
            heapq.heappush(self._resting, (time.monotonic() + wait, pull.id, pull, failure))
            return
        self._failures_settled += pull.id in self._attempts
        try:
            self._race.tell(pull, score)
            self.evaluations += 1
        except FastpacError as error:
            self._error = self._error or error
            self._race.fail(pull)

    def _may_retry(self, pull: Pull, failure: Exception) -> bool:
        return self._attempts[pull.id] <= self._retries and not isinstance(failure, BrokenExecutor)

    def _wake(self) -> None:
        """Hand back, score or give up on each failed pull whose wait is over."""
        while self._resting:
            ending = self._error is not None or self._race.done
            if not (ending or self._resting[0][0] <= time.monotonic()):
                return
            *_, pull, failure = heapq.heappop(self._resting)
            if ending or self._may_retry(pull, failure):
                self._race.fail(pull)
            elif self._failure_score is not None and not isinstance(failure, BrokenExecutor):
                self._failures_settled += 1
                self._race.tell_failure(pull, self._failure_score)
            else:
                self._race.fail(pull)
                attempts = self._attempts[pull.id]
                self._error = EvaluationError(
                    f"{self._race.describe(pull)} failed {attempts} time{'s' * (attempts > 1)}, "
                    f"lastly with {type(failure).__name__}: {failure}; mend it, or give "
                    "failures a failure_score"
                )
                self._error.__cause__ = failure

    def _selection(self, if_running: str) -> Selection:
        result = self._race.result
        fields = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
        fields["epsilon"] = result.proved_epsilon
        fields["stop_reason"] = (
            if_running if result.stop_reason == "running" else result.stop_reason
        )
        return Selection(**fields, evaluations=self.evaluations, failures=self._attempts.total())
