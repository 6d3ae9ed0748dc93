"""The one reader of tables: CSV and TSV files as people save them, and DataFrames."""

import contextlib
import csv
import itertools
import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks
from fastpac.core.errors import InputError, InputTypeError
from fastpac.core.saving import replacing

if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 2 * 10**9

_SEPARATORS = "\t;,|"
_HEAD_ROWS, _HEAD_CHARACTERS = 200, 2**23
_ENCODING = "utf-8-sig"

Rows = list[list[str]]
Aliases = Mapping[str, Sequence[str]]
"""For each column that a reader knows, the names under which a file may have it."""


def clean(cell: str) -> str:
    """A cell without the spaces that look like nothing, or like others."""
    return cell.replace("\N{NO-BREAK SPACE}", " ").strip()


def key(name: object) -> str:
    """A column's name with case, spaces and punctuation set aside."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()


def has_columns(names: Sequence[object], aliases: Aliases, wanted: Sequence[str]) -> bool:
    keys = set(map(key, names))
    return all(keys & set(map(key, aliases[column])) for column in wanted)


@dataclass(frozen=True)
class Table:
    """Cells under their header, without blank rows. The frame's index numbers the rows."""

    origin: str
    names: list[Any]
    frame: "pd.DataFrame"
    separator: str | None = None

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.origin}: {problem}")

    def place(self, position: int, column: int) -> str:
        """A cell as the user would look for it."""
        return f"row {self.frame.index[position]}, column {checks.brief(self.names[column])}"

    def cell_error(self, position: int, column: int, problem: str) -> InputError:
        cell = checks.brief(self.frame.iloc[position, column])
        return self.error(f"{self.place(position, column)}: {cell} {problem}")

    def find(self, names: Sequence[str]) -> int | None:
        """The column under the first of these names that the table has."""
        keys = list(map(key, self.names))
        for name in names:
            if keys.count(key(name)) > 1:
                raise self.error(f"more than one column is named {name!r}")
            if key(name) in keys:
                return keys.index(key(name))
        return None

    def empty(self, column: int) -> NDArray[np.bool_]:
        return self.frame.iloc[:, column].isna().to_numpy()

    def require_filled(self, column: int) -> None:
        if (position := checks.first(self.empty(column))) is not None:
            raise self.error(f"{self.place(position, column)} is empty")

    def labels(self, column: int) -> NDArray[Any]:
        self.require_filled(column)
        return self.frame.iloc[:, column].to_numpy()

    def numbers(self, columns: Sequence[int]) -> NDArray[np.float64]:
        """These columns as finite numbers, with NaN for empty cells."""
        cells = self.frame.iloc[:, list(columns)].to_numpy()
        filled = self.frame.iloc[:, list(columns)].notna().to_numpy()
        values = np.full(cells.shape, np.nan)

        def complain(index: int, problem: str) -> InputError:
            position, column = np.argwhere(filled)[index]
            return self.cell_error(position, columns[column], problem)

        values[filled] = _to_numbers(cells[filled], self.separator, complain)
        return values


def read_table(
    source: Any, header_finders: Sequence[Callable[[Rows], int | None]], expected: str
) -> Table:
    """Read a path or a DataFrame. Each finder in turn may point out the header among the rows."""
    import pandas as pd

    if isinstance(source, pd.DataFrame):
        return _tidy("the DataFrame", list(source.columns), source, None)
    if not isinstance(source, str | os.PathLike):
        raise InputTypeError(f"expected a file's path or a DataFrame, not {checks.brief(source)}")
    path = os.path.expanduser(source)
    cell_limit = csv.field_size_limit(MAX_BYTES)
    try:
        if os.path.getsize(path) > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**9} GB")
        with open(path, encoding=_ENCODING, newline="") as file:
            head = file.readlines(_HEAD_CHARACTERS)
            separator, rows, header = _locate_header(path, head, header_finders, expected)
            file.seek(0)
            # Unlike pandas, a strict reader notices a stray quote that would swallow rows.
            reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                width = max(map(len, reader))
            except csv.Error as error:
                raise csv.Error(f"unbalanced quotes by line {reader.line_num}: {error}") from None
            file.seek(0)
            frame = pd.read_csv(
                file,
                sep=separator,
                header=None,
                names=range(width),
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"{path} is not a regular table: {str(error).strip()}") from None
    finally:
        csv.field_size_limit(cell_limit)
    frame.index += 1
    names = rows[header] + [""] * (frame.shape[1] - len(rows[header]))
    return _tidy(path, names, frame.iloc[header + 1 :], separator)


