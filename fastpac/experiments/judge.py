"""The true error of a learned result, where the model is known."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
    """At gamma = 1, values are long-run rewards per step."""

    def __init__(self, mdp: MDP, gamma: float) -> None:
        self._mdp, self._gamma = mdp, gamma
        self._last: tuple[bytes, NDArray[np.float64]] = b"", np.empty(0)
        self._best_average = functools.cache(lambda steps: self._solve(horizon=steps)[0] / steps)

    @functools.cached_property
    def optimum(self) -> NDArray[np.float64]:
        return solve_average(self._mdp).gain if self._gamma == 1 else self._solve()

    def _solve(self, horizon: int | None = None) -> NDArray[np.float64]:
        """As exactly as doubles allow."""
        return solve_quietly(self._mdp, self._gamma, 1e-300, horizon).values

    def losses(self, policy: NDArray[np.int64]) -> NDArray[np.float64]:
        """By state. Runs often agree, so the last policy's are kept."""
        key, losses = self._last
        if key != policy.tobytes():
            mdp, gamma = self._mdp, self._gamma
            values = (
                evaluate_average(mdp, policy).gain if gamma == 1 else evaluate(mdp, policy, gamma)
            )
            losses = self.optimum - values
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
            achieved = best - weights @ self.losses(result.policy)
        elif result.step_policy is not None and steps is not None:
            best = self._best_average(steps)[state]
            achieved = evaluate(self._mdp, result.step_policy, 1, horizon=steps)[0, state] / steps
        else:
            best, achieved = self._best_average(steps).min(), result.average_reward
        return max(
            0.0, float(min(best, np.inf if result.target is None else result.target) - achieved)
        )
