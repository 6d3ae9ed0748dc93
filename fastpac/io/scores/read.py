"""From one table, or a file for each candidate, to a `ScoreTable` and the account of how."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks
from fastpac.core.arrays import Floats, Ints
from fastpac.core.errors import InputError, InputTypeError, notify
from fastpac.core.names import counted, listing, look_alikes
from fastpac.core.records import Record
from fastpac.core.saving import protect
from fastpac.io.cells import Grades, to_number
from fastpac.io.formats import read_table, split_name
from fastpac.io.scores import headers
from fastpac.io.scores.exports import recognised
from fastpac.io.scores.layouts import Entries, Names, has_repeats, read_long, read_rows, read_wide
from fastpac.io.scores.options import ScoreOptions
from fastpac.io.scores.roles import NUMBERS, TEXT, ColumnRoles

_READERS = {"long": read_long, "wide": read_wide, "rows": read_rows}
_EXPECTED = "names above scores (grades need values=; a table with none needs header=False)"
_SHAPES = {
    "long": "a long table",
    "wide": "a wide table",
    "rows": "a row for each candidate",
    "files": "a file for each candidate",
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Reading(Record):
    """How a table of scores was read. It prints as one line.

    Attributes
    ----------
    layout
        "long", "wide", "rows" or "files".
    n_items, missing
        The items, and the cells without a score. Without an item column, `n_items` is the most
        scores that a candidate has, or the sum of the counts.
    tool
        The tool whose export it was recognised as, if any.
    candidate_column, item_columns, score_column
        The columns that were taken for these, where the layout has them.
    passed_over
        Every column that was not used, and why.
    notices
        What else deserves a look.
    """

    source: str
    layout: str
    tool: str | None
    candidates: Sequence[Any] = field(repr=False)
    n_candidates: int
    n_items: int
    n_scores: int
    missing: int
    candidate_column: object
    item_columns: Sequence[object]
    score_column: object
    passed_over: dict[object, str]
    notices: Sequence[str]

    def __str__(self) -> str:
        shape = _SHAPES[self.layout] + f" from {self.tool}" * bool(self.tool)
        parts = [
            f"Read {self.source} as {shape}: "
            f"{counted(self.n_candidates, 'candidate')} ({listing(self.candidates)}), "
            f"{counted(self.n_items, 'item')}"
        ]
        roles = {
            "candidates": checks.as_list(self.candidate_column),
            "items": self.item_columns,
            "scores": checks.as_list(self.score_column),
        }
        parts += [
            f"{role} in {'an unnamed column' if names == [''] else listing(names)}"
            for role, names in roles.items()
            if names
        ]
        return "; ".join([*parts, *self.omissions()])

    def omissions(self) -> list[str]:
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.passed_over.items():
            shown = "an unnamed column" if name == "" else checks.brief(name)
            by_reason.setdefault(reason, []).append(shown)
        groups = [f"{', '.join(names)} ({reason})" for reason, names in by_reason.items()]
        return [f"passed over {', '.join(groups)}"] * bool(groups and not self.tool)


@dataclass(frozen=True, kw_only=True)
class ScoreTable:
    """Candidate after candidate, `sizes` of the scores, or NaN; and each one's item and group."""

    sizes: Ints
    scores: Floats
    items: Ints | None
    item_names: Callable[[], Names]
    """Only known scores need them, and they may take a second reading of the file."""
    groups: NDArray[np.generic] | None
    repeats: bool
    """Whether a candidate has several scores for one item."""
    is_unpaired: bool
    """Whether the candidates are not known to share more than a few items."""
    is_experiment: bool
    """Whether they also had samples of one population, as in an A/B test."""
    is_pooled: bool
    """Whether each score is only the mean of the many that its row summed up."""
    may_be_a_sample: bool
    """False for folds, which share their data, and for rows that some text may tie together."""
    measure: str
    """What the table calls its scores."""
    bounds: tuple[float, float]
    reading: Reading

    def announce(self) -> None:
        """Warn of whatever was passed over or deserves a look."""
        for notice in (*self.reading.omissions(), *self.reading.notices):
            notify(f"{self.reading.source}: {notice}")

    def by_candidate(self) -> dict[Any, Floats]:
        columns = np.split(self.scores, self.sizes.cumsum()[:-1])
        if self.reading.n_scores < len(self.scores):
            columns = [column[~np.isnan(column)] for column in columns]
        return dict(zip(self.reading.candidates, columns, strict=True))


def read_score_table(source: object, options: ScoreOptions) -> ScoreTable:
    if isinstance(source, Mapping) and source and all(map(_is_a_column, source.values())):
        source = _frame_of(source)
    if isinstance(source, list | tuple | Mapping):
        return _read_files(_named_files(source), options)
    roles = _roles_in(source, options)
    layout = roles.layout()
    entries = _READERS[layout](roles)
    notices = roles.table.notices
    if layout == "long" and len(entries.item_columns) == 1 and not _fills_a_grid(entries):
        notices += look_alikes("items", roles.labels(entries.item_columns[0]).names)
    return _assemble(entries, roles, layout, roles.table.origin, notices)


