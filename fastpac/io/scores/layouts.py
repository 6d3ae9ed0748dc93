"""The scores of a table in each layout, as one entry for each cell."""

import collections
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks
from fastpac.core.names import listing
from fastpac.io.scores import headers
from fastpac.io.scores.summaries import summarising
from fastpac.io.scores.survey import NUMBERS, TEXT, Survey

_LAST_ROWS = 10


@dataclass(frozen=True, kw_only=True)
class Entries:
    """For each cell, the numbers of its candidate and item, and its score or NaN."""

    candidates: list[Any]
    owners: NDArray[Any]
    items: NDArray[Any] | None
    scores: NDArray[np.float64]
    candidate_column: int | None = None
    item_columns: Sequence[int] = ()
    score_columns: Sequence[int]
    reasons: dict[int, str] = field(default_factory=dict)
    """Why a column was passed over, where its kind does not say."""
    repeated_rows: bool = False


def read_long(survey: Survey, *, one_candidate: bool = False) -> Entries:
    table, candidate = survey.table, survey.candidate_column()
    if candidate is None and not one_candidate:
        raise table.error(
            f"no column of {listing(table.names, 20)} is known to name the candidates; "
            "say which does with candidate_column="
        )
    measures = survey.measures(candidate)
    if len(measures) != 1:
        raise survey.which_score(measures)
    (score,) = measures
    if survey.score is None and (weights := table.find(headers.WEIGHT_NAMES)) not in (None, score):
        raise table.error(
            f"column {table.name(weights or 0)} looks like weights, but each row must be one "
            "score; if it is, name the score's column with score_column="
        )
    names, owners = [None], np.zeros(len(table), np.int64)
    if candidate is not None:
        names, owners = survey.labels(candidate).names, survey.labels(candidate).codes
        table.require_filled(candidate, owners < 0)
    items = _item_columns(survey, owners, {candidate, score})
    for column in ([] if candidate is None else [candidate]) + items:
        _question_summary_rows(survey, column, _summary_rows(survey, column), column == candidate)
    return Entries(
        candidates=names,
        owners=owners,
        items=survey.identities_of(items) if items else None,
        scores=survey.require_bounds(score, survey.numbers(score)),
        candidate_column=candidate,
        item_columns=items,
        score_columns=[score],
    )


def _item_columns(survey: Survey, owners: NDArray[np.int64], taken: set[int | None]) -> list[int]:
    """The first likely column that gives each cell once, or else all the likely ones together."""
    if survey.item is not None:
        return [survey.item]
    table = survey.table
    likely = [
        column
        for column in survey.free
        if column not in taken
        and table.names[column] != ""
        and (survey.identifies_items(column) or headers.names_item_texts(table.names[column]))
    ]
    likely.sort(
        key=lambda column: (
            table.keys[column] not in headers.ITEM_NAMES,
            "." in str(table.names[column]),
            not survey.identifies_items(column),
        )
    )
    shared = []
    for column in likely:
        items = survey.identities(column)
        if owners.any() and np.bincount(items).max() == 1:  # it numbers the rows
            continue
        if not has_repeats(owners, items):
            return [column]
        shared.append(column)
    together = len(shared) > 1 and not has_repeats(owners, survey.identities_of(shared))
    return shared if together else shared[:1]


def has_repeats(owners: NDArray[Any], items: NDArray[Any]) -> bool:
    cells = owners * (int(items.max()) + 1) + items
    if cells.max() < 8 * len(cells):
        seen = np.zeros(cells.max() + 1, bool)
        seen[cells] = True
        return int(np.count_nonzero(seen)) < len(cells)
    return bool((np.diff(np.sort(cells)) == 0).any())


