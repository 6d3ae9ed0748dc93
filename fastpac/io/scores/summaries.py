"""Rows and columns of means or totals, which are neither candidates nor items."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_SUMMARIES = (
    *(np.nansum, np.nanmean, np.nanmax, np.nanmin, np.nanstd),
    lambda lines, axis: np.nanstd(lines, axis, ddof=1),
    lambda lines, axis: 100 * np.nanmean(lines, axis),
    np.nanmedian,
)
_COMPARED = 2000


def summarising(suspects: Sequence[int], lines: NDArray[np.float64]) -> list[int]:
    """Those of these lines of a matrix that sum up the unsuspected ones, to two decimals."""
    if not suspects or len(lines) - len(suspects) < 2:
        return []
    lines = lines[:, :: 1 + lines.shape[1] // _COMPARED]
    others = np.delete(lines, suspects, axis=0)
    with warnings.catch_warnings(action="ignore"):  # of places where all cells are empty
        summaries = np.array([summary(others, 0) for summary in _SUMMARIES])
    return [
        line
        for line in suspects
        if (np.isclose(lines[line], summaries, 0.002, 0.0051) | np.isnan(lines[line]))
        .all(axis=1)
        .any()
    ]
