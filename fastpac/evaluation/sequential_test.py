"""One question put to evidence that grows: when to look again, and which arm to score next."""

import dataclasses
import heapq
import math
from collections.abc import Callable
from typing import cast

import numpy as np

from fastpac.bandits.arms.scale import Scale
from fastpac.core.arrays import Flags, Floats, Ints
from fastpac.evaluation.answer import Answer, items_to_add
from fastpac.evaluation.evidence import (
    BoundsCache,
    Evidence,
    PairedEvidence,
    Standing,
    check_delta,
    joint_intervals,
    rounding_of,
    to_signed,
    to_units,
)
from fastpac.evaluation.question import Aims, CostForecast, Question, Verdict
from fastpac.evaluation.spec import EvaluationSpec

GROWTHS = 1.05 ** np.arange(1, 200)


class SequentialTest:
    """`joint_thresholds` make all intervals hold together, so they serve any later question.

    A question that `came_first` has lower thresholds of its own. Its `share` of delta is for those.
    """

    def __init__(
        self,
        question: Question,
        spec: EvaluationSpec,
        evidence: Evidence,
        *,
        came_first: bool = True,
        joint_thresholds: Floats | None = None,
        share: float = 1.0,
    ) -> None:
        check_delta(question.delta)
        self._question, self._spec, self._evidence = question, spec, evidence
        self._scale = spec.scale()
        n_arms = self._scale.n_arms
        equal_thresholds = np.full(n_arms, 2 * n_arms / question.delta)
        self._joint_thresholds = equal_thresholds if joint_thresholds is None else joint_thresholds
        thresholds = [self._joint_thresholds] * 2
        if came_first and (sharp := question.sharp_thresholds(n_arms)):
            thresholds = [np.full(n_arms, each / (share * question.delta)) for each in sharp]
        self._bounds = BoundsCache(evidence, self._scale, *thresholds)
        self._proof: Verdict | None = None
        self.standing: Standing

    @property
    def is_proved(self) -> bool:
        return self._proof is not None

    def means(self, estimates: Floats | None) -> Standing:
        return self._bounds.read(estimates)

    def difference(self, *, sides: int) -> Standing:
        if self._spec.is_test_set and self._spec.whole:  # so only one arm's bounds can fail
            cache = BoundsCache(
                self._evidence, self._scale, *(sides * each for each in self._bounds.thresholds)
            )
            lows, highs, means, rounding = cache.read()
            return Standing(
                lows[:1] - highs[1], highs[:1] - lows[1], means[:1] - means[1], rounding
            )
        evidence = cast(PairedEvidence, self._evidence)  # a paired question gets no other
        rows = evidence.differences(0, 1, are_independent=self._spec.items is None)
        width, thresholds = self._scale.width, sides * self._bounds.thresholds[0][:1]
        standing = BoundsCache(rows, Scale(1, -width, 2 * width), thresholds, thresholds).read()
        exact = self._scale.restore(np.array([*evidence.exact.values()]))
        return standing._replace(rounding=max(standing.rounding, rounding_of(self._scale, exact)))

    def _judge(self, estimates: Floats | None = None) -> Verdict:
        """A proof is final."""
        if (verdict := self._proof) is None:
            self.standing = self._question.standing(self, estimates)
            verdict = self._question.judge(self.standing)
            self._proof = verdict if verdict.is_proved else None
        return verdict

    def review(
        self, means: Floats, variances: Floats, counts: Ints, has_more: Flags
    ) -> tuple[Flags, Aims]:
        """The arms to score now, of those that have more to score; and the aims, as kernels see."""
        scale, is_test_set = self._scale, self._spec.is_test_set
        guess = 0.5 if np.isnan(means).all() else float(np.nanmean(means))
        means = np.nan_to_num(means, nan=guess)
        verdict, standing = self._judge(means), self.standing
        if verdict.is_proved:
            return verdict.undecided, (means, means)
        test_set = scale.n_items if is_test_set and scale.n_items else math.inf
        forecast = CostForecast(
            to_signed(scale, means),
            variances * scale.width**2,
            counts,
            test_set,
            scale.width,
            self._bounds.thresholds,
        )
        lows, highs = self._question.plan(standing, forecast)
        wanted = standing.lows < lows - standing.rounding
        wanted |= standing.highs > highs + standing.rounding
        wanted |= self._question.is_paired
        # A plan rests on guesses, and may ask for nothing that can be had.
        for fallback in (verdict.undecided, np.full(len(counts), is_test_set)):
            wanted = wanted if (wanted & (counts < test_set)).any() else fallback
        if not is_test_set:  # where nothing ends a poor guess, as of an arm that has no score yet
            is_starved = verdict.undecided & (counts**2 < counts.max())
            wanted = wanted | is_starved if (wanted & has_more).any() else verdict.undecided
        return wanted & has_more, (to_units(scale, lows), to_units(scale, highs))

    def answer(self, stop_reason: str, scored: Ints, *, seed: int, rule: str) -> Answer:
        """`stop_reason` is for a question that is not settled."""
        question, scale, verdict = self._question, self._scale, self._judge()
        shown = joint_intervals(self._evidence, scale, self._joint_thresholds)
        means = scale.restore(self._evidence.estimates())
        needs_items = stop_reason == "items" and not verdict.is_proved
        common = Answer(
            seed=seed,
            rule=rule,
            lows=shown.lows,
            highs=shown.highs,
            more_items=self._more_items() if needs_items else None,
            certified=verdict.is_proved,
            stop_reason="proved" if verdict.is_proved else stop_reason,
            epsilon=question.epsilon if verdict.is_proved else float(verdict.epsilon),
            delta=question.delta,
            scope=self._spec.scope,
            noisy=False if self._spec.is_test_set else None,
            minimize=scale.flipped,
            samples=int(scored.sum()),
            samples_per_arm=scored,
            candidates=self._spec.candidates.names,
            means=np.minimum(np.maximum(means, shown.lows), shown.highs),
            undecided_arms=np.flatnonzero(verdict.undecided),
        )
        return question.result(common, verdict, self)

    def _more_items(self) -> int | None:
        """If the means stay as they look, and bounds narrow as the root of the items."""
        lows, highs, means, _ = standing = self.standing
        for growth in GROWTHS:
            low, high = (means + (each - means) / math.sqrt(growth) for each in (lows, highs))
            if self._question.judge(standing._replace(lows=low, highs=high)).is_proved:
                return items_to_add(self._scale.n_items or 0, growth)
        return None


