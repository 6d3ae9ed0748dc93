"""Which is the cheapest that is good enough?"""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from fastpac.core import checks
from fastpac.core.arrays import Floats
from fastpac.core.names import counted
from fastpac.core.options import required
from fastpac.core.records import plain
from fastpac.evaluation.answer import Answer, Columns
from fastpac.evaluation.evidence import Standing
from fastpac.evaluation.question import (
    Aims,
    CostForecast,
    Question,
    Reader,
    Unsettled,
    Verdict,
    separating,
)
from fastpac.evaluation.questions.top import Shortlist


@dataclass(frozen=True, kw_only=True, eq=False)
class Bargain(Shortlist):
    """A `Shortlist` of one, its `best`: the cheapest candidate that is good enough."""

    costs: Floats = field(repr=False)

    _leader_is = "the choice"

    @property
    def best(self) -> Any:
        return self.chosen[0]

    def _own_columns(self) -> Columns:
        standings, price = self._standings(), self.costs[self.chosen_arms[0]]
        is_out = standings == "out"
        standings[is_out] = np.where(self.costs < price, "too weak", "no cheaper")[is_out]
        return {"standing": standings, "cost": self.costs}

    def _claim(self) -> str:
        cost = self.costs[self.chosen_arms[0]]
        claim = f"{checks.brief(self.best)}, which costs {cost:g}, is {self._nearness()}"
        if cost == self.costs.min():
            return f"{claim} and none is cheaper"
        behind = f"over {self.epsilon / 2:g} behind the best" if self.epsilon else "worse"
        return claim + f" and every cheaper one is {behind}" * self.certified

    @property
    def _title(self) -> str:
        return f"Which of {counted(len(self.means), 'candidate')} is the cheapest good one?"

    def _meaning(self) -> str:
        return (
            "Those are differences in mean score. A cheaper one may be close to the choice, and "
            "yet too far behind the best."
        ) * bool(self.epsilon)

    def to_dict(self) -> dict[str, object]:
        return super().to_dict() | {"best": plain(self.best)}

    def _is_refuted(self, signed: Floats, rounding: float) -> bool:
        arm, losses = self.chosen_arms[0], signed.max() - signed
        is_close = losses[self.costs < self.costs[arm]] <= self.epsilon / 2 + rounding
        return bool(losses[arm] > self.epsilon + rounding or (self.certified and is_close.any()))


@dataclass(frozen=True, kw_only=True)
class Cheapest(Question, stored_as="Cheapest"):
    """It stops when an arm is within epsilon of all, and every cheaper one over epsilon / 2 behind.

    That is true whenever all the intervals hold. The gap between the two is what lets it end.

    By duels, a poor answer has wrongly beaten the best arm. A dear one has had the cheapest of
    those within epsilon / 2 of the best wrongly beaten. Either takes one of n - 1 duels.
    """

    costs: Floats = required(checks.vector)

    needs_rivals = True

    def _favourite(self, means: Floats, rounding: float) -> int:
        means = np.nan_to_num(means, nan=-1e300)
        is_poor = means < means.max() - 0.75 * self.epsilon - rounding
        return int(np.lexsort([-means, self.costs, is_poor])[0])

    def judge(self, standing: Standing) -> Verdict:
        lows, highs, means, rounding = standing
        second, first = np.sort(np.append(highs, -np.inf))[-2:]
        with np.errstate(invalid="ignore"):  # a lone arm with no bounds
            excesses = np.fmax(0, np.where(highs == first, second, first) - lows)
        is_close = highs >= lows.max() - self.epsilon / 2 - rounding
        is_cheap = self.costs <= self.costs[is_close].min(initial=np.inf)
        answers = is_cheap & (excesses <= self.epsilon + rounding)
        arm = self._favourite(means, rounding)
        if answers.any():
            arm = (
                arm if answers[arm] else int(np.flatnonzero(answers)[self.costs[answers].argmin()])
            )
            return Verdict(True, self.epsilon, np.zeros(len(lows), bool), np.array([arm]))
        undecided = is_close & (self.costs < self.costs[arm])
        undecided |= highs > lows[arm] + self.epsilon + rounding
        undecided[arm] = True
        return Verdict(False, max(self.epsilon, excesses[arm]), undecided, np.array([arm]))

    def misleading_duels(self, n_arms: int) -> int:
        return 2 * (n_arms - 1)

    def judge_duels(self, unsettled: Unsettled, means: Floats, rounding: float) -> Verdict:
        arms, arm = np.arange(len(means)), self._favourite(means, rounding)
        is_cheaper, behind = self.costs < self.costs[arm], self.epsilon / 2 + rounding
        undecided = unsettled(arms == arm, arms != arm, self.epsilon + rounding)
        undecided |= unsettled(arms == means.argmax(), is_cheaper, -behind)
        return Verdict(not undecided.any(), self.epsilon, undecided, np.array([arm]))

    def plan(self, standing: Standing, forecast: CostForecast) -> Aims:
        arms, arm = np.arange(len(self.costs)), self._favourite(standing.means, standing.rounding)
        is_best, behind = arms == standing.means.argmax(), self.epsilon / 2 + 3 * standing.rounding
        near = separating(standing, forecast, arms == arm, arms != arm, self.epsilon)
        far = separating(standing, forecast, is_best, self.costs < self.costs[arm], -behind)
        return np.maximum(near[0], far[0]), np.minimum(near[1], far[1])

    def result(self, common: Answer, verdict: Verdict, reader: Reader) -> Bargain:
        return Bargain(**vars(common), chosen_arms=verdict.chosen, costs=self.costs)

    def on_exact_means(self) -> Self:
        """Its epsilon says what is good enough, so it stays."""
        return self
