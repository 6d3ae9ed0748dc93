"""From what a user passes as `seed` to one integer, and from that to every random stream."""

import secrets

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks
from fastpac_kernels.core.streams import new_stream, seed_stream

Seed = int | np.random.SeedSequence | np.random.Generator | None

SIMULATOR, ALGORITHM, ITEMS = range(3)


def resolve(seed: Seed) -> int:
    """The integer that a result records, and that reproduces it."""
    if seed is None:
        return secrets.randbits(53)  # survives any JSON reader
    if isinstance(seed, np.random.Generator):
        return int(seed.integers(2**53))
    if isinstance(seed, np.random.SeedSequence):
        if isinstance(seed.entropy, int) and not seed.spawn_key:
            return seed.entropy
        return int.from_bytes(seed.generate_state(4).astype("<u4").tobytes(), "little")
    return checks.whole("seed", seed, least=0)


def stream_key(seed: int) -> NDArray[np.uint64]:
    """The key from which the kernels derive the stream of each run."""
    return np.random.SeedSequence(seed).generate_state(4, np.uint64).astype(np.uint64, copy=False)


def stream(seed: int, run: int) -> NDArray[np.uint64]:
    """The stream that kernels draw from in one run."""
    seed_stream(words := new_stream(), stream_key(seed), run)
    return words


def generator(seed: int, run: int, role: int) -> np.random.Generator:
    """The Generator that a user's simulator or algorithm gets in one run."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(run, role)))
