"""The state that every online agent has, and what all of them do with an observation.

An algorithm is one kernel, `decide(agent, state)`. It returns a pair to take or, if negative, a
request to its driver. It may be called again for the same state after any request. By leaving
`status.left` above 0, it promises to follow its phase's plan for so many more steps, unless they
reach an unknown state; a driver may then take those without asking.
"""

from typing import Annotated, Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from fastpac_kernels.core.arrays import Flags, Floats, Indices, Ints, Unsigned, Words
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.learning.tally import Tally, note_successor, note_visits

PAUSE, RESET, HALT, NEXT_ROUND, SPENT, BLOCKED, STUCK = range(-1, -8, -1)
"""Out of fuel or room; start a new episode; done; Python's turn; the budget; the time limit;
an episode with nothing left to find that does not end."""

WANDERING, EXPLORING, EXPLOITING = range(3)
CURVE_COLUMNS = 5
"""Steps, total reward, and the steps in each phase."""

STATUS = np.dtype(
    [
        # The run.
        ("steps", np.int64),
        ("budget", np.int64),
        ("fuel", np.int64),
        ("episodes", np.int64),
        ("state", np.int64),
        ("pair", np.int64),  # the last decision
        ("touched", np.int64),  # a pair just added to the model, until `decide` has seen to it
        ("total_reward", np.float64),
        ("starting", np.int64),  # the next state begins an episode
        ("at_start", np.int64),  # this one did
        ("episodic", np.int64),
        ("can_reset", np.int64),
        # The curve has `marks` rows, `stride` steps apart.
        ("marks", np.int64),
        ("stride", np.int64),
        ("next_mark", np.int64),
        # The learner's constants.
        ("gamma", np.float64),
        ("reward_low", np.float64),
        ("reward_width", np.float64),
        ("learns_always", np.int64),  # else only wandering steps go into the model
        ("m_known", np.float64),
        ("n_groups", np.int64),
        ("threshold", np.float64),  # exploring is called for where its plan is worth more
        ("horizon", np.int64),
        ("alpha_exponent", np.float64),
        ("bonus", np.float64),
        # The attempt under way.
        ("phase", np.int64),
        ("left", np.int64),
        ("idle", np.int64),  # steps of this episode spent waiting for it to end
        ("fruitless", np.int64),  # attempts cut by a time limit since anything was learned
        ("patience", np.int64),  # how many of those end the run
        # The plans at the root, if `root_planned`.
        ("root_planned", np.int64),
        ("root_reach", np.float64),
        ("root_value", np.float64),
        ("root_target", np.float64),
        # Average reward. A stage ends once steps - credit + waste_fixed <= waste_allowed * steps.
        ("planned", np.int64),  # steps of the T-step plans that are up to date
        ("halts", np.int64),
        ("credit", np.int64),
        ("counts_for_credit", np.int64),
        ("waste_fixed", np.float64),
        ("waste_allowed", np.float64),
        # Rounds of quotas end between these steps.
        ("round_least", np.int64),
        ("round_end", np.int64),
    ],
    align=True,
)

PLAN = np.dtype(
    [
        ("head", np.int64),
        ("size", np.int64),
        ("paid", np.float64),  # 1 if payoffs count, 0 if only escape does
        ("unmodelled", np.float64),  # the worth of a pair outside the model
        ("relative", np.float64),  # a value is left alone within this share of itself, ...
        ("absolute", np.float64),  # ... plus this
    ],
    align=True,
)


class Plan(NamedTuple):
    """Values and a policy on the learned model. T-step plans have a `choice` for each step."""

    status: Annotated[NDArray[Any], numba.from_dtype(PLAN)[::1]]
    values: Floats
    spare: Floats
    choice: Unsigned
    queue: Indices
    queued: Flags


class AgentState(NamedTuple):
    """The last pair, which no state owns, is the root: it leads to the starts of episodes."""

    status: Annotated[NDArray[Any], numba.from_dtype(STATUS)[::1]]
    stream: Words
    pairs: Unsigned
    pair_states: Unsigned
    pair_actions: Ints
    model: Tally
    others: Tally
    """Each step goes to one tally: plans use `model`, and certificates both."""
    modelled: Flags
    payoffs: Floats
    quotas: Floats
    groups: Floats
    """Sums of rewards by pair and group, for a median of means."""
    known_at: Ints
    targets: Floats
    explore: Plan
    exploit: Plan
    phase_steps: Ints
    curve: Floats


@inlined
def begin_episode(agent: AgentState, state: int) -> None:
    """`state` is `n_states` if the episode is over as soon as it starts."""
    status, root = agent.status[0], len(agent.pair_states)
    status.episodes, status.idle = status.episodes + 1, 0
    status.starting, status.at_start, status.left, status.state = 0, 1, 0, state
    if status.learns_always or agent.model.visits[root] < status.m_known:
        _note(agent.model, root, state, 0.0)
        status.root_planned = 0
    else:
        _note(agent.others, root, state, 0.0)


@inlined
def _note(tally: Tally, pair: int, successor: int, unit_reward: float) -> None:
    note_successor(tally, pair, successor, 1.0)
    note_visits(tally, pair, 1.0, unit_reward)


@kernel
def _mark(curve: Floats, marks: int, steps: int, total: float, phase_steps: Ints) -> int:
    """Add a row to the curve. If that fills it, keep every other row. Returns the rows now."""
    base = marks * CURVE_COLUMNS
    curve[base], curve[base + 1] = steps, total
    for phase in range(3):
        curve[base + 2 + phase] = phase_steps[phase]
    if base + CURVE_COLUMNS < len(curve):
        return marks + 1
    for row in range((marks + 1) // 2):
        for column in range(CURVE_COLUMNS):
            curve[row * CURVE_COLUMNS + column] = curve[(2 * row + 1) * CURVE_COLUMNS + column]
    return (marks + 1) // 2


@inlined
def observe(agent: AgentState, pair: int, reward: float, successor: int, truncated: bool) -> None:
    """Take in a step. `successor` is `n_states` on termination; at a time limit, the true one."""
    status = agent.status[0]
    unit_reward = (reward - status.reward_low) / status.reward_width
    if status.phase == WANDERING or status.learns_always:
        if status.n_groups > 0:
            group = int(agent.model.visits[pair]) % status.n_groups
            agent.groups[pair * status.n_groups + group] += unit_reward
        _note(agent.model, pair, successor, unit_reward)
        status.touched, status.fruitless = pair, 0
    else:
        _note(agent.others, pair, successor, unit_reward)
    pass_time(agent, 1, reward, successor, truncated)


@inlined
def pass_time(agent: AgentState, steps: int, reward: float, state: int, truncated: bool) -> None:
    """Count steps of the present phase that led to `state`. They may not pass the next mark."""
    status = agent.status[0]
    status.steps += steps
    status.total_reward += reward
    status.at_start, status.state = 0, state
    agent.phase_steps[np.uint64(status.phase)] += steps
    if status.steps == status.next_mark:
        marks = _mark(
            agent.curve, status.marks, status.steps, status.total_reward, agent.phase_steps
        )
        status.stride *= 2 if marks < status.marks else 1
        status.marks, status.next_mark = marks, status.steps + status.stride
    if truncated or state == len(agent.known_at):
        status.starting = status.episodic = 1
        status.fruitless += truncated and status.phase == EXPLORING and status.left > 0
