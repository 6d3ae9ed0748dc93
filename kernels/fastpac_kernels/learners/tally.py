"""Everything that a learner has seen, in memory that follows the distinct transitions."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Floats, Indices, Ints, private_zeros
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.records import Record, Records, new_records

SUCCESSOR_BITS = 28
SUCCESSOR_MASK = 2**SUCCESSOR_BITS - 1
NONE = -1
MOST_OUTCOMES = 2**22


class Room(Record):
    used: int  # entries
    wanted: int  # those that a kernel needed when it had to stop for lack of them
    by_reward: bool  # whether each reward has an entry of its own, up to MOST_OUTCOMES entries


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
    first_rewards: Floats
    departures: Floats
    squares: Floats
    """Sums of the rewards' departures from the first, as paid. Equal rewards leave exactly 0."""
    next_from: Indices
    next_into: Indices
    slots: Indices


def new_tally(n_pairs: int, n_states: int, *, by_reward: bool = False, n_entries: int = 0) -> Tally:
    visits, rewards, carries = (private_zeros(n_pairs, np.float64) for _ in range(3))
    first_from, first_into = (np.full(size, NONE, np.int32) for size in (n_pairs, n_states + 1))
    room = new_records(Room, by_reward=by_reward)
    return Tally(
        visits, rewards, carries, first_from, first_into, room, *_entries(n_entries or n_pairs)
    )


def _entries(least: int) -> tuple[Any, ...]:
    size = 1 << max(8, least.bit_length())
    next_from, next_into = np.zeros((2, size), np.int32)
    return (
        np.zeros(size, np.int64),
        *np.zeros((4, size)),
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
    larger.room[0].by_reward &= len(larger.keys) <= MOST_OUTCOMES
    _rehash(larger)
    return larger


def renumbered(tally: Tally, n_pairs: int, pairs: Ints, n_states: int, states: Ints) -> Tally:
    """A tally of another size, in which each pair and successor that was seen has a new number."""
    moved = new_tally(n_pairs, n_states, by_reward=tally.room[0].by_reward)
    moved.room[0].wanted = used = tally.room[0].used
    moved, tried = with_room(moved), np.flatnonzero(tally.visits)
    for name in ("visits", "rewards", "carries"):
        getattr(moved, name)[pairs[tried]] = getattr(tally, name)[tried]
    for name in ("counts", "first_rewards", "departures", "squares"):
        getattr(moved, name)[:used] = getattr(tally, name)[:used]
    sources, successors = np.divmod(tally.keys[:used], 2**SUCCESSOR_BITS)
    moved.keys[:used] = pairs[sources] << SUCCESSOR_BITS | states[successors]
    moved.room[0].used = used
    _relink(moved)
    _rehash(moved)
    return moved


@inlined
def has_room(tally: Tally, entries: int) -> bool:
    if tally.room[0].used + entries <= len(tally.keys):
        return True
    tally.room[0].wanted = tally.room[0].used + entries
    return False


@inlined
def _find_slot(tally: Tally, key: int, reward: float) -> np.uint64:
    """Where the entry is, or else where it belongs."""
    mask, by_reward = np.uint64(len(tally.slots) - 1), tally.room[0].by_reward
    mixed = np.uint64(key)
    if by_reward:
        mixed += np.uint64(abs(math.frexp(reward)[0]) * 2.0**53) * np.uint64(0xD6E8FEB86659FD93)
        mixed ^= mixed >> np.uint64(32)
    slot = ((mixed * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)) & mask
    while tally.slots[slot] != NONE:
        entry = np.uint32(tally.slots[slot])
        if tally.keys[entry] == key and (not by_reward or tally.first_rewards[entry] == reward):
            break
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _rehash(tally: Tally) -> None:
    for entry in range(tally.room[0].used):
        tally.slots[_find_slot(tally, tally.keys[entry], tally.first_rewards[entry])] = entry


@inlined
def _link(tally: Tally, entry: int, pair: int, successor: int) -> None:
    tally.next_from[entry], tally.first_from[pair] = tally.first_from[pair], entry
    tally.next_into[entry], tally.first_into[successor] = tally.first_into[successor], entry


@kernel
def _relink(tally: Tally) -> None:
    for entry in range(tally.room[0].used):
        _link(tally, entry, tally.keys[entry] >> SUCCESSOR_BITS, tally.keys[entry] & SUCCESSOR_MASK)


@inlined
def note_outcome(tally: Tally, pair: int, successor: int, reward: float, count: float) -> None:
    key = (int(pair) << SUCCESSOR_BITS) | int(successor)
    slot = _find_slot(tally, key, reward)
    if tally.slots[slot] == NONE:
        entry = tally.slots[slot] = tally.room[0].used
        tally.room[0].used += 1
        tally.keys[entry], tally.first_rewards[entry] = key, reward
        _link(tally, entry, pair, successor)
    index = np.uint32(tally.slots[slot])
    tally.counts[index] += count
    departure = reward - tally.first_rewards[index]
    if departure != 0.0:
        tally.departures[index] += count * departure
        tally.squares[index] += count * departure * departure + 1e-300  # never lost to underflow


@inlined
def note_visits(tally: Tally, pair: int, count: float, unit_rewards: float) -> None:
    index = np.uint64(pair)
    tally.visits[index] += count
    before, addend = tally.rewards[index], unit_rewards + tally.carries[index]
    tally.rewards[index] = after = before + addend
    tally.carries[index] = addend - (after - before)


@kernel
def note_steps(
    tally: Tally, pairs: Ints, successors: Ints, rewards: Floats, low: float, width: float
) -> None:
    """The tally must have room for them."""
    for step in range(len(pairs)):
        note_outcome(tally, pairs[step], successors[step], rewards[step], 1.0)
        note_visits(tally, pairs[step], 1.0, (rewards[step] - low) / width)
