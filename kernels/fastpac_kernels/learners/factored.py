"""Following a trajectory in a factored model: Kearns and Koller (1999).

    a step is a sample of one row of every variable
    a state is known once every row that it uses, under any action, has its quota of samples
    in a state that the plans take to be unknown:
        if it is: an action counts as tried as often as its least tried row
        if it no longer is: plan again
    decide as E3 does

The total variation between two products is at most the sum over their factors. So with n variables,
the Simulation Lemma holds once each row is within 1 / n of what a pair would need.

Plans are made in Python, between rounds. R-max is the case that always follows its plan to exploit,
in which unknown states are worth the most.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Floats, Ints, Words
from fastpac_kernels.core.categorical import draw_outcome
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.records import Records
from fastpac_kernels.learners import e3
from fastpac_kernels.learners.known_states import Knowledge
from fastpac_kernels.learners.online import next_move
from fastpac_kernels.learners.rows import (
    Graph,
    RowTables,
    RowTally,
    count_outcome,
    number_of,
    row_of,
    take_up,
    write_values,
)
from fastpac_kernels.learners.tally import NONE
from fastpac_kernels.learners.trajectory import NEXT_ROUND, PAUSE, RESET, Trajectory, pass_time


class State(NamedTuple):
    knowledge: Knowledge
    progress: Records[e3.Progress]
    graph: Graph
    tally: RowTally
    outcome: Floats
    latest_end: Ints
    """The step at which the round ends, if it has not."""


@inlined
def note_start(trajectory: Trajectory, params: e3.Params, state: State, start: int) -> None:
    """There is only one start, and the learner is told it."""
    state.knowledge.attempt[0].steps_left = 0


@inlined
def learn(
    trajectory: Trajectory,
    params: e3.Params,
    state: State,
    pair: int,
    reward: float,
    successor: int,
    truncated: bool,
) -> None:
    """The state that `decide` saw is still in hand."""
    write_values(state.graph.sizes, successor, state.outcome)
    count_outcome(state.graph, state.tally, trajectory.pair_actions[pair], state.outcome)


@inlined
def decide(trajectory: Trajectory, params: e3.Params, state: State, here: int) -> int:
    graph, tally = state.graph, state.tally
    if trajectory.status[0].steps >= state.latest_end[0]:
        return NEXT_ROUND
    take_up(graph, here)
    if trajectory.known_at[here] == NONE:
        first, is_short = np.int64(trajectory.pairs[here]), False
        for action in range(np.int64(trajectory.pairs[here + 1]) - first):
            spare = math.inf
            for variable in range(len(graph.sizes)):
                row = row_of(graph, variable, action)
                spare = min(spare, tally.visits[row] - tally.quotas[row])
            trajectory.model.visits[first + action], is_short = spare, is_short or spare < 0
        if not is_short:
            return NEXT_ROUND
    return e3.decide(trajectory, params, e3.State(state.knowledge, state.progress), here)


@inlined
def take_steps(
    draw: Callable[..., None],
    world: Any,
    trajectory: Trajectory,
    params: e3.Params,
    state: State,
    rewards: Floats,
    start: int,
    work_left: int,
) -> int:
    """As `online.take_steps`; or -1 if an outcome is no state.

    `rewards` is by action and state, or by state alone.
    """
    status, move = trajectory.status[0], PAUSE
    status.work_left = work_left
    while status.work_left > 0:
        status.work_left -= 1
        here = start if status.starting else status.state
        move = next_move(note_start, decide, trajectory, params, state, here)
        if move >= 0:
            action = trajectory.pair_actions[move]
            draw(world, state.graph, action, state.outcome)
            successor = number_of(state.graph, state.outcome)
            if successor < 0:
                return -1
            count_outcome(state.graph, state.tally, action, state.outcome)
            reward = rewards[(action * len(trajectory.known_at) + here) % len(rewards)]
            pass_time(trajectory, 1, reward, successor, False)
        elif move != RESET:
            break
    status.pair = PAUSE if move >= 0 or move == RESET else move
    return status.work_left


@inlined
def _draw(world: tuple[RowTables, Words], graph: Graph, action: int, outcome: Floats) -> None:
    tables, stream = world
    for variable in range(len(graph.sizes)):
        row = int(np.int64(row_of(graph, variable, action)))
        entry = tables.entries[draw_outcome(tables.table, row, stream)]
        outcome[variable] = entry - graph.entries[row]


@kernel
def run_on_model(
    tables: RowTables,
    stream: Words,
    trajectory: Trajectory,
    params: e3.Params,
    state: State,
    rewards: Floats,
    start: int,
    work_left: int,
) -> int:
    return take_steps(_draw, (tables, stream), trajectory, params, state, rewards, start, work_left)
