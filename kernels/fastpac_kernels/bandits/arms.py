"""Simulated arms. `draw(source, arm, count, stream)` makes up to `count` pulls of one arm.

It returns the sum of their scaled rewards, how many it made, and the work that took, in draws.
"""

import math
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numba
import numpy as np

from fastpac_kernels.core.arrays import Floats, Words
from fastpac_kernels.core.binomial import binomial
from fastpac_kernels.core.categorical import Categories, draw_sum
from fastpac_kernels.core.jit import calling_user, inlined
from fastpac_kernels.core.normal import normal
from fastpac_kernels.core.records import Record, Records
from fastpac_kernels.core.streams import uniform
from fastpac_kernels.core.user_code import borrowed

Drawn = tuple[float, int, int]
Draw = Callable[[Any, int, int, Words], Drawn]

Generator = Annotated[np.random.Generator, numba.typeof(np.random.default_rng(0))]

ALL_WORK = 2**62
"""A draw that reports this much work hands control back to Python."""


class Gaussians(NamedTuple):
    means: Floats
    sigmas: Floats


class Scores(NamedTuple):
    table: Categories
    values: Floats


class Fault(Record):
    """A score out of bounds."""

    found: bool
    arm: int
    score: float


class Calls(NamedTuple):
    rng: Generator
    low: float
    high: float
    fault: Records[Fault]


@inlined
def draw_one_bernoulli(source: Floats, arm: int, count: int, stream: Words) -> Drawn:
    """For a driver that pulls singly, and so need not wait for `binomial` to compile."""
    return (1.0 if uniform(stream) < source[arm] else 0.0), 1, 1


@inlined
def draw_bernoulli(source: Floats, arm: int, count: int, stream: Words) -> Drawn:
    if count == 1:
        return draw_one_bernoulli(source, arm, count, stream)
    return float(binomial(stream, count, source[arm])), count, 1


@inlined
def draw_gaussian(source: Gaussians, arm: int, count: int, stream: Words) -> Drawn:
    noise = source.sigmas[arm] * math.sqrt(count) * normal(stream)
    return count * source.means[arm] + noise, count, 1


@inlined
def draw_scores(source: Scores, arm: int, count: int, stream: Words) -> Drawn:
    total, work = draw_sum(source.table, source.values, arm, count, stream)
    return total, count, work


def draw_by_calling(pull: Callable[[int, np.random.Generator], float]) -> Draw:
    """A source around a user's compiled `pull`: one call a draw, so that it can pause."""

    @calling_user
    def score_of(arm: int, rng: Generator) -> float:
        return float(1.0 * pull(arm, rng))

    @inlined
    def draw_call(source: Calls, arm: int, count: int, stream: Words) -> Drawn:
        score = score_of(arm, borrowed(source.rng))
        if not source.low <= score <= source.high:
            fault = source.fault[0]
            fault.found, fault.arm, fault.score = True, arm, score
            return 0.0, 0, ALL_WORK
        return (score - source.low) / (source.high - source.low), 1, 1

    return draw_call
