"""Successive Rejects: Audibert, Bubeck and Munos (2010).

    survivors = all arms
    for j = n down to 2:
        bring each of the j survivors to ceil((budget - n) / (j (1/2 + 1/2 + ... + 1/n))) pulls
        drop the one with the lowest mean
    return the last one

That is elimination with known gaps on another schedule, so it has that kernel.

Paper: n_k is `pulls_by_survivors[n - k]`.
"""

from fastpac_kernels.bandits.known_gaps import Params as Params
from fastpac_kernels.bandits.known_gaps import advance as advance
from fastpac_kernels.bandits.known_gaps import new_state as new_state
