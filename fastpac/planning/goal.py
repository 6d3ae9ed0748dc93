"""The expected sum of rewards until a goal is reached."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks, workers
from fastpac.mdps import labels
from fastpac.mdps.dynamics import Dynamics, offsets_of, owners_of
from fastpac.mdps.mdp import MDP, dynamics_of, require_mdp, transitions_of
from fastpac.planning import policies
from fastpac.planning.solution import GoalSolution
from fastpac.planning.solve import MAX_ITERATIONS, warn_of_convergence
from fastpac.planning.total import Choice, Mask, attract, solve_total
from fastpac_kernels.planning import graph

_TOLERANCE = 1e-6


def solve_to_goal(mdp: MDP, goal: Any, minimize: bool = False) -> GoalSolution:
    """The greatest, or least, expected sum of rewards until the first state in `goal`.

    `goal` is a list of states or a Boolean mask. The optimum and the policy's own value both lie
    between `lower` and `upper`, rounding included: policy iteration's answer is checked against
    the Bellman inequalities.

    As in PRISM and Storm, a policy that may miss the goal has an infinite total, with the sign of
    the rewards. If they have both signs, missing the goal is the worst outcome.

    Examples
    --------
    >>> moves = np.eye(3)[[[1, 2], [1, 1], [2, 2]]]
    >>> mdp = fp.MDP(moves, [[-1, -5], [-1, -1], [0, 0]])
    >>> fp.solve_to_goal(mdp, goal=[2]).values
    array([ -5., -inf,   0.])
    """
    at_goal = labels.mask("goal", goal, require_mdp(mdp).states)
    sign = -1.0 if checks.flag("minimize", minimize) else 1.0
    dynamics = _ending_at(mdp, at_goal, sign)
    arrived, n_states = np.append(at_goal, False), mdp.n_states
    reverse, choice = (
        graph.reverse_graph(dynamics.model, by_pair=True),
        dynamics.model.pairs[:-1].copy(),
    )
    rewards = dynamics.model.rewards[~arrived[dynamics.owners]]
    missing_pays = rewards.min() >= 0 and rewards.max() > 0
    if missing_pays:
        finite = ~_able_to_miss(dynamics, reverse, choice)
    else:
        finite = _sure_to_arrive(dynamics, reverse)

    values = np.where(finite, 0.0, np.inf if missing_pays else -np.inf)
    bound, iterations = 0.0, 0
    if len(states := np.flatnonzero(finite & ~arrived)):
        part, pairs = _within(dynamics, finite & ~arrived)
        plan = solve_total(
            part,
            MAX_ITERATIONS,
            workers.count_workers(None),
            lambda state: checks.brief(mdp.states[states[state]]),
            must_end=True,
        )
        values[states], choice[states] = plan.values, pairs[plan.choice]
        bound, iterations = plan.error_bound, plan.iterations
    converged = bound <= _TOLERANCE * abs(values[finite]).max(initial=1.0)
    if not converged:
        warn_of_convergence(f"stopped with an error bound of {bound:.2g}")

    values, margin = sign * values[:n_states] + 0.0, np.zeros(n_states)
    margin[states] = bound and bound + np.spacing(abs(values[states]) + bound)
    own = dynamics_of(mdp).model.pairs[:-1] + (choice - dynamics.model.pairs[:-1])[:n_states]
    return GoalSolution(
        values=values,
        lower=values - margin,
        upper=values + margin,
        policy=policies.actions_of(mdp, own),
        error_bound=bound,
        converged=bool(converged),
        iterations=iterations,
    )


def _ending_at(mdp: MDP, at_goal: Mask, sign: float) -> Dynamics:
    """Only the goal ends an episode. Other endings lead to one more state, which is never left."""
    from scipy.sparse import csr_array

    stored, original, lost = transitions_of(mdp), dynamics_of(mdp), mdp.n_states
    idle = np.append(np.flatnonzero(~original.acting), lost)
    owners = np.concatenate([stored.pair_states, idle])
    order = np.argsort(owners, kind="stable")
    pairs = np.concatenate([owners_of(stored.rows), original.n_pairs + np.arange(len(idle))])
    targets = np.concatenate([stored.successors, np.full(len(idle), lost)])
    chances, arrived = np.append(stored.chances, np.ones(len(idle))), np.append(at_goal, False)
    arrives = arrived[targets] | arrived[owners[pairs]]
    if stored.ends is not None:
        targets[np.flatnonzero(stored.ends)] = lost
    entries = chances[~arrives], (pairs[~arrives], targets[~arrives])
    built = Dynamics.from_matrix(
        offsets_of(np.bincount(owners)),
        csr_array(entries, shape=(len(owners), lost + 1))[order],
        sign * np.append(original.model.rewards, np.zeros(len(idle)))[order],
        np.bincount(pairs, chances * arrives)[order].astype(float),
    )
    return replace(original, model=built.model, leaks=built.leaks)


def _trim(dynamics: Dynamics, reverse: graph.Reverse, kept: Mask) -> Mask:
    """Keep only the pairs that stay among states with a kept pair, and return those states."""
    counts, queue = np.empty((2, dynamics.n_states), np.uint32)
    graph.trim(reverse, dynamics.owners, kept, counts, queue)
    return counts > 0


def _able_to_miss(dynamics: Dynamics, reverse: graph.Reverse, choice: Choice) -> Mask:
    """The states from which some policy may miss the goal; `choice` becomes such a policy."""
    away = np.asarray(dynamics.leaks) == 0
    able = _trim(dynamics, reverse, away)
    choice[dynamics.owners[away]] = np.flatnonzero(away)
    attract(dynamics, reverse, np.ones(dynamics.n_pairs, bool), able, choice)
    return able


def _sure_to_arrive(dynamics: Dynamics, reverse: graph.Reverse) -> Mask:
    """The states from which some policy reaches the goal with probability 1."""
    safe = np.ones(dynamics.n_pairs, bool)
    while True:
        workers.checkpoint()
        hopeful = np.zeros(dynamics.n_states, bool)
        hopeful[dynamics.owners[safe & (dynamics.leaks != 0)]] = True
        attract(dynamics, reverse, safe, hopeful, np.empty(dynamics.n_states, np.uint32))
        if hopeful[dynamics.owners[safe]].all():
            return hopeful
        safe &= hopeful[dynamics.owners]
        _trim(dynamics, reverse, safe)


def _within(dynamics: Dynamics, states: Mask) -> tuple[Dynamics, NDArray[np.int64]]:
    """The model on these states, with the pairs that cannot leave them but for the goal."""
    assert dynamics.leaks is not None
    matrix = dynamics.matrix()
    pairs = np.flatnonzero(states[dynamics.owners] & (matrix @ (1.0 * ~states) == 0))
    part = Dynamics.from_matrix(
        offsets_of(np.bincount(dynamics.owners[pairs], minlength=len(states))[states]),
        matrix[pairs][:, states],
        dynamics.model.rewards[pairs],
        dynamics.leaks[pairs],
    )
    return replace(dynamics, model=part.model, leaks=part.leaks), pairs
