"""The scores of a table that an answer rests on, where some may be missing."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks
from fastpac.core.arrays import Flags, Floats, Ints
from fastpac.core.errors import InputError
from fastpac.core.names import counted
from fastpac.evaluation.spec import group_means, members_of
from fastpac.io.formats import MAX_CELLS
from fastpac.io.scores.read import ScoreTable

REMEDIES = (
    'say missing="shared" for the items that all have, missing="own" for each mean over the '
    "scores that it has, or give empty cells a score with failure_score="
)


@dataclass(frozen=True)
class Cells:
    rows: list[Floats]
    """Of each candidate. If they are not `paired`, each entry may be the mean of a group."""
    paired: bool
    members: list[list[int]] | None = None
    """The places of each group's items, in paired rows."""
    has_holes: bool = False
    notices: tuple[str, ...] = ()

    @property
    def units(self) -> list[Floats]:
        """With a mean for each group."""
        return self.rows if self.members is None else group_means(self.members, self.rows)

    @property
    def means(self) -> Floats:
        return np.array([row.mean() for row in self.units])

    @property
    def sizes(self) -> Ints:
        return np.array(list(map(len, self.rows)))


def paired(table: ScoreTable, arms: list[int], fill: float | None, *, by_group: bool) -> Cells:
    """On the items that all these candidates have or, with a `fill`, that any of them has."""
    parts = list(_parts(table, arms, fill))
    size = 1 + max(items.max() for _, items, _ in parts)
    listed = np.bincount(np.concatenate([items for _, items, _ in parts]), minlength=size) > 0
    scored = np.bincount(
        np.concatenate([items[~empty] for _, items, empty in parts]), minlength=size
    )
    kept = listed if fill is not None else scored == len(arms)
    who = "both candidates have" if len(arms) == 2 else "every candidate has"
    if not kept.any():
        raise InputError(
            f"there is no item that {who} a score for. If they had samples of one population, say "
            'population=True; or say missing="own", or give empty cells a failure_score='
        )
    if len(arms) * kept.sum() > MAX_CELLS:
        raise InputError(f"with its empty cells the table has over {MAX_CELLS:,}; {REMEDIES}")
    matrix, places = np.full((len(arms), kept.sum()), fill or 0.0), kept.cumsum() - 1
    for row, (scores, items, empty) in zip(matrix, parts, strict=True):
        used = kept[items] & ~empty
        row[places[items[used]]] = scores[used]
    members = None
    if table.groups is not None and by_group:
        members = members_of(table.groups[:size][kept].tolist())
    if has_holes := bool((kept != listed).any()):
        return Cells(
            list(matrix),
            True,
            members,
            has_holes,
            (f"only the {counted(int(kept.sum()), 'item')} that {who} a score for are used",),
        )
    return Cells(list(matrix), True, members)


def unpaired(
    table: ScoreTable, arms: list[int], fill: float | None, *, by_group: bool, apart: bool
) -> Cells:
    """Each candidate's own scores. To keep them `apart` is to drop what several of them had."""
    parts, rows, notices = list(_parts(table, arms, fill)), [], list[str]()
    units = [items for _, items, _ in parts]
    if by_group := by_group and table.groups is not None:
        units = [np.take(table.groups, items) for items in units]
    holders = np.zeros(1, np.int64)
    if apart := apart and table.items is not None:
        holders = np.bincount(np.concatenate(list(map(np.unique, units))))
        if count := int(np.count_nonzero(holders > 1)):
            what = "user" if "user" in str(table.reading.item_columns).lower() else "item"
            what = "group" if by_group and not table.repeats else what
            notices.append(f"left out {counted(count, what)} that more than one candidate had")
    if by_group and not table.repeats:
        notices.append("each group counts once in a mean, whatever its size")
    for (scores, _, empty), own in zip(parts, units, strict=True):
        used = ~empty & (holders[own] == 1 if apart else True)
        if not used.any():
            raise InputError("a candidate has no score of an item that it had to itself")
        rows.append(scores if used.all() else scores[used])
        if by_group:
            codes = np.unique(own[used], return_inverse=True)[1]
            rows[-1] = np.bincount(codes, rows[-1]) / np.bincount(codes)
    return Cells(rows, False, None, any(empty.any() for *_, empty in parts), tuple(notices))


