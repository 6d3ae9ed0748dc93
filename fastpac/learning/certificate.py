"""Certificates: what the samples of any adaptive run prove about a policy and the optimum."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastpac.core import workers
from fastpac.core.records import Record
from fastpac.learning.layout import Layout
from fastpac.mdps.dynamics import UNIT_ROUNDOFF
from fastpac_kernels.learning import certificate as kernels
from fastpac_kernels.learning.tally import SUCCESSOR_BITS, Tally

_ENTRIES_PER_CALL = 10**6
_MOST_WORK = 10**9


@dataclass(frozen=True, kw_only=True, eq=False)
class Certificate(Record):
    """With probability at least 1 - `delta`, at every state: lower <= V^policy <= V* <= upper.

    It rests on the samples alone, however they were chosen and whenever the run stopped.
    `epsilon` is `upper - lower`: the most that the policy can lose from each state.
    """

    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    epsilon: NDArray[np.float64]
    delta: float

    def __str__(self) -> str:
        return f"the samples prove a loss of at most {self.epsilon.max():.4g} from every state"


def observed(tally: Tally) -> tuple[NDArray[np.int64], NDArray[np.uint32], NDArray[np.float64]]:
    """The tally as a row for each pair: offsets, successors, and their shares of its visits."""
    slots = np.flatnonzero(tally.keys >= 0)
    slots = slots[np.argsort(tally.keys[slots])]
    pairs, successors = np.divmod(tally.keys[slots], 2**SUCCESSOR_BITS)
    rows = np.searchsorted(pairs, np.arange(len(tally.visits) + 1)).astype(np.int64)
    return (
        rows,
        successors.astype(np.uint32),
        np.minimum(tally.counts[slots] / tally.visits[pairs], 1),
    )


def mean_rewards(tally: Tally) -> NDArray[np.float64]:
    """For each pair, scaled to [0, 1]."""
    return np.clip(tally.rewards / np.maximum(tally.visits, 1), 0, 1)


def gather(layout: Layout, tally: Tally, delta: float) -> kernels.Evidence:
    """Confidence intervals for every pair, with rewards in the user's units."""
    rows, successors, shares = observed(tally)
    lows, highs, unseen = np.empty((3, layout.n_pairs))
    floors, spares = np.empty((2, len(shares)))
    order = np.arange(len(shares), dtype=np.uint32)
    evidence = kernels.Evidence(
        layout.pairs,
        tally.visits,
        lows,
        highs,
        unseen,
        rows,
        successors,
        shares,
        floors,
        spares,
        order,
        order.copy(),
    )
    means = mean_rewards(tally)
    for first, last in _stretches(layout.n_pairs, 10 * (len(shares) + layout.n_pairs)):
        kernels.set_intervals(evidence, means, -math.log(delta), first, last)
    low, high = layout.reward_bounds
    for ends in (lows, highs):
        ends[:] = low + (high - low) * ends
    return evidence


def _stretches(size: int, work: int) -> list[tuple[int, int]]:
    workers.checkpoint()
    step = max(1, size // (1 + work // _ENTRIES_PER_CALL))
    return [(first, min(size, first + step)) for first in range(0, size, step)]


class Prover:
    """Keeps the best bounds so far, for a given policy or else for the best one it can prove."""

    def __init__(
        self, layout: Layout, gamma: float, delta: float, choice: NDArray[np.uint32] | None = None
    ) -> None:
        self._layout, self._gamma, self._delta = layout, gamma, delta
        self._usable = np.full(layout.n_pairs, choice is None)
        if choice is not None:
            self._usable[choice[layout.sizes > 0]] = True
        low, high = layout.value_range(gamma)
        self._width = high - low
        self.bounds = kernels.Bounds(
            layout.filled(low * (1 + 4 * UNIT_ROUNDOFF)),
            layout.filled(high * (1 + 4 * UNIT_ROUNDOFF)),
            (layout.pairs[:-1] if choice is None else choice).copy(),
            *np.zeros((2, layout.n_pairs)),
        )

    @property
    def gaps(self) -> NDArray[np.float64]:
        return (self.bounds.upper - self.bounds.lower)[:-1]

    def update(self, tally: Tally, precision: float = 1e-3) -> kernels.Evidence:
        """Sweep until the bounds have all but settled, to within `precision` of their gap."""
        evidence, bounds, gamma = gather(self._layout, tally, self._delta), self.bounds, self._gamma
        longest = int(np.diff(evidence.rows).max())
        rounding = (4 * longest + 16) * UNIT_ROUNDOFF * self._width
        work = len(evidence.shares) + self._layout.n_pairs
        # The bounds are true after any number of sweeps, so a limit costs only their tightness.
        for sweep in range(max(1000, _MOST_WORK // (work + 1000))):
            extremes, moved = (bounds.lower.min(), bounds.upper.max()), 0.0
            for stretch in _stretches(self._layout.n_states, work):
                job = evidence, bounds, self._usable, gamma, rounding, sweep % 2 == 1
                moved = max(moved, kernels.tighten(*job, *stretch, *extremes))
            gaps = self.gaps
            if gamma * moved <= max(
                rounding, (1 - gamma) * precision * gaps[self._layout.sizes > 0].min()
            ):
                break
        return evidence

    def certificate(self) -> Certificate:
        lower, upper = self.bounds.lower[:-1].copy(), self.bounds.upper[:-1].copy()
        return Certificate(lower=lower, upper=upper, epsilon=upper - lower, delta=self._delta)


def certify(
    layout: Layout, tally: Tally, gamma: float, delta: float, choice: NDArray[np.uint32]
) -> Certificate:
    prover = Prover(layout, gamma, delta, choice)
    prover.update(tally)
    return prover.certificate()
