"""Sequential Halving: Karnin, Koren and Somekh (2013).

    survivors = all arms
    for each of ceil(log2 n) rounds:
        pull each survivor floor(budget / (survivors * rounds)) times, and forget its earlier pulls
        keep the better half, rounded up
    return the last one

That is Median Elimination on another schedule, so it has that kernel.

Paper: t_r is `pulls_by_round[r]`.
"""

from fastpac_kernels.bandits.median import Params as Params
from fastpac_kernels.bandits.median import advance as advance
from fastpac_kernels.bandits.median import new_state as new_state
