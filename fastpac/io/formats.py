"""The one way in for tables: from a file, a pipe or a DataFrame, in any format that we read."""

import contextlib
import gzip
import io
import json
import os
import re
import sys
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from typing import IO, TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks
from fastpac.core.errors import FastpacError, InputError, InputTypeError
from fastpac.core.names import listing
from fastpac.core.workers import interruptibly
from fastpac.io.table import Cells, Table
from fastpac.io.text import HeaderFinder, read_text

if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 2 * 10**9
MAX_CELLS = 5 * 10**8
FORMATS = (
    "CSV, TSV, space-separated text, JSON Lines, Parquet, xlsx and JSON arrays, each also gzipped"
)

FRAME = "the DataFrame"

_MAX_DEPTH = 20
_OTHER_SUFFIXES = (".arff", ".yaml", ".yml", ".toml", ".xml", ".html", ".htm", ".tex")
_OTHER_STARTS = re.compile(
    rb"\s*(?:(?>(?:%.*+\s*+)*)@relation\s|<\?xml|<!doctype|<html|<table|\[\s*\[|%PDF-)"
    rb"|\xd0\xcf\x11\xe0|\x93NUMPY|\x89HDF|\x89PNG|ARROW1|SQLite format|BZh\d1AY|\xfd7zXZ"
    rb"|\x28\xb5\x2f\xfd|\x80[\x02-\x05]",
    re.IGNORECASE,
)
_JSON_OBJECT = re.compile(rb'\s*(\[\s*)?\{\s*["}]')


def read_table(
    source: object,
    finders: Sequence[HeaderFinder],
    expected: str,
    *,
    encoding: str | None = None,
    verbatim: bool = False,
) -> Table:
    """In text and sheets, each finder in turn looks for the header, which has what is `expected`.

    If `verbatim`, the cells of a text file are left as text.
    """
    import pandas as pd

    if isinstance(source, pd.DataFrame):
        return _from_frame(FRAME, source)
    if not isinstance(source, str | os.PathLike):
        raise InputTypeError(f"expected a file's path or a DataFrame, not {checks.brief(source)}")
    path = None if source == "-" else os.path.expanduser(source)
    origin = path or "standard input"
    data, suffix = _read_bytes(path, origin), split_name(origin)[1]
    if suffix == ".parquet" or (data.startswith(b"PAR1") and data.endswith(b"PAR1")):
        return _read_parquet(origin, data)
    if data.startswith(b"PK\x03\x04"):
        return _read_workbook(origin, data, finders, expected, verbatim)
    if suffix in _OTHER_SUFFIXES or _OTHER_STARTS.match(data):
        raise _unknown_format(origin)
    data = _as_utf8(origin, data, encoding)
    if _JSON_OBJECT.match(data):
        text, is_lines = data.decode(), suffix in (".jsonl", ".ndjson")
        if (table := _from_json_document(origin, text)) is not None:
            return table
        table = _from_json_lines(origin, text)
        # A single object of objects is a JSON document, whose rows could lie along either axis.
        if table is None or (len(table) == 1 and not is_lines):
            raise _unknown_format(origin)
        return table
    if (table := read_text(origin, data, finders, verbatim=verbatim)) is None:
        first_line = checks.brief(
            data[:1000].decode(errors="replace").strip().partition("\n")[0].strip()
        )
        raise InputError(
            f"{origin}: found no header with {expected}; the file starts {first_line}. "
            f"fastpac reads {FORMATS}"
        )
    return table


def split_name(path: str | os.PathLike[str]) -> tuple[str, str]:
    """A file's stem, and the suffix that tells its format."""
    stem, suffix = os.path.splitext(re.sub(r"(?i)\.gz$", "", os.path.basename(path)))
    return stem, suffix.lower()


def _unknown_format(origin: str) -> InputError:
    return InputError(f"{origin} is not in a format that fastpac reads; those are {FORMATS}")


def _too_large(origin: str) -> InputError:
    return InputError(f"{origin} holds more than the limit of {MAX_BYTES / 10**9:g} GB")


def _read_bytes(path: str | None, origin: str) -> bytes:
    def up_to_the_limit(file: IO[bytes] | gzip.GzipFile) -> bytes:
        parts, size = [], 0
        while part := file.read(2**27):
            parts.append(part)
            if (size := size + len(part)) > MAX_BYTES:
                raise _too_large(origin)
        return b"".join(parts)

    try:
        if path is not None and os.path.getsize(path) > MAX_BYTES:
            raise _too_large(origin)
        with contextlib.nullcontext(sys.stdin.buffer) if path is None else open(path, "rb") as file:
            data = up_to_the_limit(file)
        if data.startswith(b"\x1f\x8b"):
            data = up_to_the_limit(gzip.GzipFile(fileobj=io.BytesIO(data)))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"cannot read {origin}: {getattr(error, 'strerror', 0) or error}"
        ) from None
    return data


def _as_utf8(origin: str, data: bytes, encoding: str | None) -> bytes:
    try:
        if encoding is not None or not data.isascii():
            data = data.decode(encoding or "utf-8").removeprefix("\ufeff").encode()
    except (LookupError, TypeError):
        raise InputError(f"encoding={checks.brief(encoding)} is not a text encoding") from None
    except UnicodeError:
        data = b"\0"
    if b"\0" in data:
        raise InputError(
            f"{origin} is not {encoding or 'UTF-8'} text. If it is other text, say which, as in "
            f'encoding="cp1252" or encoding="utf-16". fastpac reads {FORMATS}'
        )
    if not data or data.isspace():
        raise InputError(f"{origin} is empty")
    return data


