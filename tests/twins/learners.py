"""The phased learners and the certificate in plain Python."""

from math import ceil, log

import numpy as np
from scipy import optimize, special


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


def kl_interval(mean, radius):
    def excess(p):
        return special.rel_entr(mean, p) + special.rel_entr(1 - mean, 1 - p) - radius

    return [
        end if excess(end) <= 0 else optimize.brentq(excess, *sorted((mean, end)), xtol=1e-15)
        for end in (1e-300, 1 - 1e-16)
    ]


def certificate(log_of_samples, available, bounds, gamma, delta, policy):
    """The fixed points of the upper and lower backups, each inner optimum by a linear program."""
    size, n_pairs, (low, high) = len(available), available.sum(), bounds
    union = log(2 * n_pairs * (size + 2) / delta)

    def backup_of(state, action):
        seen = [entry for entry in log_of_samples if entry[:2] == (state, action)]
        n = len(seen)
        mean = np.mean([(entry[3] - low) / (high - low) for entry in seen])
        rewards = low + (high - low) * np.array(
            kl_interval(mean, log(4 * n_pairs * n * (n + 1) / delta) / n)
        )
        successors, counts = np.unique([size if e[4] else e[2] for e in seen], return_counts=True)
        limits = [kl_interval(count / n, (union + log(n + 1)) / n) for count in counts]
        limits.append((0, min(1, 2 * (len(counts) * log(2) + union) / n)))

        def backup(values, sign):
            worth = sign * np.append(values, 0)
            worth = np.append(worth[successors], worth.max())
            best = -optimize.linprog(
                -worth, A_eq=[np.ones(len(worth))], b_eq=[1], bounds=limits
            ).fun
            return rewards[int(sign > 0)] + gamma * sign * best

        return backup

    backups = [{a: backup_of(s, a) for a in np.flatnonzero(available[s])} for s in range(size)]
    lower, upper = np.full(size, low / (1 - gamma)), np.full(size, high / (1 - gamma))
    for _ in range(ceil(log(1e-5) / log(gamma))):
        lower = np.array([backups[s][policy[s]](lower, -1) for s in range(size)])
        upper = np.array([max(backup(upper, 1) for backup in row.values()) for row in backups])
    return lower, upper
