"""Calling the user's `evaluate` for a race, through failures and Ctrl-C."""

import collections
import contextlib
import dataclasses
import heapq
import itertools
import math
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Set
from concurrent.futures import CancelledError, Future
from typing import Any

import numpy as np

from fastpac.bandits.arms.scale import real_number
from fastpac.core import checks
from fastpac.core.errors import FastpacError, InputError
from fastpac.core.names import counted
from fastpac.evaluation.answer import Answer
from fastpac.evaluation.calls import CallOptions, Finished, awaiting, is_asyncios
from fastpac.evaluation.failures import CONTROLS, CallTimeoutError, Failure, Suspects, diagnosed
from fastpac.evaluation.pace import Pace
from fastpac.evaluation.race import Race
from fastpac.evaluation.rules.rule import Pull

FIRST_WAIT, WAIT_GROWTH, LONGEST_WAIT = 0.3, 3, 60.0

_POLL_SECONDS = 0.1
_SIGNAL_SECONDS = 0.05
"""Ctrl-C reaches a scorer's child processes too, and may reach them this much earlier."""
_MOST_RESTING = 500
_MOST_COUNTED = 10**6
_FAILURES_IN_A_ROW = 6
"""After so many different calls, all workers back off whatever the error."""
_SLOW_CALLS = (
    "calls that timed out were made again, as if a slow call scored like a quick one; if it may "
    "not, say noisy=True"
)

Batch = list[Pull]


class EvaluationError(FastpacError):
    """An evaluation kept failing. `result` is the standing, and a journal has lost nothing."""

    result: Answer


