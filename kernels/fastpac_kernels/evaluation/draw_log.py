"""The cells of a table that have been drawn, each arm's in the order drawn, with their bets.

Its memory follows the cells drawn, not the size of the table. Scores lie in [0, 1].
"""

import math
from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Ints
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.records import Record, Records, new_records

NONE = -1
AT_MOST, AT_LEAST = range(2)
"""The two claims about an arm's total, each with its own bets."""


class Size(Record):
    items: int
    cells: int
    scores: int


class Row(Record):
    """One that was known whole beforehand has its counts and its total, but no cells."""

    first: int
    last: int
    drawn: int
    scored: int
    total: float  # of the scores known
    awaited: float  # the predicted total of the cells in flight


class Cell(Record):
    arm: int
    item: int
    next: int  # of the same arm
    score: float  # NaN while it is in flight
    predicted: float
    is_stand_in: bool  # for an evaluation that failed


class Bet(Record):
    """It multiplies the wealth by (floor + gain * x) / (1 + slope * m); see `betting`."""

    floor: float
    gain: float
    slope: float


class DrawLog(NamedTuple):
    size: Records[Size]
    rows: Records[Row]
    cells: Records[Cell]
    bets: Records[Bet]
    """That of a cell for a claim is at 2 * cell + claim."""
    slots: Ints
    """A hash set of the cells drawn, never over half full. Its length is a power of 2."""


def new_draw_log(n_arms: int, n_items: int, room: int = 1024) -> DrawLog:
    return DrawLog(
        new_records(Size, items=n_items),
        new_records(Row, n_arms, first=NONE, last=NONE),
        new_records(Cell, room),
        new_records(Bet, 2 * room),
        np.full(2 * room, NONE, np.int64),
    )


def doubled(draw_log: DrawLog) -> DrawLog:
    room = len(draw_log.cells)
    larger = new_draw_log(1, 1, 2 * room)._replace(size=draw_log.size, rows=draw_log.rows)
    np.asarray(larger.cells)[:room], np.asarray(larger.bets)[: 2 * room] = (
        draw_log.cells,
        draw_log.bets,
    )
    _rehash(larger)
    return larger


@inlined
def _slot(draw_log: DrawLog, key: int) -> int:
    mask = len(draw_log.slots) - 1
    slot = int(np.int64((np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32))) & mask
    while draw_log.slots[slot] != NONE and draw_log.slots[slot] != key:
        slot = (slot + 1) & mask
    return slot


@inlined
def is_drawn(draw_log: DrawLog, arm: int, item: int) -> bool:
    return bool(draw_log.slots[_slot(draw_log, arm * draw_log.size[0].items + item)] != NONE)


@inlined
def _mark(draw_log: DrawLog, cell: Cell) -> None:
    key = cell.arm * draw_log.size[0].items + cell.item
    draw_log.slots[_slot(draw_log, key)] = key


@kernel
def _rehash(draw_log: DrawLog) -> None:
    for number in range(draw_log.size[0].cells):
        _mark(draw_log, draw_log.cells[number])


@inlined
def add_cell(draw_log: DrawLog, arm: int, item: int, predicted: float) -> int:
    """There must be room. The caller sets its bets."""
    number, row = draw_log.size[0].cells, draw_log.rows[arm]
    cell = draw_log.cells[number]
    cell.arm, cell.item, cell.next, cell.score, cell.predicted = (
        arm,
        item,
        NONE,
        math.nan,
        predicted,
    )
    _mark(draw_log, cell)
    if row.last == NONE:
        row.first = number
    else:
        draw_log.cells[row.last].next = number
    row.last, row.drawn, row.awaited = number, row.drawn + 1, row.awaited + predicted
    draw_log.size[0].cells += 1
    return number


@inlined
def add_score(draw_log: DrawLog, number: int, score: float) -> None:
    cell = draw_log.cells[number]
    row, cell.score = draw_log.rows[cell.arm], score
    row.scored, row.total = row.scored + 1, row.total + score
    row.awaited = row.awaited - cell.predicted if row.scored < row.drawn else 0.0
    draw_log.size[0].scores += 1
