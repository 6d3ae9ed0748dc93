"""What a race has seen that bears on its proof: the notices, and when a claim is withdrawn."""

from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

import numpy as np

from fastpac.bandits.result import BanditResult
from fastpac.core.names import counted
from fastpac.evaluation.answer import Answer
from fastpac.evaluation.evidence import rounding_of
from fastpac.evaluation.rules.rule import Rule
from fastpac.evaluation.spec import EvaluationSpec

Result = TypeVar("Result", bound=Answer | BanditResult)

_NEVER_VARIED = (
    "without items each call must be a fresh draw, which a cached or identically seeded scorer "
    "does not give. If yours is neither, say noisy=True; if each candidate has one fixed score, "
    "noisy=False"
)


@dataclass
class Caveats:
    spec: EvaluationSpec
    rule: Rule
    redrawn: int = 0
    """Pulls that were cut short, and had to be drawn again."""
    real: int = 0
    failed: int = 0
    _first_scores: dict[int, float] = field(default_factory=dict)
    _spread: float = 0.0
    """Without items: the furthest that a score has been from its arm's first."""

    def count(self, arm: int, score: float, *, failed: bool) -> None:
        if failed:
            self.failed += 1
            return
        self.real += 1
        if self.spec.items is None:
            self._spread = max(self._spread, abs(score - self._first_scores.setdefault(arm, score)))

    @property
    def _varied(self) -> bool:
        """By more than a small term, such as a penalty for latency, would make a cached score."""
        size = max(map(abs, self._first_scores.values()), default=0.0)
        return self._spread > 1e-3 * min(size, self.spec.scale().width)

    def apply(self, result: Result, earlier: list[str], lost: int) -> Result:
        """`lost` scores are unknown."""
        spec, faults = self.spec, self._faults(result)
        notices = [*earlier, *self._notices(lost), *result.notices, *filter(None, faults.values())]
        noisy = False if spec.is_test_set else spec.noisy
        if noisy is None and self._varied:
            noisy = True
        result = replace(result, noisy=noisy, notices=tuple(dict.fromkeys(notices)))
        if isinstance(result, Answer):
            result = cast(Result, self._with_counts(result))
        if "contradicted" in faults:
            low, high = spec.bounds if spec.sigma is None else (-np.inf, np.inf)
            ends = np.tile([[low], [high]], len(result.means))
            result = replace(result, lows=ends[0], highs=ends[1])
        if not faults:
            return result
        reason = "running" if result.stop_reason == "running" else next(iter(faults))
        return cast(Result, result.unproved(reason, spec.widest_gap))

    def _with_counts(self, result: Answer) -> Answer:
        spec = self.spec
        result = result._under(spec, len(spec.items or ()) or None)
        if spec.members is not None:
            result = replace(result, n_groups=len(spec.members))
        if not spec.known:
            return result
        known = spec.known_counts
        if spec.redraws_items:  # rows that are known in part are then no evidence
            known = known * (known == result.n_items)
        counts = np.maximum(0, result.samples_per_arm - known)
        totals: dict[str, Any] = {"samples": int(counts.sum()), "known": int(known.sum())}
        return replace(result, samples_per_arm=counts, **totals)

    def _notices(self, lost: int) -> list[str]:
        spec, notices = self.spec, []
        if spec.has_copies:
            notices.append(
                f"equal items are one draw, so the {len(spec.items or ()):,} count as "
                f"{len(spec.members or ()):,}. If they were drawn independently, give each a label "
                "of its own with groups="
            )
        if spec.redraws_items and spec.whole:
            notices.append(
                "a candidate whose scores are all known is judged on those, with their luck, and "
                "not on its expected scores"
            )
        if lost:
            notices.append(
                f"the proof takes the worst case for {counted(lost, 'evaluation')} left unfinished"
            )
        if self.failed and self.real and not spec.is_of_groups:
            notices.append(
                f"failure_score stands in for {self.failed:,} of the "
                f"{self.failed + self.real:,} scores"
            )
        return notices

    def _faults(self, result: Answer | BanditResult) -> dict[str, str]:
        """Each reason why nothing is proved, with its notice if it needs one."""
        spec, faults = self.spec, {}
        if self.failed and not (self.real or spec.is_of_groups):
            faults["all_failed"] = ""
        if self.redrawn:
            faults["redrawn"] = (
                f"{counted(self.redrawn, 'evaluation')} did not finish, and slow ones may be bad "
                "ones. Only the default algorithm, on scores with bounds, can allow for that. "
                "Start a new journal or, if a call never gives another score, say noisy=False"
            )
        if self.failed and not self.rule.takes_stand_ins:
            faults["unproved"] = (
                f"{self.rule.name} cannot allow for a failure_score. Use the default algorithm, "
                "or let the scorer itself return a score when it fails"
            )
        may_be_cached = spec.items is None and spec.noisy is None and not self._varied
        if may_be_cached and self.real > len(self._first_scores):
            faults["never_varied"] = _NEVER_VARIED
        rounding = 10 * rounding_of(spec.scale(), result.means)
        if isinstance(result, Answer) and result._is_contradicted(rounding):
            faults["contradicted"] = (
                "later scores contradict what earlier ones proved. That happens by chance with "
                f"probability at most {result.delta:g}, or when the scorer changes during a run"
            )
        return faults
