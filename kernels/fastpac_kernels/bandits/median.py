"""Median Elimination: Even-Dar, Mannor and Mansour (2002), Theorem 4.

    survivors = all arms
    for round = 0, 1, ...:
        pull each survivor pulls_by_round[round] times, and forget its earlier pulls
        keep the better half, rounded up
        if one is left: return it

In round l the best survivor loses at most epsilon_l, except with probability delta_l. These sum to
epsilon and delta.

Paper: S_l is `arms[:n_asked]`. epsilon_l = (epsilon / 4) (3/4)^(l-1) and delta_l = delta / 2^l give
`pulls_by_round`, 4 ln(3 / delta_l) / epsilon_l^2.
"""

from typing import NamedTuple

import numpy as np

from fastpac_kernels.bandits.run import Run, ask, finish, keep_largest
from fastpac_kernels.core.arrays import Floats, Ints, private_zeros
from fastpac_kernels.core.jit import inlined


class Params(NamedTuple):
    pulls_by_round: Ints


def new_state(n_arms: int, params: Params) -> Floats:
    """Work space for `keep_largest`."""
    return private_zeros(n_arms, np.float64)


@inlined
def advance(run: Run, params: Params, state: Floats) -> None:
    status = run.status[0]
    survivors = len(run.arms)
    if status.blocks > 0:
        survivors = (status.n_asked + 1) // 2
        keep_largest(run.arms, run.sums, status.n_asked, survivors, state)
        if survivors == 1:
            finish(run, run.arms[0], run.sums[0] / status.count)
            return
    ask(run, survivors, params.pulls_by_round[status.blocks])
