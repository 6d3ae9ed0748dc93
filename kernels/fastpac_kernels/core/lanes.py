"""Many binomial draws at once, in vector lanes. Their law is exactly that of `binomial`.

32 xoshiro256++ streams run side by side. One pass without branches then makes each draw's first
try under the strips, which settles nearly all. The rest go on, one at a time, from that very try.
"""

import math
from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Floats, Word, Words, private_zeros
from fastpac_kernels.core.binomial import binomial, finish_try, level_of, mode_of
from fastpac_kernels.core.binomial_mass import HATS, LEAST_SPREADS, START, STRIPS, SURE, WIDTH
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.streams import advanced

GROUP = 128
"""The most draws in one call."""
TRIALS, CHANCES, COUNTS = (GROUP * part for part in range(3))
"""Where each lies in `Lanes.numbers`. Fixed places tell the compiler that they do not overlap."""

_LANES = 32
_FIRST, _SECOND = 0, GROUP
_FLAT_HATS = HATS.ravel()


class Lanes(NamedTuple):
    states: Words
    """The first word of every stream, then the second, and so on."""
    words: Words
    """Two random ones for each draw."""
    numbers: Floats


def new_lanes() -> Lanes:
    states, words = private_zeros(4 * _LANES, np.uint64), private_zeros(2 * GROUP, np.uint64)
    return Lanes(states, words, private_zeros(3 * GROUP, np.float64))


@kernel
def next_words(states: Words, words: Words, size: int) -> None:
    """Two for each of `size` draws. A loop of unknown length is one that gets vectorised."""
    for first in range(0, size, _LANES):
        for lane in range(min(_LANES, size - first)):
            place = np.uint64(first + lane)
            state = (
                states[lane],
                states[_LANES + lane],
                states[2 * _LANES + lane],
                states[3 * _LANES + lane],
            )
            words[place], state = advanced(state)
            words[place + np.uint64(GROUP)], state = advanced(state)
            (
                states[lane],
                states[_LANES + lane],
                states[2 * _LANES + lane],
                states[3 * _LANES + lane],
            ) = state


@inlined
def _fraction(word: Word) -> float:
    """The top 52 bits, in [0, 1). Before AVX-512 no instruction converts a vector of words."""
    return np.uint64((word >> np.uint64(12)) | np.uint64(0x3FF << 52)).view(np.float64) - 1.0


@kernel
def first_tries(words: Words, numbers: Floats, size: int) -> None:
    """A count of -1 marks a draw that this does not settle."""
    for index in range(size):
        n, p = numbers[TRIALS + index], numbers[CHANCES + index]
        word, rare = words[_FIRST + index], min(p, 1.0 - p)
        variance = n * rare * (1.0 - rare)
        strip = np.uint64(4) * (
            np.uint64(level_of(variance) * STRIPS) + (word & np.uint64(STRIPS - 1))
        )
        z = (
            _FLAT_HATS[strip + np.uint64(START)]
            + _fraction(word) * _FLAT_HATS[strip + np.uint64(WIDTH)]
        )
        spread = -math.sqrt(variance) if word & np.uint64(1024) else math.sqrt(variance)
        count = mode_of(n, rare) + np.rint(spread * z)
        is_sure = _fraction(words[_SECOND + index]) < _FLAT_HATS[strip + np.uint64(SURE)]
        is_sure &= variance >= LEAST_SPREADS[0] ** 2
        numbers[COUNTS + index] = (n - count if p > 0.5 else count) if is_sure else -1.0


@kernel
def binomials(lanes: Lanes, size: int, stream: Words) -> None:
    """Fill the first `size` COUNTS from as many TRIALS and CHANCES."""
    states, words, numbers = lanes
    next_words(states, words, size)
    first_tries(words, numbers, size)
    for index in range(size):
        if numbers[COUNTS + index] < 0.0:
            n, p = numbers[TRIALS + index], numbers[CHANCES + index]
            word, rare, count = words[_FIRST + index], min(p, 1.0 - p), -1
            if n * rare * (1.0 - rare) >= LEAST_SPREADS[0] ** 2:
                count = finish_try(
                    word, _fraction(word), _fraction(words[_SECOND + index]), n, rare
                )
            if count < 0:
                count = binomial(stream, int(n), rare)
            numbers[COUNTS + index] = n - count if p > 0.5 else count
