"""Which is the best?"""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from fastpac.bandits.result import BanditResult
from fastpac.core import checks
from fastpac.core.arrays import Floats, Ints
from fastpac.core.names import counted
from fastpac.core.records import explain
from fastpac.evaluation.answer import NOTHING_HOLDS, Answer, Columns, items_to_add
from fastpac.evaluation.evidence import Intervals
from fastpac.evaluation.formatting import rounded
from fastpac.evaluation.question import Reader, Verdict
from fastpac.evaluation.questions.top import Top


@dataclass(frozen=True, kw_only=True, eq=False)
class Selection(Answer, BanditResult):
    """An `Answer` with the `best` candidate, and the `rivals` that may still be much better.

    It is also a `BanditResult`. But its `epsilon` is the one proved, also when the run was cut
    short. `rule` names the algorithm that ran, and `failures` counts the attempts that failed.
    """

    candidate: Any = field(init=False)
    value: float = field(init=False)
    proved_epsilon: float = field(init=False)
    rival_arms: Ints = field(init=False, repr=False)

    def __post_init__(self) -> None:
        checks.store(
            self,
            candidate=self.candidates[self.arm],
            value=float(self.means[self.arm]),
            proved_epsilon=self.epsilon,
            rival_arms=self.undecided_arms[self.undecided_arms != self.arm],
        )
        super().__post_init__()

    @classmethod
    def _of(cls, result: BanditResult, rule: str, minimize: bool, shown: Intervals) -> Self:
        """The result of an algorithm for the best, which has a proof of its own."""
        rivals, more_items = result.rival_arms, None
        if result.stop_reason == "items" and len(rivals):
            # The bound on the nearest rival narrows about as the root of the items.
            lead = ((result.value - result.means[rivals]) * (-1 if minimize else 1)).min()
            if (room := lead + result.epsilon) > 0:
                growth = ((lead + result.proved_epsilon) / room) ** 2
                more_items = items_to_add(int(result.samples_per_arm.max()), growth)
        derived = ("candidate", "value", "proved_epsilon", "rival_arms", "epsilon")
        return cls(
            **{name: value for name, value in vars(result).items() if name not in derived},
            epsilon=result.proved_epsilon,
            undecided_arms=np.union1d(rivals, result.arm) if len(rivals) else rivals,
            more_items=more_items,
            minimize=minimize,
            rule=rule,
            lows=shown.lows,
            highs=shown.highs,
        )

    @property
    def sentence(self) -> str:
        found = f"{self.best!r}, mean {self.value:.4g}, {self._effort()}"
        claim = f"{self._nearness()} {self._risk()}"
        if self.certified:
            return f"{found}; certified {claim}"
        found += f"; not certified: {explain(self.stop_reason)}"
        if self.stop_reason in NOTHING_HOLDS or math.isinf(self.epsilon):
            return found
        rivals = checks.brief(self.rivals)
        return f"{found}. So far it is {claim}; still open: {rivals}{self._more_needed()}"

    @property
    def _title(self) -> str:
        return f"Which of {counted(len(self.means), 'candidate')} is the best?"

    def _claim(self) -> str:
        return f"{checks.brief(self.best)} is {self._nearness()}"

    def _meaning(self) -> str:
        ahead = f"more than {rounded(self.epsilon)} " * bool(self.epsilon)
        return f"No other candidate has a mean score that is {ahead}better."

    def _gap_limits(self) -> tuple[float, float]:
        return -math.inf, self.epsilon

    def _precedence(self) -> Ints:
        precedence = np.full(len(self.means), 2)
        precedence[self.rival_arms], precedence[self.arm] = 1, 0
        return precedence

    def _own_columns(self) -> Columns:
        # The proof shows only that the others are not much better. Worse takes their intervals.
        beaten = f"at most {rounded(self.epsilon)} better" if self.epsilon else "no better"
        if self.exact_from:
            beaten = "tied" if not self.epsilon else beaten
        elif not self.certified:
            beaten = "not much better"
        standings = np.array(["leader", "rival", beaten], object)[self._precedence()]
        lows, highs = self._signed_intervals()
        is_worse = highs < lows.max() - 1e-12 * abs(lows.max())
        standings[is_worse & (standings == beaten)] = "ruled out"
        standings[highs == -math.inf] = "failed"
        return {"standing": standings}

    def _signed_intervals(self) -> tuple[Floats, Floats]:
        return (-self.highs, -self.lows) if self.minimize else (self.lows, self.highs)

    def _is_contradicted(self, rounding: float) -> bool:
        lows, highs = self._signed_intervals()
        is_far_behind = lows.max() - highs[self.arm] > self.epsilon + rounding
        return bool(is_far_behind) or super()._is_contradicted(rounding)

    def _implies(self, other: Self) -> bool:
        return self.arm == other.arm

    def _is_refuted(self, signed: Floats, rounding: float) -> bool:
        return bool(signed.max() - signed[self.arm] > self.epsilon + rounding)

    def _ties(self, rounding: float) -> list[object]:
        tied = np.flatnonzero(abs(self.means - self.value) <= rounding)
        return self._named(tied[tied != self.arm])


@dataclass(frozen=True, kw_only=True)
class Best(Top, stored_as="Best"):
    """The top one. Where scores have bounds, an algorithm for the best proves it with fewer."""

    k: int = 1

    seeks_the_best = True

    def result(self, common: Answer, verdict: Verdict, reader: Reader) -> Selection:
        return Selection(**vars(common), arm=int(verdict.chosen[0]))
