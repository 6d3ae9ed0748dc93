"""Families of Bernoulli arms, for studies that vary their number or their gaps."""

import numpy as np
from numpy.typing import NDArray

from fastpac.bandits.arms.parametric import BernoulliArms, GaussianArms
from fastpac.bandits.scale import MAX_ARMS
from fastpac.core import checks, registry, seeds
from fastpac.core.errors import InputError


@registry.register(registry.ARMS, "one-ahead")
def one_ahead(n_arms: int, gap: float, best: float = 0.5) -> BernoulliArms:
    """The best arm comes last, so that breaking ties by order does not favour it."""
    best, gap = checks.number("best", best), checks.positive("gap", gap, or_zero=True)
    if not gap <= best <= 1:
        raise InputError(f"best must lie between gap and 1, but is {best:g} where gap is {gap:g}")
    means = np.full(checks.whole("n_arms", n_arms, most=MAX_ARMS), best - gap)
    means[-1] = best
    return BernoulliArms(means)


@registry.register(registry.ARMS, "evenly-spaced")
def evenly_spaced(n_arms: int, low: float = 0.1, high: float = 0.9) -> BernoulliArms:
    ends = checks.number("low", low), checks.number("high", high)
    return BernoulliArms(np.linspace(*ends, checks.whole("n_arms", n_arms, most=MAX_ARMS)))


@registry.register(registry.ARMS, "random-bernoulli")
def random_bernoulli(
    n_arms: int, low: float = 0.0, high: float = 1.0, *, seed: seeds.Seed = 0
) -> BernoulliArms:
    return BernoulliArms(_uniform_means(n_arms, low, high, seed))


@registry.register(registry.ARMS, "random-gaussian")
def random_gaussian(
    n_arms: int, low: float = 0.0, high: float = 1.0, sigma: float = 1.0, *, seed: seeds.Seed = 0
) -> GaussianArms:
    return GaussianArms(_uniform_means(n_arms, low, high, seed), sigma)


def _uniform_means(n_arms: int, low: float, high: float, seed: seeds.Seed) -> NDArray[np.float64]:
    ends = checks.interval("low and high", (low, high))
    rng = np.random.default_rng(seeds.resolve(seed))
    return rng.uniform(*ends, checks.whole("n_arms", n_arms, most=MAX_ARMS))
