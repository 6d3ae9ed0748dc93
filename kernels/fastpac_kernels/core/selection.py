"""Order statistics in worst-case linear time."""

import numpy as np

from fastpac_kernels.core.arrays import Floats
from fastpac_kernels.core.jit import inlined, kernel

_MAGNITUDE_BITS = 2**63 - 1


@inlined
def _flip_negative(bits: int) -> int:
    """Turn a double's bits into an integer of the same order, or back."""
    return bits ^ ((bits >> 63) & _MAGNITUDE_BITS)


@kernel
def _halfway_in_bits(values: Floats, size: int) -> float:
    """The double with as many doubles down to the least value as up to the greatest."""
    least = greatest = values[0]
    for index in range(size):
        least = min(least, values[index])
        greatest = max(greatest, values[index])
    low = _flip_negative(int(np.float64(least).view(np.int64)))
    high = _flip_negative(int(np.float64(greatest).view(np.int64)))
    middle = (low >> 1) + (high >> 1) + (low & high & 1)
    return float(np.int64(_flip_negative(middle)).view(np.float64))


@kernel
def kth_largest(values: Floats, size: int, rank: int, scratch: Floats) -> tuple[float, int]:
    """The rank-th largest (from 1) of values[:size], and how many values are larger.

    Quickselect without branches, on a copy in `scratch`; values equal to the pivot leave at once.
    A pass that keeps over 7/8 is followed by one that halves the range of bit patterns, which
    can happen only 64 times: that bounds the worst case. The values must not be NaN.
    """
    larger = 0
    stalled = False
    while True:
        if stalled:
            pivot = _halfway_in_bits(values, size)
        else:
            first, middle, last = values[0], values[size // 2], values[size - 1]
            pivot = max(min(first, middle), min(max(first, middle), last))
        above = below = 0
        for index in range(size):
            above += values[index] > pivot
            below += values[index] < pivot
        if above < rank <= size - below:
            return pivot, larger + above
        sign = 1.0
        if rank > above:
            sign = -1.0
            larger += size - below
            rank -= size - below
        kept = 0
        for index in range(size):
            value = values[index]
            scratch[np.uint64(kept)] = value
            kept += sign * value > sign * pivot
        stalled = not stalled and size > 32 and 8 * kept > 7 * size
        values, size = scratch, kept
