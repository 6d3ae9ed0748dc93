"""The learner that samples until its certificate proves epsilon."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks, registry
from fastpac.core.progress import Progress
from fastpac.learners.allocation import next_batch, sample_until_proved
from fastpac.learners.certificate import Prover
from fastpac.learners.learner import Job, epsilon_of, result_fields
from fastpac.learners.observations import gap_at_start, seen_in, start_of, start_shares, verdict
from fastpac.learners.online import OnlineLearner
from fastpac.learners.oracle import Oracle, World
from fastpac.learners.plans import new_estimates, new_plan
from fastpac.learners.result import LearningResult
from fastpac.learners.task import Task, is_environment
from fastpac.learners.trajectory import OnlineRun
from fastpac.mdps.mdp import MDP
from fastpac_kernels.learners import certified
from fastpac_kernels.learners.certificate import Evidence
from fastpac_kernels.learners.optimism import Optimist
from fastpac_kernels.learners.plans import Plan

_FIRST_TRIES = 4.0
_SHORTEST_ROUND = 100


@registry.register(registry.LEARNER, "certified")
@dataclass(frozen=True, kw_only=True)
class CertifiedLearner(OnlineLearner):
    """Sample where the certificate is loosest, and stop as soon as it proves `epsilon`.

    With probability at least 1 - `delta` the policy is within `epsilon` of optimal at every state.
    The proof is the result's `certificate`, so the samples follow the problem at hand rather than
    the worst case: typically thousands of times fewer than `PhasedQ` takes. The values are the
    middle of the certificate's bounds.

    On a Gymnasium environment, through `start`, or on an MDP with `online=True`, it follows one
    trajectory and proves `epsilon` at the start. That may be impossible, if the start cannot be
    revisited; so without `max_samples` such a run ends at 10^9 steps of an MDP, or 10^7 of an
    environment.

    Examples
    --------
    >>> result = fp.CertifiedLearner(gamma=0.9, epsilon=1).run(fp.models.forest(), seed=0)
    >>> result.policy, result.certified, bool(result.certificate.epsilon.max() <= 1)
    (array([0, 0, 0]), True, True)
    """

    online: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.store(self, online=checks.flag("online", self.online))

    def _kind_of_run(self) -> type[OnlineRun]:
        return _Run

    def _budget(self, task: Task, budget: int | None) -> int | None:
        return budget or (10**9 if task.compiled else 10**7)

    def _job(self, problem: Any, budget: int | None, reward_bounds: Any = None) -> Job:
        if self.online or is_environment(problem):
            return super()._job(problem, budget, reward_bounds)
        world = World(problem, reward_bounds)
        layout, epsilon = world.layout, epsilon_of(self, world.layout)

        def make(seed: int, run: int, bar: Progress, with_certificate: bool) -> LearningResult:
            oracle = Oracle(world, self.gamma, seed, run)
            prover = Prover(layout, self.gamma, self.delta)
            samples, stop_reason = sample_until_proved(
                layout, oracle, prover, self.gamma, epsilon, budget, bar
            )
            certificate = prover.certificate()
            fields = result_fields(
                self,
                layout,
                seed,
                stop_reason,
                policy=layout.policy(prover.bounds.choice),
                values=(certificate.lower + certificate.upper) / 2,
                samples=samples,
                certificate=certificate,
            )
            return LearningResult(**fields)

        return Job(make, budget, holds_the_gil=world.draw is None)


class _Run(OnlineRun):
    """Along a trajectory. In each round it travels to the pairs whose samples it wants."""

    kernels = certified
    state: Optimist

    def set_up(self) -> None:
        self._epsilon = epsilon_of(self.learner, self.layout)
        self._prover = Prover(self.layout, self.learner.gamma, self.learner.delta)
        self.state = Optimist(new_estimates(self.layout), self._new_plan())
        self._open_round(np.full(self.layout.n_pairs, _FIRST_TRIES), 2.0)

    def _new_plan(self) -> Plan:
        # Travel needs a discount of its own: a short-sighted learner must still get back.
        gamma = min(max(self.learner.gamma, 0.95), 0.995)
        absolute, relative = 1e-4 * (1 - gamma), (1 - gamma) / 4
        return new_plan(self.layout, gamma, 1, paid=False, absolute=absolute, relative=relative)

    def _open_round(self, quotas: NDArray[np.float64], growth: float) -> None:
        steps = int(self.status.steps)
        self.params = certified.Params(
            quotas,
            earliest_end=steps + _SHORTEST_ROUND + steps // 100,
            latest_end=steps + 10 * _SHORTEST_ROUND + int(steps * (growth - 1)),
        )

    def _gap(self, prover: Prover) -> tuple[float, Evidence]:
        evidence = prover.update(seen_in(self.trajectory), 5e-3)
        gap = gap_at_start(self.trajectory, prover, evidence)
        prover.history[int(self.status.steps)] = gap
        return gap, evidence

    def next_round(self) -> bool:
        gap, evidence = self._gap(self._prover)
        if gap <= self._epsilon:
            return False
        layout, trajectory, excess = self.layout, self.trajectory, gap / self._epsilon
        starts = start_shares(layout, seen_in(trajectory))
        assert starts is not None
        wanted = next_batch(layout, evidence, self._prover, self.learner.gamma, starts, excess)
        tries = trajectory.model.visits[:-1]
        # Part of the gap is doubt about the starts themselves, which only more episodes remove.
        if start_of(trajectory) is None and gap - starts @ self._prover.gaps > gap / 2:
            wanted = np.maximum(wanted, (starts[layout.pair_states] > 0) * np.ceil(tries / 4))
        quotas, plan = np.maximum(tries + wanted, 1), self._new_plan()
        self.state.estimates.modelled[:] = tries >= quotas
        visited = np.unique(layout.pair_states[tries > 0])
        plan.waiting[: len(visited)], plan.queued[visited] = visited, True
        plan.queue[0].length = len(visited)
        self.state = self.state._replace(plan=plan)
        self._open_round(quotas, min(1.5, max(1.05, excess)))
        return True

    def conclude(self, model: MDP, with_certificate: bool) -> dict[str, Any]:
        prover = copy.deepcopy(self._prover)  # looking must not change the run
        certificate = prover.certificate(self._gap(prover)[0])
        return {
            "policy": self.layout.policy(prover.bounds.choice),
            "values": (certificate.lower + certificate.upper) / 2,
            "certificate": certificate,
            "stop_reason": verdict(self.ending, certificate, self._epsilon),
        }