def read_wide(survey: Survey) -> Entries:
    table = survey.table
    columns, identifiers, reasons = _score_columns(survey, survey.item, "candidate")
    names = [table.names[column] for column in columns]
    name, count = collections.Counter(names).most_common(1)[0]
    if count > 1:
        raise table.error(f"{count} columns are named {checks.brief(name)}")
    if survey.options.layout is None and len(names) > 1 and all(map(headers.names_one_item, names)):
        table.notices.append(
            'these candidates are named like items; if each row is a candidate, say layout="rows"'
        )
    matrix, _ = _matrix(survey, columns, identifiers, are_candidates=False)
    return Entries(
        candidates=names,
        owners=np.repeat(np.arange(len(names)), matrix.shape[1]),
        items=np.tile(np.arange(matrix.shape[1]), len(names)),
        scores=matrix.ravel(),
        item_columns=identifiers,
        score_columns=columns,
        reasons=reasons,
        repeated_rows=bool(identifiers) and not survey.tell_rows_apart(identifiers),
    )


def read_rows(survey: Survey) -> Entries:
    table, candidate = survey.table, survey.candidate_column()
    if candidate is None:
        texts = [column for column in survey.free if survey.kind(column) == TEXT]
        if texts[:1] != [0] and len(texts) != 1:
            raise table.error(
                f"no column of {listing(table.names, 20)} is known to name the candidates; "
                "say which does with candidate_column="
            )
        candidate = texts[0]
    columns, _, reasons = _score_columns(survey, candidate, "item")
    matrix, rows = _matrix(survey, columns, [candidate], are_candidates=True)
    labels = survey.labels(candidate)
    table.require_filled(candidate, labels.codes < 0)
    used, owners = np.unique(labels.codes[rows], return_inverse=True)
    return Entries(
        candidates=[labels.names[code] for code in used],
        owners=np.repeat(owners, len(columns)),
        items=np.tile(np.arange(len(columns)), len(owners)),
        scores=matrix.T.ravel(),
        candidate_column=candidate,
        score_columns=columns,
        reasons=reasons,
    )


def _score_columns(
    survey: Survey, label: int | None, role: str
) -> tuple[list[int], list[int], dict[int, str]]:
    """The columns of scores; those that tell the rows apart; and why others are passed over."""
    table = survey.table
    free = [column for column in survey.free if column != label]
    numeric = [column for column in free if survey.kind(column) == NUMBERS]
    suspects = [column for column in free if survey.identifies_items(column)]
    if label is not None:
        identifiers = [label]
    else:
        identifiers = [c for c in suspects if c not in (survey.chosen or ())]
        if not identifiers and survey.kind(0) == TEXT and 0 in free:
            identifiers = [0]
    if survey.chosen is not None:
        columns = [column for column in survey.chosen if column != label]
        if not columns:
            raise survey.which_score([])
        reasons = dict.fromkeys({*free} - {*columns}, "not chosen")
    else:
        others = sorted({*numeric} - {*suspects})
        for column in others:
            _refuse_row_counter(survey, column)
        misnamed = [
            column
            for column in sorted({*suspects} & {*numeric})
            if _holds_scores(survey, column, [c for c in identifiers if c != column], others, role)
        ]
        columns = sorted(others + misnamed)
        identifiers = [column for column in identifiers if column not in misnamed]
        reasons = dict.fromkeys({*suspects} - {*misnamed}, "identifiers")
    if not columns:
        raise table.error(
            f"none of the columns {listing(table.names, 20)} seems to hold scores; "
            "choose them with columns=, and map grades to numbers with values="
        )
    named = [i for i, column in enumerate(columns) if headers.names_a_summary(table.names[column])]
    if survey.chosen is not None:  # only a pattern can have taken one in by accident
        exact = set(map(str, survey.options.columns))
        named = [i for i in named if str(table.names[columns[i]]) not in exact]
    if named:
        summaries = summarising(named, np.array([survey.numbers(column) for column in columns]))
        reasons |= dict.fromkeys((columns[i] for i in summaries), "summaries of the others")
        doubtful = [columns[i] for i in sorted({*named} - {*summaries})]
        if doubtful := [c for c in doubtful if headers.is_a_summary_word(table.names[c])]:
            table.notices.append(
                f"each of {survey.names(doubtful)} is taken for one {role}, though named like a "
                "summary; to leave it out, choose the others with columns="
            )
        columns = [column for column in columns if reasons.get(column) is None]
    return columns, identifiers, reasons


