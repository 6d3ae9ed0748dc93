"""From the table of a sweep to the rows of each line."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks
from fastpac.core.errors import InputError
from fastpac.plot import canvas
from fastpac.plot.columns import MEASURES, VERSIONED

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]

_NOT_SETTINGS = ("exception", "cell")
_DERIVED = ("n_arms", "n_states", "n_actions", "runs", "instances", *VERSIONED)


def check_columns(columns: Iterable[str], /, **arguments: Any) -> None:
    """That the arguments of `sweep` name only these columns."""
    columns = list(columns)
    for key in ("x", "y", "per", "curves", "where", "columns"):
        for name in listed(arguments.get(key)):
            if name not in columns:
                raise InputError(
                    f"{key}: no column {checks.brief(name)}; there are {', '.join(columns)}"
                )


def listed(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def kept(table: "pd.DataFrame", where: Mapping[str, Any]) -> "pd.DataFrame":
    for name, wanted in where.items():
        table = table[table[name].isin(listed(wanted)) | table[name].isna()]
    return table


def numbers_of(rows: "pd.DataFrame", column: str, per: str | None = None) -> Floats:
    try:
        numbers = rows[column].to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        raise InputError(f"the column {column} does not hold numbers") from None
    with np.errstate(divide="ignore", invalid="ignore"):
        return numbers if per is None else numbers / numbers_of(rows, per)


def places_of(column: "pd.Series") -> tuple[Floats, list[str] | None]:
    """Positions along the axis, and their names if they are not numbers."""
    if column.dtype.kind in "iuf" or all(type(each) in (int, float) for each in column.dropna()):
        return column.to_numpy(float, na_value=np.nan), None
    codes, names = column.factorize()
    return np.where(codes < 0, np.nan, codes), canvas.names(names)


def split_lines(table: "pd.DataFrame", x: str, *, joined: bool) -> dict[str, "pd.DataFrame"]:
    """Lines differ in every setting but those that move in step with x."""
    keys = [] if x == "algorithm" else ["algorithm"]
    if x != "problem" and table.groupby("problem")["_place"].nunique().max() > 1:
        keys.append("problem")
    settings = table.columns.drop([*keys, x, "_place", *MEASURES, *_NOT_SETTINGS], errors="ignore")
    for name in settings:
        distinct = table.drop_duplicates([*keys, name, "_place"])
        values = distinct.groupby(keys or np.zeros(len(distinct)), dropna=False)[name]
        counts = values.nunique(dropna=False)
        holds_for_a_stretch = ((counts > 1) & (counts < values.size())).any()
        shares_a_place = distinct.duplicated([*keys, "_place"]).any()
        if shares_a_place or (holds_for_a_stretch and joined and name not in _DERIVED):
            keys.append(name)
    if table.duplicated([*keys, "_place"]).any():
        raise InputError("the table has the same cell twice")
    varying = [name for name in keys if table[name].nunique(dropna=False) > 1] or keys[:1]
    groups = table.groupby(varying, sort=False, dropna=False) if varying else [((), table)]
    series = {}
    for _, rows in groups:
        words = [
            value if name in ("algorithm", "problem") else f"{name}={value}"
            for name, value in rows[varying].astype(object).iloc[0].dropna().items()
        ]
        label = ", ".join(map(str, words))
        series[label] = rows.sort_values("_place", kind="stable")
    return series
