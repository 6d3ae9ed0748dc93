"""Arms from a file of recorded scores."""

import collections
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.bandits.finite_arms import TableArms
from fastpac.bandits.scale import out_of_bounds
from fastpac.core import checks
from fastpac.core.tables import Rows, Table, has_columns, key, read_table, to_number

_LONG = {"candidate": ("candidate", "arm", "model"), "score": ("score",)}
_ITEM_NAME = re.compile(
    r"(item|index|row|question|example|task|seed|fold)?[ _-]?(id)?|.*[ _-]id|unnamed: 0", re.I
)
_SUMMARY_NAME = re.compile(r"(grand)?totals?|overall|sum|mean|average|avg|std|stdev|min|max|median")
_WEIGHT_NAMES = ("count", "weight", "votes", "frequency")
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
    return TableArms(read_columns(path, bounds)[0], bounds=bounds)


def read_columns(
    path: Any, bounds: tuple[float, float]
) -> tuple[dict[Any, NDArray[np.float64]], bool]:
    """Each candidate's scores, and whether those are of the same items in the same order."""
    bounds = checks.interval("bounds", bounds)
    expected = "the columns candidate and score, or a name (not a number) for each candidate"
    table = read_table(path, [_long_header, _wide_header], expected)
    candidate, score = table.find(_LONG["candidate"]), table.find(_LONG["score"])
    if candidate is not None and score is not None:
        if (weights := table.find(_WEIGHT_NAMES)) is not None:
            name = checks.brief(table.names[weights])
            raise table.error(f"column {name} looks like weights, but each row must be one score")
        return _long_columns(table, candidate, score, bounds)
    if score is not None or candidate is not None or table.find(["candidate id"]) is not None:
        raise table.error(f"{_LONG_HINT}, but the header is {checks.brief(table.names)}")
    columns = _wide_columns(table, bounds)
    return columns, all(len(column) == len(table.frame) for column in columns.values())


def _long_header(rows: Rows) -> int | None:
    return next((i for i, row in enumerate(rows) if has_columns(row, _LONG, list(_LONG))), None)


def _is_number(cell: str) -> bool:
    return not np.isnan(to_number(cell))


def _names_items(name: object) -> bool:
    return _ITEM_NAME.fullmatch(str(name)) is not None


def _is_data(row: list[str]) -> bool:
    """Numbers, perhaps after the name of an item."""
    return any(map(_is_number, row)) and all(
        _is_number(cell) or not cell for cell in row[1:] or row
    )


def _wide_header(rows: Rows) -> int | None:
    """The row of names above the numbers. Titles are narrower, or stand above another such row."""
    spans = [max((i + 1 for i, cell in enumerate(row) if cell), default=0) for row in rows]
    scored = [span for span, row in zip(spans, rows, strict=True) if any(map(_is_number, row))]
    if not scored:
        return None
    width = max(
        (span for span, row in zip(spans, rows, strict=True) if _is_data(row)), default=scored[-1]
    )
    for index, row in enumerate(rows):
        if spans[index] < width or (width == 1 and _unsplit(rows, index)):
            continue
        below = next((rows[i][: spans[i]] for i in range(index + 1, len(rows)) if spans[i]), [])
        if len(set(below)) == len(below) >= max(2, width) and not any(map(_is_number, below)):
            continue
        text_over_number = bool(below) and _is_number(below[0]) and not _is_number(row[0])
        return index if not _is_data(row) or _names_items(row[0]) or text_over_number else None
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


def _refuse_summary_rows(table: Table, column: int) -> None:
    labels = table.frame.iloc[:, column]
    for position in range(max(1, len(labels) - 10), len(labels)):
        label = labels.iloc[position]
        if _SUMMARY_NAME.fullmatch(key(label)) and (labels == label).sum() == 1:
            raise table.cell_error(position, column, "looks like a summary row; remove it")


def _long_columns(
    table: Table, candidate: int, score: int, bounds: tuple[float, float]
) -> tuple[dict[Any, NDArray[np.float64]], bool]:
    import pandas as pd

    codes, names = pd.factorize(table.labels(candidate))
    table.require_filled(score)
    _refuse_summary_rows(table, candidate)
    order, aligned = np.argsort(codes, kind="stable"), False
    if (column := table.find(("item", "item id", "question", "example"))) is not None:
        items, distinct = pd.factorize(
            table.frame.iloc[:, column].to_numpy(), use_na_sentinel=False
        )
        cells = codes * len(distinct) + items
        if aligned := len(np.unique(cells)) == len(cells) == len(names) * len(distinct):
            order = np.argsort(cells)
    scores = np.split(
        _checked_scores(table, [score], bounds)[order, 0], np.bincount(codes).cumsum()[:-1]
    )
    return dict(zip(names.tolist(), scores, strict=True)), aligned


def _holds_items(table: Table, column: int) -> bool:
    """Whether a column of a wide table identifies the items, rather than holding scores."""
    name, cells = checks.brief(table.names[column]), table.frame.iloc[:, column].dropna()
    numbers = np.array([to_number(cell) for cell in cells])
    if _names_items(table.names[column]):
        if not np.isnan(numbers).any() and (numbers % 1).any() and key(name) != "item":
            raise table.error(f"column {name} is named like items but holds scores; rename it")
        return True
    if column == 0 and len(cells) and np.isnan(numbers).all():
        if len(table.names) < 3 or cells.duplicated().any():
            raise table.error(f"column {name} holds names, not scores; {_LONG_HINT}")
        return True
    if len(cells) > 3 and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all():
        raise table.error(f"column {name} counts the rows; name it item if it holds no scores")
    return False


def _refuse_summary_columns(table: Table, columns: list[int]) -> None:
    for column in columns:
        others = [other for other in columns if other != column]
        if others and _SUMMARY_NAME.fullmatch(key(table.names[column])):
            own, rest = table.numbers([column])[:, 0], np.ma.masked_invalid(table.numbers(others))
            for summary in (rest.sum(axis=1), rest.mean(axis=1)):
                if np.allclose(own, summary.filled(np.nan), 0.01, 0.006, equal_nan=True):
                    name = checks.brief(table.names[column])
                    raise table.error(f"column {name} summarises the others; remove it")


def _wide_columns(table: Table, bounds: tuple[float, float]) -> dict[Any, NDArray[np.float64]]:
    columns = []
    for column in range(len(table.names)):
        if _holds_items(table, column):
            _refuse_summary_rows(table, column)
        else:
            columns.append(column)
    names = [table.names[column] for column in columns]
    if not names:
        raise table.error("there is no column of scores")
    name, count = collections.Counter(names).most_common(1)[0]
    if count > 1:
        raise table.error(f"{count} columns are named {checks.brief(name)}")
    _refuse_summary_columns(table, columns)
    scores = _checked_scores(table, columns, bounds).T
    return {name: column[~np.isnan(column)] for name, column in zip(names, scores, strict=True)}