@contextlib.contextmanager
def _parsing(origin: str, kind: str, package: str) -> Iterator[None]:
    """The libraries raise errors of every kind for a damaged file."""
    try:
        yield
    except ImportError:
        raise InputError(
            f"reading {origin} needs {package}: install fastpac with its {kind.lower()} extra"
        ) from None
    except (FastpacError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"cannot read {origin} as {kind}: {error}") from None


def _read_parquet(origin: str, data: bytes) -> Table:
    import pandas as pd

    with _parsing(origin, "Parquet", "pyarrow"):
        from pyarrow import parquet

        size = parquet.read_metadata(io.BytesIO(data))
        if size.num_rows * size.num_columns > MAX_CELLS:
            raise InputError(f"{origin} holds more than the limit of {MAX_CELLS:,} cells")
        frame = interruptibly(lambda: pd.read_parquet(io.BytesIO(data)))
    return _from_frame(origin, frame)


def _read_workbook(
    origin: str, data: bytes, finders: Sequence[HeaderFinder], expected: str, verbatim: bool
) -> Table:
    """The first sheet that has a table. It is read as text, since it too may have titles."""
    import pandas as pd

    with _parsing(origin, "xlsx", "openpyxl"), warnings.catch_warnings(action="ignore"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        if "xl/workbook.xml" not in archive.namelist():
            raise _unknown_format(origin)
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise _too_large(origin)
        options = {"header": None, "dtype": object, "na_filter": False, "engine": "openpyxl"}
        sheets = pd.read_excel(io.BytesIO(data), sheet_name=None, **options)
    filled = [name for name, sheet in sheets.items() if not sheet.empty]
    for name in filled:
        text = sheets[name].to_csv(header=False, index=False, lineterminator="\r\n").encode()
        if table := read_text(origin, text, finders, verbatim=verbatim, separators=","):
            if others := [other for other in filled if other != name]:
                table.notices.append(
                    f"read the sheet {checks.brief(name)}, and passed over {listing(others)}; "
                    "to read another, move it to the front"
                )
            return table
    raise InputError(f"{origin}: found no sheet with a header with {expected}")


def _from_frame(
    origin: str, frame: "pd.DataFrame", rows: NDArray[np.generic] | None = None
) -> Table:
    """Nested objects become dotted columns. An index that is more than row numbers comes first."""
    index = frame.index
    levels = [
        ("" if name is None else name, _cells(index.get_level_values(level)))
        for level, name in enumerate(index.names)
        if (index.dtype.kind not in "iu" if name is None else name not in frame.columns)
    ]
    named, nested = list(levels), set()
    for name, column in frame.items():
        for path, cells, has_members in _flattened(name, _cells(column), _MAX_DEPTH):
            named.append((path, cells))
            nested.update([path] * has_members)
    if rows is None:
        rows = index.to_numpy()
    names, columns = [name for name, _ in named], [cells for _, cells in named]
    return Table(
        origin, names, columns, rows, n_index=len(levels), nested=frozenset(nested)
    ).tidied()


def _from_json_lines(origin: str, text: str) -> Table | None:
    """None unless the first line is a whole JSON value."""
    records, rows = [], []
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                records.append(json.loads(line))
            except (ValueError, RecursionError) as error:
                if not records:
                    return None
                problem = getattr(error, "msg", error)
                raise InputError(f"{origin}: line {number} is not JSON: {problem}") from None
            if not isinstance(records[-1], dict):
                raise InputError(f"{origin}: line {number} is not a JSON object")
            rows.append(number)
    return _from_records(origin, records, np.array(rows))


def _from_json_document(origin: str, text: str) -> Table | None:
    """An array of objects, alone or where promptfoo keeps its results. Otherwise None."""
    try:
        records = json.loads(text)
    except (ValueError, RecursionError) as error:
        if not re.match(r"\s*\[\s*\{", text):
            return None
        raise InputError(f"{origin} is not JSON: {error}") from None
    while isinstance(records, dict) and "results" in records:
        records = records["results"]
    if not (records and isinstance(records, list) and all(isinstance(r, dict) for r in records)):
        return None
    return _from_records(origin, records, np.arange(1, len(records) + 1))


def _from_records(
    origin: str, records: list[dict[str, object]], rows: NDArray[np.generic]
) -> Table:
    if (frame := _frame_of(records)) is None:
        raise InputError(f"{origin}: its records and keys make more than {MAX_CELLS:,} cells")
    return _from_frame(origin, frame, rows)


def _frame_of(records: Sequence[dict[str, object]], most: int = MAX_CELLS) -> "pd.DataFrame | None":
    import pandas as pd

    if len(records) * len(set().union(*records)) > most:
        return None
    return pd.DataFrame(records, dtype=object)


def _cells(column: "pd.Series | pd.Index") -> Cells:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy()
    cells = np.array(column.astype(object), object)
    cells[np.asarray(column.isna())] = None
    return cells


def _flattened(name: object, cells: Cells, depth: int) -> Iterator[tuple[object, Cells, bool]]:
    members, filled = None, (cell for cell in cells if cell is not None)
    if depth and cells.dtype == object and isinstance(next(filled, None), dict):
        records = [cell if isinstance(cell, dict) else {} for cell in cells]
        # Objects whose keys differ from row to row are not columns, and would fill the memory.
        members = _frame_of(records, 10**6 + 20 * sum(map(len, records)))
    yield name, cells, members is not None and not members.empty
    if members is not None:
        for member, column in members.items():
            yield from _flattened(f"{name}.{member}", _cells(column), depth - 1)
