"""The infinite-horizon discounted solver: modified policy iteration that picks its own method."""

import math

import numpy as np
from numpy.typing import NDArray

from fastpac.core.workers import Team
from fastpac.mdps.dynamics import Dynamics
from fastpac.planning.iterate import Iterate, Plan
from fastpac.planning.ordered import OrderedSweeps


def solve_discounted(
    dynamics: Dynamics, gamma: float, tolerance: float, max_iterations: int, threads: int
) -> Plan:
    """Alternate a Bellman sweep, which proves a bound, with work on the values in between.

    That work starts as synchronous sweeps of the policy, which are best where chains mix fast.
    If those stall, it becomes an exact solve on a small model, or else sweeps in a good order.
    """
    with Team(threads) as team:
        iterate = Iterate(dynamics, gamma, team)
        ordered: OrderedSweeps | None = None
        stalled, best_span, fruitless = False, math.inf, 0
        while iterate.iterations < max_iterations:
            enough = iterate.enough(tolerance)
            # At the level of rounding, further sweeps only shuffle the last bits.
            fruitless += best_span <= iterate.span <= 16 * iterate.rounding
            best_span = min(best_span, iterate.span)
            if gamma * iterate.span <= enough or fruitless > 3:
                break
            if not stalled:
                stalled = not _follow_policy(iterate, enough)
            elif dynamics.n_states**3 <= 200 * len(dynamics.model.targets):
                iterate.evaluate_exactly()
            else:
                ordered = ordered or OrderedSweeps(iterate)
                ordered.converge(enough, max_iterations - 1)
            iterate.improve()
        return iterate.plan()


def far_sighted_choice(dynamics: Dynamics, threads: int) -> NDArray[np.uint32]:
    """A head start for the undiscounted solvers, whose iterations cost far more."""
    tolerance, sweeps = 1e-4 * dynamics.reward_scale, 100 + min(dynamics.n_states, 5000)
    return solve_discounted(dynamics, 0.9999, tolerance, sweeps, threads).choice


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
