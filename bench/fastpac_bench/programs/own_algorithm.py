"""A user's script: one short run of a compiled algorithm. It prints the arm."""

from typing import Any

import numpy as np

import fastpac as fp


class UCB(fp.BanditAlgorithm):
    @fp.compiled
    def choose(self, memory: Any, pulls: Any, sums: Any, rng: Any) -> tuple[Any, bool]:
        if pulls.min() == 0:
            return np.argmin(pulls), False
        return np.argmax(sums / pulls + np.sqrt(2 * np.log(pulls.sum()) / pulls)), False


print(UCB().run(fp.BernoulliArms([0.3, 0.7, 0.5]), seed=0, max_samples=1000).arm)
