"""The true error of a learned result, where the model is known."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.core.errors import InputError
from fastpac.learners.average_e3 import AverageE3
from fastpac.learners.certified import CertifiedLearner
from fastpac.learners.learner import Learner
from fastpac.learners.online_result import OnlineResult
from fastpac.learners.result import LearningResult
from fastpac.mdps.gym import has_table, overrides
from fastpac.mdps.mdp import MDP
from fastpac.planning.solve import evaluate, evaluate_average, solve_average, solve_quietly


def model_behind(problem: Any) -> MDP | None:
    if isinstance(problem, MDP):
        return problem
    return MDP.from_gymnasium(problem) if has_table(problem) and not overrides(problem) else None


class Judge:
    """It measures values as the learner does. For `AverageE3`, they are rewards per step."""

    def __init__(self, mdp: MDP, learner: Learner) -> None:
        self._mdp, self._gamma = mdp, learner.gamma
        self._is_average = isinstance(learner, AverageE3)
        self._horizon = learner.horizon if isinstance(learner, CertifiedLearner) else None
        self._last: tuple[bytes, NDArray[np.float64]] = b"", np.empty(0)
        self._best_average = functools.cache(lambda steps: self._solve(steps)[0] / steps)

    @functools.cached_property
    def optimum(self) -> NDArray[np.float64]:
        return solve_average(self._mdp).gain if self._is_average else self._solve(self._horizon)

    def _solve(self, horizon: int | None) -> NDArray[np.float64]:
        """As exactly as doubles allow."""
        return solve_quietly(self._mdp, self._gamma, 1e-300, horizon).values

    def _values(self, policy: NDArray[np.int64]) -> NDArray[np.float64]:
        if self._is_average:
            return evaluate_average(self._mdp, policy).gain
        try:
            return evaluate(self._mdp, policy, self._gamma, horizon=self._horizon)
        except InputError:  # at gamma = 1, it pays for ever from some state
            return np.full(policy.shape, -np.inf)

    def losses(self, policy: NDArray[np.int64]) -> NDArray[np.float64]:
        """By state. Runs often agree, so the last policy's are kept."""
        key, losses = self._last
        if key != policy.tobytes():
            losses = self.optimum - self._values(policy)
            losses[losses < 1e-12 * abs(self.optimum).max()] = 0
            self._last = policy.tobytes(), losses
        return losses

    def error(self, result: LearningResult) -> float:
        """The amount that the result's guarantee says is at most epsilon."""
        if result.guarantee == "values":
            return float(abs(result.values - self.optimum).max())
        if not isinstance(result, OnlineResult) or result.guarantee == "gain":
            return float(self.losses(result.policy).max())
        steps, state = result.mixing_time, result.state
        if result.guarantee == "policy":
            weights = self._mdp.start if state is None else np.arange(self._mdp.n_states) == state
            best = weights @ self.optimum
            achieved = best - weights[weights > 0] @ self.losses(result.policy)[weights > 0]
        elif result.step_policy is not None and steps is not None:
            best = self._best_average(steps)[state]
            achieved = evaluate(self._mdp, result.step_policy, 1, horizon=steps)[0, state] / steps
        else:
            best, achieved = self._best_average(steps).min(), result.average_reward
        return max(
            0.0, float(min(best, np.inf if result.target is None else result.target) - achieved)
        )
