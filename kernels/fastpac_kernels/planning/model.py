"""An MDP as planning needs it, and the expectation at the heart of every sweep."""

from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Floats, Unsigned
from fastpac_kernels.core.jit import inlined, reordering
from fastpac_kernels.core.prefetch import prefetch

LOOKAHEAD = 12
"""How many rows ahead to fetch."""

_SHORTEST_RUN = 16
_FURTHER_ON = 256


class Model(NamedTuple):
    """Nested compressed rows: states own available pairs, and pairs own transitions.

    A row's targets strictly increase. Terminating transitions are left out, so a row may sum to
    less than 1. A terminal state has no pairs, and the value 0.
    """

    pairs: Unsigned
    """State s owns the pairs pairs[s]:pairs[s + 1]."""
    rows: Unsigned
    """Pair p owns the transitions rows[p]:rows[p + 1]."""
    targets: Unsigned
    chances: Floats
    rewards: Floats
    """Expected, for each pair."""


@reordering
def _dot(chances: Floats, start: int, values: Floats, first: int, length: int) -> float:
    total = 0.0
    for step in range(length):
        total += chances[np.uint64(start + step)] * values[np.uint64(first + step)]
    return total


@inlined
def _term(targets: Unsigned, chances: Floats, entry: int, values: Floats) -> float:
    return chances[np.uint64(entry)] * values[targets[np.uint64(entry)]]


@inlined
def expect(targets: Unsigned, chances: Floats, start: int, stop: int, values: Floats) -> float:
    """The mean of `values` over one row. Consecutive targets need no look-ups."""
    length = stop - start
    if length >= _SHORTEST_RUN and targets[stop - 1] - targets[start] == length - 1:
        return _dot(chances, start, values, int(np.int64(targets[start])), length)
    total = 0.0
    if length >= _SHORTEST_RUN:  # four sums at once, since each addition waits for the last
        second = third = fourth = 0.0
        while start + 4 <= stop:
            total += _term(targets, chances, start, values)
            second += _term(targets, chances, start + 1, values)
            third += _term(targets, chances, start + 2, values)
            fourth += _term(targets, chances, start + 3, values)
            start += 4
        total += second + (third + fourth)
    for entry in range(start, stop):
        total += _term(targets, chances, entry, values)
    return total


@inlined
def backup(model: Model, pair: int, gamma: float, values: Floats) -> float:
    start, stop = np.int64(model.rows[pair]), np.int64(model.rows[pair + 1])
    mean = expect(model.targets, model.chances, int(start), int(stop), values)
    return model.rewards[pair] + gamma * mean


@inlined
def fetch_further_on(model: Model, pair: int) -> None:
    """For a sweep in order. Scattered reads of the values hold up the processor's own fetching."""
    start, stop = np.int64(model.rows[pair]), np.int64(model.rows[pair + 1])
    for entry in range(start + _FURTHER_ON, min(stop, start + 64) + _FURTHER_ON, 16):
        prefetch(model.targets, entry)
        prefetch(model.chances, entry)
        prefetch(model.chances, entry + 8)


@inlined
def fetch_rows(model: Model, first_pair: int, last_pair: int) -> None:
    """Start loading some pairs' rows. Out of order, waiting for memory is most of a backup."""
    start, stop = np.int64(model.rows[first_pair]), np.int64(model.rows[last_pair])
    prefetch(model.rewards, first_pair)
    prefetch(model.targets, start)
    prefetch(model.targets, stop - 1)
    prefetch(model.chances, start)
    prefetch(model.chances, (start + stop) >> 1)
    prefetch(model.chances, stop - 1)
