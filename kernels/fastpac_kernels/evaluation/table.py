"""A fixed table as its cells are drawn by importance: what every question of it shares."""

from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Floats, Ints, Words
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.records import Record, Records, new_records
from fastpac_kernels.core.streams import seed_stream
from fastpac_kernels.evaluation import betting, prediction
from fastpac_kernels.evaluation.betting import Claim, Odds
from fastpac_kernels.evaluation.draw_log import (
    NONE,
    DrawLog,
    add_score,
    is_drawn,
    new_draw_log,
)
from fastpac_kernels.evaluation.prediction import Predictor

DRAW, RECALL, ABSORB = range(3)


class Streams(Record):
    used: int


class TestSet(NamedTuple):
    draw_log: DrawLog
    predictor: Predictor
    odds: Odds
    key: Words
    streams: Records[Streams]
    aims: Records[Claim]


def new_table(n_arms: int, guides: Floats) -> TestSet:
    return TestSet(
        new_draw_log(n_arms, len(guides)),
        prediction.new_predictor(n_arms, guides),
        betting.new_odds(),
        np.zeros(4, np.uint64),
        new_records(Streams),
        new_records(Claim, n_arms),
    )


@inlined
def _draw(table: TestSet, arm: int) -> int:
    aim, draw_log = table.aims[arm], table.draw_log
    seed_stream(table.odds.stream, table.key, table.streams[0].used)
    table.streams[0].used += 1
    number = betting.draw(table.odds, table.predictor, draw_log, arm, aim)
    return arm * draw_log.size[0].items + draw_log.cells[number].item


@kernel
def step(table: TestSet, action: int, number: int, score: float) -> int:
    """One entry, so that all is compiled once. A cell's code is arm * items + item.

    - DRAW: return the code of a new cell of arm `number`.
    - RECALL: add the cell of this code, whose bets are already in the draw log's next place.
    - ABSORB: take the score of the draw log's cell `number`.

    The draw log must have room for a cell. It returns NONE if it can draw or recall none.
    """
    draw_log = table.draw_log
    if action == DRAW:
        return (
            NONE if draw_log.rows[number].drawn == draw_log.size[0].items else _draw(table, number)
        )
    if action == RECALL:
        arm, item = divmod(number, draw_log.size[0].items)
        if is_drawn(draw_log, arm, item):
            return NONE
        betting.enter(table.predictor, draw_log, arm, item)
        return number
    add_score(draw_log, number, score)
    prediction.observe(table.predictor, draw_log, number)
    return NONE


@kernel
def forecast(table: TestSet, means: Floats, variances: Floats) -> None:
    """Fit the predictions again, and give each arm's mean and the variance that is left in it."""
    prediction.refit(table.predictor, table.draw_log)
    for arm in range(len(means)):
        total, variances[arm] = prediction.forecast(table.predictor, table.draw_log, arm)
        means[arm] = total / table.draw_log.size[0].items


@kernel
def bound_means(table: TestSet, arms: Ints, claim: int, thresholds: Floats, bounds: Floats) -> None:
    """For each of these arms, the tightest mean for which the claim is proved."""
    for place, arm in enumerate(arms):
        total = betting.bound(table.odds, table.draw_log, arm, claim, thresholds[arm], 30)
        bounds[place] = total / table.draw_log.size[0].items
