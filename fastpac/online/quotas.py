"""`CertifiedLearner` along a trajectory: each round it travels to the pairs that it wants."""

import copy
from typing import Any

import numpy as np

from fastpac.learning.adaptive import next_batch
from fastpac.learning.certificate import Prover
from fastpac.learning.learner import Learner
from fastpac.learning.setting import Setting
from fastpac.online.brain import Brain, new_plan, verdict
from fastpac_kernels.learning.certificate import Evidence
from fastpac_kernels.online import optimists as kernels
from fastpac_kernels.online.agent import Plan

_FIRST_TRIES = 4
_SHORTEST_ROUND = 100


class QuotaBrain(Brain):
    decide = staticmethod(kernels.decide_by_quota)

    def __init__(self, learner: Learner, setting: Setting, budget: int | None) -> None:
        self._learner, self.layout = learner, setting.layout
        self._epsilon = learner._epsilon(self.layout)
        self._prover = Prover(self.layout, learner.gamma, learner.delta)
        # Travel needs a discount of its own: a short-sighted learner must still get back.
        gamma = min(max(learner.gamma, 0.95), 0.995)
        super().__init__(
            setting, budget, self._new_plan(gamma), gamma=gamma, learns_always=1, threshold=1e-3
        )
        self.agent.quotas[:] = _FIRST_TRIES
        self._schedule(2.0)

    def _new_plan(self, gamma: float) -> Plan:
        return new_plan(
            self.layout, 1, paid=False, absolute=1e-4 * (1 - gamma), relative=(1 - gamma) / 4
        )

    def _schedule(self, growth: float) -> None:
        steps = int(self.status["steps"])
        self.status["round_least"] = steps + _SHORTEST_ROUND + steps // 100
        self.status["round_end"] = steps + 10 * _SHORTEST_ROUND + int(steps * (growth - 1))

    def _gap(self, prover: Prover) -> tuple[float, Evidence]:
        evidence = prover.update(self.seen, 5e-3)
        prover.history[int(self.status["steps"])] = gap = self.gap_at_start(prover, evidence)
        return gap, evidence

    def next_round(self) -> bool:
        gap, evidence = self._gap(self._prover)
        if gap <= self._epsilon:
            return False
        layout, agent, excess = self.layout, self.agent, gap / self._epsilon
        starts = self._start_shares(self.seen)
        assert starts is not None
        wanted = next_batch(layout, evidence, self._prover, self._learner.gamma, starts, excess)
        tries = agent.model.visits[:-1]
        # Part of the gap is doubt about the starts themselves, which only more episodes remove.
        if self.start is None and gap - starts @ self._prover.gaps > gap / 2:
            wanted = np.maximum(wanted, (starts[layout.pair_states] > 0) * np.ceil(tries / 4))
        agent.quotas[:] = np.maximum(tries + wanted, 1)
        agent.modelled[:] = tries >= agent.quotas
        plan = self._new_plan(float(self.status["gamma"]))
        visited = np.unique(layout.pair_states[tries > 0])
        plan.queue[: len(visited)] = visited
        plan.queued[visited] = True
        plan.status["size"] = len(visited)
        self.agent = agent._replace(explore=plan)
        self._schedule(min(1.5, max(1.05, excess)))
        return True

    def conclude(self, ending: str, with_certificate: bool) -> dict[str, Any]:
        prover = copy.deepcopy(self._prover)  # looking must not change the run
        certificate = prover.certificate(self._gap(prover)[0])
        return {
            "policy": self.layout.policy(prover.bounds.choice),
            "values": (certificate.lower + certificate.upper) / 2,
            "certificate": certificate,
            "stop_reason": verdict(ending, certificate, self._epsilon),
        }
