"""The scan behind the epsilon-return mixing time."""

import math

import numpy as np

from fastpac_kernels.core.arrays import Floats, Ints
from fastpac_kernels.core.jit import kernel
from fastpac_kernels.planning.model import Model, expect

STEP, LAST_VIOLATION, SETTLED = range(3)


@kernel
def scan_returns(
    chain: Model,
    bias: Floats,
    epsilon: float,
    ahead: Floats,
    spare: Floats,
    tally: Ints,
    work_left: int,
) -> int:
    """Find the last t at which a t-step average is more than epsilon from the gain.

    That difference is (h - P^t h) / t for the bias h; `ahead` holds P^t h. Its entries never leave
    their present range, which gives a first step from which nothing can violate and a last up to
    which something must. The scan is settled when it passes the former, or the two meet.
    """
    highest, lowest = -math.inf, math.inf
    for value in bias:
        highest, lowest = max(highest, value), min(lowest, value)
    while work_left > 0 and not tally[SETTLED]:
        work_left -= len(chain.targets) + len(bias)
        tally[STEP] += 1
        worst = top = bottom = 0.0  # termination is a state whose bias is 0
        for state in range(len(bias)):
            start, stop = int(np.int64(chain.rows[state])), int(np.int64(chain.rows[state + 1]))
            value = spare[state] = expect(chain.targets, chain.chances, start, stop, ahead)
            worst = max(worst, abs(bias[state] - value))
            top, bottom = max(top, value), min(bottom, value)
        for state in range(len(bias)):
            ahead[state] = spare[state]
        if worst > epsilon * tally[STEP]:
            tally[LAST_VIOLATION] = tally[STEP]
        safe_from = np.ceil(max(highest - bottom, top - lowest) / epsilon)
        if safe_from <= tally[STEP] + 1:
            tally[SETTLED] = 1
        elif safe_from == np.ceil(max(highest - top, bottom - lowest) / epsilon):
            tally[LAST_VIOLATION], tally[SETTLED] = int(safe_from) - 1, 1
    return work_left
