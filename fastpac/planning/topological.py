"""Solving a model one strongly connected component at a time, with bounds for every state.

End components are merged into a `Quotient`, on which a kernel runs policy iteration.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastpac.core import workers
from fastpac.core.arrays import Flags, Floats, Unsigned
from fastpac.core.errors import FastpacError
from fastpac.mdps.dynamics import UNIT_ROUNDOFF, best_pairs, offsets_of, owners_of
from fastpac.planning.linear import LinearSolver, Passage
from fastpac.planning.structure import Structure
from fastpac_kernels.core.records import new_records
from fastpac_kernels.planning import components, estimates, graph, sparse_elimination, topological
from fastpac_kernels.planning.answers import Found, Totals, copy_back, is_tight
from fastpac_kernels.planning.model import Model
from fastpac_kernels.planning.quotient import HUGE, Question, Quotient, copy_choice, copy_quotient

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Outcome = TypeVar("Outcome")

_LARGE = 10**6
"""From so many transitions on, one kernel call may outlast the patience of Ctrl-C."""
_SIDES = {
    estimates.POLICY: ("value",),
    estimates.LOWER: ("lower", "upper"),
    estimates.UPPER: ("lower", "upper"),
    estimates.GAIN: ("lower", "magnitude"),
}
_STOPPING = 1e-9
"""The chance to stop at each move that keeps every policy's values within reach of doubles."""


class EndlessError(Exception):
    """No policy ends from this state."""

    def __init__(self, state: int) -> None:
        self.state = state


