"""Arms from a file of recorded scores."""

import collections
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.bandits.finite_arms import TableArms
from fastpac.bandits.scale import out_of_bounds
from fastpac.core import checks
from fastpac.core.tables import Rows, Table, has_columns, key, read_table, to_number

_LONG = {"candidate": ("candidate", "arm", "model"), "score": ("score",)}
_ITEM_NAMES = {"", "item", "id", "index", "row", "question", "example", "task", "seed", "fold"}
_ITEM_NAMES |= {f"{name}id" for name in _ITEM_NAMES} | {"unnamed0"}
_SUMMARY_NAMES = {"total", "totals", "grandtotal", "sum", "mean", "average", "avg"}
_LONG_HINT = "a table with a row for each score needs columns named candidate and score"


def read_scores(path: Any, *, bounds: tuple[float, float] = (0, 1)) -> TableArms:
    """Read a CSV or TSV file, or a DataFrame, as `TableArms`.

    A long table has the columns candidate and score, and any others. A wide one has a column for
    each candidate, optionally after one that names the items; its empty cells are left out.
    Scores outside [0, 1] need `bounds=(low, high)`.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"candidate": ["a", "b", "a"], "score": [1, 0.25, 0]})
    >>> fp.read_scores(frame).means
    array([0.5 , 0.25])
    """
    bounds = checks.interval("bounds", bounds)
    expected = "the columns candidate and score, or a name (not a number) for each candidate"
    table = read_table(path, [_long_header, _wide_header], expected)
    candidate, score = table.find(_LONG["candidate"]), table.find(_LONG["score"])
    if candidate is not None and score is not None:
        return TableArms(_long_columns(table, candidate, score, bounds), bounds=bounds)
    if score is not None or table.find(["candidate"]) is not None:
        raise table.error(f"{_LONG_HINT}, but the header is {checks.brief(table.names)}")
    return TableArms(_wide_columns(table, bounds), bounds=bounds)


def _long_header(rows: Rows) -> int | None:
    return next((i for i, row in enumerate(rows) if has_columns(row, _LONG, list(_LONG))), None)


def _is_number(cell: str) -> bool:
    return not np.isnan(to_number(cell))


def _wide_header(rows: Rows) -> int | None:
    """The first row that spans the table; titles and notes above it are narrower."""
    spans = [max((i + 1 for i, cell in enumerate(row) if cell), default=0) for row in rows]
    scored = [i for i, row in enumerate(rows) if any(map(_is_number, row))]
    if not scored:
        return None
    width = collections.Counter(spans[i] for i in scored).most_common(1)[0][0]
    for index, row in enumerate(rows):
        if spans[index] < width or (width == 1 and _unsplit(rows, index)):
            continue
        below = next((i for i in range(index + 1, len(rows)) if spans[i]), index)
        is_data = all(_is_number(cell) or not cell for cell in row[1:] or row)
        if below > index + 1 and below not in scored and spans[below] >= width:
            continue  # a title that holds the separator, set off by a blank row
        return None if is_data and key(row[0]) not in _ITEM_NAMES else index
    return None


def _unsplit(rows: Rows, index: int) -> bool:
    """Whether a row of a one-column table rather calls for another separator."""
    return any(mark in cell for cell in rows[index] for mark in "\t;,|")


def _checked_scores(
    table: Table, columns: list[int], bounds: tuple[float, float]
) -> NDArray[np.float64]:
    scores = table.numbers(columns)
    if (bad := checks.first((scores < bounds[0]) | (scores > bounds[1]))) is not None:
        position, column = divmod(bad, len(columns))
        where = f"{table.origin}: {table.place(position, columns[column])}"
        raise out_of_bounds(where, scores[position, column], bounds)
    return scores


def _refuse_summary(table: Table, column: int) -> None:
    labels = table.frame.iloc[:, column]
    if key(labels.iloc[-1]) in _SUMMARY_NAMES and (labels == labels.iloc[-1]).sum() == 1:
        raise table.cell_error(len(labels) - 1, column, "looks like a summary row; remove it")


def _long_columns(
    table: Table, candidate: int, score: int, bounds: tuple[float, float]
) -> dict[Any, NDArray[np.float64]]:
    import pandas as pd

    codes, names = pd.factorize(table.labels(candidate))
    table.require_filled(score)
    _refuse_summary(table, candidate)
    scores = _checked_scores(table, [score], bounds)[np.argsort(codes, kind="stable"), 0]
    return dict(
        zip(names.tolist(), np.split(scores, np.bincount(codes).cumsum()[:-1]), strict=True)
    )


def _names_items(table: Table) -> bool:
    """Whether the first column of a wide table holds the items' names rather than scores."""
    name, cells = table.names[0], table.frame.iloc[:, 0].dropna()
    if key(name) in _ITEM_NAMES:
        return True
    numbers = np.array([to_number(cell) for cell in cells])
    if len(cells) and np.isnan(numbers).all():
        if len(table.names) < 3 or cells.duplicated().any():
            raise table.error(f"column {checks.brief(name)} holds names, not scores; {_LONG_HINT}")
        return True
    if len(cells) > 3 and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all():
        raise table.error(
            f"column {checks.brief(name)} counts the rows; name it item if it holds no scores"
        )
    return False


def _wide_columns(table: Table, bounds: tuple[float, float]) -> dict[Any, NDArray[np.float64]]:
    first_is_item = _names_items(table)
    columns = [
        column
        for column, name in enumerate(table.names)
        if key(name) != "item" and not (column == 0 and first_is_item)
    ]
    if first_is_item:
        _refuse_summary(table, 0)
    names = [table.names[column] for column in columns]
    if not names:
        raise table.error("there is no column of scores")
    name, count = collections.Counter(names).most_common(1)[0]
    if count > 1:
        raise table.error(f"{count} columns are named {checks.brief(name)}")
    scores = _checked_scores(table, columns, bounds).T
    return {name: column[~np.isnan(column)] for name, column in zip(names, scores, strict=True)}
