"""Small dense models, on which the cost of calling anything outweighs the work."""

import math

import numpy as np

from fastpac_kernels.core.arrays import Floats, Unsigned
from fastpac_kernels.core.jit import kernel
from fastpac_kernels.planning.model import Model, backup

_MOST_POLICIES = 50


@kernel
def compress(dense: Floats, rewards: Floats, model: Model) -> tuple[int, float, int]:
    """Copy flattened (S, A, S) chances into rows, if they and the rewards need no mending.

    Returns the transitions, or 0 if they do need it; the largest reward; and the longest row.
    """
    n_states, place, largest, longest = len(model.pairs) - 1, 0, 0.0, 0
    for state in range(n_states + 1):
        model.pairs[state] = state * (len(rewards) // n_states)
    model.rows[0] = 0
    for pair in range(len(rewards)):
        total, start = 0.0, place
        for target in range(n_states):
            chance = dense[pair * n_states + target]
            if chance < 0.0:
                return 0, 0.0, 0
            if chance != 0.0:
                model.targets[place], model.chances[place] = target, chance
                total, place = total + chance, place + 1
        if not (
            abs(total - 1.0) <= min(place - start + 1, 64) * 2.0**-53
            and abs(rewards[pair]) <= 1e100
        ):
            return 0, 0.0, 0
        model.rows[pair + 1], model.rewards[pair] = place, rewards[pair]
        largest, longest = max(largest, abs(rewards[pair])), max(longest, place - start)
    return place, largest, longest


@kernel
def _evaluate(model: Model, gamma: float, choice: Unsigned, matrix: Floats, values: Floats) -> None:
    """By Gaussian elimination, which needs no pivoting since I - gamma P is diagonally dominant."""
    size = len(values)
    matrix[:] = 0.0
    for state in range(size):
        matrix[state * size + state], values[state] = 1.0, 0.0
        if model.pairs[state] < model.pairs[state + 1]:
            pair = choice[state]
            values[state] = model.rewards[pair]
            for entry in range(model.rows[pair], model.rows[pair + 1]):
                matrix[state * size + np.int64(model.targets[entry])] -= (
                    gamma * model.chances[entry]
                )
    for state in range(size):
        own = matrix[state * size + state + 1 : (state + 1) * size]
        for other in range(state + 1, size):
            share = matrix[other * size + state] / matrix[state * size + state]
            if share != 0.0:
                row = matrix[other * size + state + 1 : (other + 1) * size]
                for column in range(len(own)):
                    row[column] -= share * own[column]
                values[other] -= share * values[state]
    for state in range(size - 1, -1, -1):
        for other in range(state + 1, size):
            values[state] -= matrix[state * size + other] * values[other]
        values[state] /= matrix[state * size + state]


@kernel
def iterate_policies(
    model: Model, gamma: float, roundoff: float, choice: Unsigned, matrix: Floats, values: Floats
) -> tuple[float, int]:
    """Returns a bound on the error of the values and the policy, and the number of rounds."""
    for state in range(len(values)):
        values[state], choice[state] = 0.0, model.pairs[state]
    for rounds in range(1, _MOST_POLICIES):
        residual, switched, reach = 0.0, False, 0.0
        for value in values:
            reach = max(reach, abs(value))
        for state in range(len(values)):
            if model.pairs[state] == model.pairs[state + 1]:
                continue
            held = int(np.int64(choice[state]))
            best = own = backup(model, held, gamma, values)
            noise = roundoff * (abs(own) + 3.0 * reach)
            for pair in range(np.int64(model.pairs[state]), np.int64(model.pairs[state + 1])):
                value = backup(model, pair, gamma, values)
                if value > best:
                    best = value
                    if value > own + noise:
                        choice[state], switched = pair, True
            residual = max(residual, max(best - values[state], values[state] - own) + noise)
        if rounds > 1 and not switched:
            return 2.0 * residual / (1.0 - gamma) * (1.0 + 1e-9), rounds
        _evaluate(model, gamma, choice, matrix, values)
    return math.inf, _MOST_POLICIES