def _parts(
    table: ScoreTable, arms: list[int], fill: float | None
) -> Iterator[tuple[Floats, Any, Flags]]:
    """Each one's scores, their items, and which are still empty."""
    ends = table.sizes.cumsum()
    for part in (slice(ends[arm] - table.sizes[arm], ends[arm]) for arm in arms):
        scores = table.scores[part]
        scores = scores if fill is None else np.where(np.isnan(scores), fill, scores)
        yield scores, None if table.items is None else table.items[part], np.isnan(scores)


def evened(table: ScoreTable, fill: float | None, *, skips_empty: bool) -> ScoreTable:
    """If the repeats differ in number, with their mean for each candidate and item.

    Unless it `skips_empty` repeats or has a `fill` for them, one of those empties the mean.
    """
    if not table.repeats or (items := table.items) is None:
        return table
    owners = np.repeat(np.arange(len(table.sizes)), table.sizes)
    _, firsts, cells, counts = np.unique(owners * (items.max() + 1) + items, True, True, True)
    if counts.min() == counts.max():
        return table
    if table.groups is not None:
        _require_one_group(table, table.groups[firsts][cells] != table.groups, table.groups)
    scores = table.scores if fill is None else np.nan_to_num(table.scores, nan=fill)
    used = ~(np.isnan(scores) & skips_empty)
    with np.errstate(invalid="ignore"):
        means = np.bincount(cells, np.where(used, scores, 0)) / np.bincount(cells, used)
    order = firsts.argsort()
    return replace(
        table,
        sizes=np.bincount(owners[firsts]),
        scores=means[order],
        items=items[firsts[order]],
        groups=None if table.groups is None else table.groups[firsts[order]],
        repeats=False,
    )


def numbered(table: ScoreTable, labels: object) -> ScoreTable:
    """With a number for each repeat of an item, and with `groups` by those numbers.

    The groups are the table's own, or else the `labels`, or else the items that `repeats` are of.
    """
    import pandas as pd

    if (items := table.items) is None:
        if labels is not None:
            raise InputError("groups= needs to know the items; name their column with item_column=")
        return table
    is_given, groups = table.groups is not None or labels is not None, table.groups
    if table.repeats:
        owners = np.repeat(np.arange(len(table.sizes)), table.sizes)
        earlier = pd.Series(items).groupby([owners, items]).cumcount().to_numpy()
        groups = items if groups is None else groups
        items = np.unique(earlier * (items.max() + 1) + items, return_inverse=True)[1]
    places = items
    if labels is not None:  # in the order in which the first candidates have the items
        places, groups = pd.unique(items), None
        if isinstance(labels, Iterable) and not isinstance(labels, Mapping):
            groups = pd.Series(list(labels), dtype=object)
        if groups is None or len(groups) != len(places):
            raise InputError(
                "groups= must be the name of a column, or a list with a label for each of the "
                f"table's {len(places):,} items"
            )
    if groups is None:
        return table
    codes, by_item = pd.factorize(groups)[0], np.zeros(items.max() + 1, np.int64)
    by_item[places] = codes
    if codes.min() < 0:
        raise InputError("groups has no label for some of the items")
    _require_one_group(table, by_item[places] != codes, groups)
    return replace(table, items=items, groups=by_item, repeats=not is_given)


def _require_one_group(table: ScoreTable, differs: Flags, groups: NDArray[np.generic]) -> None:
    if (bad := checks.first(differs)) is not None:
        raise InputError(
            f"{table.reading.source}: an item is in the group {checks.brief(groups[bad])} and in "
            "another too; if that is two items, tell them apart with item_column="
        )
