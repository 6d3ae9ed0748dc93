"""The scores of a table in each layout, as one entry for each cell."""

import collections
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks
from fastpac.core.arrays import Floats, Ints
from fastpac.core.names import listing
from fastpac.io.formats import FRAME
from fastpac.io.scores import headers
from fastpac.io.scores.non_scores import (
    label_of,
    question_summary_rows,
    score_columns,
    summarising,
    summary_rows,
)
from fastpac.io.scores.roles import TEXT, ColumnRoles

MAX_COUNT = 10**8

Names = NDArray[np.object_] | None
"""Those of the items, by their numbers; None if a table does not name them."""


@dataclass(frozen=True, kw_only=True)
class Entries:
    """For each cell, the numbers of its candidate and item, and its score or NaN."""

    candidates: Sequence[object]
    owners: Ints
    items: Ints | None
    scores: Floats
    counts: Ints | None = None
    candidate_columns: Sequence[int] = ()
    item_columns: Sequence[int] = ()
    score_columns: Sequence[int]
    reasons: dict[int, str] = field(default_factory=dict)
    """Why a column was passed over, where its kind does not say."""
    groups: NDArray[np.object_] | None = None
    item_names: Callable[[], Names] = lambda: None


def read_long(roles: ColumnRoles, *, one_candidate: bool = False) -> Entries:
    table, candidates = roles.table, roles.candidate_columns()
    if not candidates and not one_candidate:
        raise roles.unknown_candidates()
    measures = roles.measures(candidates)
    if len(measures) != 1:
        raise roles.which_score(measures)
    (score,), taken = measures, {*candidates, *measures}
    weights = None if roles.score or roles.count else table.find(headers.WEIGHT_NAMES)
    if weights not in (None, score):
        raise table.error(
            f"column {table.name(weights or 0)} looks like weights. If each row is one score, name "
            "its column with score_column=; if it is a sum of so many, add count_column="
        )
    names, owners = _candidates(roles, candidates)
    items = roles.items or _item_columns(roles, owners, taken) or roles.group
    items = [] if roles.count else items
    for column in candidates + items:
        rows = summary_rows(roles, column, headers.is_a_summary_word, alone=column in candidates)
        question_summary_rows(roles, column, rows[-1:], column in candidates)
    codes = roles.identities_of(items) if items else None
    _refuse_mixed_runs(roles, taken | {*items}, owners, codes)
    counts = _counts(roles, score) if roles.count else None
    scores = roles.numbers(score) if counts is None else roles.numbers(score) / counts
    return Entries(
        candidates=names,
        owners=owners,
        items=codes,
        scores=roles.require_bounds(score, scores),
        counts=counts,
        candidate_columns=candidates,
        item_columns=items,
        score_columns=[score],
        groups=roles.groups(),
        item_names=partial(_item_names, roles, items, codes, slice(None)),
    )


def _item_names(
    roles: ColumnRoles, columns: Sequence[int], items: Ints | None, rows: Ints | slice
) -> Names:
    """`items` are the numbers of these rows. Without columns, a DataFrame's index may name them."""
    table = roles.table
    if items is None or not columns:
        is_named = table.origin == FRAME and not np.array_equal(table.rows, range(len(table)))
        return table.rows[rows].astype(object) if is_named else None
    columns = [c for c in columns if table.names[c] != ""] or columns  # not pandas' row numbers
    labels, by_item = table.joined(columns), np.zeros(items.max() + 1, np.int64)
    by_item[items] = codes = labels.codes[rows]
    if (bad := checks.first(by_item[items] != codes)) is not None:
        names = [labels.names[code] for code in (codes[bad], by_item[items[bad]])]
        raise table.error(f"the items {listing(names)} are one number; give them other names")
    return np.fromiter([*labels.names, ""], object)[by_item]


def _candidates(roles: ColumnRoles, columns: list[int]) -> tuple[Sequence[object], Ints]:
    if not columns:
        return [None], np.zeros(len(roles.table), np.int64)
    labels = roles.labels(*columns) if len(columns) == 1 else roles.table.joined(columns)
    roles.table.require_filled(columns[0], roles.labels(columns[0]).codes < 0)
    return labels.names, labels.codes


