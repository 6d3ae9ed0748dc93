"""R-max: Brafman and Tennenholtz (2002).

    every pair starts outside the model, where it is worth the most possible for ever
    repeat:
        take the action that is best in that optimistic model
        once a pair has had m_known tries, put it into the model, with those estimates for good

Either the plan reaches a pair outside the model, or it is nearly optimal. At a practical m_known no
theorem covers the run, so the result rests on its certificate alone.

Paper: K_1 is `m_known`, and the fictitious state G_0 is the plan's `unmodelled` value.
"""

from typing import NamedTuple

from fastpac_kernels.core.jit import inlined
from fastpac_kernels.learners.optimism import Optimist, follow, model_pair
from fastpac_kernels.learners.plans import mean_payoff
from fastpac_kernels.learners.tally import NONE
from fastpac_kernels.learners.trajectory import (
    EXPLOITING,
    WANDERING,
    Trajectory,
    count_step,
    take_touched,
)


class Params(NamedTuple):
    m_known: float


@inlined
def learn(
    trajectory: Trajectory,
    params: Params,
    state: Optimist,
    pair: int,
    reward: float,
    successor: int,
    truncated: bool,
) -> None:
    count_step(trajectory, trajectory.status[0].phase == WANDERING, pair, reward, successor)


@inlined
def decide(trajectory: Trajectory, params: Params, state: Optimist, here: int) -> int:
    touched = take_touched(trajectory)
    if touched != NONE and trajectory.model.visits[touched] >= params.m_known:
        model_pair(trajectory, state, touched, mean_payoff(trajectory, touched))
    return follow(trajectory, state, here, EXPLOITING)
