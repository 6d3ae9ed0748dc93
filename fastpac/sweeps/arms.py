"""The arms that a study can name."""

import numpy as np

from fastpac.bandits.arms import BernoulliArms, GaussianArms
from fastpac.bandits.finite_arms import CategoricalArms
from fastpac.bandits.scale import MAX_ARMS
from fastpac.bandits.scores import read_scores
from fastpac.core import checks
from fastpac.core.errors import InputError
from fastpac.core.makers import Maker


def one_ahead(n_arms: int, gap: float, best: float = 0.5) -> BernoulliArms:
    """The best arm comes last, so that breaking ties by order does not favour it."""
    best, gap = checks.number("best", best), checks.positive("gap", gap, or_zero=True)
    if not gap <= best <= 1:
        raise InputError(f"best must lie between gap and 1, but is {best:g} where gap is {gap:g}")
    means = np.full(checks.whole("n_arms", n_arms, most=MAX_ARMS), best - gap)
    means[-1] = best
    return BernoulliArms(means)


def evenly_spaced(n_arms: int, low: float = 0.1, high: float = 0.9) -> BernoulliArms:
    ends = checks.number("low", low), checks.number("high", high)
    return BernoulliArms(np.linspace(*ends, checks.whole("n_arms", n_arms, most=MAX_ARMS)))


ARMS: dict[str, Maker] = {
    "bernoulli": BernoulliArms,
    "gaussian": GaussianArms,
    "categorical": CategoricalArms,
    "scores": read_scores,
    "one-ahead": one_ahead,
    "evenly-spaced": evenly_spaced,
}
