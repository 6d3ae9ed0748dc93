"""A model's table with a row for each transition, read as plain arrays."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks
from fastpac.core.names import key, listing, look_alikes
from fastpac.io.formats import read_table
from fastpac.io.table import Labels, Table
from fastpac.io.text import Rows
from fastpac.io.writing import from_text

FORMAT_VERSION = 1
VERSION_COLUMN = "fastpac_format"
WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0+)?")

_REQUIRED = {
    "state": ("state", "idstatefrom", "from_state"),
    "action": ("action", "idaction"),
    "next_state": ("next_state", "idstateto", "to_state"),
    "probability": ("probability", "prob"),
    "reward": ("reward",),
}
_TERMINATED = [
    f"{prefix}{word}"
    for words in (("terminated", "terminal", "done", "end", "ended"), ("terminates", "terminate"))
    for prefix in ("", "is_")
    for word in words
]
_EXPONENTIAL = re.compile(r"-?[0-9]\.[0-9]+e\+[01][0-9]")


@dataclass(frozen=True)
class TransitionList:
    origin: str
    states: Sequence[Any]
    actions: Sequence[Any]
    origins: NDArray[np.int64]
    moves: NDArray[np.int64]
    successors: NDArray[np.int64]
    chances: NDArray[np.float64]
    rewards: NDArray[np.float64]
    ends: NDArray[np.bool_] | None
    start: NDArray[np.float64] | None
    declares_states: bool
    """Whether the file lists its states, so that one without transitions is terminal."""
    notices: list[str]


def read_transition_list(source: Any, encoding: str | None) -> TransitionList:
    expected = f"the columns {', '.join(_REQUIRED)}"
    table = read_table(source, [_find_header], expected, encoding=encoding)
    required = []
    for name, aliases in _REQUIRED.items():
        if (column := table.find(aliases)) is None:
            raise table.error(f"there is no column {name}; a transition list has {expected}")
        required.append(column)
    optional = [table.find(names) for names in (_TERMINATED, ["start"], [VERSION_COLUMN])]
    terminated, start, version = optional
    ours = _has_our_format(table, version)
    _notice_unused(table, {*required, *optional})

    state, action, successor = map(table.labels, required[:3], table.written(required[:3]))
    chances, rewards = table.numbers(required[3]), table.numbers_or_infinities(required[4])
    empties = [labels.codes < 0 for labels in (state, action, successor)]
    empties += [np.isnan(chances), np.isnan(rewards)]
    # In our own format, a row that holds only a label declares it.
    listed = ~np.logical_and.reduce(empties[2:]) if ours else np.ones(len(table), bool)
    for column, empty in zip(required, empties, strict=True):
        table.require_filled(column, empty & listed)

    declares_states, declares_actions = ((~empty & ~listed).any() for empty in empties[:2])
    states, (origins, successors) = _encode(
        table, "states", [state, successor], ours, declares_states
    )
    actions, (moves,) = _encode(table, "actions", [action], ours, declares_actions)
    pairs = np.where(listed, origins * len(actions) + moves, -1)
    chances = _without_rounding(table, required[3], np.where(listed, chances, 0), pairs)
    return TransitionList(
        table.origin,
        states,
        actions,
        origins=origins[listed],
        moves=moves[listed],
        successors=successors[listed],
        chances=chances[listed],
        rewards=rewards[listed],
        ends=None if terminated is None else _flags(table, terminated)[listed],
        start=None if start is None else _start(table, start, origins, len(states)),
        declares_states=bool(declares_states),
        notices=list(dict.fromkeys(table.notices)),
    )


def _find_header(rows: Rows) -> int | None:
    """The first row with several of the columns, so that a missing one can be named."""
    for index, row in enumerate(rows):
        keys = set(map(key, row))
        if sum(not keys.isdisjoint(map(key, aliases)) for aliases in _REQUIRED.values()) >= 3:
            return index
    return None


def _has_our_format(table: Table, column: int | None) -> bool:
    if column is None:
        return False
    versions = table.numbers(column)
    if (bad := checks.first(~np.isnan(versions) & (versions != FORMAT_VERSION))) is not None:
        raise table.cell_error(bad, column, "is a format that needs a newer fastpac")
    return True


def _notice_unused(table: Table, used: set[int | None]) -> None:
    unused = [
        checks.brief(name) if name != "" else "an unnamed column"
        for column, name in enumerate(table.names)
        if column not in used and name not in table.nested
    ]
    if unused:
        table.notices.append(
            f"passed over {', '.join(unused)}; besides {', '.join(_REQUIRED)}, only the columns "
            "terminated and start are read"
        )


def _encode(
    table: Table, kind: str, columns: list[Labels], ours: bool, declared: bool
) -> tuple[Sequence[Any], list[NDArray[np.int64]]]:
    """The labels in these columns, and the position of each cell's label."""
    import pandas as pd

    names = [name for column in columns for name in column.names]
    if set(map(type, names)) == {int} and not declared and max(map(abs, names)) < 10**18:
        positions, numbers = pd.factorize(np.array(names), sort=True)
        return _numbered(numbers), _positions(columns, positions)
    texts = [str(int(name) if _is_whole_float(name) else name) for name in names]
    if ours:
        texts = list(map(from_text, texts))
    elif all(_EXPONENTIAL.fullmatch(text) and float(text).is_integer() for text in texts):
        texts = [str(int(float(text))) for text in texts]  # as np.savetxt writes numbers
    positions, distinct = pd.factorize(np.array(texts, object))
    labels: Sequence[Any] = tuple(distinct)
    matches = list(map(WHOLE.fullmatch, labels))
    wholes = [int(match[1]) for match in matches if match and not (declared and match[2])]
    if len(wholes) == len(labels):
        places, numbers = pd.factorize(np.array(wholes), sort=not declared)
        positions = places[positions]
        if len(numbers) < len(labels):
            twice = np.flatnonzero(np.bincount(places)[places] > 1)
            twice = twice[np.argsort(places[twice], kind="stable")]
            joined = listing(distinct[twice].tolist())
            table.notices.append(f"{kind} that are the same number are joined: {joined}")
        if len(numbers) == len(labels) and any("." in label for label in labels):
            labels = tuple(distinct[np.argsort(places)])
        else:
            labels = _numbered(numbers)
    elif not ours:
        table.notices.extend(look_alikes(kind, labels))
    return labels, _positions(columns, positions)


