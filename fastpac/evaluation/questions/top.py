"""Which few are best?"""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastpac.core.arrays import Flags, Floats, Ints
from fastpac.core.names import counted, listing
from fastpac.core.records import plain
from fastpac.evaluation.answer import Answer, Columns
from fastpac.evaluation.evidence import Standing
from fastpac.evaluation.formatting import rounded
from fastpac.evaluation.question import (
    Aims,
    CostForecast,
    Question,
    Reader,
    Unsettled,
    Verdict,
    separating,
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Shortlist(Answer):
    """An `Answer` whose `chosen` are the top few, or those that pass a `threshold`, best first."""

    chosen_arms: Ints = field(repr=False)
    threshold: float | None = None

    @property
    def chosen(self) -> list[Any]:
        means = self.means[self.chosen_arms]
        return self._named(self.chosen_arms[np.argsort(means if self.minimize else -means)])

    def _standings(self) -> NDArray[np.object_]:
        standings = np.full(len(self.means), "out", object)
        standings[self.chosen_arms], standings[self.undecided_arms] = "chosen", "open"
        standings[np.intersect1d(self.chosen_arms, self.undecided_arms)] = "leading"
        return standings

    def _own_columns(self) -> Columns:
        return {"standing": self._standings()}

    def _precedence(self) -> Ints:
        precedence = np.full(len(self.means), 2)
        precedence[self.undecided_arms], precedence[self.chosen_arms] = 1, 0
        return precedence

    def _claim(self) -> str:
        names, count = listing(self.chosen), len(self.chosen_arms)
        if self.threshold is None:
            near = f" to within {rounded(self.epsilon)}" * bool(self.epsilon)
            return f"{names} {'is the best' if count == 1 else f'are the top {count:,}'}{near}"
        slack = -self.epsilon if self.minimize else self.epsilon
        passing, failing = ("at most", "above") if self.minimize else ("at least", "below")
        n_out = len(self.means) - count - len(self.undecided_arms)
        rest = "the rest" if count else "all"
        rest = f"{n_out:,} of them" if len(self.undecided_arms) else rest
        verb, least = "passes" if count == 1 else "pass", self.threshold - slack
        parts = [f"{names} {verb}, being {passing} {least:.12g}"] * bool(count)
        parts += [f"{rest} fail, being {failing} {self.threshold + slack:.12g}"] * bool(n_out)
        decided = ", and ".join(parts) or "nothing is decided"
        return f"against a bar of {self.threshold:.12g}, {decided}"

    def unproved(self, stop_reason: str, width: float) -> Self:
        kept = self.chosen_arms[: None if self.threshold is None else 0]
        return replace(super().unproved(stop_reason, width), chosen_arms=kept)

    def to_dict(self) -> dict[str, object]:
        return super().to_dict() | {"chosen": plain(self.chosen)}

    @property
    def rows_to_print(self) -> int:
        return max(super().rows_to_print, len(self.chosen_arms) + 5)

    @property
    def _title(self) -> str:
        among = f"Which of {counted(len(self.means), 'candidate')}"
        if self.threshold is not None:
            who = among if len(self.means) > 1 else f"Does {listing(self.candidates)}"
            return f"{who} pass the bar of {self.threshold:.12g}?"
        count = len(self.chosen_arms)
        return f"{among} {'is the best' if count == 1 else f'are the best {count:,}'}?"

    @property
    def _is_about_gaps(self) -> bool:
        return self.threshold is None

    def _meaning(self) -> str:
        slack = rounded(self.epsilon)
        if self.threshold is not None:
            return f"A mean within {slack} of the bar may go either way." * bool(self.epsilon)
        count, short = len(self.chosen_arms), f"at most {slack} short of" if self.epsilon else ""
        place = "the best" if count == 1 else f"the one that truly ranks number {count:,}"
        return f"Each one chosen has a mean score {short or 'at least as good as'} {place}."

    def _gap_limits(self) -> tuple[float, float] | None:
        return (-np.inf, self.epsilon) if self._is_about_gaps and len(self.chosen) == 1 else None

    def _line(self, *, gaps: bool) -> tuple[str, float] | None:
        return super()._line(gaps=gaps) if self.threshold is None else ("threshold", self.threshold)

    def _implies(self, other: Self) -> bool:
        return np.array_equal(self.chosen_arms, other.chosen_arms)

    def _is_refuted(self, signed: Floats, rounding: float) -> bool:
        chosen = signed[self.chosen_arms]
        if self.threshold is None:
            return bool(np.sort(signed)[-len(chosen)] - chosen.min() > self.epsilon + rounding)
        bar = -self.threshold if self.minimize else self.threshold
        out = np.delete(signed, np.append(self.chosen_arms, self.undecided_arms))
        is_too_low = (chosen < bar - self.epsilon - rounding).any()
        return bool(is_too_low or (out >= bar + self.epsilon - rounding).any())


@dataclass(frozen=True, kw_only=True)
class Top(Question, stored_as="Top"):
    """It stops when no upper bound outside the k is over epsilon above a lower bound inside.

    If one of them is too poor, it has the place of one of the true top k. Then that one's upper
    bound has failed, or its own lower bound has. By duels, each of the k must beat each of the
    rest, and then one outside the true top k has wrongly beaten one inside it.
    """

    k: int

    needs_rivals = True

    def sharp_thresholds(self, n_arms: int) -> tuple[float, float]:
        upper_share = 0.9 - 0.8 * self.k / n_arms
        return max(1, n_arms - self.k) / (1 - upper_share), self.k / upper_share

    def _highest(self, values: Floats) -> Flags:
        chosen = np.zeros(len(values), bool)
        chosen[np.argsort(-values, kind="stable")[: self.k]] = True
        return chosen

    def judge(self, standing: Standing) -> Verdict:
        lows, highs, means, rounding = standing
        enough = self.epsilon + rounding
        if self.k == len(lows):
            return Verdict(True, self.epsilon, np.zeros(self.k, bool), np.arange(self.k))

        def excess(inside: Flags) -> float:
            return max(enough, highs[~inside].max() - lows[inside].min())

        inside = min(map(self._highest, (means, lows, highs)), key=excess)
        level, ceiling = lows[inside].min(), highs[~inside].max()
        undecided = np.where(inside, lows + enough < ceiling, highs > level + enough)
        return Verdict(excess(inside) == enough, excess(inside), undecided, np.flatnonzero(inside))

    def misleading_duels(self, n_arms: int) -> int:
        return self.k * (n_arms - self.k)

    def judge_duels(self, unsettled: Unsettled, means: Floats, rounding: float) -> Verdict:
        inside = self._highest(means)
        undecided = unsettled(inside, ~inside, self.epsilon + rounding)
        return Verdict(not undecided.any(), self.epsilon, undecided, np.flatnonzero(inside))

    def plan(self, standing: Standing, forecast: CostForecast) -> Aims:
        inside = self._highest(standing.means)
        return separating(standing, forecast, inside, ~inside, self.epsilon)

    def result(self, common: Answer, verdict: Verdict, reader: Reader) -> Answer:
        return Shortlist(**vars(common), chosen_arms=verdict.chosen)
