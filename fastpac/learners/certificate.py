"""Certificates: what the samples of any adaptive run prove about a policy and the optimum."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from fastpac.core import workers
from fastpac.core.records import Record
from fastpac.learners.layout import Layout
from fastpac.mdps.dynamics import UNIT_ROUNDOFF
from fastpac_kernels.core.records import new_records
from fastpac_kernels.learners import certificate as kernels
from fastpac_kernels.learners.tally import SUCCESSOR_BITS, Tally

_ENTRIES_PER_CALL = 10**6
_MOST_WORK = 10**9


@dataclass(frozen=True, kw_only=True, eq=False)
class Certificate(Record):
    """With probability at least 1 - `delta`, at every state: lower <= V^policy <= V* <= upper.

    It rests on the samples alone, however they were chosen and whenever the run stopped.
    `epsilon` is `upper - lower`: the most that the policy can lose from each state. For a
    trajectory, `at_start` is the most that it loses from the start, or on average over starts.
    From `CertifiedLearner`, `history` has a row for each round: the samples, and the loss proved.
    """

    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    epsilon: NDArray[np.float64]
    delta: float
    at_start: float | None = None
    history: NDArray[np.float64] | None = field(default=None, repr=False)

    def __str__(self) -> str:
        if self.at_start is not None:
            return f"the samples prove a loss of at most {self.at_start:.4g} from the start"
        return f"the samples prove a loss of at most {self.epsilon.max():.4g} from every state"


@dataclass(frozen=True)
class Observed:
    """Tallies added up, as a row for each pair."""

    visits: NDArray[np.float64]
    unit_rewards: NDArray[np.float64]
    """Each pair's mean reward, scaled to [0, 1]."""
    rows: NDArray[np.int64]
    successors: NDArray[np.uint32]
    shares: NDArray[np.float64]

    @classmethod
    def of(cls, *tallies: Tally) -> "Observed":
        visits = np.sum([tally.visits for tally in tallies], axis=0)
        rewards = np.sum([tally.rewards for tally in tallies], axis=0) / np.maximum(visits, 1)
        keys, places = np.unique(
            np.concatenate([tally.keys[: tally.room[0].used] for tally in tallies]),
            return_inverse=True,
        )
        counts = np.concatenate([tally.counts[: tally.room[0].used] for tally in tallies])
        pairs, successors = np.divmod(keys, 2**SUCCESSOR_BITS)
        rows = np.searchsorted(pairs, np.arange(len(visits) + 1)).astype(np.int64)
        shares = np.minimum(np.bincount(places, counts, len(keys)) / visits[pairs], 1)
        return cls(visits, np.clip(rewards, 0, 1), rows, successors.astype(np.uint32), shares)


def gather(layout: Layout, seen: Observed, delta: float) -> kernels.Evidence:
    """Confidence intervals for every pair, with rewards in the user's units."""
    n_pairs, n_entries = len(seen.visits), len(seen.shares)
    lows, highs, unseen = np.empty((3, n_pairs))
    floors, spares = np.empty((2, n_entries))
    orders = np.tile(np.arange(n_entries, dtype=np.uint32), (2, 1))
    by_pair, by_entry = (lows, highs, unseen), (seen.successors, seen.shares, floors, spares)
    evidence = kernels.Evidence._make(
        (layout.pairs, seen.visits, *by_pair, seen.rows, *by_entry, *orders)
    )
    for first, last in _stretches(n_pairs, 10 * (n_entries + n_pairs)):
        workers.checkpoint()
        kernels.set_intervals(evidence, seen.unit_rewards, -math.log(delta), first, last)
    if layout.unbounded_payoffs:  # the intervals above need bounded ones
        lows[:], highs[:] = 0, 1
    low, high = layout.reward_bounds
    for ends in (lows, highs):
        ends[:] = low + (high - low) * ends
    return evidence


