"""Undiscounted totals, for episodic models.

A set of states in which one can stay for ever at no reward is first merged into one state, with an
extra action that stops there. In what is left, a policy that never ends loses without bound, or
gains so, or swings; and policy iteration from a policy that ends meets only such policies.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fastpac.core import workers
from fastpac.core.errors import InputError
from fastpac.mdps.dynamics import Dynamics, offsets_of, owners_of
from fastpac.planning.average import fingerprint
from fastpac.planning.discounted import far_sighted_choice
from fastpac.planning.iterate import Plan
from fastpac.planning.linear import LinearSolver, Passage, Vector
from fastpac_kernels.planning import graph

Mask = NDArray[np.bool_]
Choice = NDArray[np.uint32]


class _EndlessError(Exception):
    def __init__(self, state: int, problem: str) -> None:
        self.state, self.problem = state, problem


def solve_total(
    dynamics: Dynamics,
    max_iterations: int,
    threads: int,
    name: Callable[[int], str],
    *,
    must_end: bool = False,
) -> Plan:
    """If the episode `must_end`, staying for ever at no reward is not a choice."""
    reverse = graph.reverse_graph(dynamics.model, by_pair=True)
    group, idle = _idle_sets(dynamics, reverse)
    merged, originals = _merge(dynamics, group, idle, must_end)
    try:
        plan = _iterate(merged, far_sighted_choice(merged, threads), max_iterations)
    except _EndlessError as endless:
        state = name(int((group == endless.state).argmax()))
        raise InputError(
            f"at gamma=1 the total reward from state {state} is {endless.problem}; "
            "use gamma below 1, a horizon, or the average reward"
            + ("" if must_end else "; solve_to_goal gives such states an infinite value")
        ) from None

    # Within a merged set, walk at no cost to the state whose action leaves it; or stay.
    choice, reached = dynamics.model.pairs[:-1].copy(), np.zeros(dynamics.n_states, bool)
    choice[dynamics.owners[idle]] = np.flatnonzero(idle)
    taken = originals[plan.choice[merged.acting]]
    taken = taken[taken >= 0]
    choice[dynamics.owners[taken]], reached[dynamics.owners[taken]] = taken, True
    attract(dynamics, reverse, idle, reached, choice)
    bound = _error_bound(merged, plan, max_iterations)
    return Plan(plan.values[group], choice, bound, plan.iterations)


def _leaks(dynamics: Dynamics) -> Vector:
    return np.zeros(dynamics.n_pairs) if dynamics.leaks is None else dynamics.leaks


def attract(
    dynamics: Dynamics, reverse: graph.Reverse, allowed: Mask, reached: Mask, choice: Choice
) -> None:
    graph.attract(reverse, dynamics.owners, allowed, reached, choice, np.empty_like(choice))


def _idle_sets(dynamics: Dynamics, reverse: graph.Reverse) -> tuple[NDArray[np.int32], Mask]:
    """Each state's group, and the pairs that stay within a group at no reward (end components)."""
    from scipy.sparse import csgraph, csr_array

    model, n_states = dynamics.model, dynamics.n_states
    idle = (model.rewards == 0) & (_leaks(dynamics) == 0)
    pairs = owners_of(model.rows)
    origins, (counts, queue) = dynamics.owners[pairs], np.empty((2, n_states), np.uint32)
    while True:
        workers.checkpoint()
        graph.trim(reverse, dynamics.owners, idle, counts, queue)
        live = idle[pairs]
        edges = (
            np.ones(live.sum()),
            (origins[live].view(np.int32), model.targets[live].view(np.int32)),
        )
        links = csr_array(edges, shape=(n_states, n_states))
        group = csgraph.connected_components(links, connection="strong")[1]
        crossing = pairs[live & (group[origins] != group[model.targets])]
        if len(crossing) == 0:
            return group, idle
        idle[crossing] = False


