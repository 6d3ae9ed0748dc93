"""What the scores so far prove of each mean."""

import collections
import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from fastpac.bandits.arms.scale import Scale
from fastpac.core import workers
from fastpac.core.arrays import Flags, Floats, Ints
from fastpac.core.errors import InputError
from fastpac_kernels.evaluation.sequence import least_mean

# They depend on no question, so a question may be chosen after the scores are seen.
_BETS = np.concatenate([0.9 * 1.5 ** -np.arange(12.0), 0.005 * 2.5 ** -np.arange(4.0)])


def _weights_around(bet: float, spread: float, floor: float) -> Floats:
    weights = np.exp(-0.5 * (np.log(_BETS / bet) / spread) ** 2) + floor
    return weights * ((1 - 1e-9) / weights.sum())


_WEIGHTS = _weights_around(0.3, 0.9, 0.03)
LEAST_DELTA = 1e-200
_PRIOR_SCORES = 10
"""The normal mixture's bets are best at some ten times so many scores."""


class Evidence(Protocol):
    """Scores are as kernels see them. A bound fails with chance 1 / its threshold at most."""

    def counts(self) -> Ints:
        """An arm's bounds change only when its count does."""

    def bounds(
        self, arms: Ints, lower_thresholds: Floats, upper_thresholds: Floats
    ) -> tuple[Floats, Floats]:
        """Of these arms. The thresholds are those of all arms."""

    def estimates(self) -> Floats:
        """NaN for an arm with no score."""


class PairedEvidence(Evidence, Protocol):
    exact: dict[int, float]
    """The means of the arms that are scored on the whole of a test set."""

    def differences(self, first: int, second: int, *, are_independent: bool) -> Evidence:
        """One arm: the first's scores less the second's, moved from [-1, 1] to [0, 1]."""


class Intervals(NamedTuple):
    lows: Floats
    highs: Floats


class Standing(NamedTuple):
    """In signed scores: the user's units, with their sign changed if lower is better."""

    lows: Floats
    highs: Floats
    means: Floats
    """Estimates, which prove nothing."""
    rounding: float
    """Differences up to this count as none."""


class BoundsCache:
    """Reads evidence at fixed thresholds, and works only on the arms that have changed."""

    def __init__(
        self, evidence: Evidence, scale: Scale, lower_thresholds: Floats, upper_thresholds: Floats
    ) -> None:
        self._evidence, self._scale, self.thresholds = (
            evidence,
            scale,
            (lower_thresholds, upper_thresholds),
        )
        self._counts = np.full(len(lower_thresholds), -1)
        self._lows, self._highs = np.zeros((2, len(lower_thresholds)))

    def read(self, estimates: Floats | None = None) -> Standing:
        counts, scale = self._evidence.counts(), self._scale
        arms, self._counts = np.flatnonzero(counts != self._counts), counts
        self._lows[arms], self._highs[arms] = self._evidence.bounds(arms, *self.thresholds)
        means = self._evidence.estimates() if estimates is None else estimates
        means = np.minimum(np.maximum(means, self._lows), self._highs)
        lows, highs, means = (to_signed(scale, each) for each in (self._lows, self._highs, means))
        return Standing(lows, highs, means, rounding_of(scale, means))


def rounding_of(scale: Scale, means: Floats) -> float:
    return 1e-12 * scale.width + 2e-15 * float(np.fmax.reduce(abs(means), initial=abs(scale.low)))


def to_signed(scale: Scale, units: Floats) -> Floats:
    return units * scale.width + _least_signed(scale)


def to_units(scale: Scale, signed: Floats) -> Floats:
    return (signed - _least_signed(scale)) / scale.width


def _least_signed(scale: Scale) -> float:
    return -scale.low - scale.width if scale.flipped else scale.low


def joint_intervals(evidence: Evidence, scale: Scale, thresholds: Floats) -> Intervals:
    """In the user's units."""
    lows, highs, *_ = BoundsCache(evidence, scale, thresholds, thresholds).read()
    return Intervals(0 - highs, 0 - lows) if scale.flipped else Intervals(lows, highs)


def check_delta(delta: float) -> None:
    if delta < LEAST_DELTA:
        raise InputError(f"delta={delta:g} is too small for the wealth to hold")


