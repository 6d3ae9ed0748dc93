"""The learner that samples until its certificate proves epsilon."""

from dataclasses import dataclass
from typing import Any

from fastpac.core import checks
from fastpac.core.progress import Progress
from fastpac.learning.adaptive import sample_until_proved
from fastpac.learning.certificate import Prover
from fastpac.learning.learner import Job
from fastpac.learning.oracle import Oracle, World
from fastpac.learning.result import LearningResult
from fastpac.learning.setting import Setting, is_environment
from fastpac.online.brain import Brain
from fastpac.online.learner import OnlineLearner
from fastpac.online.quotas import QuotaBrain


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

    def _brain(self, setting: Setting, budget: int | None) -> Brain:
        return QuotaBrain(self, setting, budget)

    def _budget(self, setting: Setting, budget: int | None) -> int | None:
        return budget or (10**9 if setting.compiled else 10**7)

    def _job(self, problem: Any, budget: int | None, reward_bounds: Any = None) -> Job:
        if self.online or is_environment(problem):
            return super()._job(problem, budget, reward_bounds)
        world = World(problem, reward_bounds)
        layout, epsilon = world.layout, self._epsilon(world.layout)

        def make(seed: int, run: int, bar: Progress, with_certificate: bool) -> LearningResult:
            oracle = Oracle(world, self.gamma, seed, run)
            prover = Prover(layout, self.gamma, self.delta)
            samples, stop_reason = sample_until_proved(
                layout, oracle, prover, self.gamma, epsilon, budget, bar
            )
            certificate = prover.certificate()
            fields = self._result(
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
