"""A factored model's rows: which of them a state and action use, and what each has shown."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastpac_kernels.bandits.arms import Generator
from fastpac_kernels.core.arrays import Floats, Ints, Words
from fastpac_kernels.core.categorical import Categories, draws_singly, next_hits
from fastpac_kernels.core.jit import calling_user, inlined, kernel, specialise
from fastpac_kernels.core.user_code import borrowed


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


class RowTally(NamedTuple):
    visits: Floats
    counts: Floats
    """By row, and by entry."""
    quotas: Floats
    kept: Floats
    """The counts of a row's samples up to its quota, which are those that plans use."""
    n_bins: int
    contexts: Floats
    """For `dependence`: counts by entry, variable, and that one's present and next value, each
    modulo `n_bins`, which is 2 or 4. It is empty if the structure is known to be right."""
    places: Ints
    """Work space, by variable."""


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
def take_up(graph: Graph, state: int) -> None:
    rest = np.uint32(state)
    for variable in range(len(graph.sizes) - 1, -1, -1):
        size = np.uint32(graph.sizes[variable])
        graph.values[variable], rest = rest % size, np.uint32(rest // size)
    find_rows(graph)


@inlined
def row_of(graph: Graph, variable: int, action: int) -> np.uint64:
    return np.uint64(graph.rows[variable] + action * graph.settings[variable])


@inlined
def count_outcome(graph: Graph, tally: RowTally, action: int, outcome: Floats) -> None:
    """One sample of the state in hand. `outcome` has the next values."""
    n_variables, bins, places = len(graph.sizes), tally.n_bins, tally.places
    for other in range(n_variables * (len(tally.contexts) > 0)):
        present, following = graph.values[other] & (bins - 1), int(outcome[other]) & (bins - 1)
        places[other] = (other * bins + present) * bins + following
    for variable in range(n_variables):
        row = row_of(graph, variable, action)
        entry = np.uint64(graph.entries[row] + int(outcome[variable]))
        tally.kept[entry] += tally.visits[row] < tally.quotas[row]
        tally.visits[row] += 1.0
        tally.counts[entry] += 1.0
        if len(tally.contexts):
            first = entry * np.uint64(n_variables * bins * bins)
            for other in range(np.uint64(n_variables)):
                tally.contexts[first + np.uint64(places[other])] += 1.0


@kernel
def count_outcomes(graph: Graph, tally: RowTally, state: int, action: int, outcomes: Floats) -> int:
    """Returns the place of the first number that is no value of its variable; else -1."""
    n_variables = len(graph.sizes)
    take_up(graph, state)
    for first in range(0, len(outcomes), n_variables):
        for variable in range(n_variables):
            value = outcomes[first + variable]
            if not (0 <= value < graph.sizes[variable] and value == np.floor(value)):
                return first + variable
        count_outcome(graph, tally, action, outcomes[first : first + n_variables])
    return -1


@kernel
def draw_counts(
    graph: Graph,
    tally: RowTally,
    world: RowTables,
    states: Ints,
    actions: Ints,
    counts: Ints,
    stream: Words,
) -> None:
    """So many samples of each state and action. Each row's share is one multinomial draw."""
    for pair in range(len(counts)):
        take_up(graph, states[pair])
        for variable in range(len(graph.sizes)):
            row, left, step = int(np.int64(row_of(graph, variable, actions[pair]))), counts[pair], 0
            singly = draws_singly(world.table, row, left)
            tally.visits[row] += left
            while left > 0:
                outcome, hits = next_hits(world.table, row, singly, step, left, stream)
                tally.counts[world.entries[outcome]] += hits
                left, step = left - hits, step + 1


@functools.lru_cache(maxsize=64)
def outcome_filler(
    sample: Callable[..., Any], takes_rng: bool, state_type: Any, action_type: Any
) -> Callable[..., int]:
    """A loop round a user's compiled simulator."""

    @calling_user
    def write_outcome(state: Any, action: Any, rng: Generator, outcome: Floats) -> bool:
        values = np.asarray(sample(state, action, rng) if takes_rng else sample(state, action))
        if len(values) != len(outcome):
            return False
        for variable in range(len(outcome)):
            outcome[variable] = values[variable]
        return True

    def fill_outcomes(state: Any, action: Any, rng: Generator, outcomes: Floats) -> int:
        """Returns the number that were of the right length."""
        size, rng, outcomes = len(state), borrowed(rng), borrowed(outcomes)
        for first in range(0, len(outcomes), size):
            if not write_outcome(state, action, rng, outcomes[first : first + size]):
                return first // size
        return len(outcomes) // size

    return specialise(fill_outcomes, write_outcome, state=state_type, action=action_type)
