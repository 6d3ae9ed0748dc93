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
from fastpac.io.scores.columns import score_columns
from fastpac.io.scores.summaries import label_of, question_summary_rows, summarising, summary_rows
from fastpac.io.scores.survey import NUMBERS, TEXT, Survey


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
    groups: NDArray[Any] | None = None
    """A label for each cell, if the user named their column or if rows repeat an item."""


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
    items = items or ([] if survey.group is None else [survey.group])
    for column in ([] if candidate is None else [candidate]) + items:
        rows = summary_rows(survey, column, headers.is_a_summary_word, alone=column == candidate)
        question_summary_rows(survey, column, rows[-1:], column == candidate)
    _refuse_mixed_scores(survey, {candidate, score, *items})
    return Entries(
        candidates=names,
        owners=owners,
        items=survey.identities_of(items) if items else None,
        scores=survey.require_bounds(score, survey.numbers(score)),
        candidate_column=candidate,
        item_columns=items,
        score_columns=[score],
        groups=survey.groups(),
    )


def _refuse_mixed_scores(survey: Survey, taken: set[int | None]) -> None:
    table = survey.table
    for column in survey.free:
        if column not in taken and headers.names_kinds_of_score(table.names[column]):
            kinds = survey.labels(column).names
            if len(kinds) > 1 and survey.kind(column) != NUMBERS:
                raise table.error(
                    f"column {table.name(column)} shows that the scores are of several kinds, "
                    f"{listing(kinds)}. Keep the rows of one; or, to average over them, name that "
                    "column with item_column="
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
    columns, identifiers, reasons = score_columns(survey, survey.item, "candidate")
    names = [table.names[column] for column in columns]
    name, count = collections.Counter(names).most_common(1)[0]
    if count > 1:
        raise table.error(f"{count} columns are named {checks.brief(name)}")
    if survey.options.layout is None and len(names) > 1 and all(map(headers.names_one_item, names)):
        table.notices.append(
            'these candidates are named like items; if each row is a candidate, say layout="rows"'
        )
    matrix, rows = _matrix(survey, columns, identifiers, are_candidates=False)
    groups = survey.groups()
    repeats = groups is None and bool(identifiers) and not survey.tell_rows_apart(identifiers)
    groups = survey.identities_of(identifiers) if repeats else groups
    return Entries(
        candidates=names,
        owners=np.repeat(np.arange(len(names)), matrix.shape[1]),
        items=np.tile(np.arange(matrix.shape[1]), len(names)),
        scores=matrix.ravel(),
        item_columns=identifiers,
        score_columns=columns,
        reasons=reasons,
        repeated_rows=repeats,
        groups=None if groups is None else np.tile(groups[rows], len(names)),
    )


def read_rows(survey: Survey) -> Entries:
    table, candidate = survey.table, survey.candidate_column()
    if survey.group is not None:
        raise table.error("a row for each candidate leaves no column that could give the groups")
    if candidate is None:
        texts = [column for column in survey.free if survey.kind(column) == TEXT]
        if texts[:1] != [0] and len(texts) != 1:
            raise table.error(
                f"no column of {listing(table.names, 20)} is known to name the candidates; "
                "say which does with candidate_column="
            )
        candidate = texts[0]
    columns, _, reasons = score_columns(survey, candidate, "item")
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


def _matrix(
    survey: Survey, columns: list[int], labels: Sequence[int], *, are_candidates: bool
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Columns by rows, without the rows that sum up the others; and the rows that are left."""
    table, rows = survey.table, np.arange(len(survey.table))
    matrix = np.array([survey.numbers(column) for column in columns])
    if labels and not are_candidates and np.isnan(matrix[:, -1]).all():
        filled = np.flatnonzero(~np.isnan(matrix).all(axis=0))
        rows = rows[: filled.max(initial=0) + 1]
        shown = listing(table.columns[labels[0]][len(rows) :].tolist())
        table.notices.append(f"passed over the last rows, which have no scores: {shown}")
    for label in labels:
        suspects = summary_rows(survey, label, headers.is_a_summary_word)
        possible = summary_rows(survey, label, headers.may_name_a_summary)
        summaries = max(
            summarising(suspects, matrix.T), summarising(suspects + possible, matrix.T), key=len
        )
        question_summary_rows(survey, label, sorted({*suspects} - {*summaries}), are_candidates)
        if summaries:
            shown = listing([label_of(survey, label, row) for row in summaries])
            table.notices.append(f"passed over the rows that sum up the others: {shown}")
            matrix[:, summaries], rows = np.nan, np.setdiff1d(rows, summaries)
    if not survey.in_bounds(matrix):
        matrix = np.array(list(map(survey.require_bounds, columns, matrix)))
    return (matrix if len(rows) == len(table) else matrix[:, rows]), rows
