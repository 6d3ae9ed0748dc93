"""A factored model's rows: which of them a state and action use, and what each has shown."""

from typing import Any, NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Floats, Ints, Words
from fastpac_kernels.core.categorical import Categories, draws_singly, next_hits
from fastpac_kernels.core.jit import inlined, kernel


class Graph(NamedTuple):
    """As in `fastpac.mdps.factors`. One state at a time is in hand."""

    sizes: Ints
    strides: Ints
    """By variable, and then by parent."""
    first_rows: Ints
    settings: Ints
    """Each variable's number of rows under one action."""
    entries: Ints
    values: Ints
    rows: Ints
    """Of the state in hand: its values, and each variable's row under the first action."""


class Views(NamedTuple):
    """Each sorts one variable's values into a few bins."""

    variables: Ints
    firsts: Ints
    bins: Ints
    """From a view's first on, the bin of each value."""
    n_bins: int
    places: Ints
    """Work space."""


class RowTally(NamedTuple):
    visits: Floats
    counts: Floats
    """By row, and by entry."""
    quotas: Floats
    kept: Floats
    """The counts of a row's samples up to its quota, which are those that plans use."""
    views: Views
    contexts: Floats
    """For `dependence`: counts by entry, view, and the bins of its present and next value. It is
    empty if the structure is known to be right."""


class RowTables(NamedTuple):
    """Known chances, ready to be sampled."""

    table: Categories
    entries: Ints
    """Of each outcome."""


@inlined
def find_rows(graph: Graph) -> None:
    n_variables = np.uint64(len(graph.sizes))
    for variable in range(n_variables):
        row = graph.first_rows[variable]
        for parent in range(n_variables):
            row += graph.strides[variable * n_variables + parent] * graph.values[parent]
        graph.rows[variable] = row


@inlined
def write_values(sizes: Ints, state: int, values: Any) -> None:
    rest = np.uint32(state)
    for variable in range(len(sizes) - 1, -1, -1):
        size = np.uint32(sizes[variable])
        values[variable], rest = rest % size, np.uint32(rest // size)


@inlined
def take_up(graph: Graph, state: int) -> None:
    write_values(graph.sizes, state, graph.values)
    find_rows(graph)


@inlined
def row_of(graph: Graph, variable: int, action: int) -> np.uint64:
    return np.uint64(graph.rows[variable] + action * graph.settings[variable])


@inlined
def count_outcome(graph: Graph, tally: RowTally, action: int, outcome: Floats) -> None:
    """One sample of the state in hand. `outcome` has the next values."""
    views, n_bins = tally.views, tally.views.n_bins
    n_views = np.uint64(len(views.variables) * (len(tally.contexts) > 0))
    for view in range(n_views):
        other, first = np.uint64(views.variables[view]), views.firsts[view]
        present = views.bins[np.uint64(first + graph.values[other])]
        following = views.bins[np.uint64(first + int(outcome[other]))]
        views.places[view] = (np.int64(view) * n_bins + present) * n_bins + following
    for variable in range(len(graph.sizes)):
        row = row_of(graph, variable, action)
        entry = np.uint64(graph.entries[row] + int(outcome[variable]))
        tally.kept[entry] += tally.visits[row] < tally.quotas[row]
        tally.visits[row] += 1.0
        tally.counts[entry] += 1.0
        block = entry * n_views * np.uint64(n_bins * n_bins)
        for view in range(n_views):
            tally.contexts[block + np.uint64(views.places[view])] += 1.0


@inlined
def number_of(graph: Graph, outcome: Floats) -> int:
    """The state that has these values; or -1 if there is none."""
    state = 0
    for variable in range(len(graph.sizes)):
        value, size = outcome[variable], graph.sizes[variable]
        if not (0 <= value < size and value == np.floor(value)):
            return -1
        state = state * size + int(value)
    return state


@kernel
def count_outcomes(graph: Graph, tally: RowTally, state: int, action: int, outcomes: Floats) -> int:
    """Returns the place of the first that is no state; else -1."""
    size = len(graph.sizes)
    take_up(graph, state)
    for place in range(len(outcomes) // size):
        outcome = outcomes[place * size : (place + 1) * size]
        if number_of(graph, outcome) < 0:
            return place
        count_outcome(graph, tally, action, outcome)
    return -1


@kernel
def draw_counts(graph: Graph, tally: RowTally, world: RowTables, owed: Ints, stream: Words) -> None:
    """`owed` has a state, an action and a count for each pair. A row's share is one multinomial."""
    for first in range(0, len(owed), 3):
        take_up(graph, owed[first])
        for variable in range(len(graph.sizes)):
            row = int(np.int64(row_of(graph, variable, owed[first + 1])))
            left, step = owed[first + 2], 0
            singly = draws_singly(world.table, row, left)
            tally.visits[row] += left
            while left > 0:
                outcome, hits = next_hits(world.table, row, singly, step, left, stream)
                tally.counts[world.entries[outcome]] += hits
                left, step = left - hits, step + 1
