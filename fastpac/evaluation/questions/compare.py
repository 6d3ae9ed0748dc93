"""Is the new one no worse than the old?"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastpac.core import checks
from fastpac.core.arrays import Floats, Ints
from fastpac.evaluation.answer import Answer, Columns, Plotted
from fastpac.evaluation.evidence import Standing
from fastpac.evaluation.formatting import rounded, short_name
from fastpac.evaluation.question import Aims, CostForecast, Question, Reader, Verdict


@dataclass(frozen=True, kw_only=True, eq=False)
class Comparison(Answer):
    """An `Answer` whose `verdict` is "pass", "fail" or "undecided". It is true if it passed.

    `low` and `high` bound the new mean less the old. That interval splits `delta` between its two
    ends, and the verdict need not. So a pass can come while the interval still holds the margin.
    """

    verdict: str
    margin: float
    low: float
    high: float

    _leader_is = "the old one"

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    @property
    def interval(self) -> str:
        if self.exact_from:
            return f"{(self.low + self.high) / 2:.4g}"
        return f"from {rounded(self.low, up=False)} to {rounded(self.high)}"

    def _own_columns(self) -> Columns:
        return {"standing": np.array(["new", "old"])}

    def _precedence(self) -> Ints:
        return np.arange(2)

    def _open(self) -> str:
        return ""

    def _claim(self) -> str:
        new, old = map(checks.brief, self.candidates)
        if self.verdict == "undecided":
            return f"the mean of {new} less that of {old} is {self.interval}"
        size = f"{abs(self.margin):.12g}"
        passes, fails = "no worse", "worse"
        if self.margin > 0:
            passes, fails = f"at most {size} worse", f"more than {size} worse"
        elif self.margin < 0:
            passes, fails = f"at least {size} better", f"less than {size} better"
        outcome = "passes, being " + passes if self.verdict == "pass" else "fails, being " + fails
        return f"{new} {outcome} than {old}"

    def unproved(self, stop_reason: str, width: float) -> Self:
        withdrawn = super().unproved(stop_reason, width)
        return replace(withdrawn, verdict="undecided", low=-width, high=width)

    def _is_contradicted(self, rounding: float) -> bool:
        low, high = (-self.high, -self.low) if self.minimize else (self.low, self.high)
        is_denied = {"pass": high < -self.margin - rounding, "fail": low > rounding - self.margin}
        is_crossed = low > high + rounding or super()._is_contradicted(rounding)
        return is_crossed or is_denied.get(self.verdict, False)

    @property
    def _limit(self) -> float:
        """The difference of the means at which the verdict turns."""
        return self.margin if self.minimize else -self.margin

    @property
    def details(self) -> list[str]:
        details = [f"The new mean less the old is {self.interval}"]
        if self.low < self._limit < self.high:
            details += ["That interval guards both its ends, so it is wider than the verdict needs"]
        return details if self.certified else []

    @property
    def _title(self) -> str:
        new, old = map(checks.brief, self.candidates)
        return f"Is {new} {'better' if self.margin < 0 else 'no worse'} than {old}?"

    def _meaning(self) -> str:
        return "That is a difference in mean score." * bool(self.margin)

    @property
    def _leader(self) -> int:
        return 1

    def _gap_limits(self) -> tuple[float, float] | None:
        return {"pass": (-self.margin, np.inf), "fail": (-np.inf, -self.margin)}.get(self.verdict)

    def _plotted(self, *, gaps: bool = False) -> Plotted:
        """The interval is cut where the verdict rules out the rest."""
        (middle, _), (low, _), (high, _) = self._gaps()
        new, old = (short_name(name, 24) for name in self.candidates)
        side = {"pass": "passes", "fail": "fails"}.get(self.verdict)
        what = "the difference" if self.exact_from else "all that is still possible"
        why = f"It {side}, since {what} lies on that side."
        rows: dict[str, list[Any]] = {"mean": [middle], "low": [low], "high": [high]}
        return Plotted(
            rows | {"candidate": [""], "standing": [self.verdict]},
            f"mean of {new} less that of {old}, {self._where}",
            ("margin", self._limit),
            ("passes", "fails") if self.minimize else ("fails", "passes"),
            why if side else "It is undecided, since both sides are still possible.",
        )

    def _implies(self, other: Self) -> bool:
        return self.verdict == other.verdict

    def _stands(self, signed: Floats, rounding: float) -> bool:
        passes = signed[0] - signed[1] >= -self.margin - rounding
        return self.verdict != ("fail" if passes else "pass")

    def _is_refuted(self, signed: Floats, rounding: float) -> bool:
        difference = (signed[0] - signed[1]) * (-1 if self.minimize else 1)
        is_inside = self.low - rounding <= difference <= self.high + rounding
        return not (is_inside and self._stands(signed, rounding))


@dataclass(frozen=True, kw_only=True)
class Compare(Question, stored_as="Compare"):
    """Its standing has one entry, the new arm's signed mean less the old one's, on pairs.

    Only one of the two verdicts can be false, so each bound may have the whole of delta.
    """

    margin: float

    is_paired = True

    def standing(self, reader: Reader, estimates: Floats | None) -> Standing:
        return reader.difference(sides=1)

    def sharp_thresholds(self, n_arms: int) -> tuple[float, float]:
        return 1, 1

    def _verdict(self, standing: Standing) -> str:
        least = -self.margin - standing.rounding
        if standing.lows[0] >= least:
            return "pass"
        return "fail" if standing.highs[0] < least else "undecided"

    def judge(self, standing: Standing) -> Verdict:
        is_open = self._verdict(standing) == "undecided"
        return Verdict(not is_open, 0.0, np.full(2, is_open))

    def plan(self, standing: Standing, forecast: CostForecast) -> Aims:
        """Only a rival whose mean is known leaves a choice. Pairs are taken as they come."""
        new, old = forecast.means
        levels = np.array([old - self.margin, new + self.margin])
        is_above = forecast.means >= levels
        return np.where(is_above, levels, -np.inf), np.where(is_above, np.inf, levels)

    def result(self, common: Answer, verdict: Verdict, reader: Reader) -> Comparison:
        (low,), (high,), *_ = reader.difference(sides=2)
        low, high = (0 - high, 0 - low) if common.minimize else (low, high)
        return Comparison(
            **vars(replace(common, _paired_gaps=(1, np.array([[low, 0], [high, 0]])))),
            verdict=self._verdict(reader.standing),
            margin=self.margin,
            low=float(low),
            high=float(high),
        )
