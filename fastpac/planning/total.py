"""Undiscounted totals, for episodic models. Staying for ever where nothing is paid is an end."""

from collections.abc import Callable

import numpy as np

from fastpac.core.errors import InputError
from fastpac.mdps.dynamics import Dynamics
from fastpac.planning.iterate import Plan
from fastpac.planning.structure import Structure
from fastpac.planning.topological import EndlessError, solve_by_components
from fastpac_kernels.planning.quotient import Question


def solve_total(dynamics: Dynamics, max_iterations: int, name: Callable[[int], str]) -> Plan:
    def refusal(state: int, problem: str) -> InputError:
        return InputError(
            f"at gamma=1 the total reward from state {name(state)} is {problem}; use gamma below "
            "1, a horizon, or the average reward; solve_to_goal gives such states an infinite value"
        )

    model, leaks = dynamics.model, dynamics.leaks
    question = Question(
        gamma=1.0,
        scale=1.0,
        shift=0.0,
        cancellation=dynamics.cancellation,
        may_stay=True,
        leaks=np.empty(0) if leaks is None else leaks,
        allowed=np.ones(dynamics.n_pairs, bool),
        values=np.zeros(dynamics.n_states),
    )
    try:
        totals = solve_by_components(
            Structure(model),
            question,
            model.pairs[:-1],
            longest_row=dynamics.longest_row,
            max_rounds=max_iterations,
            limits=dynamics.signs_of_totals(),
            idle=(model.rewards == 0) & (True if leaks is None else leaks == 0),
        )
    except EndlessError as endless:
        raise refusal(endless.state, "unbounded or undefined: rewards never cease") from None
    if np.isinf(totals.values).any():
        raise refusal(int(totals.values.argmax()), "unbounded: a policy can gain for ever")
    highest, lowest = (
        np.maximum(totals.upper, totals.values),
        np.minimum(totals.lower, totals.values),
    )
    return Plan(totals.values, totals.choice, float((highest - lowest).max()), totals.rounds)
