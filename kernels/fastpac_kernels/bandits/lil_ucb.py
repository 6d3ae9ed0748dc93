"""lil'UCB: Jamieson, Malloy, Nowak and Bubeck (2014).

    pull each arm once
    while every arm has fewer than 1 + ratio * (the others' pulls):
        radius = sqrt(scale * ln(ln(stretch * pulls + 2) / risk) / pulls)
        pull the arm with the highest mean + radius
    return the arm with the most pulls

The 2 keeps the radius finite at the first pull.

Paper: lambda is `ratio`, delta `risk`, 1 + epsilon `stretch`, and `scale` is
2 sigma^2 (1 + beta)^2 (1 + sqrt(epsilon))^2 (1 + epsilon).
"""

import math
from typing import NamedTuple

import numpy as np

from fastpac_kernels.bandits.run import FINISHED, Run, finish_with_leader
from fastpac_kernels.bandits.singles import NOTHING, one_at_a_time, start
from fastpac_kernels.core.arrays import Flags, Floats, private_zeros
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.records import Record, Records, new_records


class Params(NamedTuple):
    scale: float
    stretch: float
    log_risk: float
    ratio: float
    max_pulls: int
    """Of one arm."""


class Count(Record):
    absorbed: int
    untried: int


class State(NamedTuple):
    counts: Records[Count]
    issued: Floats
    uppers: Floats


def new_state(n_arms: int, params: Params) -> State:
    return State(new_records(Count), *(private_zeros(n_arms, np.float64) for _ in range(2)))


@inlined
def begin(run: Run, params: Params, state: State) -> None:
    start(run, state.issued)
    state.counts[0].absorbed, state.counts[0].untried = 0, len(run.arms)
    state.uppers[:] = math.inf


@inlined
def absorb(run: Run, params: Params, state: State, arm: int, score: float) -> None:
    status, count, pulls = run.status[0], state.counts[0], run.pulls[arm]
    status.in_flight -= 1
    count.absorbed, count.untried = count.absorbed + 1, count.untried - (pulls == 1)
    surprise = math.log(math.log(params.stretch * pulls + 2.0)) - params.log_risk
    state.uppers[arm] = run.totals[arm] / pulls + math.sqrt(params.scale * surprise / pulls)
    if pulls > run.pulls[status.arm]:
        status.arm = arm
    most = run.pulls[status.arm]
    if count.untried == 0 and most >= 1.0 + params.ratio * (count.absorbed - most):
        finish_with_leader(run, FINISHED)


@inlined
def choose(run: Run, params: Params, state: State) -> int:
    chosen = 0
    for arm in range(len(state.issued)):
        if state.issued[arm] == 0:
            return arm
        chosen = arm if state.uppers[arm] > state.uppers[chosen] else chosen
    # Pull counts decide the answer, so none may be chosen before the scores are in.
    if run.status[0].in_flight > 0 or state.issued[chosen] >= params.max_pulls:
        return NOTHING
    return chosen


@kernel
def standing(run: Run, params: Params, state: State, rivals: Flags) -> float:
    """It proves nothing along the way."""
    rivals[:] = True
    return 1.0


@inlined
def advance(run: Run, params: Params, state: State) -> None:
    one_at_a_time(begin, absorb, choose, run, params, state)