def _holds_scores(
    survey: Survey, column: int, identifiers: list[int], scores: list[int], role: str
) -> bool:
    """Whether a column of numbers that is named like an identifier is not one."""
    table = survey.table
    if table.keys[column] in ("item", "") or not survey.could_hold_scores(column):
        return False
    numbers = survey.numbers(column)
    numbers = numbers[~np.isnan(numbers)]
    whole = not (numbers % 1).any()
    if whole and survey.tell_rows_apart([column]):
        return False
    # `id` is also the code of Indonesian, and cannot identify anything if it repeats.
    unlike_an_identifier = table.keys[column] == "id" or not whole
    is_spare = survey.tell_rows_apart(identifiers)
    if is_spare and unlike_an_identifier:
        table.notices.append(
            f"column {table.name(column)} is taken for one {role}, since "
            f"{survey.names(identifiers)} already tells the rows apart"
        )
        return True
    leads = column < min(scores, default=len(table.names))
    if not unlike_an_identifier and (
        (leads and (not is_spare or np.ptp(numbers) == 0))
        or (not is_spare and bool(identifiers) and survey.tell_rows_apart([*identifiers, column]))
    ):
        return False
    raise table.error(
        f"column {table.name(column)} is named like items but could hold scores; "
        "choose the columns of scores with columns="
    )


def _refuse_row_counter(survey: Survey, column: int) -> None:
    if len(survey.table) > 3:
        start = [survey.table.read_cell(cell) for cell in survey.table.columns[column][2:4]]
        if start in ([2, 3], [3, 4]) and (np.diff(survey.numbers(column)) == 1).all():
            raise survey.table.error(
                f"column {survey.table.name(column)} counts the rows; name it with item_column=, "
                "or choose the columns of scores with columns="
            )


def _matrix(
    survey: Survey, columns: list[int], labels: Sequence[int], *, are_candidates: bool
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Columns by rows, without the rows that sum up the others; and the rows that are left."""
    table, rows = survey.table, np.arange(len(survey.table))
    matrix = np.array([survey.numbers(column) for column in columns])
    for label in labels:
        suspects = _summary_rows(survey, label)
        summaries = summarising(suspects, matrix.T)
        _question_summary_rows(survey, label, sorted({*suspects} - {*summaries}), are_candidates)
        if summaries:
            shown = listing([table.columns[label][row] for row in summaries])
            table.notices.append(f"passed over the rows that sum up the others: {shown}")
            matrix[:, summaries], rows = np.nan, np.setdiff1d(rows, summaries)
    if not survey.in_bounds(matrix):
        matrix = np.array(list(map(survey.require_bounds, columns, matrix)))
    return (matrix if len(rows) == len(table) else matrix[:, rows]), rows


def _summary_rows(survey: Survey, column: int) -> list[int]:
    """The rows near the end whose label is that of a summary, and is theirs alone."""
    cells = survey.table.columns[column]
    return [
        row
        for row in range(max(1, len(cells) - _LAST_ROWS), len(cells))
        if isinstance(cells[row], str)
        and headers.is_a_summary_word(cells[row])
        and np.count_nonzero(survey.identities(column) == survey.identities(column)[row]) == 1
    ]


def _question_summary_rows(
    survey: Survey, column: int, rows: list[int], are_candidates: bool
) -> None:
    if not rows:
        return
    role = "candidate" if are_candidates else "item"
    if column not in (survey.candidate, survey.item):
        raise survey.table.cell_error(
            rows[0],
            column,
            f"looks like a summary row; remove it or, if it is one more {role}, name this column "
            f"with {role}_column=",
        )
    shown = listing([survey.table.columns[column][row] for row in rows])
    survey.table.notices.append(f"each of {shown} is taken for one {role}, not for a summary")
