"""The phased learners in plain Python."""

from math import ceil, log

import numpy as np


class Tapes:
    """A simulator in which each pair has its own stream, so the order of calls does not matter."""

    def __init__(self, dense, seed):
        self.dense, self.calls = dense, 0
        self.rngs = {
            pair: np.random.default_rng([seed, *pair]) for pair in np.ndindex(dense.available.shape)
        }
        self.cumulative = dense.transitions.cumsum(axis=2)
        self.log = []

    def __call__(self, state, action):
        successor = int(
            (self.rngs[state, action].random() >= self.cumulative[state, action][:-1]).sum()
        )
        outcome = state, action, successor
        self.log.append((*outcome, self.dense.payoffs[outcome], self.dense.ends[outcome]))
        return self.log[-1][2:]


def phased(sample, available, bounds, gamma, epsilon, monotone, race):
    """`race(pull, n_actions, accuracy, phases)` returns an arm and its value on [0, 1]."""
    low, width = bounds[0] / (1 - gamma), (bounds[1] - bounds[0]) / (1 - gamma)
    lost = epsilon / (4 if monotone else 2)
    accuracy, phases = lost * (1 - gamma), ceil(log(width / lost) / log(1 / gamma))
    values, policy = [low] * len(available), [int(row.argmax()) for row in available]
    for _ in range(phases):
        later = list(values)
        for state, actions in enumerate(map(np.flatnonzero, available)):

            def pull(arm, state=state, actions=actions, later=later):
                successor, reward, ended = sample(state, int(actions[arm]))
                return (reward + (0 if ended else gamma * later[successor]) - low) / width

            arm, estimate = race(pull, len(actions), accuracy / width, phases)
            value = low + width * estimate - 2 * accuracy * monotone
            if value > later[state] or not monotone:
                values[state], policy[state] = value, actions[arm]
    return values, policy