@dataclasses.dataclass
class ReviewQueue:
    """The arms that the last review wanted, the least advanced first.

    Reviews come ever more rarely, so that they cost the same for each score.
    """

    review: Callable[[], Flags]
    advance: Callable[[int], int | None]
    """How many draws an arm is along, or None if it has no more."""
    overhead: int
    """What a review costs besides the scores, in scores."""
    scores: int = 0
    _heap: list[tuple[int, int]] = dataclasses.field(default_factory=list)
    _reviewed_at: int = -1
    _due: int = 0

    def next_arm(self) -> int | None:
        if self.scores < self._due and (arm := self._least_advanced()) is not None:
            return arm
        if self.scores > self._reviewed_at:
            wanted = self.review()
            arms = np.flatnonzero(wanted).tolist()
            self._heap = sorted((self.advance(arm) or 0, arm) for arm in arms)
            pause = sum(advance for advance, _ in self._heap) + len(wanted)
            self._reviewed_at = self.scores
            self._due = self.scores + 1 + pause // 32 + (self.scores + self.overhead) // 512
        return self._least_advanced()

    def _least_advanced(self) -> int | None:
        while self._heap:
            noted, arm = self._heap[0]
            if (advance := self.advance(arm)) == noted:
                return arm
            heapq.heappop(self._heap)
            if advance is not None:
                heapq.heappush(self._heap, (advance, arm))
        return None
