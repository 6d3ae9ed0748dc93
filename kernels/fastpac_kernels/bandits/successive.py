"""Successive Elimination: Even-Dar, Mannor and Mansour (2002), Theorem 3 and Remarks 1 and 2.

    survivors = all arms
    for test = 1, 2, ...:
        pull every survivor once (with doubling, 2^test times)
        radius = sqrt((log_scale + 2 ln test) / rounds)
        drop each survivor whose mean is kappa * radius or more below the leader's
        if one is left, or rounds >= horizon: return the leader

With probability 1 - delta no test drops the best arm. Rounds in which no arm could be dropped
are asked for as one block, which changes neither the answer nor the pulls.

Paper: t is `test`, alpha_t the radius, S `arms[:n_asked]`, and ln(c n / delta) `log_scale`.
"""

import math
from typing import NamedTuple

import numpy as np

from fastpac_kernels.bandits.run import FINISHED, OUT_OF_BUDGET, Run, ask, finish_with_leader
from fastpac_kernels.core.jit import inlined

SINGLE_ROUNDS, JUMPS, DOUBLING = range(3)


class Params(NamedTuple):
    log_scale: float
    kappa: float
    pace: int
    """SINGLE_ROUNDS, JUMPS or DOUBLING."""
    horizon: float
    """The rounds after which the leader is returned. Infinite at epsilon = 0."""
    horizon_slope: float
    """The horizon grows by this times the logarithm of the number of survivors."""
    max_rounds: float


@inlined
def margin_at(params: Params, rounds: float, test: float) -> float:
    """How far a total must be behind the leader's to be dropped."""
    return params.kappa * math.sqrt(rounds * (params.log_scale + 2.0 * math.log(test)))


@inlined
def horizon_of(params: Params, survivors: int) -> float:
    if params.horizon_slope > 0.0:
        return params.horizon + params.horizon_slope * math.log(survivors)
    return params.horizon


@inlined
def _drop_laggards(run: Run, top: float, margin: float) -> float:
    """Drop the arms `margin` or more behind `top`, and return the lowest total left."""
    status = run.status[0]
    kept, bottom = 0, top
    for position in range(status.n_asked):
        arm = run.arms[position]
        if top - run.totals[arm] < margin:
            run.arms[kept] = arm
            bottom = min(bottom, run.totals[arm])
            kept += 1
    status.n_asked = kept
    return bottom


@inlined
def advance(run: Run, params: Params, state: None) -> None:
    status, doubling = run.status[0], params.pace == DOUBLING
    if status.blocks == 0:
        ask(run, len(run.arms), 2 if doubling else 1)
        return

    rounds = float(run.pulls[run.arms[0]])
    top, bottom = -math.inf, math.inf
    for position in range(status.n_asked):
        total = run.totals[np.uint32(run.arms[position])]
        top, bottom = max(top, total), min(bottom, total)
    margin = margin_at(params, rounds, float(status.blocks) if doubling else rounds)
    if top - bottom >= margin:
        bottom = _drop_laggards(run, top, margin)

    horizon = horizon_of(params, status.n_asked)
    proved = status.n_asked == 1 or rounds >= horizon
    if proved or rounds >= params.max_rounds:
        finish_with_leader(run, FINISHED if proved else OUT_OF_BUDGET)
        return

    step = 1.0
    if doubling:
        step = rounds + 2.0
    elif params.pace == JUMPS:
        # The spread grows by at most 1 a round and the margin never shrinks, so no arm can be
        # dropped before this many rounds have passed.
        step = max(1.0, np.ceil(margin - (top - bottom)))
        step = min(step, status.bits_left) if status.bits_left > 0 else step
    # A horizon that depends on the data is proved only at rounds where the radius is tested.
    if not (doubling and params.horizon_slope > 0.0):
        step = min(step, np.ceil(horizon) - rounds)
    ask(run, status.n_asked, int(min(step, params.max_rounds - rounds)))
