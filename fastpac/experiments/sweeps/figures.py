"""The plots of a study: those that its file asks for, or else one for each swept parameter."""

import re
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


def plan(design: Design, table: Table) -> dict[str, dict[str, Any]]:
    """The arguments of each plot, by its file's name, checked before any cell runs."""
    asked = design.plots or [{"x": name} for name in table.varying or ["algorithm"]]
    plots: dict[str, dict[str, Any]] = {}
    for number, given in enumerate(asked, 1):
        with naming(design.origin), naming(f"plots, entry {number}"):
            arguments: dict[str, Any] = {"y": "samples"} | given
            name = arguments.pop("name", None)
            series.check_columns(table.expected_columns, **arguments)
            for column, wanted in arguments.get("where", {}).items():
                _check_filter(column, wanted, table.values_of(column))
            if name in plots:
                raise InputError(f"the name {name} is already taken")
        name = name or re.sub(r"\W", "-", f"{arguments['y']} by {arguments['x']}")
        plots[f"{name}-{number}" if name in plots else name] = arguments
    return plots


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
