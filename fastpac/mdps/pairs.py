"""Transitions from a row for each available pair."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks
from fastpac.core.errors import InputError, InputTypeError
from fastpac.mdps import labels
from fastpac.mdps.arrays import is_sparse
from fastpac.mdps.transitions import MAX_STATES, MAX_TRANSITIONS, Transitions


def from_pairs(
    states: Any, actions: Any, transitions: Any, rewards: Any, terminal: Any
) -> Transitions:
    from scipy.sparse import csr_array

    matrix = transitions if is_sparse(transitions) else checks.floats("transitions", transitions)
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(
            "transitions must have a row for each pair and a column for each state, "
            f"not shape {matrix.shape}"
        )
    n_pairs, n_states = matrix.shape
    checks.whole("the number of states", n_states, most=MAX_STATES)
    checks.whole("the number of state-action pairs", n_pairs, most=MAX_TRANSITIONS)
    owners, (moves, names) = _positions("states", states, n_states), _actions(actions)
    payoffs = checks.floats("rewards", rewards)
    for name, given in (("states", owners), ("actions", moves), ("rewards", payoffs)):
        if given.shape != (n_pairs,):
            raise InputError(
                f"{name} has shape {given.shape}, but transitions has {n_pairs:,} rows"
            )

    ends, keys = labels.mask("terminal", terminal, range(n_states)), owners * len(names) + moves
    order = keys.argsort(kind="stable")
    if (twice := checks.first(np.diff(keys[order]) == 0)) is not None:
        pair = order[twice]
        raise InputError(
            f"state {owners[pair]}, action {checks.brief(names[moves[pair]])} has two rows"
        )
    order = order[~ends[owners[order]]]
    rows = csr_array(matrix)[order]
    outcomes = rows.indptr, rows.indices, checks.floats("transitions", rows.data), payoffs[order]
    stored = Transitions(range(n_states), names, owners[order], moves[order], *outcomes, True, None)
    return stored.canonical(ends)


def _positions(name: str, given: Any, size: int) -> NDArray[np.int64]:
    numbers = checks.vector(name, given)
    if (bad := checks.first((numbers < 0) | (numbers >= size) | (numbers % 1 != 0))) is not None:
        raise InputError(
            f"{name}[{bad}] is {numbers[bad]:g}, but must be a whole number from 0 to {size - 1:,}"
        )
    return numbers.astype(np.int64)


def _actions(given: Any) -> tuple[NDArray[np.int64], Sequence[Any]]:
    """Each row's action by position, and the labels."""
    if isinstance(given, str) or not np.iterable(given):
        raise InputTypeError(f"actions must have an entry for each pair, not {checks.brief(given)}")
    listed = given if isinstance(given, np.ndarray) else list(given)
    if getattr(listed, "dtype", np.dtype(object)).kind in "iuf" or all(
        isinstance(each, int | float | np.number) for each in listed
    ):
        moves = _positions("actions", listed, 2**31 - 1)
        return moves, range(int(moves.max(initial=0)) + 1)
    places: dict[Any, int] = {}
    listed = listed.tolist() if isinstance(listed, np.ndarray) else listed
    try:
        moves = np.array([places.setdefault(label, len(places)) for label in listed], np.int64)
    except TypeError as error:
        raise InputTypeError(f"actions must be numbers or labels: {error}") from None
    return moves, labels.checked("actions", list(places), len(places))
