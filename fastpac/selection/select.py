"""The whole job: evaluate candidates until one is proved near the best."""

import collections
import contextlib
import dataclasses
import functools
import math
import numbers
import os
import queue
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastpac.bandits.adaptive import PairedBetting
from fastpac.bandits.algorithm import BanditAlgorithm, make_algorithm
from fastpac.bandits.race import Pull, Race
from fastpac.bandits.result import BanditResult
from fastpac.bandits.scale import unit_score
from fastpac.core import checks, seeds
from fastpac.core.errors import FastpacError, InputError, InputTypeError
from fastpac.core.progress import Progress
from fastpac.core.records import explain
from fastpac.core.workers import MAX_WORKERS, on_a_thread


@dataclass(frozen=True, kw_only=True, eq=False)
class Selection(BanditResult):
    """A `BanditResult` whose `epsilon` is the one proved, also when the run was cut short.

    `evaluations` counts the scores that this call paid for, `failures` the attempts that failed.
    """

    evaluations: int
    failures: int

    def __str__(self) -> str:
        where = "on these items" if self.scope == "items" else "in the population"
        found = f"{self.best!r}, mean {self.value:.4g}, after {self.samples:,} scores"
        if self.failures:
            found += f" and {self.failures:,} failed attempts"
        claim = (
            f"within {self.epsilon:.4g} of the best {where}"
            if self.epsilon
            else f"the best {where}"
        )
        claim += f", with error probability at most {self.delta:g}"
        if self.certified:
            return f"{found}; certified {claim}"
        rivals = f"not ruled out: {checks.brief(self.rivals)}"
        return (
            f"{found}; not certified: {explain(self.stop_reason)}. So far it is {claim}; {rivals}"
        )


class EvaluationError(FastpacError):
    """An evaluation kept failing. `result` is the standing, and a journal has lost nothing."""

    result: Selection


def select_best(
    candidates: Any,
    evaluate: Callable[..., float],
    *,
    epsilon: float | None = None,
    delta: float | None = None,
    items: Any = None,
    population: bool = False,
    bounds: tuple[float, float] = (0, 1),
    minimize: bool = False,
    algorithm: BanditAlgorithm | Callable[..., BanditAlgorithm] = PairedBetting,
    max_samples: int | None = None,
    seed: seeds.Seed = None,
    journal: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    retries: int = 2,
    failure_score: float | None = None,
    progress: bool | Callable[[Race], None] = True,
) -> Selection:
    """Find a candidate within `epsilon` of the best, with probability at least 1 - `delta`.

    By default `epsilon` is 0 and `delta` 0.05; the proof is the algorithm's.
    `evaluate(candidate, item)`, or `evaluate(candidate)` without `items`, returns a score within
    `bounds`. Ctrl-C or a spent `max_samples` returns the leader with the epsilon proved so far.

    Parameters
    ----------
    candidates, items
        Lists, or `{name: object}` mappings. With `items`, the guarantee is about the mean on those
        very items or, with `population=True`, on the population that they were drawn from.
    algorithm
        A class or factory of `epsilon=` and `delta=`, or an algorithm that has its own.
    journal
        A file that keeps every score. The same call then resumes where the last one stopped.
    workers, executor
        How many evaluations run at once (by default one, or the executor's size), and on what.
    retries, failure_score
        An exception or NaN is tried again so many times. Then it scores `failure_score` or,
        without one, raises `EvaluationError`.
    progress
        Whether to count scores on a terminal; or a function to call with the race as it goes.

    Examples
    --------
    >>> result = fp.select_best([2, 3, 7], lambda divisor, n: n % divisor == 0, items=range(500))
    >>> result.best, result.certified, result.scope
    (2, True, 'items')
    """
    if not callable(evaluate):
        raise InputTypeError(f"evaluate must be a function, not {checks.brief(evaluate)}")
    if executor is not None and not hasattr(executor, "submit"):
        raise InputTypeError(f"executor must be an Executor, not {checks.brief(executor)}")
    default = 1 if executor is None else getattr(executor, "_max_workers", 8)
    workers = checks.whole("workers", default if workers is None else workers, most=MAX_WORKERS)
    retries, bounds = checks.whole("retries", retries, least=0), checks.interval("bounds", bounds)
    if failure_score is not None:
        unit_score(checks.number("failure_score", failure_score), lambda: "a failure", bounds)
    race = _with_settings(algorithm, epsilon=epsilon, delta=delta).start(
        candidates, items=items, population=population, bounds=bounds, minimize=minimize,
        seed=seed, max_samples=max_samples, journal=journal,
    )  # fmt: skip
    with race, Progress("scores", None, enabled=progress is True) as bar:
        race._check_failure_score(failure_score)
        submit = executor.submit if executor else _submit_inline if workers == 1 else on_a_thread
        loop = _Loop(race, functools.partial(submit, evaluate), retries, failure_score)
        return loop.run(
            workers, progress if callable(progress) else lambda _: bar.reach(loop.evaluations)
        )


