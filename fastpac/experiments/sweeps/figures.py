"""The plots and tables that a study asks for. By default, a plot for each swept parameter."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from fastpac.core import checks
from fastpac.core.errors import InputError, naming
from fastpac.experiments.sweeps.study_file import Design
from fastpac.experiments.sweeps.table import Table
from fastpac.plot import canvas, curves, series

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Plot:
    arguments: dict[str, Any]
    """Those of `plot.sweep`, and a title."""
    page: canvas.Page
    formats: list[str]


def plan(design: Design, table: Table) -> dict[str, Plot]:
    """By their files' names, checked before any cell runs."""
    asked = design.plots or [_usual(name, table) for name in table.varying or ["algorithm"]]
    plots = {}
    for name, place, arguments in _named(design, table, "plots", asked):
        with naming(design.origin), naming(place):
            page = canvas.Page.checked(
                arguments.pop("size", None), arguments.pop("font_size", None)
            )
            formats = [
                checks.one_of("formats", each, canvas.FORMATS)
                for each in arguments.pop("formats", ["png"])
            ]
            curves.check_looks(**arguments)
        plots[name] = Plot(arguments, page, formats)
    return plots


def plan_tables(design: Design, table: Table) -> dict[str, dict[str, Any]]:
    """The arguments of `tabulate`, likewise."""
    return {
        name: arguments for name, _, arguments in _named(design, table, "tables", design.tables)
    }


def _usual(x: str, table: Table) -> dict[str, Any]:
    """Against a budget, the samples would say nothing."""
    if x not in ("checkpoint", "budget"):
        return {"x": x}
    return {"x": x, "y": "error" if "error" in table.expected_columns else "failure_rate"}


def _named(
    design: Design, table: Table, kind: str, asked: list[dict[str, Any]]
) -> Iterator[tuple[str, str, dict[str, Any]]]:
    names = set()
    for number, given in enumerate(asked, 1):
        with naming(design.origin), naming(place := f"{kind}, entry {number}"):
            arguments: dict[str, Any] = {"y": "samples"} | given
            name = arguments.pop("name", None)
            series.check_columns(table.expected_columns, **arguments)
            for column, wanted in arguments.get("where", {}).items():
                _check_filter(column, wanted, table.values_of(column))
            if name in names:
                raise InputError(f"the name {name} is already taken")
        if name is None:
            name = (
                re.sub(r"\W", "-", f"{arguments['y']} by {arguments['x']}")
                if "x" in given
                else "table"
            )
            name += f"-{number}" * (name in names)
        names.add(name)
        yield name, place, arguments


def _check_filter(column: str, wanted: Any, present: set[Any]) -> None:
    for value in wanted if isinstance(wanted, list) else [wanted]:
        if present and value not in list(present):
            listed = checks.brief(sorted(present, key=str))
            raise InputError(
                f"where: no cell has {column}={checks.brief(value)}; there are {listed}"
            )


def panel(table: "pd.DataFrame", arguments: dict[str, Any]) -> canvas.Panel:
    return partial(_draw, table, **arguments)


def _draw(table: "pd.DataFrame", *, ax: "Axes", title: str = "", **arguments: Any) -> None:
    curves.sweep(table, ax=ax, **arguments).set_title(canvas.text(title), fontsize="medium")
