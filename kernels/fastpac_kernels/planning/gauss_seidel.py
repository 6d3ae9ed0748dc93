"""Sweeps in place, in an order that carries values far in a single pass."""

from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Floats, Indices, Unsigned
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.prefetch import prefetch
from fastpac_kernels.planning.model import LOOKAHEAD, Model, fetch_rows

_UNSEEN, _ON_PATH = -1, -2


class OrderedChain(NamedTuple):
    """A policy's rows in sweep order, with the discount and self-loops solved into them.

    Targets are positions in that order, which keeps what a sweep reads close together.
    """

    states: Unsigned
    positions: Unsigned
    rows: Unsigned
    targets: Unsigned
    weights: Floats
    constants: Floats


@kernel
def renumber(model: Model, order: Unsigned, positions: Unsigned, copy: Model) -> None:
    """Copy the model with each state at its position in `order`. Its rows are left unsorted."""
    last, place, new_pair = len(order) - 1, np.uint64(0), np.uint64(0)
    copy.pairs[0] = copy.rows[0] = 0
    for position, state in enumerate(order):
        _fetch_ahead(model, order, position, last)
        for pair in range(model.pairs[state], model.pairs[state + 1]):
            for entry in range(model.rows[pair], model.rows[pair + 1]):
                copy.targets[place] = positions[model.targets[entry]]
                copy.chances[place] = model.chances[entry]
                place += np.uint64(1)
            copy.rewards[new_pair] = model.rewards[pair]
            new_pair += np.uint64(1)
            copy.rows[new_pair] = place
        copy.pairs[position + 1] = new_pair


@inlined
def _fetch_ahead(model: Model, order: Unsigned, position: int, last: int) -> None:
    prefetch(model.pairs, order[min(position + 3 * LOOKAHEAD, last)])
    prefetch(model.rows, model.pairs[order[min(position + 2 * LOOKAHEAD, last)]])
    coming = np.int64(order[min(position + LOOKAHEAD, last)])
    fetch_rows(model, int(np.int64(model.pairs[coming])), int(np.int64(model.pairs[coming + 1])))


@kernel
def improve_in_order(
    model: Model, gamma: float, shift: float, order: Unsigned, values: Floats, choice: Unsigned
) -> None:
    """A Bellman update in place, in which an action is repeated for as long as it stays put."""
    last = len(order) - 1
    for position in range(len(order)):
        _fetch_ahead(model, order, position, last)
        state = order[position]
        start, stop = model.pairs[state], model.pairs[state + 1]
        best, best_pair = (-np.inf if start < stop else 0.0), np.int64(start)
        values[state] = 0.0
        entry = np.uint64(model.rows[start])
        for pair in range(start, stop):
            total = stay = 0.0
            while entry < np.uint64(model.rows[pair + 1]):
                target, chance = model.targets[entry], model.chances[entry]
                total += chance * values[target]
                stay += chance * (target == state)
                entry += np.uint64(1)
            value = (model.rewards[pair] - shift + gamma * total) / (1.0 - gamma * min(stay, 1.0))
            best_pair = np.int64(pair) if value > best else best_pair
            best = max(best, value)
        values[state], choice[state] = best, best_pair


@kernel
def order_by_depth(
    model: Model, choice: Unsigned, order: Unsigned, depths: Indices, scratch: Indices
) -> int:
    """Put each state after its likeliest successor under the policy. Returns the greatest depth.

    States of equal depth come together, so that neighbours in the order do not wait on each other.
    """
    n_states = len(order)
    parents = order
    for state in range(n_states):
        parent, likeliest = state, 0.0
        if model.pairs[state] < model.pairs[state + 1]:
            pair = choice[state]
            for entry in range(model.rows[pair], model.rows[pair + 1]):
                target = int(np.int64(model.targets[entry]))
                chance = model.chances[entry] * (target != state)
                parent += (target - parent) * (chance > likeliest)
                likeliest = max(likeliest, chance)
        parents[state], depths[state] = parent, _UNSEEN

    deepest = 0
    for start in range(n_states):
        state, length = start, 0
        while depths[state] == _UNSEEN:
            depths[state], scratch[length] = _ON_PATH, state
            state, length = int(np.int64(parents[state])), length + 1
        depth = max(-1, depths[state])  # a cycle is cut where the walk closed it
        for position in range(length - 1, -1, -1):
            depth += 1
            depths[scratch[position]] = depth
        deepest = max(deepest, depth)

    for depth in range(deepest + 2):
        scratch[depth] = 0
    for state in range(n_states):
        scratch[depths[state] + 1] += 1
    for depth in range(deepest):
        scratch[depth + 1] += scratch[depth]
    for state in range(n_states):
        order[scratch[depths[state]]] = state
        scratch[depths[state]] += 1
    return deepest


@kernel
def lay_out(
    model: Model, gamma: float, shift: float, choice: Unsigned, chain: OrderedChain
) -> None:
    """Fill the chain for the order in `chain.states`."""
    for position, state in enumerate(chain.states):
        chain.positions[state] = position
    place, last, last_pair = np.uint64(0), len(chain.states) - 1, len(model.rewards) - 1
    for position, state in enumerate(chain.states):
        prefetch(model.rows, choice[chain.states[min(position + 2 * LOOKAHEAD, last)]])
        coming = min(
            int(np.int64(choice[chain.states[min(position + LOOKAHEAD, last)]])), last_pair
        )
        fetch_rows(model, coming, coming + 1)
        constant, start = 0.0, place
        if model.pairs[state] < model.pairs[state + 1]:
            pair, stay = choice[state], 0.0
            for entry in range(model.rows[pair], model.rows[pair + 1]):
                if model.targets[entry] == state:
                    stay = model.chances[entry]
                else:
                    chain.targets[place] = chain.positions[model.targets[entry]]
                    chain.weights[place] = gamma * model.chances[entry]
                    place += np.uint64(1)
            constant = model.rewards[pair] - shift
            if stay > 0.0:
                visits = 1.0 / (1.0 - gamma * min(stay, 1.0))
                constant *= visits
                for copied in range(start, place):
                    chain.weights[copied] *= visits
        chain.constants[position], chain.rows[position + 1] = constant, place


@kernel
def relax(chain: OrderedChain, values: Floats, sweeps: int, negligible: float) -> None:
    """Sweep values that are in the chain's order, passing over the part that has settled."""
    first = 0
    for _ in range(sweeps):
        entry, start, moving = np.uint64(chain.rows[first]), first, False
        for position in range(np.uint64(start), np.uint64(len(values))):
            total = chain.constants[position]
            stop = np.uint64(chain.rows[position + np.uint64(1)])
            while entry < stop:
                total += chain.weights[entry] * values[chain.targets[entry]]
                entry += np.uint64(1)
            if not moving:
                moving, first = abs(total - values[position]) > negligible, int(np.int64(position))
            values[position] = total
