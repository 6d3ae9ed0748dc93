"""Exact binomial draws in constant expected time, for up to 2^53 trials."""

import math

import numpy as np

from fastpac_kernels.core.arrays import Word, Words
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.streams import next_word, uniform

MAX_TRIALS = 2**53
"""The largest block: its counts are exact as doubles, and the draws are tested up to it."""

_STIRLING_ERRORS = np.array(
    [
        math.lgamma(k + 1) - (k + 0.5) * math.log(k + 1) + k + 1 - 0.5 * math.log(2 * math.pi)
        for k in range(32)
    ]
)


@inlined
def _count_ones(word: Word) -> int:
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return int(np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56)))


@inlined
def _by_bit_lanes(stream: Words, trials: int, p: float) -> int:
    """Up to 64 trials at once: each bit lane compares its own uniform with p, digit by digit."""
    digits = np.uint64(p * 2.0**64)
    undecided = ~np.uint64(0) >> np.uint64(64 - trials)
    below = np.uint64(0)
    while undecided and digits:
        differing = next_word(stream) & undecided
        below |= differing & np.uint64(np.int64(digits) >> 63)
        undecided ^= differing
        digits <<= np.uint64(1)
    return _count_ones(below)


@inlined
def _by_inversion(stream: Words, trials: int, p: float) -> int:
    """For a mean under 10. log1p keeps (1-p)^trials right when p is tiny."""
    odds = p / (1.0 - p)
    mass_at_zero = math.exp(trials * math.log1p(-p))
    while mass_at_zero > 0.0:  # again only if rounding left a sliver of mass over
        left, mass, count = uniform(stream), mass_at_zero, 0
        while mass > 0.0:
            if left < mass:
                return count
            left -= mass
            mass *= odds * (trials - count) / (count + 1)
            count += 1
    return 0


@inlined
def _stirling_error(k: float) -> float:
    if k < 32.0:
        return _STIRLING_ERRORS[int(k)]
    inverse = 1.0 / (k + 1.0)
    square = inverse * inverse
    return inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680)))


@kernel
def log_mass_ratio(n: float, p: float, mode: float, k: float) -> float:
    """ln(P(k) / P(mode)). The textbook form subtracts terms of size n; these have size k - mode."""
    shift, low, high = k - mode, mode + 1.0, n - mode + 1.0
    return (
        shift * math.log(p * high / ((1.0 - p) * low))
        - (k + 0.5) * math.log1p(shift / low)
        - (n - k + 0.5) * math.log1p(-shift / high)
        + (_stirling_error(mode) + _stirling_error(n - mode))
        - (_stirling_error(k) + _stirling_error(n - k))
    )


@inlined
def squeeze(distance: float, variance: float) -> tuple[float, float]:
    """Bounds on `log_mass_ratio` at `distance` from the mode, without logarithms."""
    if distance >= 0.5 * variance - 1.0:
        return -math.inf, math.inf
    inverse = 1.0 / variance
    centre = -0.5 * distance * distance * inverse
    slack = distance * inverse * (((distance * (1 / 3) + 0.625) * distance + 1 / 6) * inverse + 0.5)
    return centre - slack, centre + slack


@inlined
def _by_rejection(stream: Words, trials: int, p: float) -> int:
    """Hormann's transformed rejection (BTRS, 1993), for a mean of 10 or more."""
    n = float(trials)
    mean = n * p
    variance = mean * (1.0 - p)
    spread = math.sqrt(variance)
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    # Near 2^53 a double has no room for a fraction, so the whole part is added last.
    whole = np.floor(mean)
    fraction = mean - whole + 0.5
    while True:
        u = uniform(stream) - 0.5
        v = uniform(stream)
        edge = 0.5 - abs(u)
        k = whole + np.floor((2.0 * a / edge + b) * u + fraction)
        if (edge >= 0.07) & (v * b <= 0.92 * b - 4.2):
            return int(k)
        if not 0.0 <= k <= n:
            continue
        square = edge * edge
        height = math.log(v * (2.83 * b + 5.1) * spread * square / ((a + b * square) * b))
        mode = whole + np.floor(mean - whole + p)
        lower, upper = squeeze(abs(k - mode), variance)
        if height <= lower or (height <= upper and height <= log_mass_ratio(n, p, mode, k)):
            return int(k)


@kernel
def binomial(stream: Words, trials: int, p: float) -> int:
    """Successes in 0 <= trials <= MAX_TRIALS tries of chance 0 <= p <= 1."""
    rare = min(p, 1.0 - p)
    count = 0
    if trials <= 8:
        for _ in range(trials):
            count += int(next_word(stream) < np.uint64(rare * 2.0**64))
    elif trials <= 64:
        count = _by_bit_lanes(stream, trials, rare)
    elif not trials * rare >= 10.0:
        count = _by_inversion(stream, trials, rare)
    else:
        count = _by_rejection(stream, trials, rare)
    return trials - count if p > 0.5 else count
