"""The learner that samples until its certificate proves epsilon."""

from dataclasses import dataclass
from typing import Any

from fastpac.core.progress import Progress
from fastpac.learning.adaptive import sample_until_proved
from fastpac.learning.certificate import Prover
from fastpac.learning.learner import Job, Learner
from fastpac.learning.oracle import Oracle, World
from fastpac.learning.result import LearningResult


@dataclass(frozen=True, kw_only=True)
class CertifiedLearner(Learner):
    """Sample where the certificate is loosest, and stop as soon as it proves `epsilon`.

    With probability at least 1 - `delta` the policy is within `epsilon` of optimal at every state.
    The proof is the result's `certificate`, so the samples follow the problem at hand rather than
    the worst case: typically thousands of times fewer than `PhasedQ` takes. The values are the
    middle of the certificate's bounds.

    Examples
    --------
    >>> result = fp.CertifiedLearner(gamma=0.9, epsilon=1).run(fp.models.forest(), seed=0)
    >>> result.policy, result.certified, bool(result.certificate.epsilon.max() <= 1)
    (array([0, 0, 0]), True, True)
    """

    def _job(self, problem: Any, budget: int | None) -> Job:
        world = World(problem)
        layout, epsilon = world.layout, self._epsilon(world.layout)

        def make(seed: int, run: int, bar: Progress, with_certificate: bool) -> LearningResult:
            oracle, prover = (
                Oracle(world, self.gamma, seed, run),
                Prover(layout, self.gamma, self.delta),
            )
            samples = sample_until_proved(layout, oracle, prover, self.gamma, epsilon, budget, bar)
            certificate = prover.certificate()
            fields = self._result(
                layout,
                seed,
                "proved" if certificate.epsilon.max() <= epsilon else "budget",
                policy=layout.policy(prover.bounds.choice),
                values=(certificate.lower + certificate.upper) / 2,
                samples=samples,
                certificate=certificate,
            )
            return LearningResult(**fields)

        return Job(make, budget, holds_the_gil=world.draw is None)