def _numbered(numbers: NDArray[np.int64]) -> Sequence[int]:
    counting = np.array_equal(numbers, np.arange(len(numbers)))
    return range(len(numbers)) if counting else tuple(numbers.tolist())


def _positions(columns: list[Labels], positions: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    """From the positions of the columns' names, one column after another, to those of cells."""
    parts = np.split(positions, np.cumsum([len(column.names) for column in columns])[:-1])
    return [np.append(part, -1)[column.codes] for part, column in zip(parts, columns, strict=True)]


def _is_whole_float(label: object) -> bool:
    return isinstance(label, float) and label.is_integer()


def _without_rounding(
    table: Table, column: int, chances: NDArray[np.float64], pairs: NDArray[np.int64]
) -> NDArray[np.float64]:
    """Scaled to sum to 1, where the digits that were printed explain why they do not."""
    import pandas as pd

    pairs = pd.factorize(pairs)[0]
    sums = np.bincount(pairs, chances)
    misses = abs(sums - 1)
    rows = np.flatnonzero(((misses > checks.PROBABILITY_SLACK) & (sums > 0))[pairs])
    if not len(rows):
        return chances
    codes, texts = pd.factorize(table.written([column])[0][rows])
    decimals, digits = np.array([_precision(text) for text in texts]).T[:, codes]
    # Trailing zeros may have been dropped, so a pair's longest number speaks for the others. With
    # one decimal a probability was typed, not rounded.
    longest = np.full(len(sums), 2)
    np.maximum.at(longest, pairs[rows], digits)
    slack = np.bincount(
        pairs[rows], 0.5 * 0.1 ** np.maximum(decimals, longest[pairs[rows]]), len(sums)
    )
    explained = (slack > 0) & (misses <= slack * (1 + 1e-9))
    if explained.any():
        table.notices.append(
            f"in column {table.name(column)}, sums miss 1 by up to {misses[explained].max():.2g}, "
            "which the printed digits explain; they were scaled to 1"
        )
    return chances / np.where(explained, sums, 1)[pairs]


def _precision(cell: object) -> tuple[int, int]:
    """A number's decimal places and its significant digits."""
    text = str(cell).replace(",", ".").replace("%", "e-2")
    try:
        _, digits, exponent = Decimal("".join(text.split())).as_tuple()
    except InvalidOperation:  # TRUE, say
        return 0, 0
    return -int(exponent), len(digits)


def _flags(table: Table, column: int) -> NDArray[np.bool_]:
    problem = "must be 1 or 0, TRUE or FALSE"
    flags = np.nan_to_num(table.numbers(column, f"; it {problem}"))
    if (bad := checks.first(~np.isin(flags, (0, 1)))) is not None:
        raise table.cell_error(bad, column, problem)
    return flags == 1


def _start(
    table: Table, column: int, origins: NDArray[np.int64], n_states: int
) -> NDArray[np.float64]:
    """A state's chance may stand on any or all of its rows."""
    chances = table.numbers(column)
    given, start = (np.nan_to_num(chances) != 0) & (origins >= 0), np.zeros(n_states)
    start[origins[given]] = chances[given]
    if (start[origins[given]] != chances[given]).any():
        raise table.error("the column start gives one state two different probabilities")
    firsts = np.flatnonzero(given)[np.unique(origins[given], return_index=True)[1]]
    once = np.zeros(len(table))
    once[firsts] = chances[firsts]
    start[origins[firsts]] = _without_rounding(table, column, once, 1 * (once != 0))[firsts]
    return start
