"""What the algorithms that decide after every score share."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastpac.bandits.algorithm import BanditAlgorithm
from fastpac.bandits.scale import CALLED_ROUNDS, Scale
from fastpac.core import checks
from fastpac.core.counts import log_ratio
from fastpac_kernels.bandits.likelihood import Rule

MAX_ADAPTIVE_ARMS = 10**5


@dataclass(frozen=True, kw_only=True)
class Thresholded(BanditAlgorithm):
    """It can stop at the threshold of published experiments, which has no proof."""

    threshold: str = "proved"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.one_of("threshold", self.threshold, ("proved", "heuristic"))

    def _proof_applies(self, means: NDArray[np.float64] | None) -> bool:
        return self.threshold == "proved"


def max_pulls(algorithm: BanditAlgorithm, scale: Scale, budget: int | None) -> int:
    """The most pulls of one arm. It refuses more arms than such an algorithm can take."""
    checks.whole("the number of arms", scale.n_arms, most=MAX_ADAPTIVE_ARMS)
    return CALLED_ROUNDS if algorithm.epsilon == 0 and budget is None else 2**53


def likelihood_rule(algorithm: Thresholded, scale: Scale, budget: int | None) -> Rule:
    checks.whole("the number of arms", scale.n_arms, most=10**4)
    heuristic = algorithm.threshold == "heuristic"
    return Rule(
        epsilon=scale.unit_epsilon(algorithm.epsilon),
        log_goal=log_ratio(1 if heuristic else max(1, scale.n_arms - 1), algorithm.delta),
        max_pulls=max_pulls(algorithm, scale, budget),
        heuristic=heuristic,
        gaussian=not scale.bounded,
    )
