"""What each column of a table holds, and from that its layout."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks
from fastpac.core.errors import InputError
from fastpac.core.names import listing
from fastpac.io.cells import is_annotated_number
from fastpac.io.scores import headers
from fastpac.io.scores.options import ScoreOptions, matching_columns, named_column
from fastpac.io.table import Labels, Table

NUMBERS, TEXT, EMPTY = "numbers", "text", "empty"

_REMEDY = "; map it with values=, or choose other columns with columns="


class Survey:
    """A table with the user's options. It keeps the account of the columns passed over."""

    def __init__(self, table: Table, options: ScoreOptions) -> None:
        self.table, self.options = table, options
        self.candidate, self.item, self.score = (
            named_column(table, name)
            for name in (options.candidate_column, options.item_column, options.score_column)
        )
        named = [each for each in (self.candidate, self.item, self.score) if each is not None]
        if len(set(named)) < len(named):
            raise table.error("the candidate, item and score columns must be different ones")
        self.group = named_column(table, options.groups)
        if self.group is not None and self.group in (self.candidate, self.score):
            raise table.error("the groups cannot be the column of the candidates or the scores")
        self.free = [
            column
            for column, name in enumerate(table.names)
            if column not in (*named, self.group) and name not in table.nested
        ]
        """The columns that the user has given no role."""
        self.chosen: list[int] | None = None
        if options.columns is not None:
            self.chosen = sorted({*matching_columns(table, options.columns)} & {*self.free})
        self.kind = functools.cache(self._kind)
        self.identities = functools.cache(self._identities)
        self.labels = functools.cache(table.labels)

    def _kind(self, column: int) -> str:
        """A few words among numbers are mistakes; a few numbers among replies are replies."""
        cells = self.table.columns[column]
        if column < self.table.n_index:
            return TEXT
        if cells.dtype.kind != "O":
            return EMPTY if math.isnan(cells[0]) and np.isnan(cells).all() else NUMBERS
        texts, numbers = [], []
        for cell in self.table.sample(column).tolist():
            if (number := self.table.read_cell(cell)) is None:
                texts.append(str(cell))
            elif not math.isnan(number):
                numbers.append(number)
        if texts and all(map(is_annotated_number, texts)):
            return NUMBERS
        if not numbers:
            return TEXT if texts else EMPTY
        varied = 2 * len(set(texts)) > len(texts) > len(numbers)
        return TEXT if varied or (texts and not self.in_bounds(np.array(numbers))) else NUMBERS

    def _identities(self, column: int) -> NDArray[np.int64]:
        """Codes that are equal where the cells are. Whole numbers need no second reading."""
        cells = self.table.columns[column]
        labels: Labels = (
            self.table.labels(column, cells) if cells.dtype.kind in "iub" else self.labels(column)
        )
        return labels.codes + 1

    def groups(self) -> NDArray[Any] | None:
        """Each row's group as text, if the user named their column."""
        if self.group is None:
            return None
        labels = self.labels(self.group)
        self.table.require_filled(self.group, labels.codes < 0)
        return np.array(list(map(str, labels.names)), object)[labels.codes]

    def identities_of(self, columns: Sequence[int]) -> NDArray[np.int64]:
        import pandas as pd

        codes = np.zeros(len(self.table), np.int64)
        for position, column in enumerate(columns):
            own = self.identities(column)
            codes = pd.factorize(codes * (own.max() + 1) + own)[0] if position else own
        return codes

    def tell_rows_apart(self, columns: Sequence[int]) -> bool:
        import pandas as pd

        if len(columns) == 1 and (cells := self.table.columns[columns[0]]).dtype != object:
            if cells.dtype.kind == "i" and (cells[1:] > cells[:-1]).all():
                return True
            return len(pd.unique(cells)) == len(cells)
        return bool(columns) and np.bincount(self.identities_of(columns)).max() == 1

    def in_bounds(self, numbers: NDArray[np.float64]) -> bool:
        low, high = self.options.bounds
        return not ((numbers < low) | (numbers > high)).any()

    def numbers(self, column: int) -> NDArray[np.float64]:
        return self.table.numbers(column, _REMEDY)

    def could_hold_scores(self, column: int) -> bool:
        try:
            return self.kind(column) == NUMBERS and self.in_bounds(self.numbers(column))
        except InputError:
            return False

    def require_bounds(self, column: int, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """With rounding past a bound clipped."""
        if self.in_bounds(scores):
            return scores
        low, high = self.options.bounds
        slack = checks.rounding_slack(self.options.bounds)
        if (bad := checks.first((scores < low - slack) | (scores > high + slack))) is not None:
            raise self.table.error(
                f"{self.table.place(bad, column)} is {scores[bad]}, outside "
                f"bounds=({low:g}, {high:g}); set bounds= to the range that scores can take. "
                f"This column runs from {np.nanmin(scores):g} to {np.nanmax(scores):g}; if it "
                "holds no scores, choose those that do with columns="
            )
        return scores.clip(low, high)

    def names(self, columns: Sequence[int]) -> str:
        return listing([self.table.names[column] for column in columns])

    def identifies_items(self, column: int) -> bool:
        name = self.table.names[column]
        return headers.names_items(name) and not headers.names_candidates(name)

    def candidate_column(self) -> int | None:
        """The one that the user named, or else the one whose name and cells say so."""
        if self.candidate is not None:
            return self.candidate
        table, chosen = self.table, set(self.chosen or ())
        free = [column for column in self.free if column not in chosen]
        usual = table.find(headers.CANDIDATE_NAMES)
        if usual is not None and usual in free:
            return usual
        likely = [
            column
            for column in free
            if headers.names_candidates(table.names[column])
            and (self.kind(column) == TEXT or table.keys[column].endswith(("id", "name")))
        ]
        if len(likely) > 1:
            likely = [column for column in likely if self.identities(column).max() > 1] or likely
            if len({self.identities(column).tobytes() for column in likely}) > 1:
                raise table.error(
                    f"{self.names(likely)} could each name the candidates; "
                    "say which with candidate_column="
                )
        return min(likely, key=lambda column: self.kind(column) != TEXT, default=None)

    def measures(self, candidate: int | None) -> list[int]:
        """The columns that could be the one score column of a long table."""
        if self.score is not None:
            return [self.score]
        if self.chosen is not None:
            return self.chosen
        if (usual := self.table.find(["score"])) is not None and usual in self.free:
            return [usual]
        return [
            column
            for column in self.free
            if column != candidate
            and self.kind(column) == NUMBERS
            and not self.identifies_items(column)
        ]

    def layout(self) -> str:
        """The user's, or the only plausible one."""
        if self.options.layout is not None:
            return self.options.layout
        if self.score is not None:
            return "long"
        table, candidate = self.table, self.candidate_column()
        measures = self.measures(candidate)
        if candidate is None:
            self._refuse_unless_wide(measures)
            return "wide"
        names_score = any(headers.names_a_measure(table.names[column]) for column in measures)
        if self.candidate is None and not names_score and self.could_hold_scores(candidate):
            raise table.error(
                f'column {table.name(candidate)} could hold scores (layout="wide") or name the '
                'candidates (layout="long"); say which'
            )
        if len(measures) < 2:
            return "long"
        if self.chosen is not None and self.candidate is not None and self.item is None:
            return "rows"
        if self.item is None and self.tell_rows_apart([candidate]):
            raise table.error(
                f"column {table.name(candidate)} seems to name a candidate in each row. If "
                f'{self.names(measures)} are items, say layout="rows"; if one of them is the '
                'score, name it with score_column=; if they are the candidates, say layout="wide"'
            )
        raise self.which_score(measures, '; or, if they are the candidates, say layout="wide"')

    def which_score(self, measures: Sequence[int], alternative: str = "") -> InputError:
        if not measures:
            return self.table.error(
                f"none of the columns {listing(self.table.names, 20)} seems to hold scores; name "
                "one with score_column=, and map grades to numbers with values="
            )
        return self.table.error(
            f"{self.names(measures)} could each be the score; say which with score_column="
            + alternative
        )

    def _refuse_unless_wide(self, measures: list[int]) -> None:
        """If no column names the candidates, the headers do, unless there are signs against."""
        table = self.table
        names = [table.names[column] for column in measures]
        texts = [column for column in self.free if self.kind(column) == TEXT]
        unexplained = [column for column in texts if not self.identifies_items(column)]
        numbered = list(filter(headers.names_one_item, names))
        is_rows = numbered == names or any("test_score" in str(name) for name in numbered)
        row_names = [c for c in unexplained if not headers.names_item_texts(table.names[c])]
        if self.item is None and row_names and numbered and is_rows:
            raise table.error(
                f"the columns {listing(numbered)} are named like items. If each row is a "
                'candidate, say layout="rows"; if they are the candidates, layout="wide"'
            )
        if self.chosen is not None:
            return
        n_measures = sum(map(headers.names_a_measure, names))
        is_long = "score" in table.keys or (bool(texts) and 2 * n_measures >= len(names) > 0)
        if unexplained and not is_long:
            items = [column for column in self.free if self.identifies_items(column)]
            items = items if self.item is None else [self.item]
            is_long = len(names) == 1 or not (
                self.tell_rows_apart(items)
                or any(self.tell_rows_apart([column]) for column in unexplained)
            )
        if is_long:
            raise table.error(
                f"no column of {listing(table.names, 20)} is known to name the candidates. In a "
                "table with a row for each score, name that column with candidate_column=; if "
                f'the candidates are {listing(names)}, say layout="wide"'
            )