class Loop:
    """A call is for a batch of pulls. Without a `batch_size`, that is one pull."""

    def __init__(self, race: Race, calls: CallOptions, pace: Pace) -> None:
        self._race, self._calls, self._pace, self._costs = race, calls, pace, race._spec.costs
        self._running: dict[Future[object], tuple[Batch, float]] = {}
        """Each with the time that it started."""
        self._finished: queue.SimpleQueue[tuple[Future[object], float]] = queue.SimpleQueue()
        self._resting: list[tuple[float, int, Batch, Failure]] = []
        """A heap of the batches whose last attempt failed, by when they are next due."""
        self._due = collections.deque[Batch]()
        self._attempts = collections.Counter[tuple[int, int]]()
        """By a batch's first pull and its size."""
        self._evaluations_at: dict[tuple[int, int], int] = {}
        """How many there were at its last failure."""
        self._split, self._timed_out = set[int](), set[int]()
        self._suspects = Suspects(calls.retries)
        self._lists: dict[int, list[object]] = {}
        """What `evaluate` was given, by the batch's first pull."""
        self._last_failure = self._outage = ""
        self._failures = self._failures_settled = self._failures_in_a_row = 0
        self._error: Exception | None = None
        self._interruptible, self._interrupted_at = False, math.inf
        self.evaluations, self._repeats, self._spent = 0, 0, 0.0

    def run(self, report: Callable[[Race], None]) -> Answer:
        """After the end or an error, evaluations under way are awaited: they have been paid for."""
        with self._guarding_the_books():
            try:
                while self._step():
                    report(self._race)
            except KeyboardInterrupt:
                self._salvage()
                return self._answer("interrupted")
            except Exception as error:
                self._error = self._error or error
            if self._error is None:
                return self._answer("outage" if self._outage else "running")
            with contextlib.suppress(AttributeError):
                self._error.result = self._answer("failed")  # type: ignore[attr-defined]
            raise self._error

    def _step(self) -> bool:
        self._stop_if_interrupted()
        if self._calls.timeout is not None:
            self._expire(self._calls.timeout)
        if self._resting or self._due or self._suspects:
            self._wake()
        launched, room = False, self._free_workers()
        for _ in range(room):
            if self._is_ending or self._race._interrupted or not (batch := self._next_batch()):
                break
            self._launch(batch)
            launched = True
        self._stop_if_interrupted()
        if launched and not self._running:
            return True
        is_paused = room <= 0 and not (self._is_ending or self._race.done)
        if not (self._running or self._resting or self._due or self._suspects or is_paused):
            return False
        try:
            finished = self._finished.get(timeout=self._seconds_to_wait(has_room=room > 0))
        except queue.Empty:
            return True
        if self._race._interrupted:
            self._finished.put(finished)
        elif finished[0] in self._running:  # else it has timed out
            self._collect(finished[0], *self._running.pop(finished[0]))
        return True

    @property
    def _is_ending(self) -> bool:
        return self._error is not None or bool(self._outage)

    def _next_batch(self) -> Batch:
        if self._due:
            return self._due.popleft()
        size, suspects = self._calls.batch_size or 1, self._suspects
        batch = [] if suspects.in_a_run else self._race._ask(size, of_one_arm=True)
        if batch or not suspects or self._running or self._resting or self._race.done:
            return batch
        if (control := suspects.control(self._race._spec)) is not None:
            return [control]
        self._outage = (
            f"{checks.brief(self._race._spec.candidates.names[suspects.first.arm])} fails on every "
            f"call, lastly with {self._last_failure}. That may be an outage, so it is no score: "
            "run again once it works, or let the scorer itself return a score"
        )
        return []

    def _seconds_to_wait(self, *, has_room: bool) -> float:
        now = time.monotonic()
        times = [now + _POLL_SECONDS, *(first[0] for first in self._resting[:1])]
        if self._pace.not_before > now or not (has_room or self._running or self._resting):
            times.append(self._pace.not_before)
        if self._calls.timeout is not None and self._running:
            times.append(next(iter(self._running.values()))[1] + self._calls.timeout)
        return max(0.0, min(times) - now) if self._running or not self._is_ending else 0.0

    def _expire(self, timeout: float) -> None:
        """A thread cannot be stopped, so it is left to end by itself."""
        now = time.monotonic()
        late = itertools.takewhile(lambda f: self._running[f][1] + timeout <= now, self._running)
        for future in [future for future in late if not future.done()]:
            batch, started = self._running.pop(future)
            error: Exception = CallTimeoutError(timeout)
            if future.cancel() and self._calls.has_executor:  # it may never have left the queue
                error.__cause__ = CancelledError()
            self._rest(batch, started, error)

    def _free_workers(self) -> int:
        """A resting pull holds no worker. But a service that is down must not be flooded.

        So only a few may rest at first, and more as failures prove to be a part of this job.
        """
        workers, room = self._calls.workers, self._pace.room(len(self._running))
        if not self._resting:
            return room
        allowed = min(_MOST_RESTING, 8 * (workers - 1) + 4 * self._failures_settled)
        return min(room, workers - len(self._running) - max(0, len(self._resting) - allowed))

    def _stop_if_interrupted(self) -> None:
        if self._race._interrupted:
            raise KeyboardInterrupt

    @contextlib.contextmanager
    def _guarding_the_books(self) -> Iterator[None]:
        """Ctrl-C may break into an evaluation, but must wait while a score is being counted."""

        def interrupt(*signalled: object) -> None:
            self._race._interrupted = True
            self._interrupted_at = min(self._interrupted_at, time.monotonic())
            if self._interruptible:
                raise KeyboardInterrupt

        on_main = threading.current_thread() is threading.main_thread()
        handler = signal.getsignal(signal.SIGINT)
        if ours := on_main and (handler is signal.default_int_handler or is_asyncios(handler)):
            signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        finally:
            if ours:
                signal.signal(signal.SIGINT, handler)

    def _salvage(self) -> None:
        """Keep the scores that came before Ctrl-C. It may have cut any later one short."""
        self._interruptible = False
        cutoff = min(self._interrupted_at, time.monotonic()) - _SIGNAL_SECONDS
        while not self._finished.empty():
            future, finished_at = self._finished.get()
            is_early = finished_at < cutoff and future in self._running
            if is_early and not future.cancelled() and future.exception() is None:
                self._collect(future, *self._running.pop(future))
        for future in self._running:
            future.cancel()

    def _launch(self, batch: Batch) -> None:
        first, has_items = batch[0], self._race._spec.items is not None
        arguments = (first.candidate, first.item) if has_items else (first.candidate,)
        if self._calls.batch_size is not None:
            self._lists[batch[0].id] = items = [pull.item for pull in batch]
            arguments = arguments[0], items
        started, self._interruptible = self._pace.start(), True
        try:
            future = self._calls.submit(*arguments)
        except Exception as error:  # of the executor itself
            self._give_up(batch, error)
            return
        finally:
            self._interruptible = False
        if not isinstance(future, Finished):
            self._watch(future, batch, started)
        elif not self._race._interrupted:
            self._collect(future, batch, started)

    def _watch(self, future: Future[object], batch: Batch, started: float) -> None:
        self._running[future] = batch, started
        future.add_done_callback(lambda done: self._finished.put((done, time.monotonic())))

    def _describe(self, batch: Batch) -> str:
        return self._race._spec.describe(batch[0].arm, batch[0].position)

    def _give_up(self, batch: Batch, error: Exception | None) -> None:
        self._error = self._error or error
        for pull in batch:
            if pull.id in self._race._waiting:
                (self._race._cut_short if self._was_cut_short(pull) else self._race.fail)(pull)

    def _was_cut_short(self, pull: Pull) -> bool:
        """Where scores vary, the call that timed out is the draw, and slow may mean bad."""
        is_draw = 0 <= pull.id < CONTROLS and not self._race._spec.is_steady
        return is_draw and pull.id in self._timed_out and self._race._wants(pull)

    def _collect(self, future: Future[object] | Finished, batch: Batch, started: float) -> None:
        try:
            answer: Any = future.result()
            if hasattr(answer, "__await__"):  # as from a lambda around an async function
                self._watch(awaiting(answer), batch, started)
                return
            if answer is None:
                raise ValueError("the score is None")
            if self._calls.batch_size is not None and _is_a_list(answer):
                rows = answer.to_numpy().ravel() if hasattr(answer, "columns") else answer
                answer = list(itertools.islice(rows, _MOST_COUNTED + len(batch)))
            elif len(batch) == 1:
                answer = [answer]
        except Exception as failure:
            self._rest(batch, started, failure)
            return
        if self._calls.batch_size is not None and (fault := self._fault_in(batch, answer)):
            start = self._describe(batch)
            self._give_up(batch, InputError(f"the batch that starts with {start} {fault}"))
            return
        self._failures_settled += (batch[0].id, len(batch)) in self._attempts
        missing, worked = [], None
        for pull, score in zip(batch, answer, strict=True):
            if math.isnan(score) if type(score) is float else _is_missing(score):
                missing.append(pull)
            else:
                self._tell(worked := pull, score)
        if missing:
            kind = "None" if any(score is None for score in answer) else "NaN"
            self._rest(missing, started, ValueError(f"the score is {kind}"))
        if worked is not None:
            self._failures_in_a_row = 0
            self._pace.speed_up(started)
            if self._calls.failure_score is not None:
                self._clear_suspects(worked, started, self._calls.failure_score)

    def _tell(self, pull: Pull, score: Any) -> None:
        race, is_repeat = self._race, not 0 <= pull.id < CONTROLS
        try:
            if self._timed_out and self._was_cut_short(pull):
                self._timed_out.remove(pull.id)
                if self._calls.failure_score is None:
                    race._cut_short(pull)
                else:
                    race._tell(pull, self._calls.failure_score, failed=True)
            elif pull.id < CONTROLS:
                race.tell(pull, score)
            else:
                race._repeats.controls += 1
        except FastpacError as error:
            self._give_up([pull], error)
            return
        self.evaluations += 1
        self._repeats += is_repeat
        if self._costs is not None:
            self._spent += float(self._costs[pull.arm])

    def _clear_suspects(self, worked: Pull, started: float, failure_score: float) -> None:
        again, own = self._suspects.release(worked, started)
        self._due.extend([pull] for pull in again)
        for pull in own:
            self._failures_settled += 1
            self._race._tell(pull, failure_score, failed=True)

    def _fault_in(self, batch: Batch, answer: object) -> str | None:
        now, before = [*map(id, self._lists.pop(batch[0].id))], [id(pull.item) for pull in batch]
        if now != before and sorted(now) == sorted(before):
            return "was reordered in place; sort a copy, and give the scores in the first order"
        if isinstance(answer, list) and len(answer) == len(batch):
            return None
        got = counted(len(answer), "score") if isinstance(answer, list) else checks.brief(answer)
        return (
            f"has {counted(len(batch), 'item')} and needs a score for each, in order, but got {got}"
        )

    def _rest(self, batch: Batch, started: float, error: Exception) -> None:
        self._lists.pop(batch[0].id, None)
        key, failure = (batch[0].id, len(batch)), diagnosed(error)
        self._last_failure, self._failures = str(failure), self._failures + 1
        self._failures_in_a_row += key not in self._attempts
        if isinstance(error, CallTimeoutError):
            self._timed_out.update(pull.id for pull in batch)
        # A service that has answered others meanwhile is not down, so the count starts again.
        if failure.is_outage and self._evaluations_at.get(key) != self.evaluations:
            self._attempts[key] = 0
        self._attempts[key], self._evaluations_at[key] = self._attempts[key] + 1, self.evaluations
        wait = min(LONGEST_WAIT, FIRST_WAIT * WAIT_GROWTH ** min(self._attempts[key] - 1, 99))
        may_retry = self._may_retry(batch, failure)
        wait = 0.0 if failure.is_fatal else failure.retry_after or wait * may_retry
        if failure.is_busy or self._failures_in_a_row >= _FAILURES_IN_A_ROW:
            self._pace.slow_down(started, wait)
        if not may_retry:
            wait = _SIGNAL_SECONDS * (self._calls.failure_score is None)
        heapq.heappush(self._resting, (time.monotonic() + wait, batch[0].id, batch, failure))

    def _may_retry(self, batch: Batch, failure: Failure) -> bool:
        """A part of a batch that has failed for good is split at once, down to single pulls."""
        is_part = len(batch) > 1 and batch[0].id in self._split
        has_tries = self._attempts[batch[0].id, len(batch)] <= self._calls.retries
        return has_tries and not (is_part or failure.is_fatal)

    def _is_moot(self, batch: Batch) -> bool:
        return self._is_ending or not any(map(self._race._wants, batch))

    def _wake(self) -> None:
        """Try again, split, hold or give up on each failed batch whose wait is over."""
        while self._resting:
            if not (self._resting[0][0] <= time.monotonic() or self._is_moot(self._resting[0][2])):
                break
            *_, batch, failure = heapq.heappop(self._resting)
            if self._is_moot(batch) or self._may_retry(batch, failure):
                self._due.appendleft(batch)
            elif len(batch) > 1 and not failure.is_fatal:
                halves = batch[: len(batch) // 2], batch[len(batch) // 2 :]
                self._due.extendleft(halves)  # depth first, so that an outage soon shows
                self._split.update(half[0].id for half in halves)
            elif self._calls.failure_score is not None and not failure.is_fatal:
                self._suspects.hold(batch[0], failure, self._race._spec)
            else:
                self._give_up(batch, self._error_for(batch, failure))
        while self._due and self._is_moot(self._due[0]):
            self._give_up(self._due.popleft(), None)
        if self._suspects and self._is_moot(self._suspects.pulls):
            self._give_up(self._suspects.clear(), None)

    def _error_for(self, batch: Batch, failure: Failure) -> EvaluationError:
        attempts = counted(self._attempts[batch[0].id, len(batch)], "time")
        error = EvaluationError(
            f"{self._describe(batch)} failed {attempts}, lastly with {failure}; {failure.advice}"
        )
        error.__cause__ = failure.error
        return error

    def _answer(self, if_running: str) -> Answer:
        result, spec = self._race.answer(), self._race._spec
        slow = _SLOW_CALLS * bool(self._timed_out and spec.is_test_set and spec.noisy is None)
        if self._outage and not (result.samples or self.evaluations):
            result = result.unproved("all_failed", spec.widest_gap)
        return dataclasses.replace(
            result,
            stop_reason=if_running if result.stop_reason == "running" else result.stop_reason,
            evaluations=self.evaluations,
            repeats=self._repeats,
            reused=self._race._repeats.n_old,
            failures=self._failures,
            spent=None if self._costs is None else self._spent,
            notices=(*result.notices, *filter(None, [slow, self._outage])),
        )


def _is_a_list(answer: object) -> bool:
    return np.iterable(answer) and not isinstance(answer, str | bytes | Mapping | Set)


def _is_missing(score: object) -> bool:
    return score is None or type(score).__name__ == "NAType" or math.isnan(real_number(score) or 0)
