"""Drivers for any online agent: whole runs against a known MDP, and single steps from Python."""

import functools
from collections.abc import Callable

import numpy as np

from fastpac_kernels.core.arrays import Floats, Ints, Unsigned, Words
from fastpac_kernels.core.categorical import draw_outcome
from fastpac_kernels.core.handles import loader, store
from fastpac_kernels.core.jit import inlined, kernel, specialise
from fastpac_kernels.learning.tally import NONE, has_room
from fastpac_kernels.learning.worlds import Outcomes
from fastpac_kernels.online.agent import (
    EXPLORING,
    PAUSE,
    RESET,
    SPENT,
    AgentState,
    begin_episode,
    observe,
    pass_time,
)

Decide = Callable[[AgentState, int], int]

_FUEL_FOR_A_STEP = 2**20
_load = loader(AgentState)


@kernel
def hold(handle: Words, agent: AgentState) -> None:
    store(handle, agent)


@inlined
def _can_step(agent: AgentState) -> bool:
    return has_room(agent.model, 2) and has_room(agent.others, 2)


@inlined
def _next_move(decide: Decide, agent: AgentState, state: int) -> int:
    status = agent.status[0]
    if status.starting:
        begin_episode(agent, state)
    if state == len(agent.known_at):
        move = RESET
    else:
        move = SPENT if status.steps >= status.budget else decide(agent, state)
    status.starting = move == RESET
    return move


@kernel
def _coast(
    world: Outcomes,
    hits: Floats,
    known_at: Ints,
    choice: Unsigned,
    stride: int,
    state: int,
    most: int,
    stream: Words,
) -> tuple[int, float, int]:
    """Follow a plan through known states. Returns the steps, their reward and the last state."""
    steps, total, here = 0, 0.0, np.uint64(state)
    while steps < most and here < np.uint64(len(known_at)) and known_at[here] != NONE:
        pair = choice[np.uint64(steps * stride) + here]
        outcome = np.uint64(draw_outcome(world.table, pair, stream))
        hits[outcome] += 1
        total += world.rewards[outcome]
        steps, here = steps + 1, np.uint64(world.successors[outcome])
    return steps, total, int(np.int64(here))


@inlined
def _finish_attempt(agent: AgentState, world: Outcomes, hits: Floats, stream: Words) -> None:
    status, n_states = agent.status[0], len(agent.known_at)
    choice = agent.explore.choice if status.phase == EXPLORING else agent.exploit.choice
    stride = n_states if len(choice) > n_states else 0
    most = min(status.left, status.fuel, min(status.budget, status.next_mark) - status.steps)
    ahead = choice[(status.horizon - status.left) * stride :]
    steps, reward, state = _coast(
        world, hits, agent.known_at, ahead, stride, status.state, most, stream
    )
    status.left, status.fuel = status.left - steps, status.fuel - steps
    if steps > 0:
        pass_time(agent, steps, reward, state, False)


@functools.lru_cache(maxsize=64)
def mdp_runner(decide: Decide) -> Callable[..., int]:
    def run_on_mdp(
        agent: AgentState, world: Outcomes, starts: Outcomes, hits: Floats, stream: Words, fuel: int
    ) -> int:
        """Returns the fuel left, and leaves in `status.pair` the request that stopped it."""
        status, move = agent.status[0], PAUSE
        status.fuel = fuel
        while status.fuel > 0 and _can_step(agent):
            status.fuel -= 1
            state = status.state
            if status.starting:
                state = np.int64(starts.successors[draw_outcome(starts.table, 0, stream)])
            move = _next_move(decide, agent, state)
            if move >= 0:
                outcome = np.uint64(draw_outcome(world.table, move, stream))
                successor = int(np.int64(world.successors[outcome]))
                observe(agent, move, world.rewards[outcome], successor, False)
                if status.left > 0:
                    _finish_attempt(agent, world, hits, stream)
            elif move != RESET:
                break
        status.pair = PAUSE if move >= 0 or move == RESET else move
        return status.fuel

    return specialise(run_on_mdp, decide)


@functools.lru_cache(maxsize=64)
def stepper(decide: Decide) -> tuple[Callable[..., int], Callable[..., None]]:
    """`act` and `take_in`, on a handle."""

    def act(handle: Words, state: int) -> int:
        """An action, or a negative request."""
        agent = _load(handle)
        status = agent.status[0]
        status.fuel = _FUEL_FOR_A_STEP
        status.pair = _next_move(decide, agent, state) if _can_step(agent) else PAUSE
        return agent.pair_actions[status.pair] if status.pair >= 0 else status.pair

    def take_in(handle: Words, reward: float, successor: int, truncated: bool) -> None:
        agent = _load(handle)
        observe(agent, agent.status[0].pair, reward, successor, truncated)

    return specialise(act, decide), specialise(take_in)
