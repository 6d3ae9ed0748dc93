"""Loops round a user's compiled factored simulator: for chosen samples, and along a trajectory."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fastpac_kernels.bandits.arms import Generator
from fastpac_kernels.core.arrays import Floats, Ints
from fastpac_kernels.core.jit import calling_user, specialise
from fastpac_kernels.core.user_code import as_tuple, borrowed
from fastpac_kernels.learners import e3
from fastpac_kernels.learners.factored import State, take_steps
from fastpac_kernels.learners.rows import Graph, RowTally, count_outcome, number_of, take_up
from fastpac_kernels.learners.trajectory import Trajectory

World = tuple[tuple[int, ...], Any, Generator, Ints]
"""Any state; the actions; the run's `rng`; and the last call's action and number of values."""


def _caller(sample: Callable[..., Any], takes_rng: bool) -> Callable[..., None]:
    @calling_user
    def call(world: World, graph: Graph, action: int, outcome: Floats) -> None:
        """At the state in hand. An outcome of the wrong length is left as no state at all."""
        like, actions, rng, last_call = world
        state, last_call[0] = as_tuple(graph.values, like), action
        given = state, actions[action]
        values = np.asarray(sample(*given, rng) if takes_rng else sample(*given))
        last_call[1] = len(values)
        for variable in range(len(outcome)):
            outcome[variable] = values[variable] if len(values) == len(outcome) else -1.0

    return call


@functools.lru_cache(maxsize=64)
def pair_sampler(
    sample: Callable[..., Any], takes_rng: bool, world_type: Any
) -> Callable[..., int]:
    call = _caller(sample, takes_rng)

    def sample_pairs(
        world: Any, graph: Graph, tally: RowTally, owed: Ints, outcome: Floats, work_left: int
    ) -> int:
        """Pay off `owed`, which has a state, an action and a count for each pair; -1 on a fault."""
        world, graph, tally = borrowed(world), borrowed(graph), borrowed(tally)
        outcome = borrowed(outcome)
        for first in range(0, len(owed), 3):
            if owed[first + 2] > 0 and work_left > 0:
                take_up(graph, owed[first])
            while owed[first + 2] > 0 and work_left > 0:
                call(world, graph, owed[first + 1], outcome)
                if number_of(graph, outcome) < 0:
                    return -1
                count_outcome(graph, tally, owed[first + 1], outcome)
                owed[first + 2], work_left = owed[first + 2] - 1, work_left - 1
        return work_left

    return specialise(sample_pairs, call, world=world_type)


@functools.lru_cache(maxsize=64)
def step_runner(sample: Callable[..., Any], takes_rng: bool, world_type: Any) -> Callable[..., int]:
    call = _caller(sample, takes_rng)

    def run_on_simulator(
        world: Any,
        trajectory: Trajectory,
        params: e3.Params,
        state: State,
        rewards: Floats,
        start: int,
        work_left: int,
    ) -> int:
        trajectory, params, state = borrowed(trajectory), borrowed(params), borrowed(state)
        world, rewards = borrowed(world), borrowed(rewards)
        return take_steps(call, world, trajectory, params, state, rewards, start, work_left)

    return specialise(run_on_simulator, call, world=world_type)
