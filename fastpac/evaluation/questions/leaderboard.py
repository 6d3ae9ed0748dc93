"""What does the leaderboard look like?"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fastpac.core.arrays import Floats, Ints
from fastpac.core.names import counted, listing
from fastpac.evaluation.answer import Answer, Columns
from fastpac.evaluation.evidence import Standing
from fastpac.evaluation.formatting import rounded
from fastpac.evaluation.question import Aims, CostForecast, Question, Reader, Verdict


@dataclass(frozen=True, kw_only=True, eq=False)
class Leaderboard(Answer):
    """An `Answer` with the `best_ranks` and `worst_ranks` that its intervals allow.

    A rank is 1 more than the number of candidates that are strictly better.
    """

    best_ranks: Ints = field(repr=False)
    worst_ranks: Ints = field(repr=False)

    def _own_columns(self) -> Columns:
        return {"best_rank": self.best_ranks, "worst_rank": self.worst_ranks}

    def _claim(self) -> str:
        if not self.epsilon:
            return "every mean and rank is known"
        return (
            f"every mean and rank lies in its interval, none wider than {rounded(2 * self.epsilon)}"
        )

    @property
    def _title(self) -> str:
        return f"What is the ranking of {counted(len(self.means), 'candidate')}?"

    @property
    def _is_about_gaps(self) -> bool:
        return False

    def _meaning(self) -> str:
        firsts = self._order()[self.best_ranks[self._order()] == 1]
        return f"The best is {'one of ' * (len(firsts) > 1)}{listing(self._named(firsts))}."

    @property
    def rows_to_print(self) -> int:
        return 200

    def _implies(self, other: Self) -> bool:
        is_inside = (other.best_ranks <= self.best_ranks) & (self.worst_ranks <= other.worst_ranks)
        return bool(is_inside.all())

    def _stands(self, signed: Floats, rounding: float) -> bool:
        ranks = 1 + _count_above(rounding, signed, signed)
        return bool(((self.best_ranks <= ranks) & (ranks <= self.worst_ranks)).all())

    def _is_refuted(self, signed: Floats, rounding: float) -> bool:
        means = -signed if self.minimize else signed
        return bool(((means < self.lows - rounding) | (means > self.highs + rounding)).any())


@dataclass(frozen=True, kw_only=True)
class Rank(Question, stored_as="Rank"):
    """It stops when no interval is wider than 2 epsilon. Each end has delta / 2n."""

    takes_any_width: bool = False

    def judge(self, standing: Standing) -> Verdict:
        radii = (standing.highs - standing.lows) / 2
        undecided = (radii > self.epsilon + standing.rounding) & (not self.takes_any_width)
        return Verdict(not undecided.any(), float(radii.max()), undecided)

    def plan(self, standing: Standing, forecast: CostForecast) -> Aims:
        undecided = self.judge(standing).undecided
        # Where one end is already near, the other need not come so close.
        centres = standing.means.clip(standing.lows + self.epsilon, standing.highs - self.epsilon)
        return (
            np.where(undecided, centres - self.epsilon, -np.inf),
            np.where(undecided, centres + self.epsilon, np.inf),
        )

    def result(self, common: Answer, verdict: Verdict, reader: Reader) -> Leaderboard:
        lows, highs, _, rounding = reader.standing
        if self.takes_any_width:
            common = replace(common, epsilon=verdict.epsilon)
        return Leaderboard(
            **vars(common),
            best_ranks=1 + _count_above(rounding, lows, highs) - (lows > highs + rounding),
            worst_ranks=1 + _count_above(rounding, highs, lows) - (highs > lows + rounding),
        )

    @property
    def needs_every_score(self) -> bool:
        return not self.epsilon

    def for_new_items(self) -> Self:
        return replace(self, takes_any_width=True)


def _count_above(rounding: float, values: Floats, levels: Floats) -> Ints:
    return len(values) - np.sort(values).searchsorted(levels + rounding, "right")
