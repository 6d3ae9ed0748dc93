"""Rounds of samples and proofs, for problems that can be sampled anywhere."""

import math
from dataclasses import dataclass

import numpy as np

from fastpac.core.counts import exact_sum
from fastpac.core.progress import Progress
from fastpac.learners.oracle import Oracle
from fastpac.learners.proofs.allocation import Aim, next_batch
from fastpac.learners.proofs.observed import Vector
from fastpac.learners.proofs.proof import FINE, Proof, prove
from fastpac.learners.proofs.terms import Terms
from fastpac_kernels.core.binomial import MAX_TRIALS

_PATIENCE = {False: 10**4, True: 10**7}
"""A pair's samples at which totals without a bound are given up, by whether they look finite."""


@dataclass(frozen=True)
class Outcome:
    proof: Proof
    reached: float
    samples: int
    stop_reason: str
    history: dict[int, float]


def sample_until_proved(
    oracle: Oracle, terms: Terms, aim: Aim, budget: int | None, bar: Progress
) -> Outcome:
    """Epsilon is proved at every state or, where states are found on the way, at the start."""
    samples, reached, proof, history = 0, math.inf, None, {}
    while True:
        seen, layout = oracle.seen(), oracle.layout
        precision = FINE if samples == budget else aim.precision(reached)
        proof = prove(layout, seen, terms, earlier=proof, scale=aim.epsilon, precision=precision)
        judged = np.arange(proof.arena.n_states) < (1 if layout.is_open else math.inf)
        widths = aim.widths(proof)[:-2]
        reached = float(widths[judged].max())
        if samples:
            history[samples] = reached
        growth = aim.growth(reached)
        if proof.contradiction is not None:
            return Outcome(proof, reached, samples, "contradicted", history)
        if not reached <= aim.epsilon:
            wanted = next_batch(proof, np.where(judged, aim.excesses(widths), 0), aim, growth)
        elif samples != budget and aim.doubts(proof, judged.astype(float)):
            wanted = np.maximum(seen.visits, 1)
        else:
            return Outcome(proof, reached, samples, "proved", history)
        if (reason := _reason_to_stop(proof, wanted, samples == budget)) is not None:
            return Outcome(proof, reached, samples, reason, history)
        if budget is not None and exact_sum(wanted) > budget - samples:
            wanted = _within(wanted, budget - samples)
            budget = samples + exact_sum(wanted)
        oracle.sample(wanted.astype(np.int64), bar.advance)
        samples += exact_sum(wanted)


def _reason_to_stop(proof: Proof, wanted: Vector, is_spent: bool) -> str | None:
    evidence = proof.arena.evidence
    if is_spent:
        return "budget"
    if proof.bounds is None and not evidence.unseen.any():
        tries = evidence.visits[wanted > 0]
        if (tries >= _PATIENCE[proof.guessed.is_finite]).all():
            return "endless"
    return None if 0 < wanted.max() <= MAX_TRIALS else "precision"


def _within(wanted: Vector, allowed: int) -> Vector:
    share = np.floor(wanted * (allowed / wanted.sum() * (1 - 1e-12)))
    share[np.flatnonzero(wanted)[: allowed - exact_sum(share)]] += 1
    return share
