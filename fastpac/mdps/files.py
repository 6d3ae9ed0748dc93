"""Transition lists: reading them from tables, and writing them so that they read back equal."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks, tables
from fastpac.core.errors import InputError
from fastpac.core.tables import Table
from fastpac.mdps.dynamics import owners_of
from fastpac.mdps.transitions import Transitions

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1

_VERSION = "fastpac_format"
_REQUIRED = {
    "state": ("state", "idstatefrom", "from_state"),
    "action": ("action", "idaction"),
    "next_state": ("next_state", "idstateto", "to_state"),
    "probability": ("probability", "prob"),
    "reward": ("reward",),
}
_TERMINATED = [
    f"{prefix}{word}"
    for prefix in ("", "is_")
    for word in ("terminated", "terminal", "done", "end", "ended")
]
_EXPONENTIAL = re.compile(r"-?[0-9]\.[0-9]+e\+[01][0-9]")
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})([.,]0+)?")


def transition_frame(
    stored: Transitions, states: Sequence[Any], actions: Sequence[Any]
) -> "pd.DataFrame":
    import pandas as pd

    def named(labels: Sequence[Any], index: NDArray[Any]) -> NDArray[Any]:
        if isinstance(labels, range):
            return index.astype(np.int64)
        return np.fromiter(labels, object, len(labels))[index]

    pairs = owners_of(stored.rows)
    return pd.DataFrame(
        {
            "state": named(states, stored.pair_states[pairs]),
            "action": named(actions, stored.pair_actions[pairs]),
            "next_state": named(states, stored.successors),
            "probability": stored.chances,
            "reward": stored.outcome_rewards(),
            "terminated": False if stored.ends is None else stored.ends,
        }
    )


def write(stored: Transitions, start: NDArray[np.float64], path: str | os.PathLike[str]) -> None:
    import pandas as pd

    states, actions = _as_cells(stored.states), _as_cells(stored.actions)
    frame = transition_frame(stored, states, actions)
    frame["terminated"] = frame["terminated"].astype(int)
    # Rows that hold only a label fix an order, or a member, that the transitions would not show.
    declared = []
    if not _implied(stored.states, stored.pair_states):
        declared.append(pd.DataFrame({"state": states}))
    if not _implied(stored.actions, stored.pair_actions):
        declared.append(pd.DataFrame({"action": actions}))
    if declared:
        parts = [part.astype(object) for part in (*declared, frame)]
        frame = pd.concat(parts, ignore_index=True)[frame.columns]
    add_start(frame, start)
    frame[_VERSION] = pd.Series([FORMAT_VERSION], dtype=object)
    tables.write_csv(frame, path)


def add_start(frame: "pd.DataFrame", start: NDArray[np.float64]) -> None:
    """Unless it is the default, put each state's chance on its first row."""
    import pandas as pd

    if start[0] != 1 or start[1:].any():
        first_rows = frame["state"].dropna().drop_duplicates().index
        frame["start"] = pd.Series(start, first_rows).loc[start > 0]


def _as_cells(labels: Sequence[Any]) -> Sequence[Any]:
    return labels if isinstance(labels, range) else [tables.as_text(label) for label in labels]


def _implied(labels: Sequence[Any], used: NDArray[Any]) -> bool:
    """Whether a reader would find these labels, in this order, from the transitions alone."""
    import pandas as pd

    appearing = pd.unique(used)
    if isinstance(labels, range) or len(appearing) < len(labels):
        return len(appearing) == len(labels)
    in_order = bool((appearing == np.arange(len(labels))).all())
    return in_order and not all(_WHOLE.fullmatch(str(label)) for label in labels)


