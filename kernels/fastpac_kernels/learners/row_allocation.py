"""Intervals for a factored model's chances, and where to sample it next.

Only `set_row_intervals` bears on a proof.
"""

from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Floats, Ints, Words
from fastpac_kernels.core.intervals import highest_mean, lowest_mean, mixture_price
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.streams import uniform
from fastpac_kernels.learners.rows import Graph, RowTally, find_rows, row_of, take_up

PARTS = 4
"""A pair is asked for at least this share of what its row first lacked."""


@kernel
def set_row_intervals(
    entries: Ints,
    tally: RowTally,
    log_threshold: float,
    lows: Floats,
    highs: Floats,
    first: int,
    last: int,
) -> None:
    """Each holds at all times but for a chance of exp(-log_threshold), by Ville's inequality."""
    for row in range(first, last):
        visits = tally.visits[row]
        radius = (log_threshold + mixture_price(visits)) / max(visits, 1.0)
        at_most = highest_mean(0.0, radius) if visits > 0 else 1.0
        for entry in range(entries[row], entries[row + 1]):
            lows[entry], highs[entry] = 0.0, at_most
            if tally.counts[entry] > 0:
                share = tally.counts[entry] / visits
                lows[entry] = max(0.0, lowest_mean(share, radius) - 1e-15)
                highs[entry] = highest_mean(share, radius)


class Walk(NamedTuple):
    """Along the policy of one bound, in the middle of the intervals."""

    gamma: float
    lows: Floats
    highs: Floats
    values: Floats
    policy: Ints
    backups: Floats
    margin: float
    """If there are `backups`, any action within this of the policy's is as likely."""


@inlined
def _contender(walk: Walk, state: int, stream: Words) -> int:
    action, n_states, ties = walk.policy[state], len(walk.policy), 0
    if len(walk.backups):
        level = walk.backups[action * n_states + state] - walk.margin
        for other in range(len(walk.backups) // n_states):
            if walk.backups[other * n_states + state] >= level:
                ties += 1
                action = other if uniform(stream) * ties < 1.0 else action
    return action


@inlined
def _draw_value(walk: Walk, start: int, size: int, stream: Words) -> int:
    total = 0.0
    for entry in range(start, start + size):
        total += walk.lows[entry] + walk.highs[entry]
    total *= uniform(stream)
    for value in range(size - 1):
        total -= walk.lows[start + value] + walk.highs[start + value]
        if total < 0.0:
            return value
    return size - 1


@kernel
def add_costs(graph: Graph, walk: Walk, origins: Ints, costs: Floats, stream: Words) -> None:
    """By row: about how much its intervals widen the bound.

    It walks a step for each origin, and puts the pair that it took in that one's place.
    """
    state, n_states = origins[0], len(walk.policy)
    for step in range(len(origins)):
        take_up(graph, state)
        origin, action = origins[step], _contender(walk, state, stream)
        origins[step], state = action * n_states + state, 0
        for variable in range(len(graph.sizes)):
            start, size = graph.entries[row_of(graph, variable, action)], graph.sizes[variable]
            graph.values[variable] = _draw_value(walk, start, size, stream)
            state = state * size + graph.values[variable]
        stride = 1
        for variable in range(len(graph.sizes) - 1, -1, -1):
            row, drawn = row_of(graph, variable, action), graph.values[variable]
            for value in range(graph.sizes[variable]):
                entry, other = graph.entries[row] + value, state + (value - drawn) * stride
                change = abs(walk.values[other] - walk.values[state])
                costs[row] += (walk.highs[entry] - walk.lows[entry]) * change
            stride *= graph.sizes[variable]
        state = state if uniform(stream) < walk.gamma else origin


@inlined
def _improve(graph: Graph, lacks: Floats, action: int, free: int) -> None:
    """Give one variable the value at which its children's rows lack most."""
    n_variables, present, most, chosen = len(graph.sizes), graph.values[free], 0.0, 0
    for shift in range(graph.sizes[free]):
        change, total = (present + shift) % graph.sizes[free] - present, 0.0
        for child in range(n_variables):
            if graph.strides[child * n_variables + free] > 0:
                row = np.int64(row_of(graph, child, action))
                total += max(0.0, lacks[row + change * graph.strides[child * n_variables + free]])
        if total > most:
            most, chosen = total, change
    graph.values[free] += chosen
    for child in range(n_variables):
        graph.rows[child] += chosen * graph.strides[child * n_variables + free]


@kernel
def cover_rows(graph: Graph, lacks: Floats, order: Ints, pairs: Floats, stream: Words) -> int:
    """Choose few samples that give these rows what they lack. Each serves a row of every variable.

    `pairs` gets a state, an action and a count for each. Returns how many there are.
    """
    n_variables, n_pairs = len(graph.sizes), 0
    for row in order:
        variable = 0
        while row >= graph.first_rows[variable + 1]:
            variable += 1
        action, setting = divmod(row - graph.first_rows[variable], graph.settings[variable])
        strides, least = graph.strides[variable * n_variables :], np.ceil(lacks[row] / PARTS)
        while lacks[row] > 0:
            for other in range(n_variables):
                value = int(uniform(stream) * graph.sizes[other])
                value = setting // strides[other] if strides[other] else value
                graph.values[other] = value % graph.sizes[other]
            find_rows(graph)
            for turn in range(2 * n_variables):
                if not strides[turn % n_variables]:
                    _improve(graph, lacks, action, turn % n_variables)
            count, state = lacks[row], 0
            for other in range(n_variables):
                lack = lacks[row_of(graph, other, action)]
                count = min(count, max(least, lack)) if lack > 0 else count
                state = state * graph.sizes[other] + graph.values[other]
            for other in range(n_variables):
                lacks[row_of(graph, other, action)] -= count
            pairs[3 * n_pairs], pairs[3 * n_pairs + 1], pairs[3 * n_pairs + 2] = (
                state,
                action,
                count,
            )
            n_pairs += 1
    return n_pairs
