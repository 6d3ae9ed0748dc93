"""Every backup of a factored model, by a sum over one variable at a time.

    table = the values, discounted, by the next value of every variable
    for each variable:
        table = the sum over its next value of (its chance, given its parents) * table
    backup = reward + table

A sum takes away one axis of the table, and adds those of the parents that it lacks. Where chances
are only known to lie within bounds, each sum takes the greatest or least that they allow. It may
then choose differently for each place in the table, which the true model cannot, so the result
bounds the true backup.
"""

from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Floats, Unsigned
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.records import Record, Records


class Sum(Record):
    """The table that it writes is `n_outer` blocks, each of `n_inner` runs.

    Within a run the row of chances is the same, and the numbers read are adjacent.
    """

    source: int
    target: int  # in `tables`
    first_entry: int  # of the variable's chances under the action
    size: int
    stride: int  # of the variable's axis in the source
    outer: int
    inner: int  # where their offsets begin
    n_outer: int
    n_inner: int
    run: int
    action: int  # -1 for a sum; else the table is only spread over all states, and paid for


class Lane(Record):
    """One thread's sums, and where it has got to."""

    first: int
    last: int
    sum: int
    block: int


class Program(NamedTuple):
    sums: Records[Sum]
    lanes: Records[Lane]
    reads: Unsigned
    rows: Unsigned
    """The offsets of blocks and runs: into the source, and into the chances."""
    tables: Floats


class Chances(NamedTuple):
    """By entry: the chance of a value that is worth more than some level, and of one worth less.

    They are the upper and lower ends for `sign` 1, the reverse for -1, and equal for 0.
    """

    sign: float
    above: Floats
    below: Floats
    following: Unsigned
    """For `sign` 0, the first entry from each on that is not 0."""


@inlined
def _extreme(tables: Floats, chances: Chances, each: Sum, read: np.uint64, row: np.uint64) -> float:
    """The chances add up to 1, so every level gives a true bound. Bisection finds the best."""
    size, stride = np.uint64(each.size), np.uint64(each.stride)
    low = high = tables[read]
    for value in range(size):
        low, high = (
            min(low, tables[read + value * stride]),
            max(high, tables[read + value * stride]),
        )
    while low < high:
        level = low + 0.5 * (high - low)
        level, mass, over, under = level if level < high else low, 0.0, high, low
        for value in range(size):
            worth = tables[read + value * stride]
            mass += chances.above[row + value] if worth > level else chances.below[row + value]
            over = min(over, worth if worth > level else high)
            under = max(under, low if worth > level else worth)
        low, high = (over, high) if chances.sign * (mass - 1.0) > 0.0 else (low, under)
    total = 0.0
    for value in range(size):
        excess = tables[read + value * stride] - low
        total += excess * (chances.above[row + value] if excess > 0 else chances.below[row + value])
    return low + total


@inlined
def _of_two(first: float, second: float, above: float, below: float) -> float:
    """Without a branch, which could not be predicted. One of the two products is 0."""
    half = 0.5 * (second - first)
    return first + (above * (half + abs(half)) + below * (half - abs(half)))


@inlined
def _sum_run(
    tables: Floats, chances: Chances, each: Sum, read: np.uint64, row: np.uint64, write: np.uint64
) -> None:
    run, stride, one = np.uint64(each.run), np.uint64(each.stride), np.uint64(1)
    if each.size == 2:
        above, below = chances.above[row + one], chances.below[row + one]
        for k in range(run):
            tables[write + k] = _of_two(tables[read + k], tables[read + stride + k], above, below)
    elif chances.sign != 0.0:
        for k in range(run):
            tables[write + k] = _extreme(tables, chances, each, read + k, row)
    else:
        for k in range(run):
            tables[write + k] = 0.0
        entry = np.uint64(chances.following[row])
        while entry < row + np.uint64(each.size):
            chance, start = chances.above[entry], read + (entry - row) * stride
            for k in range(run):
                tables[write + k] += chance * tables[start + k]
            entry = np.uint64(chances.following[entry + one])


@inlined
def _sum_block(program: Program, chances: Chances, each: Sum, block: int) -> None:
    tables, reads, rows, one = program.tables, program.reads, program.rows, np.uint64(1)
    read = np.uint64(each.source + reads[each.outer + block])
    row = np.uint64(each.first_entry + rows[each.outer + block])
    write = np.uint64(each.target + block * each.n_inner * each.run)
    inner, count, stride = np.uint64(each.inner), np.uint64(each.n_inner), np.uint64(each.stride)
    if each.run == 1 and each.size == 2:
        for k in range(count):
            place, entry = read + reads[inner + k], row + rows[inner + k] + one
            above, below = chances.above[entry], chances.below[entry]
            tables[write + k] = _of_two(tables[place], tables[place + stride], above, below)
    elif each.run == 1 and chances.sign == 0.0:
        for k in range(count):
            place, first, total = read + reads[inner + k], row + rows[inner + k], 0.0
            entry = np.uint64(chances.following[first])
            while entry < first + np.uint64(each.size):
                total += chances.above[entry] * tables[place + (entry - first) * stride]
                entry = np.uint64(chances.following[entry + one])
            tables[write + k] = total
    else:
        for k in range(count):
            place, first = read + reads[inner + k], row + rows[inner + k]
            _sum_run(tables, chances, each, place, first, write + k * np.uint64(each.run))


@inlined
def _pay_block(program: Program, rewards: Floats, each: Sum, block: int) -> None:
    tables, run, length = program.tables, np.uint64(each.run), each.n_inner * each.run
    write = np.uint64(each.target + block * length)
    paid = np.uint64((each.action * each.n_outer + block) * length % len(rewards))
    for inner in range(each.inner, each.inner + each.n_inner):
        read = np.uint64(each.source + program.reads[each.outer + block] + program.reads[inner])
        for k in range(run):
            tables[write + k] = tables[read + k] + rewards[paid + k]
        write, paid = write + run, paid + run


@kernel
def take_sums(
    program: Program, chances: Chances, rewards: Floats, work_left: int, first: int, last: int
) -> bool:
    """Go on with the lane `first`. True once it is done.

    `rewards` is by action and state, or by state alone.
    """
    lane = program.lanes[first]
    while lane.sum < lane.last and work_left > 0:
        each, block = program.sums[lane.sum], lane.block
        length = each.n_inner * each.run
        while block < each.n_outer and work_left > 0:
            if each.action < 0:
                _sum_block(program, chances, each, block)
            else:
                _pay_block(program, rewards, each, block)
            block, work_left = block + 1, work_left - 10 - length * each.size
        lane.sum, lane.block = lane.sum + block // each.n_outer, block % each.n_outer
    return lane.sum == lane.last
