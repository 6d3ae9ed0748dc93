"""A fixed table as its cells are drawn by importance: what every question of it shares."""

from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Floats, Ints, Words
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.records import Record, Records, new_records
from fastpac_kernels.core.streams import seed_stream
from fastpac_kernels.selection import prediction, wagers
from fastpac_kernels.selection.ledger import (
    NONE,
    Ledger,
    add_score,
    is_drawn,
    new_ledger,
)
from fastpac_kernels.selection.prediction import Predictor
from fastpac_kernels.selection.wagers import Aim, Odds

DRAW, RECALL, ABSORB = range(3)


class Streams(Record):
    used: int


class Table(NamedTuple):
    ledger: Ledger
    predictor: Predictor
    odds: Odds
    key: Words
    streams: Records[Streams]
    aims: Records[Aim]


def new_table(n_arms: int, n_items: int) -> Table:
    return Table(
        new_ledger(n_arms, n_items),
        prediction.new_predictor(n_arms, n_items),
        wagers.new_odds(),
        np.zeros(4, np.uint64),
        new_records(Streams),
        new_records(Aim, n_arms),
    )


@inlined
def _draw(table: Table, arm: int) -> int:
    aim, ledger = table.aims[arm], table.ledger
    seed_stream(table.odds.stream, table.key, table.streams[0].used)
    table.streams[0].used += 1
    number = wagers.draw(table.odds, table.predictor, ledger, arm, aim)
    return arm * ledger.size[0].items + ledger.cells[number].item


@kernel
def step(table: Table, action: int, number: int, score: float) -> int:
    """One entry, so that all is compiled once. A cell's code is arm * items + item.

    - DRAW: return the code of a new cell of arm `number`.
    - RECALL: add the cell of this code, whose bets are already in the ledger's next place.
    - ABSORB: take the score of the ledger's cell `number`.

    The ledger must have room for a cell. It returns NONE if it can draw or recall none.
    """
    ledger = table.ledger
    if action == DRAW:
        return NONE if ledger.rows[number].drawn == ledger.size[0].items else _draw(table, number)
    if action == RECALL:
        arm, item = divmod(number, ledger.size[0].items)
        if is_drawn(ledger, arm, item):
            return NONE
        wagers.enter(table.predictor, ledger, arm, item)
        return number
    add_score(ledger, number, score)
    prediction.observe(table.predictor, ledger, number)
    return NONE


@kernel
def forecast(table: Table, means: Floats, variances: Floats) -> None:
    """Fit the predictions again, and give each arm's mean and the variance that is left in it."""
    prediction.refit(table.predictor, table.ledger)
    for arm in range(len(means)):
        total, variances[arm] = prediction.forecast(table.predictor, table.ledger, arm)
        means[arm] = total / table.ledger.size[0].items


@kernel
def bound_means(table: Table, arms: Ints, claim: int, goals: Floats, bounds: Floats) -> None:
    """For each of these arms, the tightest mean for which the claim is proved."""
    for place, arm in enumerate(arms):
        total = wagers.bound(table.odds, table.ledger, arm, claim, goals[arm], 30)
        bounds[place] = total / table.ledger.size[0].items
