"""R-max and MBIE, the learners that E3 is usually compared to."""

from dataclasses import dataclass
from typing import Any

from fastpac.core import checks
from fastpac.core.errors import InputError
from fastpac.learning.learner import Learner
from fastpac.learning.setting import Setting
from fastpac.online.brain import Brain, new_plan, verdict
from fastpac.online.learner import OnlineLearner
from fastpac_kernels.online import optimists as kernels
from fastpac_kernels.online.driver import Decide


@dataclass(frozen=True, kw_only=True)
class RMax(OnlineLearner):
    """Brafman and Tennenholtz's R-max: a pair is worth the most until tried `m_known` times.

    It runs for `max_samples` steps, and is certified only if its certificate then proves `epsilon`
    at the start.

    Examples
    --------
    >>> fp.RMax(gamma=0.95, m_known=16).run(fp.models.river_swim(), seed=0, max_samples=5000).policy
    array([1, 1, 1, 1, 1, 1])
    """

    m_known: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.store(self, m_known=checks.whole("m_known", self.m_known, most=2**53))

    def _brain(self, setting: Setting, budget: int | None) -> Brain:
        return _Optimist(self, kernels.decide_r_max, setting, budget, 0, m_known=self.m_known)


@dataclass(frozen=True, kw_only=True)
class MBIE(OnlineLearner):
    """Strehl and Littman's MBIE-EB: after n tries, a reward counts `bonus` R / sqrt(n) higher.

    R is the range of the rewards. It runs for `max_samples` steps, and is certified only if its
    certificate then proves `epsilon` at the start.

    Examples
    --------
    >>> fp.MBIE(gamma=0.95).run(fp.models.river_swim(), seed=0, max_samples=5000).policy
    array([1, 1, 1, 1, 1, 1])
    """

    bonus: float = 0.4

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.store(self, bonus=checks.positive("bonus", self.bonus, or_zero=True))
        if self.bonus > 1e9:
            raise InputError(
                f"bonus is a share of the rewards' range, so {self.bonus:g} is too large"
            )

    def _brain(self, setting: Setting, budget: int | None) -> Brain:
        low, high = setting.layout.reward_range
        bonus = self.bonus * (high - low)
        return _Optimist(self, kernels.decide_mbie, setting, budget, bonus, learns_always=1)


class _Optimist(Brain):
    def __init__(
        self,
        learner: Learner,
        decide: Decide,
        setting: Setting,
        budget: int | None,
        bonus: float,
        **constants: float,
    ) -> None:
        self._learner, self.decide, gamma = learner, decide, learner.gamma
        lowest, highest = setting.layout.value_range(gamma)
        highest += bonus / (1 - gamma)
        # Plans are solved to a hundredth of epsilon, but never to below rounding.
        tolerance = max(
            (1 - gamma) * learner._epsilon(setting.layout) / 100, 1e-12 * (highest - lowest)
        )
        plan = new_plan(setting.layout, highest, paid=True, absolute=tolerance)
        super().__init__(setting, budget, plan, exploit=None, gamma=gamma, bonus=bonus, **constants)

    def conclude(self, ending: str, with_certificate: bool) -> dict[str, Any]:
        learner, plan = self._learner, self.agent.explore
        certificate = self.certify(learner.gamma, learner.delta, plan.choice)
        reason = verdict(ending, certificate, learner._epsilon(self.layout))
        return {
            "policy": self.layout.policy(plan.choice),
            "values": plan.values[:-1].copy(),
            "certificate": certificate,
            "stop_reason": "loose" if reason == "budget" else reason,
            "m_known": getattr(learner, "m_known", None),
        }
