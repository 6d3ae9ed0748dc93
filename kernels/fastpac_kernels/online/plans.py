"""Planning on the learned model, in place, as it changes."""

import math

import numpy as np

from fastpac_kernels.core.arrays import Flags, Floats, Unsigned
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.learning.tally import NONE, SUCCESSOR_BITS, SUCCESSOR_MASK, Tally
from fastpac_kernels.online.agent import AgentState, Plan


@inlined
def enqueue(plan: Plan, state: int) -> None:
    status = plan.status[0]
    if not plan.queued[state]:
        end = status.head + status.size
        plan.queue[end - len(plan.queue) if end >= len(plan.queue) else end] = state
        plan.queued[state] = True
        status.size += 1


@inlined
def mean_after(model: Tally, pair: int, values: Floats, skipped: int) -> tuple[float, float, int]:
    """The observed mean of `values` but for one successor, that one's share, and the work."""
    total, passed, work, entry = 0.0, 0.0, 1, model.first_from[pair]
    while entry != NONE:
        index = np.uint32(entry)
        successor, count = model.keys[index] & SUCCESSOR_MASK, model.counts[index]
        total += 0.0 if successor == skipped else count * values[np.uint64(successor)]
        passed += count if successor == skipped else 0.0
        entry, work = model.next_from[index], work + 1
    share = 1.0 / model.visits[pair]
    return total * share, min(1.0, passed * share), work


@kernel
def _work_off(
    plan: Plan,
    model: Tally,
    pairs: Unsigned,
    pair_states: Unsigned,
    modelled: Flags,
    payoffs: Floats,
    gamma: float,
    fuel: int,
) -> int:
    status = plan.status[0]
    while status.size > 0 and fuel > 0:
        state = int(plan.queue[status.head])
        status.head = 0 if status.head + 1 == len(plan.queue) else status.head + 1
        status.size -= 1
        plan.queued[state] = False
        best = -math.inf
        for pair in range(np.int64(pairs[state]), np.int64(pairs[state + 1])):
            value = status.unmodelled
            if modelled[pair]:
                mean, stay, work = mean_after(model, pair, plan.values, state)
                value = (status.paid * payoffs[pair] + gamma * mean) / (1.0 - gamma * stay)
                fuel -= work
            if value > best:
                best, plan.choice[state] = value, pair
        fuel -= 1
        old = plan.values[state]
        if abs(best - old) > status.relative * abs(old) + status.absolute:
            plan.values[state] = best
            entry = model.first_into[state]
            while entry != NONE:
                source = model.keys[entry] >> SUCCESSOR_BITS
                if source < len(pair_states) and modelled[source]:
                    enqueue(plan, int(np.int64(pair_states[source])))
                entry = model.next_into[entry]
    return fuel


@inlined
def settle(agent: AgentState, plan: Plan) -> bool:
    """Update queued states, and those that lead to any that moved. False if fuel ran out first.

    A value changes only by more than its tolerance, and then its predecessors are looked at again.
    So with an empty queue, every state is greedy and within its tolerance of its backup.
    """
    status = agent.status[0]
    if plan.status[0].size > 0:
        status.root_planned = 0
        status.fuel = _work_off(
            plan,
            agent.model,
            agent.pairs,
            agent.pair_states,
            agent.modelled,
            agent.payoffs,
            status.gamma,
            status.fuel,
        )
    return plan.status[0].size == 0


@kernel
def induct_one_step(
    plan: Plan,
    model: Tally,
    pairs: Unsigned,
    modelled: Flags,
    payoffs: Floats,
    step: int,
    left: int,
) -> int:
    """Totals and choices with `left` steps to go, from those with one fewer. Returns the work."""
    status, n_states, spent = plan.status[0], len(pairs) - 1, 0
    for state in range(n_states):
        plan.spare[state] = plan.values[state] if left > 1 else 0.0
    for state in range(n_states):
        best = -math.inf
        for pair in range(np.int64(pairs[state]), np.int64(pairs[state + 1])):
            value = status.unmodelled * left
            if modelled[pair]:
                mean, _, work = mean_after(model, pair, plan.spare, NONE)
                value, spent = status.paid * payoffs[pair] + mean, spent + work
            if value > best:
                best, plan.choice[step * n_states + state] = value, pair
        plan.values[state] = best
    return spent + n_states


@inlined
def mean_payoff(agent: AgentState, pair: int) -> float:
    status = agent.status[0]
    return (
        status.reward_low
        + status.reward_width * agent.model.rewards[pair] / agent.model.visits[pair]
    )