class Rows:
    """Each arm's scores in a random order, as far as they have come. NaN is an unknown score.

    With a `test_set`, they are drawn from so many items, none twice; otherwise independently.
    Unbounded ones are sub-Gaussian with this `sigma`.
    """

    def __init__(
        self, rows: Sequence[Sequence[float] | Floats], test_set: int, sigma: float | None
    ) -> None:
        self.rows, self.test_set, self._sigma = rows, test_set, sigma
        self.exact: dict[int, float] = {}
        self.stand_ins = collections.defaultdict[int, list[int]](list)
        """By arm, the turns whose scores stand in for failures. Those never narrow a bound."""
        self.margin, self._weights = 0.0, _WEIGHTS
        """If these scores serve one comparison alone: its margin, which the bets may suit."""

    def counts(self) -> Ints:
        counts = np.array(list(map(len, self.rows)), np.int64)
        counts[list(self.exact)] += 1
        return counts

    def bounds(
        self, arms: Ints, lower_thresholds: Floats, upper_thresholds: Floats
    ) -> tuple[Floats, Floats]:
        lows, highs = np.empty((2, len(arms)))
        for place, arm in enumerate(arms.tolist()):
            workers.checkpoint()
            if arm in self.exact:
                lows[place] = highs[place] = self.exact[arm]
            else:
                row = np.array(self.rows[arm], float)
                failed = np.zeros(len(row), bool)
                failed[[turn for turn in self.stand_ins.get(arm, ()) if turn < len(row)]] = True
                lows[place] = self._least_mean(row, failed, lower_thresholds[arm])
                highs[place] = 1 - self._least_mean(1 - row, failed, upper_thresholds[arm])
        return lows, highs

    def _least_mean(self, row: Floats, failed: Flags, threshold: float) -> float:
        if self._sigma is None:
            wealths = np.empty(len(_BETS))
            return least_mean(row, failed, self.test_set, threshold, _BETS, self._weights, wealths)
        # Robbins's normal mixture. The running sums are NaN from an unknown score on.
        counts = np.arange(1.0, len(row) + 1)
        spreads = counts + _PRIOR_SCORES
        radii = np.sqrt(spreads * (np.log(spreads / _PRIOR_SCORES) + 2 * math.log(threshold)))
        level, kept = np.inf, np.ones(len(row), bool)
        while True:  # a stand-in above the level is left out, which may lower the level past more
            with np.errstate(divide="ignore"):
                levels = ((row * kept).cumsum() - self._sigma * radii) / kept.cumsum()
            level = min(level, float(np.fmax.reduce(levels, initial=-np.inf)))
            if not (helps := failed & kept & (row > level)).any():
                return level
            kept &= ~helps

    def estimates(self) -> Floats:
        return self.moments()[0]

    def moments(self) -> tuple[Floats, Floats]:
        """Each row's mean, and its variance as if it had one more score, a wild one."""
        counts = np.array(list(map(len, self.rows)))
        owners, scores = np.repeat(np.arange(len(counts)), counts), np.concatenate(self.rows)
        owners, scores = owners[~np.isnan(scores)], scores[~np.isnan(scores)]
        counts = np.bincount(owners, minlength=len(counts))
        means = np.bincount(owners, scores, len(counts)) / np.where(counts, counts, np.nan)
        squares = np.bincount(owners, (scores - means[owners]) ** 2, len(counts))
        variances = (squares + 0.25) / (counts + 1)
        means[list(self.exact)] = list(self.exact.values())
        return means, variances if self._sigma is None else np.full(len(counts), self._sigma**2)

    def paired_estimates(self, means: Floats) -> Floats:
        """Each estimate, moved by how much harder its items were than the longest row's."""
        counts = np.array(list(map(len, self.rows)))
        longest = int(counts.argmax())
        surprises = np.nan_to_num(np.array(self.rows[longest]) - means[longest])
        shifts = np.append(0, surprises.cumsum())[counts] / np.maximum(1, counts)
        shifts[list(self.exact)] = 0
        return means - shifts

    def differences(self, first: int, second: int, *, are_independent: bool) -> "Rows":
        pairs = min(len(self.rows[first]), len(self.rows[second]))
        own, other = (np.array(self.rows[arm][:pairs], float) for arm in (first, second))
        sigma = self._sigma and self._sigma / math.sqrt(1 + are_independent)
        rows = Rows([(own - other + 1) / 2], self.test_set, sigma)
        rows.stand_ins[0] = [*self.stand_ins[first], *self.stand_ins[second]]
        if self.margin:  # equal arms are the dearest, and their best bet is the margin / variance
            rows._weights = 0.2 * _WEIGHTS + 0.8 * _weights_around(4 * self.margin, 0.45, 1e-6)
        if first in self.exact and second in self.exact:
            rows.exact[0] = (self.exact[first] - self.exact[second] + 1) / 2
        return rows


def rows_for(scale: Scale, rows: Sequence[Sequence[float] | Floats]) -> Rows:
    """For scores that are drawn as the scale says."""
    test_set = 0 if scale.population else scale.n_items or 0
    return Rows(rows, test_set, None) if scale.bounded else Rows(rows, 0, 0.5)
