"""KL-LUCB."""

from dataclasses import dataclass

from fastpac.bandits.adaptive import max_pulls
from fastpac.bandits.algorithm import BanditAlgorithm
from fastpac.bandits.program import Program
from fastpac.bandits.scale import Scale
from fastpac.core import registry
from fastpac.core.counts import log_ratio
from fastpac_kernels.bandits import kl_lucb


@registry.register(registry.BANDIT, "kl-lucb")
@dataclass(frozen=True, kw_only=True)
class KLLUCB(BanditAlgorithm):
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
        params = kl_lucb.Params(
            epsilon=scale.unit_epsilon(self.epsilon),
            log_goal=log_ratio(scale.n_arms, self.delta),
            max_pulls=max_pulls(self, scale, budget),
        )
        return Program(kl_lucb, params)