def _is_a_column(value: object) -> bool:
    return isinstance(value, list | tuple | Mapping) or getattr(value, "ndim", None) == 1


def _frame_of(columns: Mapping[Any, Any]) -> object:
    import pandas as pd

    try:
        frame = pd.DataFrame(dict(columns))
    except (ValueError, TypeError) as error:
        raise InputError(f"these columns of scores make no table: {error}") from None
    is_keyed = frame.index.names == [None] and not isinstance(frame.index, pd.RangeIndex)
    return frame.rename_axis("item") if is_keyed else frame


def _roles_in(source: object, options: ScoreOptions) -> ColumnRoles:
    read_cell = to_number if options.values is None else Grades(options.values)
    finders = headers.header_finders(options.named, read_cell) if options.header else []
    verbatim = options.values is not None
    table = read_table(source, finders, _EXPECTED, encoding=options.encoding, verbatim=verbatim)
    if isinstance(source, str | os.PathLike) and source != "-":
        protect(source)
    table = replace(table, read_cell=read_cell).rows_where(options.where or {})
    return ColumnRoles(*recognised(table, options))


def _fills_a_grid(entries: Entries) -> bool:
    items, n_candidates = entries.items, len(entries.candidates)
    return items is not None and len(entries.scores) >= n_candidates * (int(np.ptp(items)) + 1)


def _passed_over(roles: ColumnRoles, entries: Entries) -> dict[object, str]:
    used = {*entries.candidate_columns, *entries.item_columns, *entries.score_columns}
    return {
        roles.table.names[column]: entries.reasons.get(column)
        or ("other numbers" if roles.kind(column) == NUMBERS else roles.kind(column))
        for column in roles.free
        if column not in used
    }


def _named_files(source: Sequence[Any] | Mapping[Any, object]) -> Mapping[Any, object]:
    if not source:
        raise InputError("there are no files of scores to read")
    if isinstance(source, Mapping):
        return source
    files: dict[str, str | os.PathLike[str]] = {}
    for path in source:
        if not isinstance(path, str | os.PathLike):
            raise InputTypeError(
                f"a list must hold paths, not {checks.brief(path)}; give others as {{name: table}}"
            )
        if (name := split_name(path)[0]) in files:
            raise InputError(
                f"{files[name]} and {path} would both be the candidate {checks.brief(name)}; "
                "name them, as in {name: path}"
            )
        files[name] = path
    # lm-evaluation-harness names a file after its task and time, in a folder named after the model.
    folders = {os.path.basename(os.path.dirname(os.path.abspath(path))): path for path in source}
    is_harness = all(name.startswith("samples_") for name in files)
    return folders if is_harness and len(folders) == len(files) else files


def _read_files(files: Mapping[Any, object], options: ScoreOptions) -> ScoreTable:
    import pandas as pd

    if options.layout not in (None, "long") or options.candidate_column:
        raise InputError(
            "each of several files is one candidate, with a row for each score, so they take no "
            "layout= or candidate_column="
        )
    all_roles = [_roles_in(source, options) for source in files.values()]
    parts = [read_long(roles, one_candidate=True) for roles in all_roles]
    labels, notices, choices = [], [], {}
    for roles, part in zip(all_roles, parts, strict=True):
        table, columns = roles.table, [*part.item_columns, *part.score_columns]
        if len(part.candidates) > 1:
            raise table.error(
                f"each of several files must be one candidate, but this one has "
                f"{listing(part.candidates)}; join the files into one table"
            )
        choices[tuple(table.keys[c] for c in columns)] = f"{roles.names(columns)} in {table.origin}"
        if part.item_columns:  # as text, so that files of different formats agree
            labels.append(table.joined(part.item_columns).as_text())
        notices += [f"{table.origin}: {notice}" for notice in table.notices]
    if len(choices) > 1:
        raise InputError(
            f"the items and scores seem to be in {', but in '.join(list(choices.values())[:2])}; "
            "say which with item_column= and score_column="
        )
    codes, distinct = pd.factorize(np.concatenate(labels)) if labels else (None, ())
    if labels and len(distinct) > min(map(len, labels)):
        notices += look_alikes("items", distinct)
    joined: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in ("scores", "counts", "groups")
        if getattr(parts[0], name) is not None
    }
    joined["item_names"] = lambda: np.asarray(distinct) if labels else None
    owners = np.repeat(np.arange(len(files)), [len(part.scores) for part in parts])
    entries = replace(
        parts[0], candidates=list(files), owners=owners, items=codes, candidate_columns=(), **joined
    )
    return _assemble(entries, all_roles[0], "files", counted(len(files), "file"), notices)


