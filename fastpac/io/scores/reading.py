"""A table of scores once it is read, and the account of how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks
from fastpac.core.errors import InputError
from fastpac.core.names import counted, listing
from fastpac.core.records import Record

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
        scores that a candidate has.
    candidate_column, item_columns, score_column
        The columns that were taken for these, where the layout has them.
    passed_over
        Every column that was not used, and why.
    notices
        What else deserves a look.
    """

    source: str
    layout: str
    candidates: Sequence[Any] = field(repr=False)
    n_candidates: int
    n_items: int
    n_scores: int
    missing: int
    candidate_column: Any
    item_columns: Sequence[Any]
    score_column: Any
    passed_over: dict[Any, str]
    notices: Sequence[str]

    def __str__(self) -> str:
        parts = [
            f"Read {self.source} as {_SHAPES[self.layout]}: "
            f"{counted(self.n_candidates, 'candidate')} ({listing(self.candidates)}), "
            f"{counted(self.n_items, 'item')}"
        ]
        roles = {
            "candidates": [self.candidate_column] * (self.candidate_column is not None),
            "items": self.item_columns,
            "scores": [self.score_column] * (self.score_column is not None),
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
        return [f"passed over {', '.join(groups)}"] * bool(groups)


@dataclass(frozen=True)
class ScoreTable:
    """Candidate after candidate, `sizes` of the scores, each with the number of its item."""

    sizes: NDArray[np.int64]
    scores: NDArray[np.float64]
    items: NDArray[np.int64] | None
    """None if the table does not say which scores are of the same item."""
    bounds: tuple[float, float]
    repeats: bool
    """Whether a candidate has several scores for one item, which are numbered as several items."""
    reading: Reading
    groups: NDArray[np.int64] | None = None
    """Each item's group, if the user gave them; or else, with `repeats`, the item repeated."""

    def among(self, arms: list[int]) -> "ScoreTable":
        ends = self.sizes.cumsum()
        cells = np.concatenate([np.arange(ends[arm] - self.sizes[arm], ends[arm]) for arm in arms])
        reading = replace(
            self.reading,
            candidates=[self.reading.candidates[arm] for arm in arms],
            missing=len(arms) * self.reading.n_items - len(cells),
        )
        items = None if self.items is None else self.items[cells]
        return replace(
            self, sizes=self.sizes[arms], scores=self.scores[cells], items=items, reading=reading
        )

    def grouped(self, labels: Any) -> "ScoreTable":
        """With a label for each item, in the order in which the first candidates have them."""
        import pandas as pd

        if self.items is None:
            raise InputError("groups= needs to know the items; name their column with item_column=")
        items = pd.unique(self.items)
        is_list = np.iterable(labels) and not isinstance(labels, Mapping)
        if not is_list or len(own := list(labels)) != len(items):
            raise InputError(
                "groups= must be the name of a column, or a list with a label for each of the "
                f"table's {len(items):,} items"
            )
        groups = np.zeros(items.max() + 1, np.int64)
        groups[items] = pd.factorize(pd.Series(own, dtype=object))[0]
        if groups.min() < 0:
            raise InputError("groups has no label for some of the items")
        return replace(self, groups=groups, repeats=False)

    def is_shared(self) -> NDArray[np.bool_]:
        """For each item, whether every candidate has a score for it."""
        assert self.items is not None
        least = 0 if self.groups is None else len(self.groups)
        return np.bincount(self.items, minlength=least) == len(self.sizes)

    def by_candidate(self) -> dict[Any, NDArray[np.float64]]:
        ends = self.sizes.cumsum().tolist()
        columns = (self.scores[start:end] for start, end in zip([0, *ends], ends, strict=False))
        return dict(zip(self.reading.candidates, columns, strict=True))

    def shared(self) -> NDArray[np.float64]:
        """Candidates by items, of the items that every candidate has a score for."""
        assert self.items is not None
        is_shared = self.is_shared()
        kept = is_shared[self.items]
        matrix = np.empty((len(self.sizes), is_shared.sum()))
        owners = np.repeat(np.arange(len(self.sizes)), self.sizes)
        matrix[owners[kept], (is_shared.cumsum() - 1)[self.items[kept]]] = self.scores[kept]
        return matrix
