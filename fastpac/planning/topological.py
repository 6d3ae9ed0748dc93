"""Solving a model one strongly connected component at a time, with bounds for every state."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from fastpac.core import workers
from fastpac.mdps.dynamics import UNIT_ROUNDOFF, best_pairs, offsets_of, owners_of
from fastpac.planning.factors import Vector
from fastpac.planning.linear import LinearSolver, Passage
from fastpac.planning.structure import Choice, Mask, Structure
from fastpac_kernels.core.records import new_records
from fastpac_kernels.planning import components, estimates, graph, sparse_elimination, topological
from fastpac_kernels.planning.model import Model
from fastpac_kernels.planning.quotient import Question, Quotient, copy_quotient

Outcome = TypeVar("Outcome")

_LARGE = 10**6
"""From so many transitions on, one kernel call may outlast the patience of Ctrl-C."""


@dataclass(frozen=True)
class Totals:
    """`choice` attains `lower`, and no policy that ends exceeds `upper`."""

    values: Vector
    lower: Vector
    upper: Vector
    choice: Choice
    rounds: int


class EndlessError(Exception):
    """No policy ends from this state."""

    def __init__(self, state: int) -> None:
        self.state = state


def solve_by_components(
    structure: Structure,
    question: Question,
    choice: Choice,
    *,
    longest_row: int,
    max_rounds: int,
    idle: Mask | None = None,
    limits: tuple[float, float] | None = (-np.inf, np.inf),
    may_cycle: bool = True,
) -> Totals:
    """Answer the question for the states that have an allowed pair. The others keep their `choice`.

    End components of `idle` pairs, which pay nothing, are first merged. `limits` are those of all
    values; with None, no bounds are proved. Unless a policy `may_cycle` for ever, the search
    starts from `choice`.
    """
    order, starts = structure.components(question.allowed)
    values, choice = question.values.copy(), choice.copy()
    if not len(order):
        return Totals(values, values.copy(), values.copy(), choice, 0)
    merged = None if idle is None else structure.end_components(idle, order, starts)
    numbers = np.full(structure.n_states, -1, np.int32)
    numbers[order] = np.arange(len(order), dtype=np.int32)
    if merged is not None:
        order, starts = _number_merged(merged, order, starts, numbers)
    quotient = _quotient(structure.model, question, order, numbers)
    if (empty := np.flatnonzero(quotient.model.pairs[1:] == quotient.model.pairs[:-1])).size:
        raise EndlessError(int((numbers == empty[0]).argmax()))
    if may_cycle:
        first, ending = _ending_policy(quotient)
        if not ending.all():
            raise EndlessError(int((numbers == ending.argmin()).argmax()))
    else:
        guessed = choice.take(structure.owners.take(quotient.originals)) == quotient.originals
        first = best_pairs(quotient.model.pairs, guessed.astype(float))[1]

    roundoff = (3 * longest_row + 12) * UNIT_ROUNDOFF
    least, most = limits or (-np.inf, np.inf)
    params = estimates.Params(starts, roundoff, least, most, limits is not None, max_rounds)
    state = _run(quotient, params, first)

    found, own = np.asarray(state.estimates), numbers.take(order)
    lower, upper = values.copy(), values.copy()
    for column, name in ((values, "value"), (lower, "lower"), (upper, "upper")):
        column[order] = found[name].take(own)
    taken = quotient.originals.take(state.choice)
    choice[structure.owners.take(taken)] = taken
    if merged is not None and idle is not None:
        # Within a merged set, walk at no cost to the state whose action was chosen.
        leaders = np.zeros(structure.n_states, bool)
        leaders[structure.owners.take(taken)] = True
        structure.attract(idle, leaders, choice)
    return Totals(values, lower, upper, choice, max(1, int(state.progress[0].most_rounds)))


def on_a_worker_if_large(model: Model, solve: Callable[[], Outcome]) -> Outcome:
    return workers.on_a_worker(solve) if len(model.targets) > _LARGE else solve()


def _number_merged(
    merged: NDArray[np.int32], order: Choice, starts: Choice, numbers: NDArray[np.int32]
) -> tuple[Choice, Choice]:
    """Give the states of each merged set one number, in `numbers`, and bring them together."""
    labels, places = merged.take(order), np.arange(len(order), dtype=np.int32)
    members = np.flatnonzero(labels >= 0)
    firsts = np.empty(labels.max() + 1, np.int32)
    firsts[labels[members[::-1]]] = members[::-1]
    leaders = places.copy()
    leaders[members] = firsts[labels[members]]
    counted = offsets_of(leaders == places)
    numbers[order] = counted.take(leaders)
    return order.take(leaders.argsort(kind="stable")), counted.take(starts)


def _quotient(
    model: Model, question: Question, order: Choice, numbers: NDArray[np.int32]
) -> Quotient:
    workers.checkpoint()
    n_states, n_pairs = int(numbers[order[-1]]) + 1, np.count_nonzero(question.allowed)
    pairs, rows = np.empty(n_states + 1, np.uint32), np.empty(n_pairs + 1, np.uint32)
    targets, chances = np.empty_like(model.targets), np.empty_like(model.chances)
    (rewards, exits, sizes), originals = np.empty((3, n_pairs)), np.empty(n_pairs, np.uint32)
    copy = Quotient(Model(pairs, rows, targets, chances, rewards), exits, sizes, originals)
    copy_quotient(model, question, order, numbers, copy)
    kept, moves = pairs[-1], rows[pairs[-1]]
    trimmed = Model(pairs, rows[: kept + 1], targets[:moves], chances[:moves], rewards[:kept])
    return Quotient(trimmed, exits[:kept], sizes[:kept], originals[:kept])


def head_for(model: Model, states: Mask, choice: Choice) -> Mask:
    """Make `choice` a short way to these states, and return those from which there is one."""
    reached, size = states.copy(), len(states)
    reverse = graph.reverse_graph(model, by_pair=False)
    graph.head_for(model, reverse, reached, np.empty(size), choice, np.empty(size, np.uint32))
    return reached


def _ending_policy(quotient: Quotient) -> tuple[Choice, Mask]:
    exits, choice = best_pairs(quotient.model.pairs, quotient.exits)
    return choice, head_for(quotient.model, exits > 0, choice)


def _run(quotient: Quotient, params: estimates.Params, choice: Choice) -> estimates.State:
    n_states, largest = len(choice), int(np.diff(params.starts).max())
    model = quotient.model
    moves = int(np.diff(model.rows.take(model.pairs.take(params.starts))).max())
    searched = n_states if largest > 1 else 0
    state = estimates.State(
        new_records(estimates.Progress),
        new_records(estimates.Estimate, n_states),
        choice,
        components.new_search(searched),
        np.full(searched, sparse_elimination.NONE, np.int32),
        sparse_elimination.new_system(largest, moves),
        np.empty(largest),
        np.empty(largest),
        np.empty(largest, np.uint32),
    )
    progress, pacer, solver = state.progress[0], workers.Pacer(10**6), LinearSolver()
    while progress.component < len(params.starts) - 1:
        pacer.call(topological.advance, quotient, params, state)
        if progress.stage == estimates.CORE:
            sides = ("value",) if progress.aim == estimates.POLICY else ("lower", "upper")
            progress.evaluation_work += _solve_core(state.system, sides, solver)
            progress.stage = estimates.SUBSTITUTE
    return state


def _solve_core(
    system: sparse_elimination.System, sides: tuple[str, ...], solver: LinearSolver
) -> int:
    """Solve the states that were too dear to eliminate. Returns a guess at the work."""
    from scipy.sparse import csr_array

    account = system.account[0]
    left = np.flatnonzero(~system.gone[: account.size])
    rows = offsets_of(system.lengths[left]).astype(np.int64)
    entries = np.arange(rows[-1]) + (system.starts[left] - rows[:-1]).take(owners_of(rows))
    columns = np.searchsorted(left, system.targets[entries])
    within = csr_array((system.chances[entries], columns, rows), shape=(len(left), len(left)))
    equations = np.asarray(system.equations)
    passage = Passage(within, equations["exit"][left], solver)
    for side in sides:
        right = equations[side][left]
        is_finite = np.isfinite(right).all()
        equations[side][left] = passage.solve(right) if is_finite else np.nan
    account.error = np.inf  # a general solver gives no bound of its own
    return 500 * len(entries)
