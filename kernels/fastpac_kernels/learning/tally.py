"""Everything that a learner has seen, in memory that follows the distinct transitions."""

from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Floats, Ints, private_zeros
from fastpac_kernels.core.jit import inlined, kernel

USED, WANTED = range(2)
SUCCESSOR_BITS = 28
_EMPTY = -1


class Tally(NamedTuple):
    """Counts are doubles, since they may pass 2^63. Termination is the successor `n_states`."""

    visits: Floats
    rewards: Floats
    """For each pair, the sum of its rewards scaled to [0, 1], ..."""
    carries: Floats
    """... and what rounding has so far kept out of it (Kahan)."""
    keys: Ints
    counts: Floats
    """A hash table from pair << SUCCESSOR_BITS | successor to a count; at most half full."""
    room: Ints
    """The slots USED, and how many a kernel WANTED when it had to stop for lack of them."""


def new_tally(n_pairs: int) -> Tally:
    visits, rewards, carries = (private_zeros(n_pairs, np.float64) for _ in range(3))
    return Tally(visits, rewards, carries, *_empty_table(n_pairs), private_zeros(2, np.int64))


def _empty_table(entries: int) -> tuple[Ints, Floats]:
    size = 1 << max(8, (2 * entries).bit_length())
    return np.full(size, _EMPTY, np.int64), np.zeros(size)


def with_room(tally: Tally) -> Tally:
    """The tally, in a larger table if a kernel has asked for one."""
    if 2 * tally.room[WANTED] <= len(tally.keys):
        return tally
    keys, counts = _empty_table(int(tally.room[WANTED]))
    larger = tally._replace(keys=keys, counts=counts)
    _rehash(tally, larger)
    return larger


@inlined
def has_room(tally: Tally, entries: int) -> bool:
    if 2 * (tally.room[USED] + entries) <= len(tally.keys):
        return True
    tally.room[WANTED] = tally.room[USED] + entries
    return False


@inlined
def find_slot(keys: Ints, key: int) -> int:
    """Where the key is, or else where it belongs."""
    mask = np.uint64(len(keys) - 1)
    slot = ((np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)) & mask
    while keys[slot] != key and keys[slot] != _EMPTY:
        slot = (slot + np.uint64(1)) & mask
    return int(np.int64(slot))


@kernel
def _rehash(old: Tally, new: Tally) -> None:
    for index, key in enumerate(old.keys):
        if key != _EMPTY:
            slot = find_slot(new.keys, key)
            new.keys[slot], new.counts[slot] = key, old.counts[index]


@inlined
def note_successor(tally: Tally, pair: int, successor: int, count: float) -> None:
    key = (pair << SUCCESSOR_BITS) | successor
    slot = np.uint64(find_slot(tally.keys, key))
    if tally.keys[slot] == _EMPTY:
        tally.keys[slot] = key
        tally.room[USED] += 1
    tally.counts[slot] += count


@inlined
def note_visits(tally: Tally, pair: int, count: float, unit_rewards: float) -> None:
    index = np.uint64(pair)
    tally.visits[index] += count
    before, addend = tally.rewards[index], unit_rewards + tally.carries[index]
    tally.rewards[index] = after = before + addend
    tally.carries[index] = addend - (after - before)
