"""E3 in plain Python, on dictionaries. Each plan is solved afresh from the known states."""

import collections
import math

import numpy as np


class Twin:
    def __init__(self, available, m_known, stream):
        self.actions = [np.flatnonzero(row).tolist() for row in available]
        self.m_known, self.stream = m_known, stream
        self.seen = collections.defaultdict(list)
        self.known, self.left, self.phase = set(), 0, "wandering"

    def wander(self, state):
        self.phase, self.left = "wandering", 0
        tries = {action: len(self.seen[state, action]) for action in self.actions[state]}
        least = [action for action in tries if tries[action] == min(tries.values())]
        return least[int(self.stream.uniform() * len(least))]

    def observe(self, state, action, reward, successor):
        if self.phase == "wandering":
            self.seen[state, action].append((reward, successor))
            if all(len(self.seen[state, other]) >= self.m_known for other in self.actions[state]):
                self.known.add(state)

    def backups(self, state, values, gamma, paid):
        return {
            action: np.mean(
                [paid * reward + gamma * values[to] for reward, to in self.seen[state, action]]
            )
            for action in self.actions[state]
        }


class Discounted(Twin):
    """`advice` is the action that the kernel took, accepted if its plan's tolerance allows it."""

    def act(self, state, advice, gamma, width, epsilon, horizon):
        if state not in self.known:
            return self.wander(state)
        if getattr(self, "planned", None) != len(self.known):
            self.reach, self.planned = [width] * len(self.actions), len(self.known)
            for _ in range(math.ceil(math.log(1e-9) / math.log(gamma))):
                for known in self.known:
                    self.reach[known] = max(self.backups(known, self.reach, gamma, 0).values())
        if self.left == 0:
            if self.reach[state] <= epsilon / 2:
                return None
            self.phase, self.left = "exploring", horizon
        self.left -= 1
        backups = self.backups(state, self.reach, gamma, 0)
        good = [a for a in backups if backups[a] >= 0.75 * max(backups.values()) - epsilon / 40]
        return advice if advice in good else good[0]


class Average(Twin):
    def plan(self, horizon, paid, absorbed):
        values, policies = [0.0] * len(self.actions), []
        for left in range(1, horizon + 1):
            backups = {state: self.backups(state, values, 1, paid) for state in self.known}
            policies.insert(0, {state: max(row, key=row.get) for state, row in backups.items()})
            values = [
                max(backups[s].values()) if s in backups else absorbed * left
                for s in range(len(values))
            ]
        return values, policies

    def act(self, state, bounds, epsilon, horizon):
        if state not in self.known:
            return self.wander(state)
        if self.left == 0:
            reach, self.policies = self.plan(horizon, 0, bounds[1] - bounds[0])
            self.phase, self.left = "exploring", horizon
            if reach[state] <= horizon * epsilon / 4:
                self.phase, self.policies = "exploiting", self.plan(horizon, 1, bounds[0])[1]
        self.left -= 1
        return self.policies[horizon - 1 - self.left][state]
