"""Everything that a learner has seen, in memory that follows the distinct transitions."""

from typing import Any, NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Floats, Indices, Ints, private_zeros
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.records import Record, Records, new_records

SUCCESSOR_BITS = 28
SUCCESSOR_MASK = 2**SUCCESSOR_BITS - 1
NONE = -1


class Room(Record):
    used: int  # entries
    wanted: int  # those that a kernel needed when it had to stop for lack of them


class Tally(NamedTuple):
    """Counts are doubles, since they may pass 2^63. Termination is the successor `n_states`.

    Each distinct transition is an entry. It is found through a hash table, and is linked to the
    other entries of its pair and of its successor.
    """

    visits: Floats
    rewards: Floats
    """For each pair, the sum of its rewards scaled to [0, 1], ..."""
    carries: Floats
    """... and what rounding has so far kept out of it (Kahan)."""
    first_from: Indices
    first_into: Indices
    room: Records[Room]
    keys: Ints
    """pair << SUCCESSOR_BITS | successor."""
    counts: Floats
    next_from: Indices
    next_into: Indices
    slots: Indices


def new_tally(n_pairs: int, n_states: int) -> Tally:
    visits, rewards, carries = (private_zeros(n_pairs, np.float64) for _ in range(3))
    first_from, first_into = (np.full(size, NONE, np.int32) for size in (n_pairs, n_states + 1))
    room = new_records(Room)
    return Tally(visits, rewards, carries, first_from, first_into, room, *_entries(n_pairs))


def _entries(least: int) -> tuple[Any, ...]:
    size = 1 << max(8, least.bit_length())
    next_from, next_into = np.zeros((2, size), np.int32)
    return (
        np.zeros(size, np.int64),
        np.zeros(size),
        next_from,
        next_into,
        np.full(4 * size, NONE, np.int32),
    )


def with_room(tally: Tally) -> Tally:
    """The tally, with more entries if a kernel has asked for them."""
    if tally.room[0].wanted <= len(tally.keys):
        return tally
    entries = _entries(int(tally.room[0].wanted))
    kept = len(tally) - len(entries)
    for new, old in zip(entries[:-1], tally[kept:-1], strict=True):
        new[: len(old)] = old
    larger = Tally._make((*tally[:kept], *entries))
    _rehash(larger)
    return larger


@inlined
def has_room(tally: Tally, entries: int) -> bool:
    if tally.room[0].used + entries <= len(tally.keys):
        return True
    tally.room[0].wanted = tally.room[0].used + entries
    return False


@inlined
def _find_slot(tally: Tally, key: int) -> np.uint64:
    """Where the key's entry is, or else where it belongs."""
    mask = np.uint64(len(tally.slots) - 1)
    slot = ((np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)) & mask
    while tally.slots[slot] != NONE and tally.keys[np.uint32(tally.slots[slot])] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _rehash(tally: Tally) -> None:
    for entry in range(tally.room[0].used):
        tally.slots[_find_slot(tally, tally.keys[entry])] = entry


@inlined
def note_successor(tally: Tally, pair: int, successor: int, count: float) -> None:
    key = (int(pair) << SUCCESSOR_BITS) | int(successor)
    slot = _find_slot(tally, key)
    if tally.slots[slot] == NONE:
        entry = tally.slots[slot] = tally.room[0].used
        tally.room[0].used += 1
        tally.keys[entry] = key
        tally.next_from[entry], tally.first_from[pair] = tally.first_from[pair], entry
        tally.next_into[entry], tally.first_into[successor] = tally.first_into[successor], entry
    tally.counts[np.uint32(tally.slots[slot])] += count


@inlined
def note_visits(tally: Tally, pair: int, count: float, unit_rewards: float) -> None:
    index = np.uint64(pair)
    tally.visits[index] += count
    before, addend = tally.rewards[index], unit_rewards + tally.carries[index]
    tally.rewards[index] = after = before + addend
    tally.carries[index] = addend - (after - before)
