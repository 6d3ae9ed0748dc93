"""Endless stacks of independent outcomes, drawn only as far as they are read, and many at a time.

A stack is a list of batches. A batch holds how often each outcome of a row came up, and stands for
those draws in a uniformly random order. Batches must never be merged: where one ends depended on
what was in it, so the order of two together is not uniform.
"""

from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Ints, Words
from fastpac_kernels.core.binomial import binomial
from fastpac_kernels.core.categorical import Categories, draws_singly, next_hits
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.streams import uniform

# The cells of a batch: the place of the next one or 0, its draws, and a count for each outcome.
LINK, TOTAL, COUNTS = range(3)


class Stacks(NamedTuple):
    cells: Ints
    """Cell k links to the first batch of stack k. The batches follow those cells."""
    used: Ints
    """One number: the cells that are taken."""

    def __deepcopy__(self, memo: object) -> "Stacks":
        """Without touching the free cells, which may be many."""
        cells = np.zeros(len(self.cells), np.int64)
        cells[: self.used[0]] = self.cells[: self.used[0]]
        return Stacks(cells, self.used.copy())


def new_stacks(count: int, room: int) -> Stacks:
    return Stacks(np.zeros(count + room, np.int64), np.array([count], np.int64))


@inlined
def _insert_batch(stacks: Stacks, after: int, width: int, total: int) -> int:
    cells, batch = stacks.cells, stacks.used[0]
    stacks.used[0] += COUNTS + width
    cells[batch + LINK], cells[batch + TOTAL], cells[after + LINK] = (
        cells[after + LINK],
        total,
        batch,
    )
    for column in range(width):
        cells[batch + COUNTS + column] = 0
    return int(batch)


@kernel
def _split(cells: Ints, whole: int, front: int, width: int, stream: Words) -> None:
    """Move the first draws of a batch to the empty one in front: a multivariate hypergeometric.

    Each draw that is still in doubt tosses a coin. If too few come up heads, those go to the front
    and the rest stay in doubt. If too many do, only those stay in doubt.
    """
    doubtful, heads = front + COUNTS + width, front + COUNTS + 2 * width
    wanted, among = cells[front + TOTAL], cells[whole + TOTAL]
    cells[whole + TOTAL] -= wanted
    for column in range(width):
        cells[doubtful + column] = cells[whole + COUNTS + column]
    while wanted > 0:
        total = 0
        for column in range(width):
            cells[heads + column] = binomial(stream, cells[doubtful + column], wanted / among)
            total += cells[heads + column]
        for column in range(width):
            if total > wanted:
                cells[doubtful + column] = cells[heads + column]
            else:
                cells[doubtful + column] -= cells[heads + column]
                cells[whole + COUNTS + column] -= cells[heads + column]
                cells[front + COUNTS + column] += cells[heads + column]
        wanted, among = (wanted, total) if total > wanted else (wanted - total, among - total)


@inlined
def next_batch(
    stacks: Stacks, after: int, table: Categories, row: int, most: int, stream: Words
) -> int:
    """The batch that follows a batch, or a stack's own cell. It has from 1 to `most` draws.

    There must be room for three batches.
    """
    cells, first = stacks.cells, table.offsets[row]
    following, width = int(cells[after + LINK]), table.offsets[row + 1] - first
    if following != 0 and cells[following + TOTAL] <= most:
        return following
    batch = _insert_batch(stacks, after, width, most)
    if following != 0:
        _split(cells, following, batch, width, stream)
        return batch
    singly, step = draws_singly(table, row, most), 0
    while most > 0:
        outcome, hits = next_hits(table, row, singly, step, most, stream)
        cells[batch + COUNTS + outcome - first] += hits
        most, step = most - hits, step + 1
    return batch


@inlined
def pop(cells: Ints, stack: int, stream: Words) -> int:
    """Remove the top draw of a stack that has a batch. Returns its place in the row."""
    batch = cells[stack]
    column, place = 0, int(uniform(stream) * cells[batch + TOTAL])
    while place >= cells[batch + COUNTS + column]:
        place -= cells[batch + COUNTS + column]
        column += 1
    cells[batch + COUNTS + column] -= 1
    cells[batch + TOTAL] -= 1
    if cells[batch + TOTAL] == 0:
        cells[stack] = cells[batch + LINK]
    return column


@kernel
def copy_stacks(old: Stacks, new: Stacks, widths: Ints) -> None:
    """Only the batches that are still to be read."""
    for stack in range(len(widths)):
        batch, copy = old.cells[stack], stack
        while batch != 0:
            copy = _insert_batch(new, copy, widths[stack], old.cells[batch + TOTAL])
            for cell in range(COUNTS, COUNTS + widths[stack]):
                new.cells[copy + cell] = old.cells[batch + cell]
            batch = old.cells[batch + LINK]
