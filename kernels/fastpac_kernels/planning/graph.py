"""Searches against the direction of the transitions."""

from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Flags, Floats, Indices, Unsigned
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.prefetch import prefetch
from fastpac_kernels.planning.model import LOOKAHEAD, Model


class Reverse(NamedTuple):
    """State s can be entered from sources[starts[s]:starts[s + 1]]."""

    starts: Unsigned
    sources: Unsigned


def reverse_graph(model: Model, *, by_pair: bool) -> Reverse:
    """The states that lead to each state or, with `by_pair`, the pairs."""
    n_states = len(model.pairs) - 1
    counts, latest = np.zeros(n_states + 2, np.uint32), np.empty(n_states, np.int32)
    _list_sources(model, by_pair, counts[2:], latest, np.empty(0, np.uint32))
    starts = np.cumsum(counts, dtype=np.uint32)
    sources = np.empty(starts[-1], np.uint32)
    _list_sources(model, by_pair, starts[1:], latest, sources)
    return Reverse(starts[:-1], sources)


@kernel
def _list_sources(
    model: Model, by_pair: bool, cursors: Unsigned, latest: Indices, sources: Unsigned
) -> None:
    """Move each state's cursor once for each of its sources, writing them if there is room."""
    for state in range(len(latest)):
        latest[state] = -1
    for state in range(len(latest)):
        for pair in range(model.pairs[state], model.pairs[state + 1]):
            source = int(np.int64(pair)) if by_pair else state
            for entry in range(model.rows[pair], model.rows[pair + 1]):
                target = model.targets[entry]
                if latest[target] != source:
                    latest[target] = source
                    if len(sources):
                        sources[cursors[target]] = source
                    cursors[target] += 1


@inlined
def _queue_marked(marked: Flags, queue: Unsigned) -> int:
    """Start a search from the marked states. Returns how many they are."""
    size = 0
    for state in range(len(marked)):
        if marked[state]:
            queue[size] = state
            size += 1
    return size


@inlined
def _next_target(reverse: Reverse, queue: Unsigned, head: int, size: int) -> np.uint32:
    """The head of a search's queue. It starts to fetch the sources of those behind it."""
    if head + 2 * LOOKAHEAD < size:
        prefetch(reverse.starts, np.int64(queue[np.uint64(head + 2 * LOOKAHEAD)]))
        prefetch(reverse.sources, np.int64(reverse.starts[queue[np.uint64(head + LOOKAHEAD)]]))
    return queue[np.uint64(head)]


@kernel
def order_outward(reverse: Reverse, seen: Flags, order: Unsigned) -> None:
    """Order states by their distance to those marked `seen`; any that cannot reach them last."""
    head, size = 0, _queue_marked(seen, order)
    while head < size:
        target = order[head]
        head += 1
        for entry in range(reverse.starts[target], reverse.starts[target + 1]):
            source = reverse.sources[entry]
            if not seen[source]:
                seen[source], order[size] = True, source
                size += 1
    for state in range(len(order)):
        if not seen[state]:
            order[size] = state
            size += 1


@kernel
def attract(
    reverse: Reverse,
    owners: Unsigned,
    allowed: Flags,
    reached: Flags,
    choice: Unsigned,
    queue: Unsigned,
) -> None:
    """Add to `reached` each state with an allowed pair that can enter it, and choose that pair."""
    head, size = 0, _queue_marked(reached, queue)
    while head < size:
        target, head = _next_target(reverse, queue, head, size), head + 1
        for entry in range(reverse.starts[target], reverse.starts[target + 1]):
            pair = reverse.sources[entry]
            if allowed[pair] and not reached[owners[pair]]:
                reached[owners[pair]], choice[owners[pair]], queue[size] = True, pair, owners[pair]
                size += 1


@kernel
def trim(
    reverse: Reverse, owners: Unsigned, kept: Flags, counts: Unsigned, queue: Unsigned
) -> None:
    """Drop the kept pairs that can enter a state with none left, until no such pair remains.

    `counts` starts at 0, or at 1 for a state that may be entered whatever it has left.
    """
    size = head = 0
    for pair in range(len(kept)):
        counts[owners[pair]] += kept[pair]
    for state in range(len(counts)):
        if counts[state] == 0:
            queue[size] = state
            size += 1
    while head < size:
        target, head = _next_target(reverse, queue, head, size), head + 1
        for entry in range(reverse.starts[target], reverse.starts[target + 1]):
            pair = reverse.sources[entry]
            if kept[pair]:
                kept[pair] = False
                counts[owners[pair]] -= 1
                if counts[owners[pair]] == 0:
                    queue[size] = owners[pair]
                    size += 1


@kernel
def mark_pairs_of(owners: Unsigned, states: Flags, out: Flags) -> None:
    for pair in range(len(out)):
        out[pair] = states[owners[pair]]


@kernel
def mark_pairs_into(model: Model, states: Flags, out: Flags) -> None:
    """The pairs that can enter one of these states."""
    for pair in range(len(out)):
        enters = False
        for entry in range(model.rows[pair], model.rows[pair + 1]):
            enters |= states[model.targets[entry]]
        out[pair] = enters


@kernel
def mark_moving_pairs(model: Model, out: Flags) -> None:
    """The pairs that can enter another state than their own."""
    for state in range(len(model.pairs) - 1):
        for pair in range(model.pairs[state], model.pairs[state + 1]):
            moves = False
            for entry in range(model.rows[pair], model.rows[pair + 1]):
                moves |= model.targets[entry] != state
            out[pair] = moves


@kernel
def head_for(
    model: Model,
    reverse: Reverse,
    reached: Flags,
    distances: Floats,
    choice: Unsigned,
    queue: Unsigned,
) -> None:
    """Give each state that can get to the `reached` ones a pair that surely makes progress.

    Of those pairs it takes the one that ends nearest on average, so that it does not drift away.
    `reverse` lists states, and `reached` gains those that can get there.
    """
    head, size = 0, _queue_marked(reached, queue)
    for state in range(len(reached)):
        distances[state] = 0.0 if reached[state] else len(reached)
    while head < size:
        target, head = _next_target(reverse, queue, head, size), head + 1
        for entry in range(reverse.starts[target], reverse.starts[target + 1]):
            source = reverse.sources[entry]
            if not reached[source]:
                reached[source], distances[source], queue[size] = (
                    True,
                    distances[target] + 1,
                    source,
                )
                size += 1
    for state in range(len(reached)):
        if not reached[state] or distances[state] == 0.0:
            continue
        nearest = np.inf
        for pair in range(model.pairs[state], model.pairs[state + 1]):
            mean, closest = 0.0, np.inf
            for entry in range(model.rows[pair], model.rows[pair + 1]):
                change = distances[model.targets[entry]] - distances[state]
                mean, closest = mean + model.chances[entry] * change, min(closest, change)
            if closest < 0 and mean < nearest:
                nearest, choice[state] = mean, pair
