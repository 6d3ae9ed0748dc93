"""Transition lists: reading them from tables, and writing them so that they read back equal."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fastpac.core.arrays import Floats
from fastpac.core.errors import naming, notify
from fastpac.io import writing
from fastpac.io.transition_columns import WHOLE
from fastpac.io.transition_list import FORMAT_VERSION, VERSION_COLUMN, read_transition_list
from fastpac.mdps.dynamics import owners_of
from fastpac.mdps.transitions import Transitions

if TYPE_CHECKING:
    import pandas as pd


def transition_frame(
    stored: Transitions, states: Sequence[object], actions: Sequence[object]
) -> "pd.DataFrame":
    import pandas as pd

    def named(labels: Sequence[object], index: NDArray[np.integer]) -> NDArray[np.generic]:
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


def write(stored: Transitions, start: Floats | None, path: str | os.PathLike[str]) -> None:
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
    if start is not None:
        add_start(frame, start)
    frame[VERSION_COLUMN] = pd.Series([FORMAT_VERSION], dtype=object)
    writing.write_csv(frame, path)


def add_start(frame: "pd.DataFrame", start: Floats) -> None:
    """Put each state's chance on its first row."""
    import pandas as pd

    first_rows = frame["state"].dropna().drop_duplicates().index
    frame["start"] = pd.Series(start, first_rows).loc[start > 0]


def _as_cells(labels: Sequence[object]) -> Sequence[object]:
    return labels if isinstance(labels, range) else [writing.as_text(label) for label in labels]


def _implied(labels: Sequence[object], used: NDArray[np.integer]) -> bool:
    """Whether a reader would find these labels, in this order, from the transitions alone."""
    import pandas as pd

    appearing = pd.unique(used)
    if isinstance(labels, range) or len(appearing) < len(labels):
        return len(appearing) == len(labels)
    in_order = bool((appearing == np.arange(len(labels))).all())
    return in_order and not all(WHOLE.fullmatch(str(label)) for label in labels)


def read(source: object, encoding: str | None) -> tuple[Transitions, Floats | None]:
    found = read_transition_list(source, encoding)
    for notice in found.notices:
        notify(f"{found.origin}: {notice}")
    transitions = Transitions.from_list(
        found.states,
        found.actions,
        found.origins,
        found.moves,
        found.successors,
        found.chances,
        found.rewards,
        found.ends,
    )
    terminal = transitions.without_actions() if found.declares_states else None
    with naming(found.origin):
        return transitions.canonical(terminal), found.start
