"""What the runs of R-max and MBIE share."""

import numpy as np
from numpy.typing import NDArray

from fastpac.learners.greedy import GreedyRun
from fastpac.learners.learner import epsilon_of
from fastpac.learners.plans import new_estimates, new_plan
from fastpac_kernels.learners.optimism import Optimist


class OptimisticRun(GreedyRun):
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
        plan = new_plan(layout, gamma, highest, paid=True, absolute=tolerance, random_ties=True)
        self.state = Optimist(new_estimates(layout), plan)

    def held(self) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
        return self.state.plan.choice, self.state.plan.values
