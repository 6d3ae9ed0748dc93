"""The page's plot. It is plain SVG, so that a page needs no plotting library."""

import html
import math

import numpy as np

from fastpac.core.arrays import Floats
from fastpac.evaluation.answer import Plotted
from fastpac.evaluation.formatting import short_name

_WIDTH, _ROW, _TOP, _BOTTOM, _RIGHT = 760, 24, 30, 46, 24
_LETTER, _LONGEST_NAME = 7.4, 34
"""In pixels, about; and in letters."""


def svg_of(plotted: Plotted) -> str:
    rows, line = plotted.rows, plotted.line
    names = [short_name(name, _LONGEST_NAME) for name in rows["candidate"]]
    lows, means, highs = (np.array(rows[name], float) for name in ("low", "mean", "high"))
    left, row = 24 + _LETTER * max(map(len, names)), _ROW * (1 + (len(names) == 1))
    right, foot = _WIDTH - _RIGHT, _TOP + row * len(names)
    ticks = _ticks(np.concatenate([lows, means, highs, [line[1]] if line else []]))

    def x(value: float) -> float:
        return round(float(np.interp(value, ticks[[0, -1]], [left, right])), 1)

    parts = []
    if line is not None:
        at = x(line[1])
        for zone, start, end in zip(plotted.zones, (left, at), (at, right), strict=False):
            parts.append(_tag("rect", zone, x=start, y=_TOP, width=end - start, height=foot - _TOP))
            parts.append(_tag("text", "middle faint", zone, x=(start + end) / 2, y=_TOP + 14))
        parts.append(_tag("line", "limit", x1=at, x2=at, y1=_TOP - 6, y2=foot))
        side = "end" if at > (left + 2 * right) / 3 else "middle"
        parts.append(_tag("text", side, f"{line[0]}: {line[1] + 0.0:.6g}", x=at, y=_TOP - 12))
    for tick in ticks:
        parts.append(_tag("line", "grid", x1=x(tick), x2=x(tick), y1=_TOP, y2=foot))
        parts.append(_tag("text", "middle faint", f"{tick + 0.0:.12g}", x=x(tick), y=foot + 16))
    standings = rows.get("standing", [""] * len(names))
    for place, (name, standing) in enumerate(zip(names, standings, strict=True)):
        y = _TOP + row * (place + 1) - _ROW / 2 - 4 * (len(names) == 1)
        kind = "chosen" if standing in ("leader", "chosen", "leading") else "other"
        parts.append(_tag("text", "end", name, x=left - 10, y=y + 4))
        dashed = " endless" * (math.isinf(lows[place]) or math.isinf(highs[place]))
        parts.append(_tag("line", kind + dashed, x1=x(lows[place]), x2=x(highs[place]), y1=y, y2=y))
        if math.isfinite(means[place]):
            parts.append(_tag("circle", kind, cx=x(means[place]), cy=y, r=3.5))
    parts.append(_tag("text", "middle", plotted.measure, x=(left + right) / 2, y=foot + 38))
    box, label = f"0 0 {_WIDTH} {foot + _BOTTOM}", html.escape(plotted.measure)
    return f'<svg viewBox="{box}" role="img" aria-label="{label}">{"".join(parts)}</svg>'


def _tag(name: str, kind: str, text: str = "", **places: float) -> str:
    where = "".join(f' {key}="{value:g}"' for key, value in places.items())
    return f'<{name} class="{kind}"{where}>{html.escape(text)}</{name}>'


def _ticks(values: Floats) -> Floats:
    """Round numbers from below all the finite values to above them, with room for a zone's name."""
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    room = 0.06 * max(high - low, 1e-9 * abs(high)) or 0.1
    power = 10.0 ** math.floor(math.log10(2.5 * room))
    step = next(each * power for each in (1, 2, 5, 10) if each * power >= 2.5 * room)
    return step * np.arange(math.floor((low - room) / step), math.ceil((high + room) / step) + 1.0)
