"""The true loss of a learned result, where the model is known."""

import warnings

import numpy as np
from numpy.typing import NDArray

from fastpac.core.errors import ConvergenceWarning
from fastpac.learning.result import LearningResult
from fastpac.mdps.mdp import MDP
from fastpac.planning.solve import evaluate, solve


class Judge:
    def __init__(self, mdp: MDP, gamma: float) -> None:
        self._mdp, self._gamma = mdp, gamma
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.optimum = solve(mdp, gamma, tolerance=1e-300).values  # as exact as doubles allow
        self._last: tuple[bytes, NDArray[np.float64]] = b"", self.optimum

    def losses(self, policy: NDArray[np.int64]) -> NDArray[np.float64]:
        """By state. Runs often agree, so the last policy's are kept."""
        key, losses = self._last
        if key != policy.tobytes():
            losses = np.maximum(self.optimum - evaluate(self._mdp, policy, self._gamma), 0)
            losses[losses < 1e-12 * abs(self.optimum).max()] = 0
            self._last = policy.tobytes(), losses
        return losses

    def error(self, result: LearningResult) -> float:
        """The amount that the result's guarantee says is at most epsilon."""
        if result.guarantee == "values":
            return float(abs(result.values - self.optimum).max())
        return float(self.losses(result.policy).max())
