"""Curves from the table of a sweep."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastpac.core.errors import InputError
from fastpac.plot import canvas
from fastpac.plot.series import (
    Floats,
    check_columns,
    kept,
    listed,
    numbers_of,
    places_of,
    split_lines,
)

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


MAX_LINES = 40

_THEORY = {
    "samples": ("upper_bound", "lower_bound"),
    "failure_rate": ("delta",),
    "error": ("epsilon",),
}
_WORDS = {
    "n_arms": "arms",
    "n_states": "states",
    "n_actions": "actions",
    "horizon": "horizon, 1 / (1 - gamma)",
    "m_known": "m_known",
    "error": "true error",
    "reward": "mean reward a step",
    "theorem_5_bound": "Theorem 5's bound",
}
_UNITS = {"n_arms": "arm", "n_states": "state", "n_actions": "action", "runs": "run"}
_MARKERS, _DASHES = "os^Dv", ("--", ":", "-.")
_LOGARITHMIC_FROM = 8


def sweep(
    table: "pd.DataFrame",
    x: str,
    y: str = "samples",
    *,
    per: str | None = None,
    curves: Sequence[str] | None = None,
    where: Mapping[str, Any] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Column `y` of a sweep against column `x`, with a line for each algorithm and problem.

    Bands hold the middle 90% of the runs or, for `failure_rate`, its exact 95% interval. A line
    that does not depend on `x` is level.

    Parameters
    ----------
    per
        A column to divide by, such as "n_arms".
    curves
        Columns to draw as the theory. By default the bounds for "samples", delta for
        "failure_rate" and epsilon for "error".
    where
        For some columns, the value or list of values to keep. Rows without a value there stay.

    Examples
    --------
    >>> table = fp.sweep("naive", fp.BernoulliArms([0.5, 0.4]), {"epsilon": [0.01, 0.1]}, seed=0)
    >>> fp.plot.sweep(table, "epsilon").get_yscale()
    'log'
    """
    import pandas as pd

    canvas.require("table", table, pd.DataFrame, "fp.sweep")
    if "run" in table or "algorithm" not in table or "problem" not in table:
        raise InputError("table must be a sweep's, with a row for each cell rather than each run")
    check_columns(table.columns, x=x, y=y, per=per, curves=curves, where=where)
    if curves is None:
        curves = [name for name in _THEORY.get(y, ()) if name in table]
    table = kept(table, where or {})
    measured = np.isfinite(numbers_of(table, y))
    if not measured.any():
        raise InputError(f"no cell has a value of {y} to draw")
    if not np.isfinite(numbers_of(table, y, per)[measured]).all():
        raise InputError(f"some cells have no {per} to divide by; leave them out with where")
    places, categories = places_of(table[x])
    series = split_lines(table.assign(_place=places), x, joined=categories is None)
    series = {name: rows for name, rows in series.items() if np.isfinite(numbers_of(rows, y)).any()}
    if len(series) > MAX_LINES:
        raise InputError(
            f"that would be {len(series):,} lines; keep at most {MAX_LINES} with where"
        )

    ax = canvas.axes(ax)
    if categories is not None:
        canvas.name_ticks(ax, categories)
        ax.set_xlim(-0.5, len(categories) - 0.5)
    else:
        # A lone cell at 0, as known gaps has for epsilon, becomes a level line.
        along = [rows["_place"] for rows in series.values() if rows["_place"].any()]
        _spread(ax.set_xscale, np.concatenate(along or [places]))
    for number, (label, rows) in enumerate(series.items()):
        style = {"color": f"C{number}", "marker": _MARKERS[(number + number // 10) % len(_MARKERS)]}
        shift = None if categories is None else 0.4 * (number - (len(series) - 1) / 2) / len(series)
        _draw_line(ax, rows, y, per, shift, label=label, **style)
    for name, dashes in zip(listed(curves), itertools.cycle(_DASHES)):
        _draw_theory(ax, list(series.values()), name, per, dashes, joined=categories is None)
    if y == "samples" and "certified_rate" in table and (table["certified_rate"] < 1).any():
        ax.plot(
            [], [], "o", color=canvas.THEORY, markerfacecolor="white", label="not all certified"
        )
    theory = np.ravel([numbers_of(table, name, per) for name in listed(curves)])
    if foot := _spread(ax.set_yscale, numbers_of(table, y, per), theory):
        ax.autoscale_view()
        ax.set_ylim(bottom=-foot / 5)
    measure = _words(y) if per is None else f"{_words(y)} per {_UNITS.get(per) or _words(per)}"
    return canvas.finish(ax, _words(x), measure, crowded=len(series) > 3)


def _words(column: str) -> str:
    return _WORDS.get(column) or canvas.text(column.replace("_", " "))


def _spread(set_scale: Callable[..., None], values: Floats, theory: Floats | None = None) -> float:
    """Make an axis logarithmic if it spans enough. Returns the room then kept for zeros, if any."""
    values = values[np.isfinite(values)]
    others = np.concatenate([values, [] if theory is None else theory[np.isfinite(theory)]])
    others = others[others != 0]
    if not (len(others) and 0 < _LOGARITHMIC_FROM * others.min() <= others.max()):
        return 0
    if values.all():
        set_scale("log")
        return 0
    foot = 10 ** np.floor(np.log10(others.min()))
    set_scale("symlog", linthresh=foot, linscale=0.5)
    return foot


def _placed(ax: "Axes", rows: "pd.DataFrame") -> NDArray[np.bool_]:
    places = rows["_place"].to_numpy()
    return places > 0 if ax.get_xscale() == "log" else np.isfinite(places)


def _draw_line(
    ax: "Axes",
    rows: "pd.DataFrame",
    y: str,
    per: str | None,
    shift: float | None,
    *,
    label: str,
    **style: Any,
) -> None:
    """With a `shift`, the places are categories, and points stand alone."""
    names = (y, f"{y}_low", f"{y}_high") if f"{y}_low" in rows else (y, y, y)
    heights = np.array([numbers_of(rows, name, per) for name in names])
    placed, colour, label = _placed(ax, rows), style["color"], canvas.text(label)
    for mean, low, high in heights.T[~placed & np.isfinite(heights[0])]:
        ax.axhline(mean, color=colour, label=None if placed.any() else label)
        ax.axhspan(low, high, color=colour, alpha=0.15, linewidth=0)
    if not placed.any():
        return
    places, (means, lows, highs) = (
        rows["_place"].to_numpy()[placed] + (shift or 0),
        heights[:, placed],
    )
    joined = shift is None and len(places) > 1
    ax.plot(places, means, linestyle="-" if joined else "", markersize=4, label=label, **style)
    if y == "samples" and "certified_rate" in rows:
        # A count that a budget has cut short must not pass for the price of a proof.
        short = numbers_of(rows, "certified_rate")[placed] < 1
        ax.scatter(
            places[short], means[short], s=30, facecolors="white", edgecolors=colour, zorder=3
        )
    if joined:
        ax.fill_between(places, lows, highs, color=colour, alpha=0.15, linewidth=0)
    else:
        ax.vlines(places, lows, highs, color=colour)


def _draw_theory(
    ax: "Axes",
    series: list["pd.DataFrame"],
    name: str,
    per: str | None,
    dashes: str,
    *,
    joined: bool,
) -> None:
    """A curve takes the colour of its line, unless several lines share it."""
    owners: dict[tuple[tuple[float, float], ...], list[int]] = {}
    for number, rows in enumerate(series):
        heights = numbers_of(rows, name, per)
        usable = _placed(ax, rows) & np.isfinite(heights) & (heights > 0)
        if usable.any():
            points = zip(rows["_place"][usable], heights[usable], strict=True)
            owners.setdefault(tuple(points), []).append(number)
    for curve, numbers in owners.items():
        colour = f"C{numbers[0]}" if len(numbers) == 1 < len(series) else canvas.THEORY
        if joined and len(curve) > 1:
            ax.plot(*zip(*curve, strict=True), dashes, color=colour, linewidth=1.2)
        else:
            for place, height in curve:
                reach = 0.0 if joined else 0.3
                ax.plot(
                    [place - reach, place + reach],
                    [height] * 2,
                    dashes,
                    marker="_" if joined else "",
                    color=colour,
                )
    if owners:
        ax.plot([], [], dashes, color=canvas.THEORY, linewidth=1.2, label=_words(name))
