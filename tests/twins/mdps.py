"""Small random MDPs as dense arrays, and their answers by linear algebra and enumeration."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linprog

import fastpac as fp


@dataclass
class Dense:
    transitions: np.ndarray
    payoffs: np.ndarray
    available: np.ndarray
    ends: np.ndarray

    @property
    def mdp(self):
        return fp.MDP(self.transitions, self.payoffs, available=self.available, terminal=self.ends)

    @property
    def live(self):
        return self.transitions * ~self.ends

    @property
    def rewards(self):
        return (self.transitions * self.payoffs).sum(axis=2)

    def policies(self):
        return itertools.product(*map(np.flatnonzero, self.available))

    def chain(self, policy):
        states = np.arange(len(policy))
        return self.live[states, policy], self.rewards[states, policy]

    def values(self, policy, gamma):
        matrix, rewards = self.chain(policy)
        return np.linalg.solve(np.eye(len(policy)) - gamma * matrix, rewards)

    def optimum(self, gamma):
        """The least v with v >= r + gamma P v."""
        size = len(self.available)
        rows = (gamma * self.live - np.eye(size)[:, None])[self.available]
        return linprog(np.ones(size), rows, -self.rewards[self.available], bounds=(None, None)).x

    def optimal_gain(self):
        """The multichain program: the least g with g >= P g and g + h >= r + P h."""
        size = len(self.available)
        here = np.broadcast_to(np.eye(size)[:, None], self.live.shape)[self.available]
        step = self.live[self.available] - here
        rows = np.block([[step, 0 * step], [-here, step]])
        limits = np.concatenate([np.zeros(len(step)), -self.rewards[self.available]])
        return linprog(np.repeat([1, 0], size), rows, limits, bounds=(None, None)).x[:size]

    def long_run(self, policy):
        """The Cesaro limit, gain and bias, with a last state for termination."""
        live, rewards = self.chain(policy)
        matrix = np.pad(live, (0, 1))
        matrix[:, -1] = np.round(1 - matrix.sum(axis=1), 13)
        limit, rewards = (np.eye(len(matrix)) + matrix) / 2, np.append(rewards, 0)
        for _ in range(40):
            limit = limit @ limit
            limit /= limit.sum(axis=1, keepdims=True)
        gain = limit @ rewards
        bias = np.linalg.solve(np.eye(len(matrix)) - matrix + limit, rewards - gain)
        return limit[:-1, :-1], gain[:-1], bias[:-1]


def random_dense(seed, most_states=6, *, ending=None, payoffs=(-2, -1, 0, 0, 1, 3)):
    """Few successors and round numbers, so that ties, cycles and separate classes are common."""
    rng = np.random.default_rng(seed)
    size, n_actions = rng.integers(1, most_states + 1), rng.integers(1, 4)
    transitions = np.zeros((size, n_actions, size))
    for pair in np.ndindex(size, n_actions):
        np.add.at(transitions[pair], rng.integers(size, size=rng.integers(1, 4)), 1)
    transitions /= transitions.sum(axis=2, keepdims=True)
    available = rng.random((size, n_actions)) < 0.7
    available[np.arange(size), rng.integers(n_actions, size=size)] = True
    ends = rng.random(transitions.shape) < (rng.choice([0, 0.2]) if ending is None else ending)
    return Dense(transitions, rng.choice(payoffs, transitions.shape) * 1.0, available, ends)
