"""What independent samples of fixed sizes prove: no pairing, and no bound that holds at all times.

The manual's page on tables of scores has the proofs.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastpac.core.arrays import Floats, Ints

_EXACT_SHARE = 0.75
"""Of the risk. The scores decide which bound is used, so the two must share it."""
_CELLS, _BINS, _HALVINGS = 50, 150, 14


class Sample(NamedTuple):
    size: int
    mean: float
    is_binary: bool
    surprise: float
    """The squared distances of the scores, in a random order, from the means before them."""

    @classmethod
    def of(cls, rows: Sequence[Floats], rng: np.random.Generator) -> list["Sample"]:
        if all(((row == 0) | (row == 1)).all() for row in rows):
            return [cls(len(row), float(row.mean()), True, math.nan) for row in rows]
        samples = []
        for row in map(rng.permutation, rows):
            guesses = (0.5 + row.cumsum() - row) / np.arange(1, len(row) + 1)
            samples.append(cls(len(row), float(row.mean()), False, ((row - guesses) ** 2).sum()))
        return samples

    @property
    def mirrored(self) -> "Sample":
        return self._replace(mean=1 - self.mean)


class Samples:
    """Evidence in which each arm's mean is the average of those of one or two samples.

    Scores are `bounded` by 0 and 1, or else 1/2-sub-Gaussian. Of some `only_sums` are known.
    """

    def __init__(
        self, arms: Sequence[tuple[Sample, ...]], *, only_sums: bool, bounded: bool
    ) -> None:
        self._arms, self._only_sums, self._bounded = arms, only_sums, bounded
        self.exact: dict[int, float] = {}

    def counts(self) -> Ints:
        return np.array([samples[0].size for samples in self._arms])

    def estimates(self) -> Floats:
        return np.array([np.mean([each.mean for each in samples]) for samples in self._arms])

    def bounds(
        self, arms: Ints, lower_thresholds: Floats, upper_thresholds: Floats
    ) -> tuple[Floats, Floats]:
        lows = [self._least_mean(self._arms[arm], lower_thresholds[arm]) for arm in arms]
        mirrors = [tuple(each.mirrored for each in self._arms[arm]) for arm in arms]
        highs = map(self._least_mean, mirrors, upper_thresholds[arms])
        return np.array(lows), 1 - np.array(list(highs))

    def differences(self, first: int, second: int, *, are_independent: bool) -> "Samples":
        """These samples always are independent."""
        (new,), (old,) = self._arms[first], self._arms[second]
        return Samples([(new, old.mirrored)], only_sums=self._only_sums, bounded=self._bounded)

    def _least_mean(self, samples: tuple[Sample, ...], threshold: float) -> float:
        if self._only_sums or not self._bounded:
            least = _by_hoeffding(samples, threshold)
        elif samples[0].is_binary:
            least = _by_counts(samples, _EXACT_SHARE / threshold)
        else:
            least = _by_variances(samples, threshold / (1 - _EXACT_SHARE))
        return (max(0.0, least) if self._bounded else least) / len(samples)


def _by_hoeffding(samples: tuple[Sample, ...], threshold: float) -> float:
    """Like the others, a lower bound on the sum of the true means."""
    radius = math.sqrt(math.log(threshold) * sum(1 / each.size for each in samples) / 2)
    return sum(each.mean for each in samples) - radius


def _by_variances(samples: tuple[Sample, ...], threshold: float) -> float:
    """An empirical Bernstein bound, at the best of stakes that depend on the sizes alone."""
    steps, sizes = np.arange(24.0), np.array([each.size for each in samples])
    stakes = math.sqrt(12 * math.log(2 * threshold) / (1 / sizes).sum()) * 2**steps
    stakes = stakes.clip(max=0.9 * sizes.min())
    bets = stakes[:, None] / sizes
    penalties = (-np.log1p(-bets) - bets) @ [each.surprise for each in samples]
    radii = (np.log(threshold * (steps + 1) * (steps + 2)) + penalties) / stakes
    return float(sum(each.mean for each in samples) - radii.min())


@functools.lru_cache(16)
def _by_counts(samples: tuple[Sample, ...], risk: float) -> float:
    """Clopper and Pearson's bound or, for two samples, Berger and Boos's exact test."""
    first, *_, second = sorted(samples * 2, key=lambda each: each.size)
    if len(samples) == 1:
        return _least_chance(first, risk)
    aside = 0.02 * risk
    chances = np.linspace(
        _least_chance(second, aside), 1 - _least_chance(second.mirrored, aside), _CELLS + 1
    )
    # Each bin of the second count is taken at its top, and each cell of its chance at its worst.
    wins, others = round(first.size * first.mean), round(second.size * second.mean)
    reach = 2.5 * (chances[-1] - chances[0]) / 2 * second.size + 5
    tops = np.linspace(others - reach, others + reach, _BINS).clip(0, second.size).astype(np.int64)
    tops = np.unique(np.append(tops, second.size))
    weights = -np.diff(_at_least(tops + 1, second.size, chances[1:, None]), prepend=1.0)
    needed = wins - first.size * (tops - others) // second.size
    low, high = _by_hoeffding(samples, 1 / risk), first.mean + second.mean
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        tails = _at_least(needed, first.size, (middle - chances[:-1, None]).clip(0, 1))
        is_too_low = (weights * tails).sum(axis=1).max() + 2 * aside <= risk
        low, high = (middle, high) if is_too_low else (low, middle)
    return low


def _least_chance(sample: Sample, risk: float) -> float:
    from scipy.special import betaincinv

    wins = round(sample.size * sample.mean)
    return float(betaincinv(wins, sample.size - wins + 1, risk)) if wins else 0.0


def _at_least(wins: Ints, size: int, chances: Floats) -> Floats:
    """The binomial distribution's upper tail."""
    from scipy.special import betainc

    inside = wins.clip(1, size)
    return np.where(wins == inside, betainc(inside, size - inside + 1, chances), 1.0 * (wins < 1))
