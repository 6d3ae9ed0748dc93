"""A log with a row for each step that was taken, read as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks
from fastpac.core.names import key, listing
from fastpac.io import transition_columns as columns
from fastpac.io.formats import read_table
from fastpac.io.table import Labels, Table
from fastpac.io.writing import from_text

_REQUIRED = {
    "state": (*columns.STATE, "observation", "obs"),
    "action": columns.ACTION,
    "reward": ("reward",),
    "next_state": (*columns.NEXT_STATE, "next_observation", "next_obs"),
}
_POLICY = {name: _REQUIRED[name] for name in ("state", "action")}
_BOOKKEEPING = {"", "episode", "episodeid", "step", "t", "time", "timestamp", "truncated"}


@dataclass(frozen=True)
class TransitionLog:
    table: Table
    states: Sequence[Any]
    actions: Sequence[Any]
    origins: NDArray[np.int64]
    moves: NDArray[np.int64]
    rewards: NDArray[np.float64]
    successors: NDArray[np.int64]
    """-1 where the episode ended."""


def read_transition_log(
    source: Any, reward_bounds: tuple[float, float], encoding: str | None
) -> TransitionLog:
    table, required = _read(source, _REQUIRED, "a log", encoding)
    state, action, reward, next_state = required
    terminated = table.find(columns.TERMINATED)
    ends = _endings(table, terminated)
    rewards, (low, high) = table.numbers(reward), reward_bounds
    named = [state, action, next_state]
    origins, moves, successors = map(table.labels, named, table.written(named))
    empties = origins.codes < 0, moves.codes < 0, np.isnan(rewards), (successors.codes < 0) & ~ends
    for column, empty in zip(required, empties, strict=True):
        table.require_filled(column, empty)
    if (bad := checks.first((rewards < low) | (rewards > high))) is not None:
        raise table.cell_error(bad, reward, f"is not within reward_bounds=({low:g}, {high:g})")

    # What follows the end of an episode is no state, whatever stands there.
    used = np.unique(successors.codes[~ends])
    codes = np.where(ends, -1, np.searchsorted(used, successors.codes))
    successors = Labels(codes, [successors.names[code] for code in used])
    states, (froms, tos) = _encode(table, "states", [origins, successors])
    actions, (taken,) = _encode(table, "actions", [moves])
    if terminated is None and len(stuck := np.setdiff1d(tos, froms)):
        table.notices.append(
            f"the log never leaves {listing([states[place] for place in stuck[:100]])}, so nothing "
            "is known of what follows; if episodes end there, add a column terminated"
        )
    unused = [
        name
        for column, name in enumerate(table.names)
        if column not in (*required, terminated)
        and key(name) not in _BOOKKEEPING
        and name not in table.nested
    ]
    if unused:
        table.notices.append(f"passed over {listing(unused)}; each row counts as one step")
    return TransitionLog(table, states, actions, froms, taken, rewards, tos)


def read_policy(source: Any, encoding: str | None) -> Any:
    """A dict from states to actions; with a column step, a list of them."""
    table, required = _read(source, _POLICY, "a policy", encoding)
    states, actions = map(table.labels, required, table.written(required))
    table.require_filled(required[0], states.codes < 0)
    column = table.find(["step"])
    steps = np.zeros(len(table)) if column is None else table.numbers(column)
    if column is not None and (bad := checks.first(~np.isin(steps, range(len(table))))) is not None:
        raise table.cell_error(bad, column, "is not a step; they count from 0")
    policies: list[dict[str, str]] = [{} for _ in range(int(steps.max()) + 1)]
    for row in np.flatnonzero(actions.codes >= 0).tolist():
        state, action = (from_text(str(each.names[each.codes[row]])) for each in (states, actions))
        if policies[int(steps[row])].setdefault(state, action) != action:
            raise table.cell_error(row, required[0], "has been given another action already")
    return policies[0] if column is None else policies


def _read(
    source: Any, required: columns.Aliases, kind: str, encoding: str | None
) -> tuple[Table, list[int]]:
    expected = f"the columns {', '.join(required)}"
    finder = partial(columns.find_header, required)
    table = read_table(source, [finder], expected, encoding=encoding)
    return table, columns.find_all(table, required, f"{kind} has {expected}")


def _endings(table: Table, column: int | None) -> NDArray[np.bool_]:
    if column is None:
        return np.zeros(len(table), bool)
    ends = columns.flags(table, column)
    if "terminat" in table.keys[column]:
        return ends
    # Such a column often marks time limits too, and those are no endings.
    if (truncated := table.find(["truncated"])) is not None:
        table.notices.append(f"a row that is {table.name(column)} and truncated counts as going on")
        return ends & ~columns.flags(table, truncated)
    table.notices.append(
        f"the column {table.name(column)} is read as terminated; it must not mark time limits"
    )
    return ends


def _encode(
    table: Table, kind: str, found: list[Labels]
) -> tuple[Sequence[Any], list[NDArray[np.int64]]]:
    """Tuples, which a DataFrame can hold, stay as they are."""
    names = [name for labels in found for name in labels.names]
    if not any(isinstance(name, tuple) for name in names):
        return columns.encode(table, kind, found, ours=False, declared=False)
    places = {name: place for place, name in enumerate(dict.fromkeys(names))}
    return tuple(places), columns.positions_of(found, np.array([places[name] for name in names]))
