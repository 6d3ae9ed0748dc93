"""The plot of what a question proved."""

from typing import TYPE_CHECKING

import numpy as np

from fastpac.evaluation.answer import Answer
from fastpac.plot import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOURS = dict.fromkeys(("leader", "chosen", "leading"), "C1")
_COLOURS |= dict.fromkeys(("out", "ruled out", "too weak"), "0.55")
_ZONES = {"passes": "C2", "fails": "C3"}


def intervals(result: Answer, *, ax: "Axes | None" = None) -> "Axes":
    """Each candidate's mean within its interval; for a comparison, why it passed or failed.

    Examples
    --------
    >>> job = fp.Evaluation([2, 3, 5], lambda divisor, n: n % divisor == 0, items=range(300))
    >>> fp.plot.intervals(job.leaderboard(0.05)).get_xlabel()
    'mean score on these items'
    """
    canvas.require("result", result, Answer, "a question of an Evaluation")
    ax, (rows, measure, line, zones, caption) = canvas.axes(ax), result._plotted()
    places, standings = np.arange(len(rows["mean"])), np.array(rows.get("standing", [""]))
    lows, means, highs = (np.array(rows[name]) for name in ("low", "mean", "high"))
    for standing in dict.fromkeys(standings.tolist()):
        own = np.broadcast_to(standings == standing, places.shape)
        colour = _COLOURS.get(standing, "0.3" if standing.endswith("better") else "C0")
        ax.hlines(places[own], lows[own], highs[own], colour)
        ax.plot(means[own], places[own], "o", color=colour, markersize=4, label=standing)
    if line is not None:
        ax.axvline(line[1], color=canvas.THEORY, linestyle="--", label=line[0])
        ax.margins(x=0.2 if zones else 0.05)
        left, right = ax.set_xlim(ax.get_xlim())
        for zone, ends in zip(zones, ((left, line[1]), (line[1], right)), strict=False):
            ax.axvspan(*ends, color=_ZONES[zone], alpha=0.12, linewidth=0)
            ax.text(sum(ends) / 2, 0.9, zone, ha="center", transform=ax.get_xaxis_transform())
    size = "small" if len(places) <= 20 else "x-small"
    ax.set_yticks(places, canvas.names(rows["candidate"]), fontsize=size)
    ax.set_ylim(len(places) - 0.3, -0.7)
    risk = result._gap_risk if zones else result.delta
    wrong = f"chance that any interval is wrong: at most {risk:g}" * (not result.exact_from)
    canvas.remark(ax, caption, wrong)
    return canvas.finish(ax, canvas.text(measure, 100), "", crowded=True)
