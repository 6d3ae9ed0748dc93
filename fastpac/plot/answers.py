"""The plot of what a question proved."""

from typing import TYPE_CHECKING

import numpy as np

from fastpac.evaluation.answer import Answer
from fastpac.plot import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS = 30
_COLOURS = dict.fromkeys(("leader", "chosen", "leading"), "C1")
_COLOURS |= dict.fromkeys(("out", "ruled out", "too weak"), "0.55")


def intervals(result: Answer, *, ax: "Axes | None" = None) -> "Axes":
    """Each candidate's mean within its interval; for a comparison, the difference and the margin.

    Examples
    --------
    >>> job = fp.Evaluation([2, 3, 5], lambda divisor, n: n % divisor == 0, items=range(300))
    >>> fp.plot.intervals(job.leaderboard(0.05)).get_xlabel()
    'mean score on these items'
    """
    canvas.require("result", result, Answer, "a question of an Evaluation")
    ax, where = (
        canvas.axes(ax),
        "on these items" if result.scope == "items" else "in the population",
    )
    # Of many, those around the last one chosen say most.
    n_arms, n_chosen = len(result.means), len(getattr(result, "chosen", ()))
    first = max(0, min(n_chosen - _MOST_ROWS // 2, n_arms - _MOST_ROWS))
    columns, lines = result._plotted()
    rows = {name: column[first : first + _MOST_ROWS] for name, column in columns.items()}
    measure = result._measure.format(*canvas.names(result.candidates[:2], 24), where=where)
    places, standings = np.arange(len(rows["mean"])), np.array(rows.get("standing", [""]))
    lows, means, highs = (np.array(rows[name]) for name in ("low", "mean", "high"))
    for standing in dict.fromkeys(standings.tolist()):
        own = np.broadcast_to(standings == standing, places.shape)
        colour = _COLOURS.get(standing, "0.3" if standing.endswith("better") else "C0")
        ax.hlines(places[own], lows[own], highs[own], colour)
        ax.plot(means[own], places[own], "o", color=colour, markersize=4, label=standing)
    for name, line in lines.items():
        ax.axvline(line, color=canvas.THEORY, linestyle="--", label=name)
    size = "small" if len(places) <= 20 else "x-small"
    ax.set_yticks(places, canvas.names(rows["candidate"]), fontsize=size)
    ax.set_ylim(len(places) - 0.3, -0.7)
    canvas.remark(
        ax,
        f"candidates {first + 1:,} to {first + _MOST_ROWS:,} of {n_arms:,}" * (n_arms > _MOST_ROWS),
        f"chance that any interval is wrong: at most {result.delta:g}" * (not result.exact_from),
    )
    return canvas.finish(ax, measure, "", crowded=True)
