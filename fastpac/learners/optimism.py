"""What the runs of R-max and MBIE share."""

from typing import Any

from fastpac.learners.learner import epsilon_of
from fastpac.learners.observations import certify_policy, verdict
from fastpac.learners.plans import new_estimates, new_plan
from fastpac.learners.trajectory import OnlineRun
from fastpac.mdps.mdp import MDP
from fastpac_kernels.learners.optimism import Optimist


class OptimisticRun(OnlineRun):
    can_move = True
    state: Optimist

    def start_optimistic(self, bonus: float) -> None:
        layout, gamma = self.layout, self.learner.gamma
        lowest, highest = layout.value_range(gamma)
        highest += bonus / (1 - gamma)
        # Plans are solved to a hundredth of epsilon, but never to below rounding.
        tolerance = max(
            (1 - gamma) * epsilon_of(self.learner, layout) / 100, 1e-12 * (highest - lowest)
        )
        plan = new_plan(layout, gamma, highest, paid=True, absolute=tolerance)
        self.state = Optimist(new_estimates(layout), plan)

    def conclude(self, model: MDP, with_certificate: bool) -> dict[str, Any]:
        learner, plan = self.learner, self.state.plan
        certificate = certify_policy(learner, self.task, self.trajectory, plan.choice)
        reason = verdict(self.ending, certificate, epsilon_of(learner, self.layout))
        return {
            "policy": self.layout.policy(plan.choice),
            "values": plan.values[:-1].copy(),
            "certificate": certificate,
            "stop_reason": "loose" if reason == "budget" else reason,
            "m_known": getattr(learner, "m_known", None),
        }