def _counts(roles: ColumnRoles, score: int) -> Ints:
    table, counts, sums = roles.table, roles.numbers(*roles.count), roles.numbers(score)
    if (bad := checks.first(~(counts >= 1) | (counts % 1 > 0))) is not None:
        raise table.cell_error(bad, roles.count[0], "is not a whole number of items, from 1 up")
    if counts.sum() > MAX_COUNT or roles.group:
        raise table.error(f"counts must total at most {MAX_COUNT:,}, and take no groups=")
    if roles.in_bounds(sums) and np.median(counts) > 1:
        raise table.error(
            f"with count_column=, {table.name(score)} must hold sums, but looks like means"
        )
    return counts.astype(np.int64)


def _refuse_mixed_runs(
    roles: ColumnRoles, taken: set[int], owners: Ints, items: Ints | None
) -> None:
    """A setting is named as one, or else has nearly every item under each of its values."""
    table, others = roles.table, [column for column in roles.free if column not in taken]
    if not others or (items is not None and not has_repeats(owners, items)):
        return
    cells = owners if items is None else owners * (items.max() + 1) + items

    def counts(codes: Ints) -> Ints:
        """Of each candidate's distinct codes."""
        return np.bincount(owners[np.unique(codes, return_index=True)[1]])

    n_items = counts(cells)
    for column in sorted(others, key=lambda c: not headers.names_settings(table.names[c])):
        is_setting = headers.names_settings(name := table.names[column])
        is_harmless = items is None or headers.names_repeats(name) or headers.names_a_measure(name)
        if is_harmless and not is_setting:
            continue
        own = roles.identities(column)
        split, kinds = (counts(each * (own.max() + 1) + own) for each in (cells, owners))
        is_crossed = (split >= 0.9 * kinds * n_items) & (n_items > 1)
        if ((split > n_items) & (is_setting | is_crossed)).any():
            raise table.error(
                f"column {table.name(column)} shows that a candidate's scores are of several "
                f"kinds, {listing(roles.labels(column).names, 4)}. Keep one with where=; or add "
                "it to candidate_column= to tell them apart, or to item_column= to average them"
            )


def _item_columns(roles: ColumnRoles, owners: Ints, taken: set[int]) -> list[int]:
    """The first likely column that gives each cell once, or else all the likely ones together."""
    names, keys, free = roles.table.names, roles.table.keys, sorted({*roles.free} - taken)
    likely = [
        c for c in free if keys[c] and (roles.identifies_items(c) or headers.names_units(names[c]))
    ]
    likely.sort(
        key=lambda c: (
            keys[c] not in headers.ITEM_NAMES,
            "." in str(names[c]),
            not roles.identifies_items(c),
        )
    )
    shared, unshared, seeds = [], [], []
    for column in likely:
        items = roles.identities(column)
        if headers.names_repeats(names[column]):  # failing items, equal seeds may pair the runs
            seeds += [column] * bool(len(set(owners[items == items[0]])) > owners.max())
        elif owners.any() and items.max() == len(items):  # it may only number the rows
            unshared += [column] * headers.names_units(names[column])
        elif has_repeats(owners, items):
            shared.append(column)
        else:
            return [column]
    if all(headers.names_people(names[column]) for column in shared):  # users, not their sessions
        shared = sorted(shared, key=lambda column: roles.identities(column).max())[:1]
    together = len(shared) > 1 and not has_repeats(owners, roles.identities_of(shared))
    return shared if together else (shared + unshared + seeds)[:1]


def has_repeats(owners: Ints, items: Ints) -> bool:
    cells = owners * (int(items.max()) + 1) + items
    if cells.max() < 8 * len(cells):
        seen = np.zeros(cells.max() + 1, bool)
        seen[cells] = True
        return int(np.count_nonzero(seen)) < len(cells)
    return bool((np.diff(np.sort(cells)) == 0).any())


