"""The questions that can be asked of one set of candidates, from one store of scores."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np

from fastpac.bandits.algorithm import BanditAlgorithm, make_algorithm
from fastpac.bandits.arms.scale import out_of_bounds
from fastpac.bandits.paired_betting import PairedBetting
from fastpac.core import checks, seeds
from fastpac.core.errors import InputError
from fastpac.evaluation.calls import CallOptions, checked_batch_size
from fastpac.evaluation.finished.table import FinishedTable
from fastpac.evaluation.journal.provenance import Provenance
from fastpac.evaluation.known import Known, items_of
from fastpac.evaluation.live import Live
from fastpac.evaluation.questions.above import Above
from fastpac.evaluation.questions.best import Selection
from fastpac.evaluation.questions.cheapest import Bargain, Cheapest
from fastpac.evaluation.questions.compare import Compare, Comparison
from fastpac.evaluation.questions.leaderboard import Leaderboard, Rank
from fastpac.evaluation.questions.top import Shortlist, Top
from fastpac.evaluation.race import Race
from fastpac.evaluation.spec import EvaluationSpec, score_bounds
from fastpac.evaluation.start import Request
from fastpac.io.scores.options import ScoreOptions
from fastpac.io.scores.read import Reading, ScoreTable, read_score_table


class Evaluation:
    """Candidates and a way to score them, of which any number of questions can be asked.

    Each answer holds with probability at least 1 - its `delta`, by Ville's inequality; the manual
    has the proofs. On a test set of fixed scores, questions share them. A sample of a population
    answers one question only. Ctrl-C or a spent `max_samples` returns what is proved so far.

    Parameters
    ----------
    candidates, items
        Lists, `{name: object}` mappings, or DataFrames, whose rows are named by their index. With
        `items`, answers are about the means on those very items or, with `population=True`, on
        the population that they were drawn from.
    known
        Scores that you already have, and that are never paid for: anything that `read_scores`
        takes or, if that needs options, an `Evaluation.from_scores`. They go by the names of
        candidates and items. If you list one candidate, or none of the table's, all the table's
        take part too. Otherwise the rest only guide which items are drawn.
    evaluate
        `evaluate(candidate, item)`, or `evaluate(candidate)` without items, returns a score within
        `bounds`. It may be `async`.
    noisy
        True if two calls on a cell may differ, as a sampled model's do. Answers are then about
        expected scores, and `max_samples` is by default the number of cells. False if they never
        differ. By default fastpac finds out, by repeating ten cells and then one in thirty.
    groups
        A label for each item, where items are not independent, such as paraphrases of one
        question; or a column of a DataFrame of items. Whole groups are drawn, and each counts once
        in a mean. Without it, equal items of a population are a group.
    sigma
        For scores with no bounds: they must be sub-Gaussian with this standard deviation. With
        `groups`, that must hold of the mean of a random group.
    costs
        The price of one evaluation of each candidate, as a list or a mapping.
    journal
        A file that keeps every score. The same question then resumes where it stopped.
    reuse
        By default, a journal is refused if the scorer has changed, and a few scores of a finished
        run are checked. True keeps its scores unchecked, and False scores everything again.
    rate, timeout
        The most calls to start in a second; and the seconds after which a call has failed.
    workers, executor
        How many evaluations run at once, and on what. By default that is one or, on an executor,
        eight or this machine's number of cores if that is more.
    batch_size
        With it, `evaluate(candidate, items)` gets a list of so many items, and returns a score for
        each. A batch that keeps failing is split, so that one bad item does not lose the rest.
    retries, failure_score
        An exception, None or NaN is tried again so many times, after ever longer waits. Then it
        scores `failure_score` or, without one, raises `EvaluationError`. An outage gets no score.
        Any error that ends a run has the standing as its `result`.
    progress
        Whether to count scores on a terminal; or a function to call with the race as it goes.

    Examples
    --------
    >>> job = fp.Evaluation([2, 3, 5, 7], lambda divisor, n: n % divisor == 0, items=range(420))
    >>> job.top(2, delta=0.001).chosen, job.compare(5, 3, delta=0.001).verdict
    ([2, 3], 'fail')
    """

    reading: Reading | None = None
    """How the table was read, for `from_scores` or `known`."""
    _table: ScoreTable | None = None

    def __init__(
        self,
        candidates: object,
        evaluate: Callable[..., object],
        *,
        items: object = None,
        population: bool = False,
        groups: Sequence[object] | Mapping[Any, object] | None = None,
        bounds: tuple[float, float] = (0, 1),
        sigma: float | None = None,
        minimize: bool = False,
        costs: Sequence[float] | Mapping[Any, float] | None = None,
        journal: str | os.PathLike[str] | None = None,
        workers: int | None = None,
        executor: Executor | None = None,
        batch_size: int | None = None,
        retries: int = 2,
        failure_score: float | None = None,
        noisy: bool | None = None,
        reuse: bool | None = None,
        rate: float | None = None,
        timeout: float | None = None,
        known: object = None,
        progress: bool | Callable[[Race], None] = True,
    ) -> None:
        table = None if known is None else _known_table(known, bounds, sigma, minimize)
        if table is not None:
            self.reading, items = table.reading, items_of(table) if items is None else items
        spec = EvaluationSpec.of(
            candidates, items, population, bounds, minimize, sigma, groups, None, noisy
        )
        if spec.population and spec.items is None:
            raise InputError("population=True needs items; without them every call is a new draw")
        calls = CallOptions.of(
            evaluate,
            spec.bounds,
            workers,
            executor,
            batch_size,
            retries,
            failure_score,
            rate,
            timeout,
        )
        provenance = Provenance(evaluate, checks.flag_or_none("reuse", reuse))
        if isinstance(known, Evaluation):
            cast(FinishedTable, known._source).require_terms_of(spec)
        given = None if table is None else Known.of(table, spec)
        spec = given.spec.with_costs(costs, given.n_listed) if given else spec.with_costs(costs)
        live = Live(spec, calls, progress, journal, provenance, known=given)
        self._source: Live | FinishedTable = live

    @classmethod
    def from_scores(
        cls,
        source: object,
        *,
        population: bool | None = None,
        missing: str | None = None,
        failure_score: float | None = None,
        groups: Any = None,
        bounds: tuple[float, float] = (0, 1),
        sigma: float | None = None,
        minimize: bool | None = None,
        costs: Sequence[float] | Mapping[Any, float] | None = None,
        batch_size: int | None = None,
        progress: bool | Callable[[Race], None] = True,
        **options: Any,
    ) -> Self:
        """Ask the questions of a finished table. The other options are those of `read_scores`.

        An answer is exact, about the table's own items. With `population=True`, which is the
        default for an A/B test, it is what the table proves of the population behind them. If that
        is too little, `more_items` estimates what is missing. `groups` is the name of a column, or
        a label for each item in the table's order.

        With empty cells, the items that all have are used, and an answer is certified only if it
        also stands with each empty cell at its worst. `missing="shared"` drops that condition,
        `missing="own"` takes each mean over the scores that it has, and `failure_score` fills the
        cells. Scores that are named like a loss need `minimize`, True or False.

        Examples
        --------
        >>> import pandas as pd
        >>> frame = pd.DataFrame({"new": [1, 1, 1, 0] * 50, "old": [1, 0, 1, 0] * 50})
        >>> fp.Evaluation.from_scores(frame, population=True).compare("new", "old").verdict
        'pass'
        """
        is_column = groups is None or isinstance(groups, str)
        if not isinstance(table := source, ScoreTable):
            limits = score_bounds(bounds, sigma)
            settings = ScoreOptions(bounds=limits, groups=groups if is_column else None, **options)
            table = read_score_table(source, settings)
            table.announce()
        if hasattr(groups, "iloc") and not groups.index.equals(getattr(source, "index", None)):
            raise InputError("a Series as groups= must have the table's own index; or give a list")
        population = table.is_experiment if population is None else population
        spec = EvaluationSpec.of(
            table.reading.candidates, 1, population, bounds, minimize or False, sigma, None, costs
        )
        job = cls.__new__(cls)
        job._source = FinishedTable(
            table,
            spec,
            labels=None if is_column else groups,
            has_direction=minimize is not None,
            missing=missing,
            failure_score=failure_score,
            batch_size=checked_batch_size(batch_size),
            progress=progress,
        )
        job.reading, job._table = table.reading, table
        return job

    def _for_one_question(self) -> Self:
        """No second one can come, so its scores need not be kept."""
        cast(Live, self._source).remembers = False
        return self

    def best(
        self,
        epsilon: float | None = None,
        *,
        delta: float | None = None,
        algorithm: BanditAlgorithm | Callable[..., BanditAlgorithm] | None = None,
        max_samples: int | None = None,
        seed: seeds.Seed = None,
    ) -> Selection:
        """A candidate within `epsilon` of the best. By default that is 0, and `delta` 0.05.

        `algorithm` is a class or factory of `epsilon=` and `delta=`, or an algorithm that has its
        own. By default it is `PairedBetting` or, on a test set with many candidates,
        `ImportanceBetting`.
        """
        chosen = _with_settings(algorithm, epsilon=epsilon, delta=delta)
        request = Request.for_the_best(chosen, max_samples, seed, is_default=algorithm is None)
        if algorithm is None and self._source.spec.sigma is not None:  # bets need bounded scores
            request = Request(request.question, max_samples, seed)
        return cast(Selection, self._source.ask(request))

    def top(
        self,
        k: int,
        epsilon: float = 0.0,
        *,
        delta: float = 0.05,
        max_samples: int | None = None,
        seed: seeds.Seed = None,
    ) -> Shortlist:
        """`k` candidates, each within `epsilon` of the k-th best mean, or above it."""
        k = checks.whole("k", k, most=len(self._source.spec.candidates))
        question = Top(k=k, epsilon=epsilon, delta=delta)
        return cast(Shortlist, self._source.ask(Request(question, max_samples, seed)))

    def above(
        self,
        threshold: float,
        epsilon: float = 0.0,
        *,
        delta: float = 0.05,
        max_samples: int | None = None,
        seed: seeds.Seed = None,
    ) -> Shortlist:
        """All that are at least `epsilon` above `threshold`, and none more than that below it.

        With `minimize=True`, lower is better, and so those below the threshold pass.
        """
        threshold, spec = checks.number("threshold", threshold), self._source.spec
        if not spec.bounds[0] <= threshold <= spec.bounds[1]:
            raise InputError(
                f"the threshold {threshold:g} is outside bounds=({spec.bounds[0]:g}, "
                f"{spec.bounds[1]:g}); give it in the scores' units"
            )
        bar = 0 - threshold if spec.minimize else threshold
        question = Above(bar=bar, epsilon=epsilon, delta=delta)
        return cast(Shortlist, self._source.ask(Request(question, max_samples, seed)))

    def cheapest(
        self,
        epsilon: float = 0.0,
        *,
        delta: float = 0.05,
        max_samples: int | None = None,
        seed: seeds.Seed = None,
    ) -> Bargain:
        """One within `epsilon` of the best, such that all cheaper are over half that behind."""
        if (costs := self._source.spec.costs) is None:
            raise InputError("to find the cheapest, give each candidate's price with costs=")
        if (unpriced := checks.first(np.isnan(costs))) is not None:
            name = checks.brief(self._source.spec.candidates.names[unpriced])
            raise InputError(f"costs has nothing for {name}, which known= brought in")
        question = Cheapest(costs=costs, epsilon=epsilon, delta=delta)
        return cast(Bargain, self._source.ask(Request(question, max_samples, seed)))

    def compare(
        self,
        new: object,
        old: object,
        margin: float = 0.0,
        *,
        delta: float = 0.05,
        max_samples: int | None = None,
        seed: seeds.Seed = None,
    ) -> Comparison:
        """Whether `new` is at most `margin` worse than `old`. A negative margin asks for a gain."""
        spec, margin = self._source.spec, checks.number("margin", margin)
        arms = [spec.candidates.place_of(new), spec.candidates.place_of(old)]
        if arms[0] == arms[1]:
            raise InputError(f"{checks.brief(new)} cannot be compared with itself")
        if abs(margin) > spec.bounds[1] - spec.bounds[0]:
            raise InputError(
                f"margin={margin:g} exceeds the whole range of the scores; give it in their units"
            )
        question = Compare(margin=margin, delta=delta)
        return cast(Comparison, self._source.ask(Request(question, max_samples, seed, arms=arms)))

    def leaderboard(
        self,
        epsilon: float | None = None,
        *,
        delta: float = 0.05,
        max_samples: int | None = None,
        seed: seeds.Seed = None,
    ) -> Leaderboard:
        """Intervals at most 2 `epsilon` wide for all the means together, and the ranks they allow.

        By default `epsilon` is 5% of the scores' range, or a tenth of `sigma`. A finished table
        gives by default the narrowest intervals that it can.
        """
        spec, is_finished = self._source.spec, self._table is not None
        question = Rank(epsilon=0.0 if epsilon is None else epsilon, delta=delta)
        if epsilon is None and is_finished:
            question = replace(question, takes_any_width=spec.population)
        elif epsilon is None:
            question = replace(question, epsilon=0.05 * spec.scale().width)
        return cast(Leaderboard, self._source.ask(Request(question, max_samples, seed)))


def select_best(
    candidates: object,
    evaluate: Callable[..., object],
    *,
    epsilon: float | None = None,
    delta: float | None = None,
    items: object = None,
    population: bool = False,
    groups: Sequence[object] | Mapping[Any, object] | None = None,
    bounds: tuple[float, float] = (0, 1),
    sigma: float | None = None,
    minimize: bool = False,
    costs: Sequence[float] | Mapping[Any, float] | None = None,
    algorithm: BanditAlgorithm | Callable[..., BanditAlgorithm] | None = None,
    max_samples: int | None = None,
    seed: seeds.Seed = None,
    journal: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    batch_size: int | None = None,
    retries: int = 2,
    failure_score: float | None = None,
    noisy: bool | None = None,
    reuse: bool | None = None,
    rate: float | None = None,
    timeout: float | None = None,
    known: object = None,
    progress: bool | Callable[[Race], None] = True,
) -> Selection:
    """Find a candidate within `epsilon` of the best, with probability at least 1 - `delta`.

    By default `epsilon` is 0 and `delta` 0.05; the proof is the algorithm's.
    `evaluate(candidate, item)`, or `evaluate(candidate)` without `items`, returns a score within
    `bounds`. Ctrl-C or a spent `max_samples` returns the leader with the epsilon proved so far.

    This is `Evaluation(...).best(...)`; see those for the options.

    Examples
    --------
    >>> result = fp.select_best([2, 3, 7], lambda divisor, n: n % divisor == 0, items=range(500))
    >>> result.best, result.certified, result.scope
    (2, True, 'items')
    """
    job = Evaluation(
        candidates,
        evaluate,
        items=items,
        population=population,
        groups=groups,
        bounds=bounds,
        sigma=sigma,
        minimize=minimize,
        costs=costs,
        journal=journal,
        workers=workers,
        executor=executor,
        batch_size=batch_size,
        retries=retries,
        failure_score=failure_score,
        noisy=noisy,
        reuse=reuse,
        rate=rate,
        timeout=timeout,
        known=known,
        progress=progress,
    )
    return job._for_one_question().best(
        epsilon, delta=delta, algorithm=algorithm, max_samples=max_samples, seed=seed
    )


def _known_table(
    known: object, bounds: tuple[float, float], sigma: float | None, minimize: bool
) -> ScoreTable:
    if not isinstance(known, Evaluation):
        try:
            known = Evaluation.from_scores(
                known, population=False, bounds=bounds, sigma=sigma, minimize=minimize or None
            )
        except InputError as error:
            how = ". To give a table options, write known=fp.Evaluation.from_scores(table, ...)"
            raise InputError(f"known: {error}{how * ('=' in str(error))}") from None
    if (table := known._table) is None:
        raise InputError("an Evaluation as known= must come from Evaluation.from_scores")
    low, high = score_bounds(bounds, sigma)
    if (bad := checks.first((table.scores < low) | (table.scores > high))) is not None:
        raise out_of_bounds("a known score", table.scores[bad], (low, high))
    return table


def _with_settings(algorithm: object, **given: float | None) -> BanditAlgorithm:
    settings = {name: value for name, value in given.items() if value is not None}
    if isinstance(algorithm, BanditAlgorithm):
        for name, value in settings.items():
            if getattr(algorithm, name) != value:
                raise InputError(
                    f"{name}={value} differs from the algorithm's own; pass its class instead"
                )
        return algorithm
    defaults = {"epsilon": 0.0, "delta": 0.05}
    return make_algorithm("algorithm", algorithm or PairedBetting, **defaults | settings)
