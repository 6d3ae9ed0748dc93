"""The whole job: evaluate candidates until one is proved near the best."""

import os
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

from fastpac.bandits.algorithm import BanditAlgorithm, shares_items
from fastpac.bandits.caveats import NEVER_VARIED
from fastpac.bandits.entry import Entry
from fastpac.bandits.race import MAX_ASK, Race
from fastpac.bandits.scale import unit_score
from fastpac.core import checks, seeds
from fastpac.core.errors import InputError, InputTypeError, notify
from fastpac.core.progress import Progress
from fastpac.core.workers import MAX_WORKERS, count_workers
from fastpac.selection import rules
from fastpac.selection.calls import CommandScorer, submitter
from fastpac.selection.loop import Calling, Loop
from fastpac.selection.result import EvaluationError, Selection

__all__ = ["EvaluationError", "Selection", "select_best"]


def select_best(
    candidates: Any,
    evaluate: Callable[..., Any],
    *,
    epsilon: float | None = None,
    delta: float | None = None,
    items: Any = None,
    population: bool = False,
    bounds: tuple[float, float] = (0, 1),
    minimize: bool = False,
    algorithm: BanditAlgorithm | Callable[..., BanditAlgorithm] | None = None,
    max_samples: int | None = None,
    seed: seeds.Seed = None,
    journal: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    batch_size: int | None = None,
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
        A class or factory of `epsilon=` and `delta=`, or an algorithm that has its own. By default
        it is `PairedBetting` or, on a test set with many candidates, `ImportanceBetting`.
    journal
        A file that keeps every score. The same call then resumes where the last one stopped.
    workers, executor
        How many evaluations run at once, and on what. By default that is one or, on an executor,
        eight or this machine's number of cores if that is more. An `async` evaluate runs on
        an event loop, with no thread for each call.
    batch_size
        With it, `evaluate(candidate, items)` gets a list of so many items, and returns a score for
        each. A batch that keeps failing is split, so that one bad item does not lose the rest.
    retries, failure_score
        An exception, None or NaN is tried again so many times, after ever longer waits. Then it
        scores `failure_score` or, without one, raises `EvaluationError`. Any error that ends a
        run has the standing as its `result`.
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
    checks.executor(executor)
    default = 1 if executor is None else max(8, count_workers(None))
    workers = checks.whole("workers", default if workers is None else workers, most=MAX_WORKERS)
    retries, bounds = checks.whole("retries", retries, least=0), checks.interval("bounds", bounds)
    if failure_score is not None:
        unit_score(checks.number("failure_score", failure_score), lambda: "a failure", bounds)
    command = evaluate.command if isinstance(evaluate, CommandScorer) else None
    rule = rules.with_settings(algorithm, epsilon=epsilon, delta=delta)
    if batch_size is not None:
        batch_size = checks.whole("batch_size", batch_size, most=MAX_ASK)
        if items is None or not shares_items(rule):
            raise InputError("batch_size needs items, and the default algorithm or PairedBetting")
    submit = submitter(evaluate, executor, workers)
    race = rules.start(
        rule,
        Entry.of(candidates, items, population, bounds, minimize),
        is_default=algorithm is None,
        seed=seed,
        max_samples=max_samples,
        journal=journal,
        command=command,
    )
    with race, Progress("scores", None, enabled=progress is True) as bar:
        race.check_failure_score(failure_score)
        loop = Loop(race, Calling(submit, workers, batch_size, retries, failure_score))
        result = loop.run(progress if callable(progress) else lambda _: bar.reach(loop.evaluations))
    if NEVER_VARIED in result.notices:
        notify(NEVER_VARIED)
    return result