def read_wide(roles: ColumnRoles) -> Entries:
    table = roles.table
    columns, identifiers, reasons = score_columns(roles, roles.items, "candidate")
    names = [table.names[column] for column in columns]
    name, count = collections.Counter(names).most_common(1)[0]
    if count > 1:
        raise table.error(f"{count} columns are named {checks.brief(name)}")
    matrix, rows = _matrix(roles, columns, identifiers, are_candidates=False)
    items, groups = np.arange(len(rows)), roles.groups()
    identifiers = [
        c for c in identifiers if not headers.names_repeats(table.names[c])
    ] or identifiers
    if identifiers and groups is None and not roles.tell_rows_apart(identifiers):
        items = roles.identities_of(identifiers)[rows]
    return Entries(
        candidates=names,
        owners=np.repeat(np.arange(len(names)), len(rows)),
        items=np.tile(items, len(names)),
        scores=matrix.ravel(),
        item_columns=identifiers,
        score_columns=columns,
        reasons=reasons,
        groups=None if groups is None else np.tile(groups[rows], len(names)),
        item_names=partial(_item_names, roles, identifiers, items, rows),
    )


def read_rows(roles: ColumnRoles) -> Entries:
    """Rows with no names go by their numbers."""
    table, candidates = roles.table, roles.candidate_columns()
    texts = [column for column in roles.free if roles.kind(column) == TEXT]
    if not candidates and len(texts) > 1 and texts[0] > 0:
        raise roles.unknown_candidates()
    candidates = candidates or texts[:1]
    columns, _, reasons = score_columns(roles, candidates, "item")
    matrix, rows = _matrix(roles, columns, candidates[:1], are_candidates=True)
    numbered = [f"row {number}" for number in table.rows], np.arange(len(table))
    names, codes = _candidates(roles, candidates) if candidates else numbered
    used, owners = np.unique(codes[rows], return_inverse=True)
    is_repeated = roles.tool or any(map(headers.names_repeats, table.names))
    if len(used) < len(rows) and not is_repeated:
        commonest = names[int(np.bincount(codes).argmax())]
        raise table.error(
            f"{checks.brief(commonest)} has several rows. Tell them apart "
            "with more columns in candidate_column=, or keep one with where="
        )
    _refuse_mixed_runs(roles, {*candidates, *columns}, codes, None)
    return Entries(
        candidates=[names[code] for code in used],
        owners=np.repeat(owners, len(columns)),
        items=np.tile(np.arange(len(columns)), len(owners)),
        scores=matrix.T.ravel(),
        candidate_columns=candidates,
        score_columns=columns,
        reasons=reasons,
        item_names=lambda: np.fromiter((table.names[column] for column in columns), object),
    )


def _matrix(
    roles: ColumnRoles, columns: list[int], labels: Sequence[int], *, are_candidates: bool
) -> tuple[Floats, Ints]:
    """Columns by rows, without the rows that sum up the others; and the rows that are left."""
    table, rows = roles.table, np.arange(len(roles.table))
    matrix = np.array([roles.numbers(column) for column in columns])
    if labels and not are_candidates and np.isnan(matrix[:, -1]).all():
        filled = np.flatnonzero(~np.isnan(matrix).all(axis=0))
        rows = rows[: filled.max(initial=0) + 1]
        shown = listing(table.columns[labels[0]][len(rows) :].tolist())
        table.notices.append(f"passed over the last rows, which have no scores: {shown}")
    for label in labels:
        suspects = summary_rows(roles, label, headers.is_a_summary_word)
        possible = summary_rows(roles, label, headers.may_name_a_summary)
        summaries = max(
            summarising(suspects, matrix.T), summarising(suspects + possible, matrix.T), key=len
        )
        question_summary_rows(roles, label, sorted({*suspects} - {*summaries}), are_candidates)
        if summaries:
            shown = listing([label_of(roles, label, row) for row in summaries])
            table.notices.append(f"passed over the rows that sum up the others: {shown}")
            matrix[:, summaries], rows = np.nan, np.setdiff1d(rows, summaries)
    if not roles.in_bounds(matrix):
        matrix = np.array(list(map(roles.require_bounds, columns, matrix)))
    return (matrix if len(rows) == len(table) else matrix[:, rows]), rows
