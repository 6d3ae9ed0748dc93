"""Rounds of samples and proofs, on a problem that can be sampled anywhere."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from fastpac.core.arrays import Floats, Ints
from fastpac.core.counts import exact_sum
from fastpac.core.progress import Progress
from fastpac.learners.certificates.allocation import AccuracyTarget, next_batch
from fastpac.learners.certificates.assumptions import Assumptions
from fastpac.learners.certificates.proof import FINE, Proof, Proved, prove
from fastpac.learners.problems.problem import GenerativeSampler, Starts
from fastpac_kernels.core.binomial import MAX_TRIALS

_PATIENCE = {False: 10**4, True: 10**7}
"""A pair's samples at which totals without a bound are given up, by whether they look finite."""


class Rounds(ABC):
    """One run. Epsilon is proved on average over the `starts` or, without any, at every state."""

    def __init__(self, aim: AccuracyTarget, starts: Starts | None) -> None:
        self.aim, self.starts = aim, starts
        self.samples, self.reached = 0, math.inf
        self.history: dict[int, float] = {}

    @abstractmethod
    def _prove(self, precision: float) -> Proved:
        """From all the samples so far."""

    @abstractmethod
    def _wanted(self, weights: Floats) -> Floats:
        """The samples of some pairs that would best tighten the last proof, by these weights."""

    @abstractmethod
    def _sample(self, counts: Ints, report: Callable[[int], None]) -> None:
        """Of the pairs that were last wanted."""

    def _has_doubts(self, weights: Floats) -> bool:
        """Whether more samples may yet disprove an assumption."""
        return False

    def _is_endless(self, wanted: Floats) -> bool:
        return False

    def sample_until_proved(self, budget: int | None, bar: Progress) -> tuple[Proved, str]:
        """Returns the last proof, and the stop reason."""
        while True:
            is_spent = self.samples == budget
            proof = self._prove(FINE if is_spent else self.aim.precision(self.reached))
            weights = self._judge(self.aim.widths(proof)[: proof.n_states])
            if proof.contradiction is not None:
                return proof, "contradicted"
            if self.reached <= self.aim.epsilon and (is_spent or not self._has_doubts(weights)):
                return proof, "proved"
            if is_spent:
                return proof, "budget"
            if self._is_endless(wanted := self._wanted(weights)):
                return proof, "endless"
            if not 0 < wanted.max() <= MAX_TRIALS:
                return proof, "precision"
            if budget is not None and exact_sum(wanted) > budget - self.samples:
                wanted = _within(wanted, budget - self.samples)
                budget = self.samples + exact_sum(wanted)
            self._sample(wanted.astype(np.int64), bar.advance)
            self.samples += exact_sum(wanted)

    def _judge(self, widths: Floats) -> Floats:
        """Note what has been reached. Returns how much each state's width matters."""
        if self.starts is None:
            self.reached, weights = float(widths.max()), self.aim.excesses(widths)
        else:
            self.reached, weights = self.starts.mean(widths), self.starts.by_state(len(widths))
        if self.samples:
            self.history[self.samples] = self.reached
        return weights


def _within(wanted: Floats, allowed: int) -> Floats:
    share = np.floor(wanted * (allowed / wanted.sum() * (1 - 1e-12)))
    share[np.flatnonzero(wanted)[: allowed - exact_sum(share)]] += 1
    return share


class FlatRounds(Rounds):
    """Each pair is learned apart."""

    _proof: Proof

    def __init__(
        self,
        sampler: GenerativeSampler,
        assumptions: Assumptions,
        aim: AccuracyTarget,
        starts: Starts | None,
    ) -> None:
        super().__init__(aim, starts)
        self._sampler, self._assumptions = sampler, assumptions

    def _prove(self, precision: float) -> Proof:
        seen, aim = self._sampler.seen(), self.aim
        self._proof = prove(
            self._sampler.space,
            seen,
            self._assumptions,
            earlier=self._proof if self.samples else None,
            scale=aim.epsilon,
            precision=precision,
            effort=aim.effort(self.samples, precision),
            starts=self.starts,
        )
        return self._proof

    def _has_doubts(self, weights: Floats) -> bool:
        return self.aim.doubts(self._proof, weights + (self.starts is None))

    def _wanted(self, weights: Floats) -> Floats:
        if self.reached <= self.aim.epsilon:  # it has doubts
            return np.maximum(self._proof.imdp.evidence.visits[: self._proof.space.n_pairs], 1)
        # Where states are still being found, a search for the worst of them would never end.
        is_local = self.starts is not None and not self._proof.space.is_open
        return next_batch(self._proof, weights, self.aim, self.aim.growth(self.reached), is_local)

    def _is_endless(self, wanted: Floats) -> bool:
        proof, evidence = self._proof, self._proof.imdp.evidence
        if proof.bounds is not None or evidence.unseen.any():
            return False
        return bool((evidence.visits[wanted > 0] >= _PATIENCE[proof.guessed.is_finite]).all())

    def _sample(self, counts: Ints, report: Callable[[int], None]) -> None:
        self._sampler.sample(counts, report)