def _assemble(
    entries: Entries, roles: ColumnRoles, layout: str, source: str, notices: list[str]
) -> ScoreTable:
    names, owners, items = roles.table.names, entries.owners, entries.items
    notices = [*dict.fromkeys(notices), *look_alikes("candidates", entries.candidates)]
    filled, n_rows = ~np.isnan(entries.scores), len(entries.candidates)
    sizes = np.bincount(owners, entries.counts, n_rows).astype(np.int64)
    if not (kept := sizes > 0 if filled.all() else np.bincount(owners, filled, n_rows) > 0).any():
        raise InputError(f"{source}: every score is empty")
    if scoreless := list(compress(entries.candidates, ~kept)):
        notices.append(f"passed over the candidates that have no score: {listing(scoreless, 20)}")
    order: slice | Ints = slice(None)
    if scoreless or (owners[1:] < owners[:-1]).any():
        order = owners.astype(np.min_scalar_type(n_rows)).argsort(kind="stable")
        order = order[kept[owners[order]]]
    scores, is_pooled = entries.scores[order], False
    if entries.counts is not None:
        scores, is_pooled = _one_by_one(scores, entries.counts[order], roles.options.bounds)

    n_scores = len(scores) - int(np.isnan(scores).sum())
    cells, scored, repeats = len(scores), n_scores, items is not None and has_repeats(owners, items)
    is_full = not repeats and _fills_a_grid(entries)
    is_unpaired = items is None or (not is_full and _few_are_shared(owners, items))
    n_items = sizes.max() if items is None else np.count_nonzero(np.bincount(items))
    n_items = sizes.sum() if roles.count else n_items
    if items is not None and not is_unpaired:
        cells = kept.sum() * n_items
        scored = len(np.unique((items * n_rows + owners)[filled])) if repeats else n_scores
    if missing := int(cells - scored):
        notices.append(
            f"{missing:,} of the {cells:,} cells {'is' if missing == 1 else 'are'} missing"
        )
    if repeats and not roles.group:
        notices.append("a candidate has several scores for one item, which are taken for repeats")
    who, what = (
        [names[c] for c in each] for each in (entries.candidate_columns, entries.item_columns)
    )
    reading = Reading(
        source=source,
        layout=layout,
        tool=roles.tool,
        candidates=tuple(compress(entries.candidates, kept)),
        n_candidates=int(kept.sum()),
        n_items=int(n_items),
        n_scores=n_scores,
        missing=missing,
        candidate_column=who[0] if len(who) == 1 else who or None,
        item_columns=what,
        score_column=names[entries.score_columns[0]] if layout in ("long", "files") else None,
        passed_over=_passed_over(roles, entries),
        notices=tuple(notices),
    )
    signs = [*map(headers.names_treatments, who), *map(headers.names_people, what)]
    are_folds = roles.tool == "scikit-learn" or any(map(headers.names_folds, what))
    may_be_tied = items is None and TEXT in reading.passed_over.values()
    measure, metric = reading.score_column, roles.table.find(["metric", "measure"])
    if layout == "long" and metric is not None and len(roles.labels(metric).names) == 1:
        measure = f"{measure} of {roles.labels(metric).names[0]}"
    return ScoreTable(
        sizes=sizes[kept],
        scores=scores,
        items=None if items is None else items[order],
        item_names=functools.cache(entries.item_names),
        groups=None if entries.groups is None else entries.groups[order],
        repeats=repeats,
        is_unpaired=is_unpaired,
        is_experiment=is_unpaired and (any(signs) or bool(roles.count)),
        is_pooled=is_pooled,
        may_be_a_sample=not (are_folds or may_be_tied),
        measure=str(measure),
        bounds=roles.options.bounds,
        reading=reading,
    )


def _few_are_shared(owners: Ints, items: Ints) -> bool:
    """At most a fifth of each candidate's rows are of items that another has too."""
    (holders := np.zeros(items.max() + 1, np.int64))[items] = owners
    is_shared = np.bincount(items, holders[items] != owners) > 0
    return bool(
        owners.any() and (5 * np.bincount(owners, is_shared[items]) <= np.bincount(owners)).all()
    )


def _one_by_one(means: Floats, counts: Ints, bounds: tuple[float, float]) -> tuple[Floats, bool]:
    """A whole sum of scores from 0 to 1 counts successes. Of others only the mean is known."""
    wins = np.nan_to_num(means * counts)
    if bounds != (0, 1) or not np.allclose(wins, wins.round(), 0, 1e-6):
        return np.repeat(means, counts), True
    times = np.c_[wins.round(), counts - wins.round()].astype(np.int64)
    return np.repeat(np.c_[0 * means + 1, 0 * means].ravel(), times.ravel()), False
