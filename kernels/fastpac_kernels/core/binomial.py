"""Exact binomial draws in constant expected time, for up to 2^53 trials."""

import math

import numpy as np

from fastpac_kernels.core.arrays import Word, Words
from fastpac_kernels.core.binomial_mass import (
    HATS,
    HEIGHT,
    LEAST_SPREADS,
    START,
    STRIPS,
    SURE,
    WIDTH,
    is_under,
)
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.streams import next_word, uniform

MAX_TRIALS = 2**53
"""The largest block: its counts are exact as doubles, and the draws are tested up to it."""

_REJECTED = -1


@inlined
def count_ones(word: Word) -> int:
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return int(np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56)))


@inlined
def trials_as_bits(stream: Words, trials: int, p: float) -> Word:
    """Up to 64 trials at once: each bit lane compares its own uniform with p, digit by digit."""
    digits = np.uint64(min(p, 1.0 - p) * 2.0**64)
    undecided = ~np.uint64(0) >> np.uint64(64 - trials)
    below = undecided if p > 0.5 else np.uint64(0)
    while undecided and digits:
        differing = next_word(stream) & undecided
        below ^= differing & np.uint64(np.int64(digits) >> 63)
        undecided ^= differing
        digits <<= np.uint64(1)
    return below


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
def mode_of(n: float, p: float) -> float:
    """Near 2^53 a double has no room for a fraction, so the whole part is added last."""
    whole = np.floor(n * p)
    return whole + np.floor(n * p - whole + p)


@inlined
def _by_rejection(stream: Words, trials: int, p: float) -> int:
    """One try of Hormann's transformed rejection (BTRS, 1993), for a mean of 10 or more."""
    n = float(trials)
    mean = n * p
    spread = math.sqrt(mean * (1.0 - p))
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    u = uniform(stream) - 0.5
    v = uniform(stream)
    edge = 0.5 - abs(u)
    k = np.floor((2.0 * a / edge + b) * u + mean + 0.5)
    if (edge >= 0.07) & (v * b <= 0.92 * b - 4.2):
        return int(k)
    square = edge * edge
    height = v * (2.83 * b + 5.1) * spread * square / ((a + b * square) * b)
    return int(k) if is_under(height, n, p, mode_of(n, p), k) else _REJECTED


@inlined
def level_of(variance: float) -> int:
    """Which hat fits."""
    return (
        int(variance >= LEAST_SPREADS[1] ** 2)
        + int(variance >= LEAST_SPREADS[2] ** 2)
        + int(variance >= LEAST_SPREADS[3] ** 2)
    )


@inlined
def _by_strips(stream: Words, trials: int, p: float) -> int:
    """One try under a tabulated hat, so close that nearly all need only a square root."""
    word, v = next_word(stream), uniform(stream)
    return finish_try(word, float(np.int64(word >> np.uint64(11))) * 2.0**-53, v, float(trials), p)


@inlined
def finish_try(word: Word, along: float, v: float, n: float, p: float) -> int:
    """The word's low bits pick a strip and a side; `along` and `v` are a point in that strip."""
    variance, index = n * p * (1.0 - p), word & np.uint64(STRIPS - 1)
    strip, mode = HATS[np.uint64(level_of(variance)), index], mode_of(n, p)
    spread = (1.0 - 2.0 * np.int64((word >> np.uint64(10)) & np.uint64(1))) * math.sqrt(variance)
    if v < strip[SURE]:
        return int(mode + np.rint(spread * (strip[START] + along * strip[WIDTH])))
    if index == STRIPS - 1:
        v *= 1.0 - along
        along = -math.log1p(-along)
    k = mode + np.rint(spread * (strip[START] + along * strip[WIDTH]))
    return int(k) if is_under(v * strip[HEIGHT], n, p, mode, k) else _REJECTED


@inlined
def _is_wide(trials: int, p: float) -> bool:
    return trials * p * (1.0 - p) >= LEAST_SPREADS[0] ** 2


@inlined
def _by_few_words(stream: Words, trials: int, p: float) -> int:
    if trials > 8:
        return count_ones(trials_as_bits(stream, trials, p))
    count = 0
    for _ in range(trials):
        count += int(next_word(stream) < np.uint64(p * 2.0**64))
    return count


@kernel
def _try(stream: Words, trials: int, p: float) -> int:
    if not trials * p >= 10.0:
        return _by_inversion(stream, trials, p)
    return (
        _by_strips(stream, trials, p) if _is_wide(trials, p) else _by_rejection(stream, trials, p)
    )


@inlined
def binomial(stream: Words, trials: int, p: float) -> int:
    """Successes in 0 <= trials <= MAX_TRIALS tries of chance 0 <= p <= 1."""
    rare = min(p, 1.0 - p)
    # The first try stands apart. From a loop, the compiler would hoist the logarithms that only
    # a doubtful try needs, and so triple the cost of every draw.
    if trials <= 64:
        count = _by_few_words(stream, trials, rare)
    else:
        count = _by_strips(stream, trials, rare) if _is_wide(trials, rare) else _REJECTED
    while count == _REJECTED:
        count = _try(stream, trials, rare)
    # Arithmetic rather than a branch, which could not be predicted.
    return count + (trials - 2 * count) * (p > 0.5)
