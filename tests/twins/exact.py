"""Tiny MDPs in fractions, and their answers about a goal by trying every policy."""

import itertools
import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

import fastpac as fp


@dataclass
class Exact:
    rows: list
    """For each state and action, a dict from successor to chance."""
    rewards: list

    @property
    def mdp(self):
        pairs = [(s, a) for s, actions in enumerate(self.rows) for a in range(len(actions))]
        table = [
            [float(self.rows[s][a].get(t, 0)) for t in range(len(self.rows))] for s, a in pairs
        ]
        states, actions = zip(*pairs, strict=True)
        return fp.MDP.from_pairs(states, actions, table, [self.rewards[s][a] for s, a in pairs])

    def policies(self):
        return itertools.product(*(range(len(actions)) for actions in self.rows))

    def _solve(self, policy, unknown, right):
        """x = right + P x on the unknown states, by Gauss-Jordan elimination."""
        table = {
            s: [(s == t) - self.rows[s][policy[s]].get(t, Fraction(0)) for t in unknown]
            + [right[s]]
            for s in unknown
        }
        for column, state in enumerate(unknown):
            pivot = table[state] = [entry / table[state][column] for entry in table[state]]
            for other, row in table.items():
                if other != state:
                    table[other] = [a - row[column] * b for a, b in zip(row, pivot, strict=True)]
        return {state: row[-1] for state, row in table.items()}

    def chances(self, policy, goal, avoid=frozenset()):
        rows, able = [actions[a] for actions, a in zip(self.rows, policy, strict=True)], set(goal)
        for _ in rows:
            able |= {s for s, row in enumerate(rows) if s not in avoid and able & row.keys()}
        at_once = [sum(row.get(state, 0) for state in goal) for row in rows]
        found = self._solve(policy, sorted(able - goal), at_once)
        return [found.get(state, int(state in goal)) for state in range(len(rows))]

    def totals(self, policy, goal, if_missed):
        sure = [s for s, chance in enumerate(self.chances(policy, goal)) if chance == 1]
        paid = [Fraction(rewards[a]) for rewards, a in zip(self.rewards, policy, strict=True)]
        found = self._solve(policy, sorted(set(sure) - goal), paid) | dict.fromkeys(goal, 0)
        return [found.get(state, math.inf * if_missed) for state in range(len(paid))]


def random_exact(seed, payoffs=(0,)):
    """Many sure moves make end components, and some chances are as small as 2 ** -30."""
    rng = np.random.default_rng(seed)
    size = int(rng.integers(3, 7))

    def row():
        targets = rng.choice(size, rng.choice([1, 1, 2, 3]), replace=False).tolist()
        shares = [
            Fraction(int(rng.integers(1, 4)), 2 ** int(rng.choice([3, 3, 3, 30]))) for _ in targets
        ]
        return dict(zip(targets, [1 - sum(shares[1:], Fraction(0)), *shares[1:]], strict=True))

    rows = [[row() for _ in range(rng.integers(1, 4))] for _ in range(size)]
    return Exact(rows, [rng.choice(payoffs, len(actions)).tolist() for actions in rows])