def _merge(
    dynamics: Dynamics, group: NDArray[np.int32], idle: Mask, must_end: bool
) -> tuple[Dynamics, NDArray[np.int64]]:
    """The model on groups, and for each of its pairs the original one, or -1 for stopping."""
    from scipy import sparse

    n_states, n_groups = dynamics.n_states, int(group.max()) + 1
    kept, stopping = np.flatnonzero(~idle), np.unique(group[dynamics.owners[idle & (not must_end)]])
    owners = np.concatenate([stopping, group[dynamics.owners[kept]]])
    originals = np.concatenate([np.full(len(stopping), -1), kept])[
        np.argsort(owners, kind="stable")
    ]
    into_groups = sparse.csr_array((np.ones(n_states), (np.arange(n_states), group)))
    rows = sparse.vstack(
        [dynamics.matrix() @ into_groups, sparse.csr_array((1, n_groups))], format="csr"
    )
    merged = Dynamics.from_matrix(
        offsets_of(np.bincount(owners, minlength=n_groups)),
        rows[originals],
        np.append(dynamics.model.rewards, 0.0)[originals],
        np.append(_leaks(dynamics), 1.0)[originals],
    )
    return replace(dynamics, model=merged.model, leaks=merged.leaks), originals


def _ending(dynamics: Dynamics, reverse: graph.Reverse, choice: Choice) -> Mask:
    """The states from which a policy can end."""
    chosen, reached = np.zeros(dynamics.n_pairs, bool), ~dynamics.acting
    chosen[choice[dynamics.acting]] = True
    reached[dynamics.owners[chosen & (_leaks(dynamics) > 0)]] = True
    attract(dynamics, reverse, chosen, reached, choice.copy())
    return reached


def _iterate(dynamics: Dynamics, guess: Choice, max_iterations: int, slack: float = 0.0) -> Plan:
    """Policy iteration to within `slack`, from a guess mended where it would never end."""
    reverse, choice = graph.reverse_graph(dynamics.model, by_pair=True), guess.copy()
    reached = _ending(dynamics, reverse, choice)
    exits = np.flatnonzero((_leaks(dynamics) > 0) & ~reached[dynamics.owners])
    choice[dynamics.owners[exits]], reached[dynamics.owners[exits]] = exits, True
    attract(dynamics, reverse, np.ones(dynamics.n_pairs, bool), reached, choice)
    if not reached.all():
        raise _EndlessError(int(reached.argmin()), "unbounded or undefined: rewards never cease")

    solver, seen = LinearSolver(), set()
    while True:
        workers.checkpoint()
        chain = dynamics.choosing(choice)
        values = Passage(chain.matrix(), _leaks(chain), solver).solve(chain.model.rewards)
        seen.add(fingerprint(choice))
        scores = dynamics.backups(1.0, values)
        better = dynamics.switch(choice, scores, slack + 16 * dynamics.rounding(values))
        if fingerprint(better) in seen or len(seen) >= max_iterations:
            return Plan(values, choice, math.inf, len(seen))
        # A cycle that strict improvements close has a positive mean reward.
        if not (reached := _ending(dynamics, reverse, better)).all():
            raise _EndlessError(int(reached.argmin()), "unbounded: a policy can gain for ever")
        choice = better


def _error_bound(dynamics: Dynamics, plan: Plan, max_iterations: int) -> float:
    """Prove the values, by a cushion w that every nearly greedy step wears down.

    If no backup of values + w exceeds it, it is above the optimum; and if none under the policy
    falls below values - w, that is below the policy's value. The longest expected time to the
    end, among nearly greedy policies, has the shape needed. If one never ends, there is no bound.
    """
    owners, chosen = dynamics.owners, plan.choice[dynamics.acting]
    noise = dynamics.rounding(plan.values)
    advantages = dynamics.backups(1.0, plan.values) - plan.values[owners]
    error = noise + max(advantages.max(), -advantages[chosen].min())
    if error == 0:
        return 0.0
    near = advantages >= -1e-7 * dynamics.reward_scale - error
    clock = Dynamics.from_matrix(
        offsets_of(near)[dynamics.model.pairs],
        dynamics.matrix()[near],
        np.ones(near.sum()),
        _leaks(dynamics)[near],
    )
    try:
        steps = _iterate(clock, offsets_of(near)[plan.choice], max_iterations, 0.4).values
    except _EndlessError:
        return math.inf
    cushion = 2 * error * steps
    wear = cushion[owners] - dynamics.matrix() @ cushion
    wear -= replace(dynamics, largest_reward=0.0).rounding(cushion)
    proved = (advantages + noise <= wear).all() and (noise - advantages <= wear)[chosen].all()
    return 2 * float(cushion.max()) if proved else math.inf
