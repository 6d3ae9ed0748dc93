"""What the user says about a table of scores."""

import fnmatch
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fastpac.core import checks
from fastpac.core.errors import InputError
from fastpac.core.names import key, listing
from fastpac.io.cells import clean
from fastpac.io.table import Table

LAYOUTS = ("long", "wide", "rows")

_NOT_FOR = {
    "long": (),
    "wide": ("candidate_column", "score_column"),
    "rows": ("item_column", "score_column", "groups"),
}


@dataclass(frozen=True, kw_only=True)
class ScoreOptions:
    """The arguments of `read_scores`."""

    bounds: tuple[float, float] = (0, 1)
    layout: str | None = None
    candidate_column: Any = None
    item_column: Any = None
    score_column: Any = None
    columns: Any = None
    values: Mapping[Any, Any] | None = None
    encoding: str | None = None
    groups: Any = None
    """The column that labels the items' groups."""

    def __post_init__(self) -> None:
        checks.store(self, bounds=checks.interval("bounds", self.bounds))
        if self.columns is not None:
            one = isinstance(self.columns, str) or not hasattr(self.columns, "__iter__")
            checks.store(self, columns=[self.columns] if one else list(self.columns))
            if not self.columns:
                raise InputError("columns= names no column")
            if self.score_column is not None:
                raise InputError("give score_column= or columns=, not both")
        if self.layout is not None:
            for name in _NOT_FOR[checks.one_of("layout", self.layout, LAYOUTS)]:
                if getattr(self, name) is not None:
                    raise InputError(f'layout="{self.layout}" takes no {name}=')

    @property
    def named(self) -> list[Any]:
        given = self.candidate_column, self.item_column, self.score_column
        return [name for name in given if name is not None]


def named_column(table: Table, name: Any) -> int | None:
    """The column of exactly this name or, failing that, of this name in another case."""
    if name is None:
        return None
    found = [column for column, own in enumerate(table.names) if str(own) == clean(str(name))]
    found = found or [column for column, own in enumerate(table.keys) if own == key(name) != ""]
    if len(found) != 1:
        raise table.error(
            f"{'more than one' if found else 'no'} column is named {checks.brief(name)}; "
            f"the columns are {listing(table.names, 20)}"
        )
    return found[0]


def matching_columns(table: Table, patterns: Sequence[Any]) -> list[int]:
    """In the table's order. Each is a name, a shell pattern, or several with commas between."""
    by_name: dict[str, list[int]] = {}
    for column, name in enumerate(table.names):
        by_name.setdefault(str(name), []).append(column)

    def matches(pattern: str) -> list[int]:
        if pattern in by_name:
            return by_name[pattern]
        fits = re.compile(fnmatch.translate(clean(pattern)), re.IGNORECASE).match
        found = [column for name in by_name if fits(name) for column in by_name[name]]
        if not found and "," in pattern:
            return [column for part in pattern.split(",") for column in matches(part)]
        if not found:
            raise table.error(
                f"no column matches {checks.brief(pattern)}; "
                f"the columns are {listing(table.names, 20)}"
            )
        return found

    return sorted({column for pattern in patterns for column in matches(str(pattern))})