def _stretches(size: int, work: int) -> list[tuple[int, int]]:
    step = max(1, size // (1 + work // _ENTRIES_PER_CALL))
    return [(first, min(size, first + step)) for first in range(0, size, step)]


def rounding_of(evidence: kernels.Evidence, size: float) -> float:
    """A bound on the rounding error of one backup of values up to this size."""
    return (4 * int(np.diff(evidence.rows).max()) + 16) * UNIT_ROUNDOFF * size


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
        self.history: dict[int, float] = {}
        """For a caller that works in rounds: the loss proved after so many samples."""
        self.bounds = kernels.Bounds(
            layout.filled(low * (1 + 4 * UNIT_ROUNDOFF)),
            layout.filled(high * (1 + 4 * UNIT_ROUNDOFF)),
            (layout.pairs[:-1] if choice is None else choice).copy(),
            *np.zeros((2, layout.n_pairs)),
        )

    @property
    def gaps(self) -> NDArray[np.float64]:
        return (self.bounds.upper - self.bounds.lower)[:-1]

    def update(self, seen: Observed, precision: float = 1e-3) -> kernels.Evidence:
        """Sweep until the bounds have all but settled, to within `precision` of their gap."""
        evidence, bounds, gamma = gather(self._layout, seen, self._delta), self.bounds, self._gamma
        rounding = rounding_of(evidence, self._width)
        work = len(evidence.shares) + self._layout.n_pairs
        # The bounds are true after any number of sweeps, so a limit costs only their tightness.
        limits = precision, max(1000, _MOST_WORK // (work + 30_000))
        bookmark = new_records(kernels.Bookmark)
        states_per_call = 1 + self._layout.n_states * _ENTRIES_PER_CALL // work
        job = evidence, bounds, self._usable, gamma, rounding, *limits, bookmark, states_per_call
        while not kernels.settle(*job):
            workers.checkpoint()
        return evidence

    def mean_gap(self, evidence: kernels.Evidence, pair: int) -> float:
        """The most that the gap can average over a pair's successors."""
        gaps = self.bounds.upper - self.bounds.lower
        mean = kernels.extreme_mean(evidence, evidence.upper_order, pair, gaps, 1.0, gaps.max())
        return min(float(gaps.max()), mean + rounding_of(evidence, self._width))

    def certificate(self, at_start: float | None = None) -> Certificate:
        lower, upper = self.bounds.lower[:-1].copy(), self.bounds.upper[:-1].copy()
        return Certificate(
            lower=lower,
            upper=upper,
            epsilon=upper - lower,
            delta=self._delta,
            at_start=at_start,
            history=np.array([*self.history.items()], float) if self.history else None,
        )


def certify(
    layout: Layout, seen: Observed, gamma: float, delta: float, choice: NDArray[np.uint32]
) -> Certificate:
    prover = Prover(layout, gamma, delta, choice)
    prover.update(seen)
    return prover.certificate()


def certify_gain(
    layout: Layout,
    seen: Observed,
    delta: float,
    choice: NDArray[np.uint32],
    bias: NDArray[np.float64],
) -> Certificate:
    """Bounds on the long-run reward per step of a policy and the best one, in an endless task.

    For any vector h, the best gain is at most the greatest of (upper backup of h) - h, and the
    policy's at least the least of (lower backup of h) - h. Iterating from `bias` finds a good h.
    """
    evidence, (lower, upper) = gather(layout, seen, delta), layout.reward_bounds
    work = 10 * len(evidence.shares) + layout.n_pairs
    errors = rounding_of(evidence, 1.0), max(abs(lower), abs(upper))
    below, above, rises = np.tile(bias, (3, 1))
    sweeps = min(2000, 1 + _MOST_WORK // work)
    for first, last in _stretches(sweeps, sweeps * work):
        workers.checkpoint()
        lower = max(
            lower, kernels.bound_gain(evidence, choice, -1.0, *errors, below, rises, last - first)
        )
        upper = min(
            upper, kernels.bound_gain(evidence, choice, 1.0, *errors, above, rises, last - first)
        )
    lows, highs = np.full(layout.n_states, lower), np.full(layout.n_states, upper)
    return Certificate(
        lower=lows, upper=highs, epsilon=highs - lows, delta=delta, at_start=upper - lower
    )
