"""The reward that a policy is expected to collect in so many steps, however many those are."""

import numpy as np
from numpy.typing import NDArray

from fastpac.core import workers
from fastpac.mdps.mdp import MDP
from fastpac.planning.policies import chain_of

_MOST_DENSE, _MOST_STEPS = 200, 20_000


def expected_reward(mdp: MDP, policy: NDArray[np.int64], state: int, steps: int) -> float:
    """When an episode ends, another begins; so does one at a `state` of `n_states`.

    A large model is followed for 20,000 steps, or until it has mixed, and goes on at that rate.
    """
    chain, size = chain_of(mdp, policy.astype(float)), mdp.n_states
    acting, moves = chain.acting, chain.matrix()
    start = mdp.start * acting / mdp.start[acting].sum()
    leaks = np.zeros(chain.n_pairs) if chain.leaks is None else chain.leaks
    chances = start if state == size else 1.0 * (np.arange(size) == state)
    if size <= _MOST_DENSE:  # with a last place that sums the rewards
        step = np.zeros((size + 1, size + 1))
        step[:-1][acting] = np.column_stack(
            [moves.toarray() + np.outer(leaks, start), chain.model.rewards]
        )
        row, step[-1, -1] = np.append(chances, 0.0), 1
        while steps:
            row = row @ step if steps % 2 else row
            step, steps = step @ step, steps // 2
            step[:-1, :-1][acting] /= step[:-1, :-1][acting].sum(axis=1, keepdims=True)
        return float(row[-1])
    earned: list[float] = []
    while len(earned) < min(steps, _MOST_STEPS):
        workers.checkpoint()
        here = chances[acting]
        earned.append(here @ chain.model.rewards)
        before, chances = chances, here @ moves + (here @ leaks) * start
        if abs(chances - before).sum() < 1e-13:
            return sum(earned) + (steps - len(earned)) * earned[-1]
    return sum(earned) + (steps - len(earned)) * float(np.mean(earned[len(earned) // 2 :]))
