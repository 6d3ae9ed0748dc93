"""E3's explicit constants, for rewards that span 1."""

import math
from dataclasses import dataclass

from fastpac.core.counts import hoeffding_count, log_ratio


def known_count(
    n_outcomes: int,
    n_pairs: int,
    distance: float,
    delta: float,
    variance: float | None,
    n_groups: int,
) -> int:
    """Tries that put every pair's transitions and mean reward within `distance`, but for delta / 3.

    The distance of transitions is total variation (Weissman et al.). With a `variance`, the reward
    is a median of means, each of which Chebyshev's inequality puts within reach 3 times in 4.
    """
    union = n_outcomes * math.log(2) + log_ratio((3 if variance is None else 6) * n_pairs, delta)
    tries = hoeffding_count(union / 2, distance)
    return (
        tries
        if variance is None
        else max(tries, n_groups * hoeffding_count(4 * variance, distance))
    )


def group_count(n_pairs: int, delta: float) -> int:
    return math.ceil(8 * log_ratio(6 * n_pairs, delta))


def idle_steps(tries: int, horizon: int, share: float, delta: float) -> int:
    """W: the steps spent wandering or exploring, but for delta / 3.

    `tries` is the wandering in all, and each attempt leads to some with chance `share` / 8.
    """
    return tries + horizon * math.ceil(16 / share) * (tries + math.ceil(log_ratio(3, delta)))


@dataclass(frozen=True)
class DiscountedPlanning:
    """How exactly the exploration plan is solved, for epsilon as a `share` of the values' range.

    A value may exceed its backup by `relative` of itself, so the plan is as good as it claims at a
    discount a quarter nearer to 1. There the model errs by at most epsilon / 3, while `absolute`
    and the horizon cost epsilon / 48 each. From a claim of epsilon / 2 that leaves epsilon / 8.
    """

    gamma: float
    share: float

    @property
    def _nearer(self) -> float:
        return 1 - 0.75 * (1 - self.gamma)

    @property
    def relative(self) -> float:
        return 1 - self.gamma / self._nearer if self.gamma else 0.0

    @property
    def absolute(self) -> float:
        return (1 - self._nearer) * (1 - self.relative) * self.share / 50

    @property
    def horizon(self) -> int:
        return max(1, math.ceil(math.log(self.share / 50) / math.log(self._nearer)))
