"""The runs of learners that always hold a policy, and leave the proof to its certificate."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.learners.learner import epsilon_of
from fastpac.learners.observations import certify_policy, verdict
from fastpac.learners.trajectory import OnlineRun
from fastpac.mdps.mdp import MDP
from fastpac_kernels.learners.trajectory import write_policy


class GreedyRun(OnlineRun):
    """It never halts or asks for a round, so whole batches of such runs can stay in a kernel."""

    @abstractmethod
    def held(self) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
        """The arrays in which the kernel keeps each state's pair, and its value."""

    def _choice(self) -> NDArray[np.uint32]:
        choice = np.empty(self.layout.n_states, np.uint32)
        write_policy(self.trajectory, self.held()[0], choice)
        return choice

    def policy_now(self) -> NDArray[np.int64]:
        return self.layout.policy(self._choice())

    def conclude(self, model: MDP, with_certificate: bool) -> dict[str, Any]:
        learner, choice = self.learner, self._choice()
        certificate = certify_policy(learner, self.task, self.trajectory, choice)
        reason = verdict(self.ending, certificate, epsilon_of(learner, self.layout))
        return {
            "policy": self.layout.policy(choice),
            "values": self.held()[1][:-1].copy(),
            "certificate": certificate,
            "stop_reason": "loose" if reason == "budget" else reason,
            "m_known": getattr(learner, "m_known", None),
        }
