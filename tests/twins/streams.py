"""xoshiro256++ on Python integers."""

import numpy as np

from fastpac.core.seeds import stream_key
from fastpac_kernels.core.streams import new_stream, seed_stream

MASK = 2**64 - 1


def seeded(seed=0, run=0):
    stream = new_stream()
    seed_stream(stream, stream_key(seed), run)
    return stream


def shuffled(size, seed=0, run=0):
    """The true numbers of the arms, in the order in which that run's algorithm sees them."""
    stream, names = Stream(seeded(seed, run)), []
    for place in range(size):
        other = int(stream.uniform() * (place + 1))
        names.append(place)
        names[place], names[other] = names[other], place
    return np.array(names)


class Stream:
    def __init__(self, state):
        self.state = [int(word) for word in np.asarray(state)]

    def word(self):
        s = self.state
        result = (rotate((s[0] + s[3]) & MASK, 23) + s[0]) & MASK
        shifted = (s[1] << 17) & MASK
        s[2] ^= s[0]
        s[3] ^= s[1]
        s[1] ^= s[2]
        s[0] ^= s[3]
        s[2] ^= shifted
        s[3] = rotate(s[3], 45)
        return result

    def uniform(self):
        return (self.word() >> 11) / 2**53


def rotate(word, bits):
    return ((word << bits) | (word >> (64 - bits))) & MASK
