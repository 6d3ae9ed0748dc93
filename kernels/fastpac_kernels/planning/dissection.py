"""An order of elimination that keeps factors sparse: nested dissection (George and Liu, 1978).

until every state has a place:
    in each connected piece, search outward from a far state
    the middle layer of that search cuts the piece in two: give it the last free places
"""

from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Indices, Unsigned
from fastpac_kernels.core.jit import inlined, kernel

UNSEEN, PLACED = -1, -2

_TOO_SMALL_TO_CUT = 6


class Graph(NamedTuple):
    """State s is next to neighbours[starts[s]:starts[s + 1]], and each of those to it."""

    starts: Unsigned
    neighbours: Unsigned


@inlined
def _search(graph: Graph, root: int, layers: Indices, queue: Unsigned) -> int:
    """Give the unseen states that `root` is connected to their distances. Returns their number."""
    head, size = 0, 1
    queue[0], layers[root] = root, 0
    while head < size:
        state, head = queue[head], head + 1
        for entry in range(graph.starts[state], graph.starts[state + 1]):
            other = graph.neighbours[entry]
            if layers[other] == UNSEEN:
                layers[other], queue[size], size = layers[state] + 1, other, size + 1
    return size


@kernel
def cut_pieces(
    graph: Graph, layers: Indices, queue: Unsigned, order: Unsigned, free: int
) -> tuple[int, float]:
    """One round. Returns the places still free, and about the work of eliminating its cuts."""
    work = 0.0
    for state in range(len(layers)):
        layers[state] = PLACED if layers[state] == PLACED else UNSEEN
    for root in range(len(layers)):
        if layers[root] != UNSEEN:
            continue
        size, before = _search(graph, root, layers, queue), free
        for place in range(size):
            layers[queue[place]] = UNSEEN
        _search(graph, int(np.int64(queue[size - 1])), layers, queue)
        middle = layers[queue[size // 2]]
        for place in range(size):
            member = queue[place]
            if size <= _TOO_SMALL_TO_CUT or layers[member] == middle:
                free -= 1
                order[free], layers[member] = member, PLACED
        work += float(before - free) ** 3 / 3
    return free, work
