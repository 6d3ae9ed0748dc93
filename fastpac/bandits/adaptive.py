"""The algorithms that decide after every score, for bounded scores."""

import math
from dataclasses import dataclass
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from fastpac.bandits.algorithm import BanditAlgorithm
from fastpac.bandits.machine import Program
from fastpac.bandits.scale import CALLED_ROUNDS, Scale
from fastpac.core import checks
from fastpac.core.counts import log_ratio
from fastpac.core.errors import InputError
from fastpac_kernels.bandits import betting, kl_lucb, track_and_stop

MAX_ADAPTIVE_ARMS = 10**5


@dataclass(frozen=True, kw_only=True)
class _Adaptive(BanditAlgorithm):
    def _limit(self, scale: Scale, budget: int | None) -> float:
        """The most pulls of one arm."""
        if not scale.bounded:
            raise InputError(
                f"{type(self).__name__} needs bounded scores, which Gaussian ones are not"
            )
        checks.whole("the number of arms", scale.n_arms, most=MAX_ADAPTIVE_ARMS)
        return CALLED_ROUNDS if self.epsilon == 0 and budget is None else 2.0**53


def _program(
    kernels: ModuleType, memory: int, *settings: float, strict_order: bool = False
) -> Program:
    return Program(
        kernels.advance,
        settings=np.array(settings, float),
        memory=memory,
        singles=kernels,
        strict_order=strict_order,
    )


@dataclass(frozen=True, kw_only=True)
class PairedBetting(_Adaptive):
    """The leader bets, on one pair of scores after another, that it is near each rival.

    With probability at least 1 - `delta` the arm is within `epsilon` of the best: a worse one's
    wealth against the best is a supermartingale, which Ville's inequality keeps below the goal of
    (n - 1) / `delta`. It takes any bounded scores, gains from low variance, and is the one
    algorithm that scores all candidates on the same `items`.

    Examples
    --------
    >>> result = fp.PairedBetting().run(fp.BernoulliArms([0.3, 0.6, 0.4]), seed=0)
    >>> result.arm, result.certified, result.samples < 1000
    (1, True, True)
    """

    proof = "Ville's inequality on a mixture of bets; see the manual"
    _shares_items = True

    def _program(self, scale: Scale, budget: int | None) -> Program:
        epsilon, limit = scale.unit_epsilon(self.epsilon), self._limit(scale, budget)
        bets, weights = _bets(epsilon, shared=scale.n_items is not None)
        # Among many arms, two of the leader's scores for each of a rival's pay for themselves.
        ratio = 2 if scale.n_items is None and scale.n_arms >= 8 else 1
        goal = math.exp(min(700, log_ratio(max(1, scale.n_arms - 1), self.delta)))
        if goal > 1e290:
            raise InputError(
                f"delta={self.delta:g} is too small for PairedBetting's wealth to hold"
            )
        test_set = 0 if scale.population else scale.n_items or 0
        settings = epsilon, goal, scale.n_items or limit, test_set, ratio, *bets, *weights
        return _program(betting, betting.memory(scale.n_arms, len(bets)), *settings)


def _bets(epsilon: float, *, shared: bool) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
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


@dataclass(frozen=True, kw_only=True)
class KLLUCB(_Adaptive):
    """Kaufmann and Kalyanakrishnan's KL-LUCB, with intervals from a Jeffreys mixture.

    All its intervals hold at all times with probability at least 1 - `delta`, by Ville's
    inequality; it stops when they put the leader within `epsilon` of every rival.

    Examples
    --------
    >>> fp.KLLUCB(epsilon=0.05).run(fp.BernoulliArms([0.3, 0.6, 0.4]), seed=0).arm
    1
    """

    proof = "Ville's inequality on Jeffreys mixtures; see the manual"

    def _program(self, scale: Scale, budget: int | None) -> Program:
        settings = scale.unit_epsilon(self.epsilon), log_ratio(scale.n_arms, self.delta)
        return _program(
            kl_lucb, kl_lucb.memory(scale.n_arms), *settings, self._limit(scale, budget)
        )


@dataclass(frozen=True, kw_only=True)
class TrackAndStop(_Adaptive):
    """Garivier and Kaufmann's Track-and-Stop, with D-tracking.

    With probability at least 1 - `delta` the arm is within `epsilon` of the best, by Ville's
    inequality on a product of Jeffreys mixtures. `threshold="heuristic"` stops at the
    ln((1 + ln t) / delta) of their experiments instead, which has no proof and is not certified.

    Examples
    --------
    >>> fp.TrackAndStop().run(fp.BernoulliArms([0.3, 0.6, 0.4]), seed=0).arm
    1
    """

    threshold: str = "proved"

    proof = "Ville's inequality on a product of Jeffreys mixtures; see the manual"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.one_of("threshold", self.threshold, ("proved", "heuristic"))

    def _proof_applies(self, means: NDArray[np.float64] | None) -> bool:
        return self.threshold == "proved"

    def _program(self, scale: Scale, budget: int | None) -> Program:
        checks.whole("the number of arms", scale.n_arms, most=10**4)
        heuristic, limit = self.threshold == "heuristic", self._limit(scale, budget)
        goal = log_ratio(1 if heuristic else max(1, scale.n_arms - 1), self.delta)
        settings = scale.unit_epsilon(self.epsilon), goal, limit, heuristic
        return _program(
            track_and_stop, track_and_stop.memory(scale.n_arms), *settings, strict_order=True
        )