def _with_settings(algorithm: Any, **given: float | None) -> BanditAlgorithm:
    settings = {name: value for name, value in given.items() if value is not None}
    if isinstance(algorithm, BanditAlgorithm):
        for name, value in settings.items():
            if getattr(algorithm, name) != value:
                raise InputError(
                    f"{name}={value} differs from the algorithm's own; pass its class instead"
                )
        return algorithm
    defaults = {"epsilon": 0.0, "delta": 0.05}
    return make_algorithm("algorithm", algorithm, **defaults | settings)


def _submit_inline(call: Callable[..., Any], *arguments: Any) -> Future[Any]:
    future = Future[Any]()
    try:
        future.set_result(call(*arguments))
    except Exception as error:
        future.set_exception(error)
    return future


class _Loop:
    def __init__(
        self,
        race: Race,
        submit: Callable[..., Future[Any]],
        retries: int,
        failure_score: float | None,
    ) -> None:
        self._race, self._submit = race, submit
        self._retries, self._failure_score = retries, failure_score
        self._running: dict[Future[Any], Pull] = {}
        self._finished: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
        self._attempts = collections.Counter[int]()
        self._error: Exception | None = None
        self._interruptible, self.evaluations = False, 0

    def run(self, workers: int, report: Callable[[Race], None]) -> Selection:
        """After the end or an error, evaluations under way are awaited: they have been paid for."""
        with self._guarding_the_books():
            try:
                while self._step(workers):
                    report(self._race)
            except KeyboardInterrupt:
                self._interruptible = False
                for future in list(self._running):
                    if not future.cancel() and future.done() and future.exception() is None:
                        self._collect(future)
                return self._selection("interrupted")
            if isinstance(self._error, EvaluationError):
                self._error.result = self._selection("failed")
            if self._error is not None:
                raise self._error
            return self._selection("running")

    def _step(self, workers: int) -> bool:
        if self._error is None:
            for pull in self._race.ask(workers - len(self._running)):
                self._launch(pull)
        if self._race._interrupted:
            raise KeyboardInterrupt
        if not self._running:
            return False
        with contextlib.suppress(queue.Empty):
            self._collect(self._finished.get(timeout=0.1))
        return True

    @contextlib.contextmanager
    def _guarding_the_books(self) -> Iterator[None]:
        """Ctrl-C may break into an evaluation, but must wait while a score is being counted."""

        def interrupt(*signalled: object) -> None:
            self._race._interrupted = True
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

    def _launch(self, pull: Pull) -> None:
        arguments = (pull.candidate,) if self._race._items is None else (pull.candidate, pull.item)
        self._interruptible = True
        future = self._submit(*arguments)
        self._interruptible = False
        self._running[future] = pull
        future.add_done_callback(self._finished.put)

    def _collect(self, future: Future[Any]) -> None:
        pull = self._running.pop(future)
        try:
            score = future.result()
            if (
                isinstance(score, numbers.Real | np.floating)
                and not isinstance(score, int)
                and math.isnan(score)
            ):
                raise ValueError("the score is NaN")
        except Exception as failure:
            self._attempts[pull.id] += 1
            if self._attempts[pull.id] <= self._retries or self._race.done:
                self._race.fail(pull)
            elif self._failure_score is not None:
                self._race._tell(pull, self._failure_score, failed=True)
            elif self._error is None:
                self._error = EvaluationError(
                    f"{self._race._describe(pull)} failed {self._attempts[pull.id]} times, "
                    f"lastly with {type(failure).__name__}: {failure}; mend it, or give "
                    "failures a failure_score"
                )
                self._error.__cause__ = failure
            return
        try:
            self._race.tell(pull, score)
            self.evaluations += 1
        except FastpacError as error:
            self._error = self._error or error

    def _selection(self, if_running: str) -> Selection:
        result = self._race.result
        fields = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
        fields["epsilon"] = result.proved_epsilon
        fields["stop_reason"] = (
            if_running if result.stop_reason == "running" else result.stop_reason
        )
        return Selection(**fields, evaluations=self.evaluations, failures=self._attempts.total())
