"""The Naive algorithm: Even-Dar, Mannor and Mansour (2002), Theorem 1.

    for each arm:
        pull it pulls_per_arm times
    return the arm with the highest mean

By Hoeffding's inequality and a union bound over the n arms, that arm is within epsilon of the best
with probability 1 - delta.

Paper: l = (4 / epsilon^2) ln(2n / delta) is `pulls_per_arm`, and p-hat is `totals / pulls`.
"""

from typing import NamedTuple

from fastpac_kernels.bandits.run import FINISHED, Run, ask, finish_with_leader
from fastpac_kernels.core.jit import inlined


class Params(NamedTuple):
    pulls_per_arm: int


@inlined
def advance(run: Run, params: Params, state: None) -> None:
    if run.status[0].blocks == 0:
        ask(run, len(run.arms), params.pulls_per_arm)
    else:
        finish_with_leader(run, FINISHED)
