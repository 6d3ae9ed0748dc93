"""Track-and-Stop."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fastpac.bandits.adaptive import max_pulls
from fastpac.bandits.algorithm import BanditAlgorithm
from fastpac.bandits.program import Program
from fastpac.bandits.scale import Scale
from fastpac.core import checks, registry
from fastpac.core.counts import log_ratio
from fastpac_kernels.bandits import track_and_stop


@registry.register(registry.BANDIT, "track-and-stop")
@dataclass(frozen=True, kw_only=True)
class TrackAndStop(BanditAlgorithm):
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
        heuristic, limit = self.threshold == "heuristic", max_pulls(self, scale, budget)
        params = track_and_stop.Params(
            epsilon=scale.unit_epsilon(self.epsilon),
            log_goal=log_ratio(1 if heuristic else max(1, scale.n_arms - 1), self.delta),
            max_pulls=limit,
            heuristic=heuristic,
        )
        return Program(track_and_stop, params, strict_order=True)
