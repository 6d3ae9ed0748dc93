"""MBIE-EB: Strehl and Littman (2008).

    an untried pair is worth the most possible for ever
    repeat:
        take the action that is best in the model
        update that pair's estimates, and let it pay its mean reward + bonus / sqrt(its tries)

The bonus makes the model optimistic about what it has rarely tried. At a practical bonus no theorem
covers the run, so the result rests on its certificate alone.

Paper: beta is `bonus`, n(s, a) `model.visits`, and Q-tilde the plan's backups.
"""

import math
from typing import NamedTuple

from fastpac_kernels.core.jit import inlined
from fastpac_kernels.learners.optimism import Optimist, follow, model_pair
from fastpac_kernels.learners.plans import mean_payoff
from fastpac_kernels.learners.tally import NONE
from fastpac_kernels.learners.trajectory import EXPLOITING, Trajectory, count_step, take_touched


class Params(NamedTuple):
    bonus: float
    """In the rewards' units."""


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
    count_step(trajectory, True, pair, reward, successor)


@inlined
def decide(trajectory: Trajectory, params: Params, state: Optimist, here: int) -> int:
    touched = take_touched(trajectory)
    if touched != NONE:
        bonus = params.bonus / math.sqrt(trajectory.model.visits[touched])
        model_pair(trajectory, state, touched, mean_payoff(trajectory, touched) + bonus)
    return follow(trajectory, state, here, EXPLOITING)
