"""The infinite-horizon discounted solver: modified policy iteration that picks its own method."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from fastpac.core.arrays import Floats, Unsigned
from fastpac.core.workers import Team
from fastpac.mdps.dynamics import UNIT_ROUNDOFF, Dynamics, best_pairs
from fastpac.planning.solution import Plan
from fastpac.planning.structure import Structure
from fastpac.planning.topological import head_for, solve_by_components
from fastpac.planning.value_iteration import Iterate, OrderedSweeps
from fastpac_kernels.planning import small
from fastpac_kernels.planning.answers import Totals
from fastpac_kernels.planning.quotient import Question

_SMALL = 64
_USUAL_ROUNDS = 12


def solve_discounted(
    dynamics: Dynamics, gamma: float, tolerance: float, max_iterations: int, threads: int
) -> Plan:
    """If values are so large that rounding exceeds the tolerance, solve again for their error."""
    plan = _iterate(dynamics, gamma, tolerance, max_iterations, threads)
    if not 0 < tolerance < plan.error_bound < math.inf or plan.iterations >= max_iterations:
        return plan
    shaped, slack = _shaped(dynamics, gamma, plan.values)
    if 2 * slack > plan.error_bound:
        return plan
    left = max_iterations - plan.iterations
    rest = _iterate(shaped, gamma, tolerance - slack if slack < tolerance else slack, left, threads)
    bound, iterations = rest.error_bound + slack, plan.iterations + rest.iterations
    if bound >= plan.error_bound:
        return plan
    return Plan(plan.values + rest.values, rest.choice, bound, iterations)


def _shaped(dynamics: Dynamics, gamma: float, values: Floats) -> tuple[Dynamics, float]:
    """The model in which every policy is worth `values` less; and what rounding adds to a bound."""
    rewards, error = dynamics.advantages(gamma, values)
    shaped = replace(
        dynamics,
        model=dynamics.model._replace(rewards=rewards),
        largest_reward=float(abs(rewards).max(initial=0)),
        cancellation=0.0,
    )
    return shaped, 2 * (error / (1 - gamma) + UNIT_ROUNDOFF * float(abs(values).max()))


def _iterate(
    dynamics: Dynamics, gamma: float, tolerance: float, max_iterations: int, threads: int
) -> Plan:
    """Alternate a Bellman sweep, which proves a bound, with work on the values in between.

    That work starts as synchronous sweeps of the policy, which are best where chains mix fast. If
    those stall, it becomes policy iteration by components. On a model that is one wide tangle,
    such as a grid, sweeps in a good order are tried first.
    """
    if dynamics.n_states <= _SMALL:
        plan = _solve_small(dynamics, gamma)
        if plan.error_bound <= tolerance and plan.iterations <= max_iterations:
            return plan
    with Team(threads) as team:
        iterate = Iterate(dynamics, gamma, team)
        ordered: OrderedSweeps | None = None
        is_narrow = _is_narrow(dynamics)
        stalled, best_span, fruitless = False, math.inf, 0
        while iterate.iterations < max_iterations:
            enough = iterate.enough(tolerance)
            # At the level of rounding, further sweeps only shuffle the last bits.
            fruitless += best_span <= iterate.span <= 64 * iterate.rounding
            best_span = min(best_span, iterate.span)
            if gamma * iterate.span <= enough or fruitless > 3:
                break
            if not stalled:
                stalled = not _follow_policy(iterate, enough)
            elif not is_narrow:
                ordered = ordered or OrderedSweeps(iterate)
                is_narrow = not ordered.converge(enough, max_iterations - 1)
            elif (rounds := max_iterations - iterate.iterations - 1) > 0:
                totals = exact_values(dynamics, gamma, iterate.choice, rounds, iterate.shift)
                iterate.values, iterate.choice = totals.values, totals.choice
                iterate.iterations += totals.rounds
            iterate.improve()
        return iterate.plan()


def _is_narrow(dynamics: Dynamics) -> bool:
    """Whether a policy's chain is cheap to eliminate: it is small, or most of it never branches."""
    model = dynamics.model
    if dynamics.n_states <= 200 or len(model.targets) < 2 * dynamics.n_pairs:
        return True
    return bool(np.mean(np.diff(model.rows) == 1) > 0.75)


def exact_values(
    dynamics: Dynamics, gamma: float, choice: Unsigned, max_rounds: int, shift: float = 0.0
) -> Totals:
    """By policy iteration from `choice`, with `shift` taken off every reward. It proves nothing."""
    leaks = np.empty(0) if dynamics.leaks is None else dynamics.leaks
    allowed, values = np.ones(dynamics.n_pairs, bool), np.zeros(dynamics.n_states)
    improve = partial(
        solve_by_components,
        Structure(dynamics.model),
        Question(gamma, 1.0, shift, 0.0, False, leaks, allowed, values),
        longest_row=dynamics.longest_row,
        limits=None,
        may_cycle=False,
    )
    early = improve(choice, max_rounds=min(max_rounds, _USUAL_ROUNDS))
    if early.rounds < _USUAL_ROUNDS or max_rounds <= _USUAL_ROUNDS:
        return early
    # News of a far reward creeps along a chain, so try a policy that heads for it from everywhere.
    best, eager = best_pairs(dynamics.model.pairs, dynamics.model.rewards)
    head_for(dynamics.model, best == best.max(), eager)
    choice = np.where(improve(eager, max_rounds=1).values > early.values, eager, early.choice)
    late = improve(choice, max_rounds=max_rounds - early.rounds)
    return late._replace(rounds=early.rounds + late.rounds)


def _solve_small(dynamics: Dynamics, gamma: float) -> Plan:
    size, roundoff = dynamics.n_states, (3 * dynamics.longest_row + 8) * UNIT_ROUNDOFF
    values, choice = np.empty(size), np.empty(size, np.uint32)
    bound, rounds = small.iterate_policies(
        dynamics.model, gamma, roundoff, choice, np.empty(size * size), values
    )
    return Plan(values, choice, bound + 2 * roundoff * dynamics.cancellation / (1 - gamma), rounds)


def _follow_policy(iterate: Iterate, enough: float) -> bool:
    """Sweep until the changes are far below the last improvement. False if that is too slow."""
    # While much of the policy still changes, precise values would be wasted on it.
    changed = iterate.adopt() / len(iterate.values)
    goal = max(min(0.2, changed) * iterate.span, enough)
    # The dearer a Bellman sweep is next to one of these, the more of these are worth making.
    patience = 40 + 4 * len(iterate.model.targets) / max(1, iterate.chain_size)
    spans = [iterate.span]
    while spans[-1] > goal:
        spans.append(iterate.follow())
        if len(spans) > patience / 12 and spans[-1] > goal:
            recent = len(spans) // 2
            rate = (spans[-1] / spans[-1 - recent]) ** (1 / recent)
            if rate >= 0.05 ** (1 / patience):
                return spans[-1] <= 16 * iterate.rounding
    return True
