"""Random streams: xoshiro256++ (Blackman and Vigna) on four words, one stream for each run."""

import numpy as np

from fastpac_kernels.core.arrays import Indices, Word, Words, private_zeros
from fastpac_kernels.core.jit import inlined, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def new_stream() -> Words:
    return private_zeros(4, np.uint64)


@inlined
def scramble(word: Word) -> Word:
    """The SplitMix64 finaliser, a bijection."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inlined
def word_at(key: Word, place: int) -> Word:
    """The word at any place of the SplitMix64 stream that has this key."""
    return scramble(key + np.uint64(place + 1) * _GOLDEN)


@kernel
def seed_stream(stream: Words, key: Words, run: int) -> None:
    """Start the stream of one run. It depends on the key and the run's number alone."""
    offset = word_at(np.uint64(0), run)
    for index in range(4):
        stream[index] = scramble(key[index] + offset)


@inlined
def advanced(state: tuple[Word, Word, Word, Word]) -> tuple[Word, tuple[Word, Word, Word, Word]]:
    """A random word, and the state that follows."""
    s0, s1, s2, s3 = state
    mixed = s0 + s3
    word = ((mixed << np.uint64(23)) | (mixed >> np.uint64(41))) + s0
    s2 ^= s0
    s3 ^= s1
    return word, (
        s0 ^ s3,
        s1 ^ s2,
        s2 ^ (s1 << np.uint64(17)),
        (s3 << np.uint64(45)) | (s3 >> np.uint64(19)),
    )


@inlined
def next_word(stream: Words) -> Word:
    word, state = advanced((stream[0], stream[1], stream[2], stream[3]))
    stream[0], stream[1], stream[2], stream[3] = state
    return word


@inlined
def uniform(stream: Words) -> float:
    """A multiple of 2^-53 in [0, 1)."""
    return float(np.int64(next_word(stream) >> np.uint64(11))) * 2.0**-53


@kernel
def fill_words(words: Words, stream: Words) -> None:
    for place in range(len(words)):
        words[place] = next_word(stream)


@kernel
def shuffle(order: Indices, stream: Words) -> None:
    """Fill `order` with a uniformly random order of its own places."""
    for place in range(len(order)):
        other = np.uint64(np.int64(uniform(stream) * (place + 1)))
        order[place] = order[other]
        order[other] = place
