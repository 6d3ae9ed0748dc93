"""The state of a solve by components, and the backups that all its stages share."""

import math
from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Floats, Indices, Unsigned
from fastpac_kernels.core.jit import inlined
from fastpac_kernels.core.records import Record, Records
from fastpac_kernels.planning import sparse_elimination as elimination
from fastpac_kernels.planning.components import Search
from fastpac_kernels.planning.quotient import HUGE, Quotient

OPEN, SORT, EVALUATE, CORE, SUBSTITUTE, JUDGE = range(6)
"""At CORE, Python must solve the states that elimination has left, and set SUBSTITUTE."""
POLICY, LOWER, UPPER, GAIN = range(4)

_FLOOR = 1e-260
"""Smaller magnitudes count as this, so that what underflows is within the margin."""


class Params(NamedTuple):
    starts: Unsigned
    """Component c is the states from starts[c] to starts[c + 1]."""
    roundoff: float
    """Bounds the rounding of a backup, as a share of the magnitudes in it."""
    least: float
    most: float
    """Known limits of every value."""
    proves: bool
    max_rounds: int
    dearest: int
    """Of the states that are eliminated."""


class Estimate(Record):
    """`value` and `lower` are infinite only by proof, never by overflow. No field is NaN."""

    value: float
    lower: float
    upper: float


class Progress(Record):
    component: int
    stage: int
    aim: int  # POLICY, LOWER, UPPER, or the GAIN of a cycle
    cushion: float  # in roundoffs
    n_blocks: int  # the components of the policy's own graph
    block: int
    error: float  # the relative error of this evaluation's eliminations, summed
    evaluation_work: int
    factored: int  # 1 + the block of this policy whose factors `system` holds, or 0
    rounds: int
    most_rounds: int  # of any component
    policy_hash: int  # of an earlier policy, to notice going round in circles


class State(NamedTuple):
    progress: Records[Progress]
    estimates: Records[Estimate]
    choice: Unsigned
    search: Search
    rows: Indices
    """Each state's row in `system`, or NONE."""
    system: elimination.System
    proved_lower: Floats
    proved_upper: Floats
    proved_choice: Unsigned
    """The best bounds so far on the component in hand, and the policy that attains the lower."""


@inlined
def store(estimate: Estimate, value: float, lower: float, upper: float) -> None:
    """What overflowed is cut back, and what is NaN says nothing."""
    estimate.value = min(value, HUGE) if value >= -HUGE else -HUGE
    estimate.lower = min(lower, HUGE) if lower >= -HUGE else -math.inf
    estimate.upper = max(upper, -HUGE) if upper <= HUGE else math.inf


@inlined
def reward_of(quotient: Quotient, pair: int) -> tuple[float, float, float, float]:
    """As `backup` gives it."""
    reward, size = quotient.model.rewards[np.uint64(pair)], quotient.sizes[np.uint64(pair)]
    lower, upper = reward if reward > -HUGE else -math.inf, reward if reward < HUGE else math.inf
    return reward, lower, upper, size


@inlined
def backup(
    quotient: Quotient, estimates: Records[Estimate], pair: int
) -> tuple[float, float, float, float]:
    """Of the values, the lower bounds and the upper bounds; and the magnitude of the first."""
    model, index = quotient.model, np.uint64(pair)
    value, lower, upper, magnitude = reward_of(quotient, pair)
    for entry in range(model.rows[index], model.rows[index + np.uint64(1)]):
        chance, after = model.chances[entry], estimates[model.targets[entry]]
        value, magnitude = value + chance * after.value, magnitude + chance * abs(after.value)
        lower, upper = lower + chance * after.lower, upper + chance * after.upper
    return value, lower, upper, magnitude


@inlined
def margin(share: float, bound: float, value: float, magnitude: float) -> float:
    """This share of the magnitudes that went into a bound."""
    return 0.0 if share == 0.0 else share * max(magnitude + abs(bound - value), _FLOOR)