def solve_by_components(
    structure: Structure,
    question: Question,
    choice: Unsigned,
    *,
    longest_row: int,
    max_rounds: int,
    idle: Flags | None = None,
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
        first = np.empty(len(quotient.model.pairs) - 1, np.uint32)
        copy_choice(quotient, structure.owners, choice, first)

    roundoff = (3 * longest_row + 12) * UNIT_ROUNDOFF
    least, most = limits or (-np.inf, np.inf)
    proves, dearest = limits is not None, sparse_elimination.DEAREST
    params = estimates.Params(starts, roundoff, least, most, proves, max_rounds, dearest)
    found, leaders = _solve_quotient(quotient, params, first), np.zeros(structure.n_states, bool)
    totals = Totals(values, np.empty_like(values), np.empty_like(values), choice, found.rounds)
    copy_back(quotient, found, proves, structure.model.pairs, numbers, totals, leaders)
    if merged is not None and idle is not None:
        # Within a merged set, walk at no cost to the state whose action was chosen.
        structure.attract(idle, leaders, choice)
    return totals


def on_a_worker_if_large(model: Model, solve: Callable[[], Outcome]) -> Outcome:
    return workers.on_a_worker(solve) if len(model.targets) > _LARGE else solve()


def _number_merged(
    merged: NDArray[np.int32], order: Unsigned, starts: Unsigned, numbers: NDArray[np.int32]
) -> tuple[Unsigned, Unsigned]:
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
    model: Model, question: Question, order: Unsigned, numbers: NDArray[np.int32]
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


def _ending_policy(quotient: Quotient) -> tuple[Unsigned, Flags]:
    exits, choice = best_pairs(quotient.model.pairs, quotient.exits)
    return choice, head_for(quotient.model, exits > 0, choice)


def _solve_quotient(quotient: Quotient, params: estimates.Params, first: Unsigned) -> Found:
    """From a policy that ends. If it takes too long to, rounding hides every way to improve it."""
    found = _iterate(quotient, params, first.copy())
    for hopeful in (False, True):
        if not params.proves or is_tight(quotient, found):
            break
        best = np.asarray(found.estimates)
        prizes = best["upper"] if hopeful else np.zeros(len(first))
        start = _far_sighted(quotient, params, first, prizes)
        again = _iterate(quotient, params._replace(dearest=sparse_elimination.ANY_COST), start)
        # Taking each state's action from the policy that is better there is as good as either.
        other = np.asarray(again.estimates)
        better, upper = other["lower"] >= best["lower"], np.minimum(other["upper"], best["upper"])
        best[better], found.choice[better] = other[better], again.choice[better]
        best["upper"], found = upper, found._replace(rounds=found.rounds + again.rounds)
    return found


def head_for(model: Model, states: Flags, choice: Unsigned) -> Flags:
    """Make `choice` a short way to these states, and return those from which there is one."""
    reached, size = states.copy(), len(states)
    reverse = graph.reverse_graph(model, by_pair=False)
    graph.head_for(model, reverse, reached, np.empty(size), choice, np.empty(size, np.uint32))
    return reached


def _far_sighted(
    quotient: Quotient, params: estimates.Params, ending: Unsigned, prizes: Floats
) -> Unsigned:
    """The best policy if each move may stop with its state's prize, except where that never ends.

    With the upper bounds for prizes, it prefers to wait for an event too rare for a backup to see.
    """
    model, most, going = quotient.model, HUGE * _STOPPING / 4, 1 - _STOPPING
    paid = _STOPPING * prizes.clip(-most, most).take(owners_of(model.pairs))
    rewards = paid + going * model.rewards.clip(-most, most)
    discounted = quotient._replace(
        model=model._replace(chances=going * model.chances, rewards=rewards),
        exits=going * quotient.exits + _STOPPING,
        sizes=abs(rewards),
    )
    quick = params._replace(least=-np.inf, most=np.inf, proves=False)
    choice = _iterate(discounted, quick, ending.copy()).choice
    chosen = np.zeros(len(quotient.exits), bool)
    chosen[choice] = True
    ends = Structure(quotient.model).attract(chosen, quotient.exits.take(choice) > 0)
    return np.where(ends, choice, ending)


def _iterate(quotient: Quotient, params: estimates.Params, choice: Unsigned) -> Found:
    n_states, sizes = len(choice), np.diff(params.starts)
    largest, tangled = int(sizes.max()), np.flatnonzero(sizes > 1)
    model = quotient.model
    firsts, lasts = model.rows[model.pairs[params.starts[[tangled, tangled + 1]]]]
    moves = int((lasts - firsts).max(initial=0))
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
            progress.evaluation_work += _solve_core(state.system, progress.aim, params, solver)
            progress.stage = estimates.SUBSTITUTE
    return Found(state.estimates, choice, max(1, int(progress.most_rounds)))


def _solve_core(
    system: sparse_elimination.System, aim: int, params: estimates.Params, solver: LinearSolver
) -> int:
    """Solve the states that were too dear to eliminate. Returns a guess at the work."""
    from scipy.sparse import csr_array

    account, equations = system.account[0], np.asarray(system.equations)
    left = np.flatnonzero(~system.gone[: account.size])
    rows = offsets_of(system.lengths[left]).astype(np.int64)
    entries = np.arange(rows[-1]) + (system.starts[left] - rows[:-1]).take(owners_of(rows))
    chances, table = np.empty(len(entries)), np.empty((len(left), 5))
    sparse_elimination.narrow_rest(system, left, chances, table.ravel())
    given = dict(zip(equations.dtype.names or (), table.T, strict=True))
    columns = np.searchsorted(left, system.targets[entries])
    within = csr_array((chances, columns, rows), shape=(len(left), len(left)))
    solved = {side: np.full(len(left), np.nan) for side in _SIDES[aim]}
    try:
        passage = Passage(within, given["exit"], solver)
        for side in solved:
            if np.isfinite(given[side]).all():
                solved[side] = passage.solve(given[side])
        if aim == estimates.GAIN:
            solved["lower"] -= _error(within, passage, given["lower"], solved["lower"])
            solved["magnitude"] += _error(within, passage, given["magnitude"], solved["magnitude"])
    except FastpacError:
        if not params.proves:
            raise
        solved = {side: np.full(len(left), np.nan) for side in solved}
    for side, solution in solved.items():
        equations[side][left] = solution
    if aim != estimates.GAIN:
        account.error = np.inf  # the Bellman inequalities give closer bounds than `_error` does
    return 500 * len(entries)


def _error(within: "csr_array", passage: Passage, right: Floats, solution: Floats) -> Floats:
    """A bound on the error in a solution of x = right + P x: the worst residual, at every move."""
    roundoff = (4 * np.diff(within.indptr).max() + 8) * UNIT_ROUNDOFF

    def residual(paid: Floats, values: Floats) -> float:
        rounding = roundoff * (abs(paid).max() + 2 * abs(values).max())
        return float(abs(paid + within @ values - values).max() + rounding)

    moves = passage.solve(ones := np.ones(len(right)))
    return moves * (2 * residual(right, solution) if residual(ones, moves) < 0.5 else np.nan)
