"""Exact draws from many finite distributions: one outcome, or a multinomial block."""

from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Floats, Indices, Ints, Words
from fastpac_kernels.core.binomial import binomial
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.streams import uniform

# A binomial draw costs about as much as this many single ones.
_SINGLES_PER_BINOMIAL = 5


class Categories(NamedTuple):
    """Row r owns the outcomes offsets[r]:offsets[r + 1]."""

    offsets: Ints
    conditional: Floats
    """An outcome's chance, given that no earlier one of its row came up. Above 1/2 it is stored
    as minus its complement, so that a tiny remainder is not rounded away."""
    keep: Floats
    alias: Indices
    """Walker's table: a uniformly chosen outcome stays with chance `keep`, or becomes `alias`."""


def build_categories(offsets: Ints, probabilities: Floats) -> Categories:
    """Tables for non-empty rows of positive probabilities."""
    size = len(probabilities)
    table = Categories(offsets, np.empty(size), np.empty(size), np.empty(size, np.int32))
    _fill_tables(table, probabilities, np.empty(np.diff(offsets).max(), np.int32))
    return table


@kernel
def _fill_tables(table: Categories, probabilities: Floats, stacks: Indices) -> None:
    for row in range(len(table.offsets) - 1):
        start, stop = table.offsets[row], table.offsets[row + 1]
        tail = 0.0
        for outcome in range(stop - 1, start - 1, -1):
            chance = probabilities[outcome]
            table.conditional[outcome] = (chance if chance <= tail else -tail) / (chance + tail)
            tail += chance
        # Light outcomes stack up from the left of `stacks`, heavy ones from the right.
        size = stop - start
        light, heavy = 0, size
        for outcome in range(start, stop):
            table.keep[outcome] = probabilities[outcome] / tail * size
            table.alias[outcome] = outcome
            if table.keep[outcome] < 1.0:
                stacks[light] = outcome
                light += 1
            else:
                heavy -= 1
                stacks[heavy] = outcome
        while light > 0 and heavy < size:
            small, large = stacks[light - 1], stacks[heavy]
            table.alias[small] = large
            table.keep[large] -= 1.0 - table.keep[small]
            if table.keep[large] < 1.0:
                stacks[light - 1] = large
                heavy += 1
            else:
                light -= 1


@inlined
def draw_outcome(table: Categories, row: int, stream: Words) -> int:
    return outcome_at(table, row, uniform(stream))


@inlined
def outcome_at(table: Categories, row: int, fraction: float) -> int:
    start = table.offsets[np.uint64(row)]
    point = fraction * (table.offsets[np.uint64(row) + np.uint64(1)] - start)
    column = int(point)
    outcome = np.uint64(start + column)
    alias = table.alias[outcome]
    # Arithmetic rather than a branch, which could not be predicted.
    return alias ^ ((alias ^ (start + column)) & -np.int64(point - column < table.keep[outcome]))


@inlined
def draws_singly(table: Categories, row: int, count: int) -> bool:
    """Whether so few draws are cheaper one by one than as a multinomial."""
    return count < _SINGLES_PER_BINOMIAL * (table.offsets[row + 1] - table.offsets[row] - 1)


@inlined
def next_hits(
    table: Categories, row: int, singly: bool, step: int, left: int, stream: Words
) -> tuple[int, int]:
    """Step 0, 1, ... of a block: an outcome, and how many of the `left` draws it takes."""
    if singly:
        return draw_outcome(table, row, stream), 1
    outcome = table.offsets[row] + step
    if outcome + 1 == table.offsets[row + 1]:
        return outcome, left
    chance = table.conditional[outcome]
    drawn = binomial(stream, left, abs(chance))
    return outcome, drawn if chance > 0.0 else left - drawn


@inlined
def draw_sum(
    table: Categories, values: Floats, row: int, count: int, stream: Words
) -> tuple[float, int]:
    """The sum of `values` over `count` draws from a row, and the work that it took."""
    singly, total, step = draws_singly(table, row, count), 0.0, 0
    while count > 0:
        outcome, hits = next_hits(table, row, singly, step, count, stream)
        total += hits * values[np.uint64(outcome)]
        count, step = count - hits, step + 1
    return total, step
