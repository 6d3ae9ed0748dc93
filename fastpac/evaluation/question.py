"""What every question is, and the sums that help it to choose what to prove."""

import abc
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from fastpac.bandits.algorithm import LATER_OPTION
from fastpac.core import checks
from fastpac.core.arrays import Flags, Floats, Ints
from fastpac.core.options import check_options, option
from fastpac.evaluation.answer import Answer
from fastpac.evaluation.evidence import Standing

_MARGINS = np.append(0, 0.3 * 1.5 ** -np.arange(14.0))
_HOPELESS = 1e30


class Verdict(NamedTuple):
    is_proved: bool
    epsilon: float
    """The one that holds so far."""
    undecided: Flags
    chosen: Ints = np.empty(0, np.int64)


class CostForecast(NamedTuple):
    """Guesses at what a bound will cost. No proof depends on them."""

    means: Floats
    variances: Floats
    counts: Ints
    """Of each arm's scores."""
    test_set: float
    """The number of items, or infinity if there is no end to them."""
    width: float
    thresholds: tuple[Floats, Floats]


Aims = tuple[Floats, Floats]
"""A lower and an upper bound to prove for each arm; infinite where none is needed."""

Unsettled = Callable[[Flags, Flags, float], Flags]
"""Of leaders, rivals and a slack: the arms of each pair in which the leader is not yet proved to be
at most that slack behind the rival."""


class Reader(Protocol):
    """What a question may read of the evidence."""

    standing: Standing
    """The one that was last judged."""

    def means(self, estimates: Floats | None) -> Standing:
        """Bounds on each arm's mean."""

    def difference(self, *, sides: int) -> Standing:
        """Bounds on the first arm's mean less the second's. So many sides share the risk."""


@dataclass(frozen=True, kw_only=True)
class Question(abc.ABC):
    """A stopping rule, `judge`, and a choice of what to score next, `plan`.

    Both see signed scores, of which higher is better. A subclass names itself for journals with
    `stored_as`. That name and those of its fields are a stored format, and must never change.
    """

    epsilon: float = option(0.0, partial(checks.positive, or_zero=True))
    delta: float = option(0.05, checks.chance)
    by_duels: bool = field(default=False, metadata={LATER_OPTION: True})
    """Whether `judge_duels` proves it. A journal keeps this, since a race may not change proofs."""

    needs_rivals: ClassVar[bool] = False
    """Whether it means nothing of a table with one candidate."""
    is_paired: ClassVar[bool] = False
    """Whether it is about the difference of two candidates, who must take the same items."""
    seeks_the_best: ClassVar[bool] = False
    """Whether it asks what a bandit algorithm does."""
    _stored_as: ClassVar[str]

    def __init_subclass__(cls, *, stored_as: str) -> None:
        cls._stored_as = stored_as

    def __post_init__(self) -> None:
        check_options(self)

    @abc.abstractmethod
    def judge(self, standing: Standing) -> Verdict:
        """What these bounds prove. The guarantee rests on this and on `sharp_thresholds` alone."""

    @abc.abstractmethod
    def plan(self, standing: Standing, forecast: CostForecast) -> Aims:
        """Bounds that would answer it, and look cheap to prove."""

    @abc.abstractmethod
    def result(self, common: Answer, verdict: Verdict, reader: Reader) -> Answer:
        """Its own kind of answer, from the fields that all have."""

    def standing(self, reader: Reader, estimates: Floats | None) -> Standing:
        return reader.means(estimates)

    def sharp_thresholds(self, n_arms: int) -> tuple[float, float] | None:
        """For lower and upper bounds, times delta, if not all of the intervals need hold."""
        return None

    def misleading_duels(self, n_arms: int) -> int:
        """One of so many duels, fixed by the true means, is won wrongly if `judge_duels` errs.

        It is 0 for a question that duels do not answer.
        """
        return 0

    def judge_duels(self, unsettled: Unsettled, means: Floats, rounding: float) -> Verdict:
        """What duels prove. The `means` are estimates, and the verdict's epsilon is not read."""
        raise NotImplementedError

    @property
    def needs_every_score(self) -> bool:
        """Whether a replay of a finished table would be in vain."""
        return False

    def on_exact_means(self) -> Self:
        return replace(self, epsilon=0.0)

    def for_new_items(self) -> Self:
        """As it is put to the population behind a finished table."""
        return self


def separating(
    standing: Standing, forecast: CostForecast, above: Flags, below: Flags, slack: float
) -> Aims:
    """Aims that put some arms at least at a level, and others at most `slack` above it."""
    lows, highs, means, rounding = standing
    if not (above.any() and below.any()):
        return np.full(len(means), -np.inf), np.full(len(means), np.inf)
    proved, ceiling = lows[above].min(), means[above].min()
    levels = np.append(ceiling - forecast.width * _MARGINS, [highs[below].max() - slack, proved])
    levels = levels.clip(max(proved, ceiling - forecast.width), ceiling)[:, None]
    lower = _scores_needed(forecast, above, means[above] - levels, forecast.thresholds[0])
    upper = _scores_needed(forecast, below, levels + slack - means[below], forecast.thresholds[1])
    costs = (lower * (lows[above] < levels - rounding)).sum(axis=1)
    costs += (upper * (highs[below] > levels + slack + rounding)).sum(axis=1)
    level = levels[costs.argmin(), 0]
    return np.where(above, level, -np.inf), np.where(below, level + slack, np.inf)


def _scores_needed(forecast: CostForecast, arms: Flags, gaps: Floats, thresholds: Floats) -> Floats:
    variances, counts = forecast.variances[arms], forecast.counts[arms]
    left = 1 - counts / forecast.test_set
    doubts = 0.25 * variances * left / (counts + 4)  # a gap is only a guess, which scores will mend
    squares = np.maximum(gaps, 0) ** 2 + doubts + 1e-24 * forecast.width**2
    rates = squares / np.maximum(2 * variances, 0.4 * forecast.width * np.sqrt(squares))
    needed = 1 / (rates / np.log(thresholds[arms] + 1) + 1 / forecast.test_set)
    return np.where(left > 0, np.maximum(needed - counts, 0.1 * needed * left), _HOPELESS)
