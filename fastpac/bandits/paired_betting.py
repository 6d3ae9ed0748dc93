"""Paired betting."""

import math
from dataclasses import dataclass

import numpy as np

from fastpac.bandits.algorithm import BanditAlgorithm, max_pulls
from fastpac.bandits.arms.scale import Scale
from fastpac.bandits.running.kernel_spec import KernelSpec
from fastpac.core import registry
from fastpac.core.arrays import Floats
from fastpac.core.counts import log_ratio
from fastpac.core.errors import InputError
from fastpac_kernels.bandits import paired_betting


@registry.register(registry.BANDIT, "paired-betting")
@dataclass(frozen=True, kw_only=True)
class PairedBetting(BanditAlgorithm, stored_as="PairedBetting"):
    """The leader bets, on one pair of scores after another, that it is near each rival.

    With probability at least 1 - `delta` the arm is within `epsilon` of the best: a worse one's
    wealth against the best is a supermartingale, which Ville's inequality keeps below the threshold
    of (n - 1) / `delta`. It takes Gaussian arms or any bounded scores, gains where those vary
    little, and is the one algorithm that scores all candidates on the same `items`.

    Examples
    --------
    >>> result = fp.PairedBetting().run(fp.BernoulliArms([0.3, 0.6, 0.4]), seed=0)
    >>> result.arm, result.certified, result.samples < 1000
    (1, True, True)
    """

    proof = "Ville's inequality on a mixture of bets; see the manual"
    sub_gaussian = True
    _shares_items = True

    def _kernel_spec(self, scale: Scale, budget: int | None) -> KernelSpec:
        epsilon, limit = scale.unit_epsilon(self.epsilon), max_pulls(self, scale, budget)
        bets, weights = mixture_of_bets(epsilon, shared=scale.n_items is not None)
        if not scale.bounded:  # there a bet cannot be lost outright, so it may pass 1
            bets, weights = np.append([4.0, 2.0], bets), np.append([0.01, 0.02], 0.97 * weights)
        # Among many arms, two of the leader's scores for each of a rival's pay for themselves.
        ratio = 2 if scale.n_items is None and not scale.population and scale.n_arms >= 8 else 1
        threshold = math.exp(min(700, log_ratio(max(1, scale.n_arms - 1), self.delta)))
        if threshold > 1e290:
            raise InputError(
                f"delta={self.delta:g} is too small for PairedBetting's wealth to hold"
            )
        params = paired_betting.Params(
            epsilon=epsilon,
            threshold=threshold,
            max_pulls=scale.n_items or limit,
            test_set=0 if scale.population else scale.n_items or 0,
            ratio=ratio,
            bets=bets,
            weights=weights,
            variance=0.0 if scale.bounded else (1 + 1 / ratio) / 4,
        )
        return KernelSpec(paired_betting, params)


def mixture_of_bets(epsilon: float, *, shared: bool) -> tuple[Floats, Floats]:
    """Bets down to epsilon, or to the least gap that can be resolved, and weights that sum to 1.

    The best bet is about (gap + epsilon) / variance. Most weight goes where that usually lies,
    which is higher when shared items take out their own variance; the tails cover the rest.
    """
    bets = np.concatenate([0.9 * 1.5 ** -np.arange(12.0), 0.005 * 2.5 ** -np.arange(20.0)])
    bets = bets[: np.count_nonzero(bets > epsilon) + 1]
    centre, spread = (0.6, 0.6) if shared else (0.15, 0.65)
    weights = np.exp(-0.5 * (np.log(bets / centre) / spread) ** 2) + 0.04 / np.arange(
        1, len(bets) + 1
    )
    return bets, weights / weights.sum() * (1 - 1e-9)
