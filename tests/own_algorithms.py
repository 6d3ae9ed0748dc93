"""Algorithms as a user would write them, for the tests of `fp.compiled`."""

import math
import types
from dataclasses import dataclass

import numpy as np

import fastpac as fp


@dataclass(frozen=True, kw_only=True)
class Thompson(fp.BanditAlgorithm):
    streak: int = 30
    prior: float = 1

    def begin(self, n_arms):
        return np.zeros(n_arms), np.zeros(2, np.int64)

    @fp.compiled
    def choose(self, memory, pulls, sums, rng):
        draws, last = memory
        for arm in range(len(pulls)):
            draws[arm] = rng.beta(self.prior + sums[arm], self.prior + pulls[arm] - sums[arm])
        best = np.argmax(draws)
        last[1] = last[1] + 1 if best == last[0] else 0
        last[0] = best
        return best, last[1] >= self.streak - math.log(self.delta)


@dataclass(frozen=True, kw_only=True)
class QLearning(fp.OnlineLearner):
    rate: float = 0.05

    def begin(self, n_states, n_actions, available):
        return np.where(available, 0.0, -np.inf)

    @fp.compiled
    def act(self, memory, state, rng):
        usable = np.flatnonzero(memory[state] > -np.inf)
        return usable[rng.integers(0, len(usable))]

    @fp.compiled
    def observe(self, memory, state, action, reward, next_state, terminated):
        target = reward + (0.0 if terminated else self.gamma * memory[next_state].max())
        memory[state, action] += self.rate * (target - memory[state, action])

    def policy(self, memory):
        return memory.argmax(axis=1)


def uncompiled(kind):
    """The same class without its decorators."""
    marked = {
        name: each for name, each in vars(kind).items() if name in ("choose", "act", "observe")
    }
    bare = {
        name: types.FunctionType(each.__code__, each.__globals__, closure=each.__closure__)
        for name, each in marked.items()
    }
    return type(kind.__name__, (kind,), bare)
