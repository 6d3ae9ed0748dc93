"""Factorising a Markov chain without subtraction, where its shape keeps the factors sparse."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.core import workers
from fastpac.mdps.dynamics import owners_of
from fastpac_kernels.planning import dissection, elimination
from fastpac_kernels.planning.dissection import Graph
from fastpac_kernels.planning.elimination import Factors, Tree

Vector = NDArray[np.float64]

MOST_ENTRIES = 10**8
"""Of a factor. Each takes 20 bytes."""
MOST_WORK = 1e12


def cheap_work(matrix: Any) -> float:
    """Multiplications that take about as long as a Krylov method on a chain that mixes slowly."""
    return float(200 * matrix.nnz + 30_000 * matrix.shape[0])


def dissect(matrix: Any, most_work: float) -> NDArray[np.uint32] | None:
    """A good order of elimination, or None if its cuts alone would take more work than this."""
    graph, size = _both_ways(matrix, np.arange(matrix.shape[0]))[0], matrix.shape[0]
    degrees = np.diff(graph.starts)
    hubs = np.flatnonzero(degrees > 50 + 10 * degrees.mean())  # they would make every cut wide
    (order, queue), layers = np.empty((2, size), np.uint32), np.zeros(size, np.int32)
    free, work = size - len(hubs), len(hubs) ** 3 / 3
    order[free:], layers[hubs] = hubs, dissection.PLACED
    while free and work <= most_work:
        workers.checkpoint()
        free, more = dissection.cut_pieces(graph, layers, queue, order, free)
        work += more
    return order if work <= most_work else None


class ChainFactors:
    """Solves x = b + P x, or its transpose."""

    def __init__(self, factors: Factors, order: NDArray[np.uint32]) -> None:
        self._factors, self._order = factors, order

    @classmethod
    def of(cls, moving: Any, exits: Vector, most_work: float) -> "ChainFactors | None":
        """For chances with an empty diagonal. None if that would take too much work or memory."""
        if (order := dissect(moving, most_work)) is None:
            return None
        size, pacer = len(order), workers.Pacer(10**6)
        graph, chances = _both_ways(moving, order.argsort())
        starts = np.zeros(size + 1, np.int64)
        tree = _new_tree(starts)
        while tree.next_row[0] < size:
            pacer.call(elimination.find_entries, graph, tree, np.empty(0, np.uint32))
            if tree.cursors.sum() > MOST_ENTRIES or (tree.cursors**2.0).sum() > most_work:
                return None
        np.cumsum(tree.cursors, out=starts[1:])
        targets, (lower, upper) = np.empty(starts[-1], np.uint32), np.empty((2, starts[-1]))
        tree = _new_tree(starts)
        while tree.next_row[0] < size:
            pacer.call(elimination.find_entries, graph, tree, targets)
        factors, tree = Factors(starts, targets, lower, upper, np.empty(size)), _new_tree(starts)
        exits, dense = exits.take(order), np.zeros(size + 4)
        while tree.next_row[0] < size:
            pacer.call(elimination.factorise, graph, chances, exits, tree, factors, dense)
        return cls(factors, order)

    def solve(self, right: Vector, transposed: bool) -> Vector:
        factors, ordered, solution = self._factors, right.take(self._order), np.empty(len(right))
        if transposed:
            factors = factors._replace(lower=factors.upper, upper=factors.lower)
        elimination.substitute(factors, ordered)
        solution[self._order] = ordered
        return solution


def _both_ways(matrix: Any, numbers: NDArray[np.int64]) -> tuple[Graph, Vector]:
    """The renumbered graph with each move reversed too, and the chance of each of its edges."""
    from scipy.sparse import csr_array

    rows, columns = numbers.take(owners_of(matrix.indptr)), numbers.take(matrix.indices)
    edges = np.append(rows, columns), np.append(columns, rows)
    both = csr_array((np.append(matrix.data, np.zeros(len(rows))), edges), shape=matrix.shape)
    return Graph(both.indptr.astype(np.uint32), both.indices.astype(np.uint32)), both.data


def _new_tree(starts: NDArray[np.int64]) -> Tree:
    parents, marks, needed = np.full((3, len(starts) - 1), elimination.NONE, np.int32)
    return Tree(np.zeros(1, np.int64), parents, marks, needed, starts[:-1].copy())