def read(source: Any) -> tuple[Transitions, NDArray[np.float64] | None]:
    expected = f"the columns {', '.join(_REQUIRED)}"
    table = tables.read_table(source, [_find_header], expected)
    columns = {}
    for name, aliases in _REQUIRED.items():
        if (column := table.find(aliases)) is None:
            raise table.error(f"there is no column {name}; a transition list has {expected}")
        columns[name] = column
    ours = _has_our_format(table)
    listed = table
    if ours:
        declaring = np.logical_and.reduce(
            [table.empty(columns[name]) for name in list(columns)[2:]]
        )
        listed = replace(table, frame=table.frame[~declaring])
    for column in columns.values():
        listed.require_filled(column)

    state_cells = table.frame.iloc[:, columns["state"]].dropna().to_numpy()
    action_cells = table.frame.iloc[:, columns["action"]].dropna().to_numpy()
    size = len(listed.frame)
    states, state_codes = _encode([state_cells, listed.labels(columns["next_state"])], size, ours)
    actions, action_codes = _encode([action_cells], size, ours)
    is_listed = table.frame.index.isin(listed.frame.index) if ours else np.ones(size, bool)
    origins = state_codes[: len(state_cells)]
    chances, rewards = listed.numbers([columns["probability"], columns["reward"]]).T
    transitions = Transitions.from_list(
        states,
        actions,
        origins[is_listed[~table.empty(columns["state"])]],
        action_codes[is_listed[~table.empty(columns["action"])]],
        state_codes[len(state_cells) :],
        chances,
        rewards,
        _ends(listed),
    )
    start = _start(table, columns["state"], origins, len(states))
    terminal = None
    if len(state_cells) > size:  # a declared state without transitions is terminal
        terminal = np.bincount(transitions.pair_states, minlength=len(states)) == 0
    try:
        return transitions.canonical(terminal), start
    except InputError as error:
        raise table.error(str(error)) from None


def _find_header(rows: tables.Rows) -> int | None:
    """The first row with several of the columns, so that a missing one can be named."""
    for index, row in enumerate(rows):
        if sum(tables.has_columns(row, _REQUIRED, [name]) for name in _REQUIRED) >= 3:
            return index
    return None


def _has_our_format(table: Table) -> bool:
    if (column := table.find([_VERSION])) is None:
        return False
    versions = table.numbers([column])
    if (bad := checks.first(~np.isnan(versions) & (versions != FORMAT_VERSION))) is not None:
        raise table.cell_error(bad, column, "is a format that needs a newer fastpac")
    return True


def _encode(
    columns: list[NDArray[Any]], n_transitions: int, ours: bool
) -> tuple[Sequence[Any], NDArray[np.int64]]:
    """The labels in these cells, and the position of each cell's label."""
    import pandas as pd

    alike = len({column.dtype for column in columns}) == 1
    codes, distinct = pd.factorize(np.concatenate(columns, dtype=None if alike else object))
    texts = [tables.from_text(str(cell)) if ours else str(cell) for cell in distinct.tolist()]
    declared = len(columns[0]) > n_transitions
    if not ours and all(
        _EXPONENTIAL.fullmatch(text) and float(text).is_integer() for text in texts
    ):
        texts = [str(int(float(text))) for text in texts]  # as np.savetxt writes them
    matches = [_WHOLE.fullmatch(text) for text in texts]
    wholes = [int(match[1]) for match in matches if match and not (declared and match[2])]
    if len(wholes) < len(texts):
        merged, labels = pd.factorize(np.array(texts, object))
        return tuple(labels), merged[codes]
    merged, numbers = pd.factorize(np.array(wholes), sort=not declared)
    counting = np.array_equal(numbers, np.arange(len(numbers)))
    return range(len(numbers)) if counting else tuple(numbers.tolist()), merged[codes]


def _ends(table: Table) -> NDArray[np.bool_] | None:
    if (column := table.find(_TERMINATED)) is None:
        return None
    cells = table.frame.iloc[:, column]
    flags = np.where(
        table.empty(column), 0, cells.map({cell: tables.to_number(cell) for cell in cells.unique()})
    )
    if (bad := checks.first(~np.isin(flags, (0, 1)))) is not None:
        raise table.cell_error(bad, column, "must be 1 or 0, TRUE or FALSE")
    return flags == 1


def _start(
    table: Table, state_column: int, origins: NDArray[np.int64], n_states: int
) -> NDArray[np.float64] | None:
    """A state's chance may stand on any or all of its rows."""
    if (column := table.find(["start"])) is None:
        return None
    chances = table.numbers([column])[~table.empty(state_column), 0]
    given, start = np.nan_to_num(chances) != 0, np.zeros(n_states)
    start[origins[given]] = chances[given]
    if (start[origins[given]] != chances[given]).any():
        raise table.error("the column start gives one state two different probabilities")
    return start
