"""Successive Elimination, with its doubling and epsilon forms and exact round jumping."""

import math
from typing import NamedTuple

import numpy as np

from fastpac_kernels.bandits.board import FINISHED, OUT_OF_BUDGET, Board, ask, finish_with_leader
from fastpac_kernels.core.jit import inlined

SINGLE_ROUNDS, JUMPS, DOUBLING = range(3)


class Settings(NamedTuple):
    """At test t, after N rounds, the radius is sqrt((log_scale + 2 ln t) / N)."""

    log_scale: float
    kappa: float
    """How many radii behind the leader an arm is dropped."""
    pace: float
    horizon: float
    """The rounds after which the leader is returned (infinite at epsilon = 0), ..."""
    horizon_slope: float
    """... plus this times the logarithm of the number of survivors."""
    max_rounds: float


@inlined
def _drop_laggards(board: Board, top: float, margin: float) -> float:
    """Drop the arms `margin` or more behind `top`, and return the lowest total left."""
    status = board.status[0]
    kept, bottom = 0, top
    for position in range(status.n_asked):
        arm = board.arms[position]
        if top - board.totals[arm] < margin:
            board.arms[kept] = arm
            bottom = min(bottom, board.totals[arm])
            kept += 1
    status.n_asked = kept
    return bottom


@inlined
def advance(board: Board) -> None:
    status, given = board.status[0], board.settings
    settings = Settings(given[0], given[1], given[2], given[3], given[4], given[5])
    doubling = settings.pace == DOUBLING
    if status.blocks == 0:
        ask(board, len(board.arms), 2 if doubling else 1)
        return

    rounds = float(board.pulls[board.arms[0]])
    top, bottom = -math.inf, math.inf
    for position in range(status.n_asked):
        total = board.totals[np.uint32(board.arms[position])]
        top, bottom = max(top, total), min(bottom, total)
    test = float(status.blocks) if doubling else rounds
    margin = settings.kappa * math.sqrt(rounds * (settings.log_scale + 2.0 * math.log(test)))
    if top - bottom >= margin:
        bottom = _drop_laggards(board, top, margin)

    horizon = settings.horizon
    if settings.horizon_slope > 0.0:
        horizon += settings.horizon_slope * math.log(status.n_asked)
    proved = status.n_asked == 1 or rounds >= horizon
    if proved or rounds >= settings.max_rounds:
        finish_with_leader(board, FINISHED if proved else OUT_OF_BUDGET)
        return

    step = 1.0
    if doubling:
        step = rounds + 2.0
    elif settings.pace == JUMPS:
        # The spread grows by at most 1 a round and the margin never shrinks, so no arm can be
        # dropped before this many rounds have passed.
        step = max(1.0, np.ceil(margin - (top - bottom)))
    # A horizon that depends on the data is proved only at rounds where the radius is tested.
    if not (doubling and settings.horizon_slope > 0.0):
        step = min(step, np.ceil(horizon) - rounds)
    ask(board, status.n_asked, int(min(step, settings.max_rounds - rounds)))
