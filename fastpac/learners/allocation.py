"""Sampling where the certificate is loosest, for problems that can be sampled anywhere."""

import numpy as np
from numpy.typing import NDArray

from fastpac.core import workers
from fastpac.core.counts import exact_sum
from fastpac.core.progress import Progress
from fastpac.learners.certificate import Prover
from fastpac.learners.layout import Layout
from fastpac.learners.oracle import Oracle
from fastpac.mdps.dynamics import best_pairs, owners_of
from fastpac_kernels.core.binomial import MAX_TRIALS
from fastpac_kernels.learners.certificate import Evidence, spread

_FIRST_SAMPLES = 8


def sample_until_proved(
    layout: Layout,
    oracle: Oracle,
    prover: Prover,
    gamma: float,
    epsilon: float,
    budget: int | None,
    bar: Progress,
) -> tuple[int, str]:
    """The samples used and the stop reason. Their choice affects their number, never the proof."""
    samples, wanted = 0, np.full(layout.n_pairs, float(_FIRST_SAMPLES))
    while not prover.gaps.max() <= epsilon:
        if samples == budget:
            return samples, "budget"
        if wanted.max() > MAX_TRIALS:
            return samples, "precision"
        if budget is not None and exact_sum(wanted) > budget - samples:
            wanted = _within(wanted, budget - samples)
            budget = samples + exact_sum(wanted)
        oracle.sample(wanted.astype(np.int64), bar.advance)
        samples += exact_sum(wanted)
        # Far from the goal, the bounds need not be settled to show where samples are needed.
        precision = 0.05 if prover.gaps.max() > 3 * epsilon and samples != budget else 2e-3
        evidence = prover.update(oracle.seen(), precision)
        prover.history[samples] = gap = prover.gaps.max()
        looseness = np.maximum(prover.gaps - epsilon, 0)
        wanted = next_batch(layout, evidence, prover, gamma, looseness, gap / epsilon)
    return samples, "proved"


def _within(wanted: NDArray[np.float64], allowed: int) -> NDArray[np.float64]:
    share = np.floor(wanted * (allowed / wanted.sum() * (1 - 1e-12)))
    share[np.flatnonzero(wanted)[: allowed - exact_sum(share)]] += 1
    return share


def next_batch(
    layout: Layout,
    evidence: Evidence,
    prover: Prover,
    gamma: float,
    weights: NDArray[np.float64],
    excess: float,
) -> NDArray[np.float64]:
    """Grow the pairs for which one more sample most narrows the gaps, weighted by state.

    A state's gap is at most the uncertainty of its most promising action, plus gamma times the
    gaps that follow it. So a pair matters by its uncertainty times the optimistic policy's
    discounted visits to it; and a sample takes off about 1 / (2 visits) of that. `excess` is
    how many times too wide the gap still is.
    """
    bounds, states = prover.bounds, layout.pair_states
    _, hopeful = best_pairs(layout.pairs, bounds.upper_backups)
    pair_of = owners_of(evidence.rows)
    following = evidence.shares * (bounds.upper - bounds.lower)[evidence.successors]
    inherited = np.bincount(pair_of, following, layout.n_pairs)[: layout.n_pairs]
    own = bounds.upper_backups - bounds.lower_backups - gamma * inherited
    tries = evidence.visits[: layout.n_pairs]

    mass, visits = np.append(weights, 0.0), np.zeros(layout.n_states)
    negligible = 0.05 * mass.sum()
    for _ in range(2000):
        workers.checkpoint()
        if spread(evidence, hopeful, gamma, mass, visits) <= negligible:
            break

    growth = min(2.0, max(1.02, excess))
    # An action that is all but as promising will take over as soon as the first has been sampled.
    leader = hopeful[states]
    contending = bounds.upper_backups >= bounds.upper_backups[leader] - own[leader] * (
        1 - growth**-0.5
    )
    benefit = contending * visits[states] * np.maximum(own, 0) / np.maximum(tries, 1)
    worthwhile = benefit >= benefit.max() / (2 * growth**1.5)
    return worthwhile * np.maximum(np.ceil(tries * (growth - 1)), 1)
