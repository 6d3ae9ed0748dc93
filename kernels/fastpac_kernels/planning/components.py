"""Strongly connected components, each after all those that it leads to (Tarjan, 1972)."""

from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Flags, Indices, Unsigned
from fastpac_kernels.core.jit import kernel
from fastpac_kernels.planning.model import Model

UNSEEN, LEFT_OUT = 0, 2**31 - 1


class Search(NamedTuple):
    """State s leads to targets[firsts[s]:lasts[s]]. The search uses `firsts` up."""

    firsts: Unsigned
    lasts: Unsigned
    marks: Indices
    """UNSEEN or LEFT_OUT at first; LEFT_OUT everywhere afterwards."""
    path: Unsigned
    path_marks: Indices
    waiting: Unsigned
    order: Unsigned
    starts: Unsigned
    """The result: component c is order[starts[c]:starts[c + 1]]."""


def new_search(n_states: int) -> Search:
    firsts, lasts, path, waiting, order, starts = np.empty((6, n_states + 1), np.uint32)
    marks, path_marks = np.full(n_states, LEFT_OUT, np.int32), np.empty(n_states, np.int32)
    return Search(firsts, lasts, marks, path, path_marks, waiting, order, starts)


@kernel
def sort_components(search: Search, targets: Unsigned, low: int, high: int) -> int:
    """Of the unseen states from `low` to `high`. Returns the number of components."""
    firsts, lasts, marks, path, path_marks, waiting, order, starts = search
    count = placed = n_waiting = clock = 0
    starts[0] = 0
    for root in range(low, high):
        if marks[root] != UNSEEN:
            continue
        depth, clock = 0, clock + 1
        path[0], marks[root], path_marks[0] = root, clock, clock
        while depth >= 0:
            state = path[np.uint64(depth)]
            entry, last, least = np.uint64(firsts[state]), np.uint64(lasts[state]), marks[state]
            while entry < last and marks[targets[entry]] != UNSEEN:
                least = min(least, marks[targets[entry]])
                entry += np.uint64(1)
            marks[state] = least
            if entry < last:  # it stays on this entry, and reads its mark on coming back
                firsts[state], depth, clock = entry, depth + 1, clock + 1
                path[np.uint64(depth)], path_marks[np.uint64(depth)] = targets[entry], clock
                marks[targets[entry]] = clock
                continue
            waiting[np.uint64(n_waiting)] = state
            n_waiting += 1
            if least == path_marks[np.uint64(depth)]:
                first = n_waiting - 1
                while first > 0 and marks[waiting[np.uint64(first - 1)]] >= least:
                    first -= 1
                for place in range(first, n_waiting):
                    member = order[np.uint64(placed)] = waiting[np.uint64(place)]
                    marks[member], placed = LEFT_OUT, placed + 1
                n_waiting, count = first, count + 1
                starts[np.uint64(count)] = placed
            depth -= 1
    return count


@kernel
def prepare_search(model: Model, allowed: Flags, search: Search, targets: Unsigned) -> None:
    """For a search by the allowed pairs, of the states that have one. It fills `targets`."""
    for state in range(len(search.marks)):
        place, used = model.rows[model.pairs[state]], False
        search.firsts[state] = place
        for pair in range(model.pairs[state], model.pairs[state + 1]):
            if allowed[pair]:
                used = True
                for entry in range(model.rows[pair], model.rows[pair + 1]):
                    targets[place] = model.targets[entry]
                    place = np.uint32(place + 1)
        search.lasts[state], search.marks[state] = place, UNSEEN if used else LEFT_OUT


@kernel
def keep_within(model: Model, component: Indices, kept: Flags) -> int:
    """Drop the pairs that can leave their state's component. Returns how many were dropped."""
    dropped = 0
    for state in range(len(component)):
        for pair in range(model.pairs[state], model.pairs[state + 1]):
            if kept[pair]:
                for entry in range(model.rows[pair], model.rows[pair + 1]):
                    kept[pair] &= component[model.targets[entry]] == component[state]
                dropped += not kept[pair]
    return dropped