def _locate_header(
    path: str, head: list[str], finders: Sequence[Callable[[Rows], int | None]], expected: str
) -> tuple[str, Rows, int]:
    if not "".join(head).strip():
        raise InputError(f"{path} is empty")
    if "\0" in head[0]:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8")
    splits = {
        separator: [
            [clean(cell) for cell in row]
            for row in itertools.islice(
                csv.reader(head, delimiter=separator, skipinitialspace=True), _HEAD_ROWS
            )
        ]
        for separator in _SEPARATORS
    }
    for finder in finders:
        for separator, rows in splits.items():
            if (header := finder(rows)) is not None:
                return separator, rows, header
    first_line = checks.brief(next(line for line in head if line.strip()).strip())
    raise InputError(f"{path}: found no header with {expected}; the file starts {first_line}")


def _tidy(origin: str, names: list[Any], frame: "pd.DataFrame", separator: str | None) -> Table:
    """Strip the cells, and drop blank rows and the columns that have neither name nor cells."""
    import pandas as pd

    def strip(column: "pd.Series") -> "pd.Series":
        if pd.api.types.is_numeric_dtype(column):
            return column
        cells = [
            (clean(cell) or None) if isinstance(cell, str) else cell for cell in column.tolist()
        ]
        return pd.Series(cells, column.index, object)

    frame = pd.DataFrame(
        {position: strip(frame.iloc[:, position]).to_numpy() for position in range(len(names))},
        index=frame.index,
    )
    filled = frame.notna().to_numpy()
    used = [
        position for position, name in enumerate(names) if name != "" or filled[:, position].any()
    ]
    table = Table(origin, [names[i] for i in used], frame.iloc[filled.any(axis=1), used], separator)
    if table.frame.empty:
        raise table.error("there are no rows below the header")
    for column, name in enumerate(table.names):
        if name == "" and column > 0:
            raise table.cell_error(
                int(table.empty(column).argmin()),
                column,
                "has no header above it; quote cells that hold the separator",
            )
    return table


_TRUTHS = {"true": 1.0, "false": 0.0}
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def to_number(cell: Any) -> float:
    """A cell with either decimal mark as a number; NaN if it is none."""
    if isinstance(cell, str):
        if cell.casefold() in _TRUTHS:
            return _TRUTHS[cell.casefold()]
        cell = cell.replace(",", ".").replace("\N{MINUS SIGN}", "-").replace("_", "?")
    try:
        return float(cell)
    except (TypeError, ValueError):
        return np.nan


def _to_numbers(
    cells: NDArray[Any], separator: str | None, complain: Callable[[int, str], InputError]
) -> NDArray[np.float64]:
    import pandas as pd

    if cells.dtype.kind in "biuf":
        codes, distinct, values = np.arange(len(cells)), [], cells.astype(float)
    else:
        codes, distinct = pd.factorize(cells)
        values = np.array([to_number(cell) for cell in distinct], float)
    if (bad := checks.first(~np.isfinite(values))) is not None:
        raise complain(int((codes == bad).argmax()), "is not a plain, finite number")

    commas, points = (
        [code for code, cell in enumerate(distinct) if isinstance(cell, str) and mark in cell]
        for mark in ",."
    )
    if commas and points:
        raise complain(
            int((codes == commas[0]).argmax()),
            f"has a comma but {checks.brief(distinct[points[0]])} has a point; "
            "use one decimal mark and no thousands separator",
        )
    # Files with semicolons come from places where the comma is the decimal mark.
    unusual = points if separator == ";" else commas
    if unusual and all(_MAYBE_THOUSANDS.fullmatch(distinct[code]) for code in unusual):
        raise complain(
            int((codes == unusual[0]).argmax()),
            "could be a decimal or a number in thousands; add a zero or drop the mark",
        )
    return values[codes]


def as_text(label: object) -> str:
    """A cell for a label that spreadsheets show as text, and `from_text` turns back."""
    text = str(label)
    if text != clean(text) or not text or "\0" in text:
        return "'" + json.dumps(text)
    is_formula = text[0] in "=+-@'" and not re.fullmatch(r"-[0-9]+", text)
    return "'" + text if is_formula else text


def from_text(cell: str) -> str:
    if not cell.startswith("'"):
        return cell
    with contextlib.suppress(ValueError):
        if cell.startswith("'\""):
            return json.loads(cell[1:])
    return cell[1:]


def write_csv(frame: "pd.DataFrame", path: str | os.PathLike[str]) -> None:
    with replacing(path) as file:
        frame.to_csv(file, index=False, encoding="utf-8", lineterminator="\r\n")
