"""The triangular factors of I - P, without subtraction (Grassmann, Taksar and Heyman, 1985).

    find where the factors have entries, as if every move could be made both ways
    for each row: put the earlier rows in the place of its moves to them, and drop its loop
                  its pivot is the sum of all that then leaves it

So I - P = (I - L) D (I - U), accurate however little leaves. States come in the order of their
elimination. Unlike `sparse_elimination`, this pays for a good order, and suits wide tangles.
"""

from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Floats, Indices, Ints, Unsigned
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.planning.dissection import Graph

NONE = -1

_LEAST_PIVOT = 1e-280


class Tree(NamedTuple):
    """Row r needs the rows on the paths from its earlier neighbours up to r."""

    next_row: Ints
    parents: Indices
    marks: Indices
    needed: Indices
    cursors: Ints
    """Each row's count of entries, or where its next one goes."""


class Factors(NamedTuple):
    """Row s of U and column s of L have entries at targets[starts[s]:starts[s + 1]]."""

    starts: Ints
    targets: Unsigned
    lower: Floats
    upper: Floats
    pivots: Floats


@inlined
def _list_needed(graph: Graph, tree: Tree, row: int) -> int:
    """Put them at the end of `needed`, each before its parent. Returns where they start."""
    top = len(tree.needed)
    tree.marks[row] = row
    for entry in range(graph.starts[row], graph.starts[row + 1]):
        earlier, length = np.int64(graph.neighbours[entry]), 0
        while earlier < row and tree.marks[earlier] != row:
            if tree.parents[earlier] == NONE:
                tree.parents[earlier] = row
            tree.needed[length], tree.marks[earlier], length = earlier, row, length + 1
            earlier = np.int64(tree.parents[earlier])
        for place in range(length - 1, -1, -1):
            top -= 1
            tree.needed[top] = tree.needed[place]
    return top


@kernel
def find_entries(graph: Graph, tree: Tree, targets: Unsigned, work_left: int) -> int:
    """Move a cursor for each entry of the factors, and write its target if there is room."""
    while work_left > 0 and tree.next_row[0] < len(tree.needed):
        row = int(tree.next_row[0])
        top = _list_needed(graph, tree, row)
        for earlier in tree.needed[top:]:
            if len(targets):
                targets[tree.cursors[earlier]] = row
            tree.cursors[earlier] += 1
        tree.next_row[0], work_left = row + 1, work_left - (len(tree.needed) - top + 1)
    return work_left


@inlined
def _take_share(factors: Factors, tree: Tree, dense: Floats, earlier: int) -> float:
    share, dense[earlier] = dense[earlier], 0.0
    factors.lower[tree.cursors[earlier]] = share / factors.pivots[earlier]
    tree.cursors[earlier] += 1
    return float(share)


@inlined
def _add_row(factors: Factors, dense: Floats, share: float, first: int, last: int) -> None:
    if share > 0.0:
        for entry in range(np.uint64(first), np.uint64(last)):
            dense[factors.targets[entry]] += share * factors.upper[entry]


@inlined
def _are_four_alike(factors: Factors, tree: Tree, place: int) -> bool:
    """Whether the next four needed rows have the same targets, but for each other."""
    if place + 4 > len(tree.needed):
        return False
    first, starts = tree.needed[place], factors.starts
    for row in range(first, first + 3):
        follows = tree.needed[place + row - first + 1] == tree.parents[row] == row + 1
        if not follows or starts[row + 1] - starts[row] != starts[row + 2] - starts[row + 1] + 1:
            return False
    return True


@inlined
def _add_four_rows(factors: Factors, tree: Tree, dense: Floats, first: int, shares: Floats) -> None:
    """In one pass over their common targets, which is where a wide tangle's time goes."""
    starts, upper = factors.starts, factors.upper
    for step in range(4):
        shares[step] = _take_share(factors, tree, dense, first + step)
        start = int(starts[first + step])
        _add_row(factors, dense, shares[step], start, start + 3 - step)
    a, b, c, d = shares[0], shares[1], shares[2], shares[3]
    of_a, of_b = upper[starts[first] + 3 :], upper[starts[first + 1] + 2 :]
    of_c, of_d = upper[starts[first + 2] + 1 :], upper[starts[first + 3] :]
    targets = factors.targets[starts[first + 3] : starts[first + 4]]
    for k in range(len(targets)):
        dense[targets[k]] += (a * of_a[k] + b * of_b[k]) + (c * of_c[k] + d * of_d[k])


@kernel
def factorise(
    graph: Graph,
    chances: Floats,
    exits: Floats,
    tree: Tree,
    factors: Factors,
    dense: Floats,
    work_left: int,
) -> int:
    """`chances` go with the graph's neighbours. `dense` is a row of zeros, and four more."""
    starts, size = factors.starts, len(exits)
    while work_left > 0 and tree.next_row[0] < size:
        row = int(tree.next_row[0])
        for entry in range(graph.starts[row], graph.starts[row + 1]):
            dense[graph.neighbours[entry]] = chances[entry]
        place, shares = _list_needed(graph, tree, row), dense[size:]
        while place < size:
            earlier, count = int(tree.needed[place]), 1
            first, last = int(starts[earlier]), int(starts[earlier + 1])
            if _are_four_alike(factors, tree, place):
                _add_four_rows(factors, tree, dense, earlier, shares)
                count = 4
            else:
                shares[0] = _take_share(factors, tree, dense, earlier)
                _add_row(factors, dense, shares[0], first, last)
            for step in range(count):
                exits[row] += shares[step] * exits[earlier + step]
            place, work_left = place + count, work_left - (last - first)
        pivot, dense[row] = exits[row], 0.0
        for entry in range(starts[row], starts[row + 1]):
            pivot += dense[factors.targets[entry]]
        pivot = factors.pivots[row] = max(pivot, _LEAST_PIVOT)
        for entry in range(starts[row], starts[row + 1]):
            factors.upper[entry] = dense[factors.targets[entry]] / pivot
            dense[factors.targets[entry]] = 0.0
        exits[row] /= pivot
        tree.next_row[0], work_left = row + 1, work_left - 1
    return work_left


@kernel
def substitute(factors: Factors, right: Floats) -> None:
    """Solve in place. With `lower` and `upper` exchanged, it solves the transpose."""
    starts, targets = factors.starts, factors.targets
    for row in range(len(right)):
        for entry in range(starts[row], starts[row + 1]):
            right[targets[entry]] += factors.lower[entry] * right[row]
    for row in range(len(right) - 1, -1, -1):
        total = right[row] / factors.pivots[row]
        for entry in range(starts[row], starts[row + 1]):
            total += factors.upper[entry] * right[targets[entry]]
        right[row] = total
