"""Agents that always follow one optimistic plan."""

import math

import numpy as np

from fastpac_kernels.core.jit import inlined
from fastpac_kernels.learning.tally import NONE
from fastpac_kernels.online.agent import (
    EXPLOITING,
    EXPLORING,
    NEXT_ROUND,
    PAUSE,
    RESET,
    WANDERING,
    AgentState,
)
from fastpac_kernels.online.plans import enqueue, mean_payoff, settle


@inlined
def _model_pair(agent: AgentState, pair: int, payoff: float) -> None:
    """Put a pair into the model, or bring its payoff up to date."""
    state, is_new = int(np.int64(agent.pair_states[pair])), not agent.modelled[pair]
    agent.modelled[pair], agent.payoffs[pair] = True, payoff
    enqueue(agent.explore, state)
    if is_new and agent.known_at[state] == NONE:
        for other in range(agent.pairs[state], agent.pairs[state + 1]):
            if not agent.modelled[other]:
                return
        agent.known_at[state] = agent.status[0].steps


@inlined
def _follow(agent: AgentState, state: int, phase: int) -> int:
    if not settle(agent, agent.explore):
        return PAUSE
    pair = agent.explore.choice[np.uint64(state)]
    agent.status[0].phase = phase if agent.modelled[pair] else WANDERING
    return int(np.int64(pair))


@inlined
def decide_r_max(agent: AgentState, state: int) -> int:
    """A pair is worth the most possible until it has had `m_known` tries, which then fix it."""
    status = agent.status[0]
    touched, status.touched = status.touched, NONE
    if touched != NONE and agent.model.visits[touched] >= status.m_known:
        _model_pair(agent, touched, mean_payoff(agent, touched))
    return _follow(agent, state, EXPLOITING)


@inlined
def decide_mbie(agent: AgentState, state: int) -> int:
    """Each reward has a bonus that falls with the square root of its pair's tries."""
    status = agent.status[0]
    touched, status.touched = status.touched, NONE
    if touched != NONE:
        bonus = status.bonus / math.sqrt(agent.model.visits[touched])
        _model_pair(agent, touched, mean_payoff(agent, touched) + bonus)
    return _follow(agent, state, EXPLOITING)


@inlined
def decide_by_quota(agent: AgentState, state: int) -> int:
    """Head for the pairs that are short of their quota of samples, until the round is over."""
    status = agent.status[0]
    touched, status.touched = status.touched, NONE
    if (
        touched != NONE
        and not agent.modelled[touched]
        and agent.model.visits[touched] >= agent.quotas[touched]
    ):
        _model_pair(agent, touched, 0.0)
    if status.steps >= status.round_end:
        return NEXT_ROUND
    pair = _follow(agent, state, EXPLORING)
    if pair >= 0 and agent.explore.values[state] <= status.threshold:
        if status.episodic and status.can_reset and not status.at_start:
            return RESET
        # With nothing in reach, the round may end as soon as it has been worth its planning.
        if status.steps >= status.round_least:
            return NEXT_ROUND
    return pair
