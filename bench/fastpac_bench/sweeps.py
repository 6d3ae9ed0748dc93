"""What a sweep adds to the `replicate` calls that it makes."""

import itertools
import tempfile
import weakref
from functools import partial
from typing import Any

import numpy as np

import fastpac as fp
from fastpac_bench.comparison import OURS, Comparison, Contest

_CALLS = "its replicate calls"
_ALGORITHMS: tuple[Any, ...] = (
    fp.Naive,
    fp.MedianElimination,
    fp.SuccessiveElimination,
    partial(fp.SuccessiveElimination, doubling=True),
)
_GRID = {"epsilon": [0.01, 0.02, 0.05, 0.1, 0.2], "delta": [0.001, 0.01, 0.05, 0.1, 0.2]}


def _contest(runs: int, quick: bool) -> Contest:
    arms = fp.BernoulliArms(np.linspace(0.3, 0.7, 20))
    study: dict[str, Any] = {
        "runs": min(runs, 100) if quick else runs,
        "seed": 0,
        "progress": False,
    }
    grid = _GRID | {"delta": [0.05]} if quick else _GRID
    scratch, folders = tempfile.TemporaryDirectory(), itertools.count()

    def ours() -> Any:
        return fp.sweep(_ALGORITHMS, arms, grid, out=f"{scratch.name}/{next(folders)}", **study)

    def calls() -> list[Any]:
        return [
            fp.replicate(make(epsilon=epsilon, delta=delta), arms, **study)
            for make, epsilon, delta in itertools.product(_ALGORITHMS, *grid.values())
        ]

    def agree(table: Any, studies: list[Any]) -> bool:
        return np.array_equal(table["samples"], [study.samples.mean() for study in studies])

    weakref.finalize(ours, scratch.cleanup)
    return Contest({OURS: ours, _CALLS: calls}, agree)


COMPARISONS = [
    Comparison(
        name,
        f"100 cells of {runs:,} runs on 20 arms, with their bounds, files and table",
        partial(_contest, runs),
        {_CALLS: 1 / 1.2},
        (OURS, _CALLS),
    )
    for name, runs in [("sweep-100-cells", 1000), ("sweep-100-tiny-cells", 10)]
]
