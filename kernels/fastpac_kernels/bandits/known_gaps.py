"""Successive Elimination with known gaps: Even-Dar, Mannor and Mansour (2002), Theorem 2.

    survivors = all arms
    for j = n down to 2:
        bring each of the j survivors to pulls_by_survivors[j - 1] pulls in all
        drop the one with the lowest mean
    return the last one

To lose the best arm among j survivors, an arm of rank j or worse must match it after enough pulls
to tell the two apart. Over all such arms, that has probability at most delta.

Paper: Delta_j is the gap of the j-th best arm, and t_j is `pulls_by_survivors[j - 1]`.
"""

from typing import NamedTuple

import numpy as np

from fastpac_kernels.bandits.run import FINISHED, Run, ask, finish_with_leader, keep_largest
from fastpac_kernels.core.arrays import Floats, Ints, private_zeros
from fastpac_kernels.core.jit import inlined


class Params(NamedTuple):
    pulls_by_survivors: Ints


def new_state(n_arms: int, params: Params) -> Floats:
    """Work space for `keep_largest`."""
    return private_zeros(n_arms, np.float64)


@inlined
def advance(run: Run, params: Params, state: Floats) -> None:
    status = run.status[0]
    survivors, rounds = len(run.arms), run.pulls[run.arms[0]]
    if status.blocks > 0:
        # Equal gaps call for several drops with no pull between: one selection makes them all.
        survivors = status.n_asked
        while survivors > 1 and params.pulls_by_survivors[survivors - 1] <= rounds:
            survivors -= 1
        for position in range(status.n_asked):
            run.sums[position] = run.totals[run.arms[position]]
        keep_largest(run.arms, run.sums, status.n_asked, survivors, state)
    ask(run, survivors, params.pulls_by_survivors[survivors - 1] - rounds)
    if survivors == 1 and status.blocks > 0:
        finish_with_leader(run, FINISHED)
