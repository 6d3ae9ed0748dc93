"""E3: wander in unknown states; in known ones, explore or exploit by an explicit test."""

import numpy as np

from fastpac_kernels.core.arrays import Floats
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.selection import kth_largest
from fastpac_kernels.core.streams import uniform
from fastpac_kernels.learning.tally import NONE
from fastpac_kernels.online.agent import (
    BLOCKED,
    EXPLOITING,
    EXPLORING,
    HALT,
    NEXT_ROUND,
    PAUSE,
    RESET,
    STUCK,
    WANDERING,
    AgentState,
)
from fastpac_kernels.online.plans import enqueue, induct_one_step, mean_after, mean_payoff, settle

_MOST_IDLE_STEPS = 10**5


@kernel
def _median_of_means(groups: Floats, pair: int, n_groups: int, visits: float) -> float:
    """Clipped to [0, 1]. Samples go round the groups in turn; the array ends in work space."""
    means, scratch = groups[len(groups) - 2 * n_groups :], groups[len(groups) - n_groups :]
    size, longer = divmod(int(visits), n_groups)
    for group in range(n_groups):
        means[group] = groups[pair * n_groups + group] / (size + (group < longer))
    return min(1.0, max(0.0, kth_largest(means, n_groups, (n_groups + 1) // 2, scratch)[0]))


@inlined
def _check_for_known(agent: AgentState) -> None:
    """After a wandering step: once every action has had its tries, freeze the state's estimates."""
    status = agent.status[0]
    touched, status.touched = status.touched, NONE
    if touched == NONE or agent.model.visits[touched] < status.m_known:
        return
    state = int(np.int64(agent.pair_states[touched]))
    first, last = np.int64(agent.pairs[state]), np.int64(agent.pairs[state + 1])
    for pair in range(first, last):
        if agent.model.visits[pair] < status.m_known:
            return
    for pair in range(first, last):
        agent.modelled[pair], agent.payoffs[pair] = True, mean_payoff(agent, pair)
        if status.n_groups > 0:
            unit = _median_of_means(agent.groups, pair, status.n_groups, agent.model.visits[pair])
            agent.payoffs[pair] = status.reward_low + status.reward_width * unit
    agent.known_at[state], status.planned = status.steps, 0
    enqueue(agent.explore, state)
    enqueue(agent.exploit, state)


@inlined
def _wander(agent: AgentState, state: int) -> int:
    """The least tried action, with ties broken at random."""
    status, visits = agent.status[0], agent.model.visits
    status.phase, status.left = WANDERING, 0
    first, last = np.uint64(agent.pairs[state]), np.uint64(agent.pairs[state + 1])
    least, ties = visits[first], 0
    for pair in range(first, last):
        least = min(least, visits[pair])
    for pair in range(first, last):
        ties += visits[pair] == least
    skip, chosen = int(uniform(agent.stream) * ties), np.int64(first)
    for pair in range(first, last):
        skip -= visits[pair] == least
        chosen += skip >= 0
    return int(chosen)


@inlined
def _begin_attempt(agent: AgentState, should_explore: bool) -> None:
    """Under a schedule, an exploration that is called for is made only with chance alpha(t)."""
    status = agent.status[0]
    if should_explore and status.alpha_exponent > 0.0:
        should_explore = uniform(agent.stream) < (status.steps + 1.0) ** -status.alpha_exponent
    status.phase, status.left = (EXPLORING if should_explore else EXPLOITING), status.horizon


@inlined
def decide_discounted(agent: AgentState, state: int) -> int:
    status, explore, exploit = agent.status[0], agent.explore, agent.exploit
    _check_for_known(agent)
    if agent.known_at[np.uint64(state)] == NONE:
        return _wander(agent, state)
    if status.left == 0:
        needs_values = status.alpha_exponent > 0.0 or len(agent.targets) > 0
        if not settle(agent, explore) or (needs_values and not settle(agent, exploit)):
            return PAUSE
        if status.fruitless > status.patience:
            return BLOCKED
        root = len(agent.pair_states)
        if status.episodic and status.at_start and agent.model.visits[root] >= status.m_known:
            if not status.root_planned:
                status.root_reach = mean_after(agent.model, root, explore.values, NONE)[0]
                status.root_value = mean_after(agent.model, root, exploit.values, NONE)[0]
                status.root_planned = 1
            if status.root_reach <= status.threshold or status.root_value >= status.root_target:
                return HALT
        elif not status.episodic:
            good_enough = len(agent.targets) > 0 and exploit.values[state] >= agent.targets[state]
            if explore.values[state] <= status.threshold or good_enough:
                return HALT
        elif explore.values[state] <= status.threshold:
            if status.can_reset:
                return RESET
            # Nothing is left to find from here, so act at random until the episode ends.
            first, last = np.int64(agent.pairs[state]), np.int64(agent.pairs[state + 1])
            status.phase, status.idle = EXPLORING, status.idle + 1
            if status.idle > _MOST_IDLE_STEPS:
                return STUCK
            return int(first + int(uniform(agent.stream) * (last - first)))
        _begin_attempt(agent, True)
    status.left -= 1
    index = np.uint64(state)
    return int(
        np.int64(explore.choice[index] if status.phase == EXPLORING else exploit.choice[index])
    )


@inlined
def decide_average(agent: AgentState, state: int) -> int:
    """`credit` counts T steps for each finished block that is proved to be near-optimal."""
    status, explore, exploit = agent.status[0], agent.explore, agent.exploit
    _check_for_known(agent)
    unknown = agent.known_at[np.uint64(state)] == NONE
    if status.counts_for_credit and (unknown or status.left == 0):
        status.credit, status.counts_for_credit = status.credit + status.horizon, 0
        if status.steps - status.credit + status.waste_fixed <= status.waste_allowed * status.steps:
            return NEXT_ROUND
    if unknown:
        return _wander(agent, state)
    if status.left == 0:
        while status.planned < status.horizon:
            if status.fuel <= 0:
                return PAUSE
            status.planned += 1
            for plan in (explore, exploit):
                status.fuel -= induct_one_step(
                    plan,
                    agent.model,
                    agent.pairs,
                    agent.modelled,
                    agent.payoffs,
                    status.horizon - status.planned,
                    status.planned,
                )
        good_enough = (
            len(agent.targets) > 0
            and exploit.values[state] >= agent.targets[state] * status.horizon
        )
        near_optimal = good_enough or explore.values[state] <= status.threshold * status.horizon
        if near_optimal and status.halts:
            return HALT
        status.counts_for_credit = near_optimal
        _begin_attempt(agent, not near_optimal)
    index = np.uint64((status.horizon - status.left) * len(agent.known_at) + state)
    status.left -= 1
    return int(
        np.int64(explore.choice[index] if status.phase == EXPLORING else exploit.choice[index])
    )
