"""What the runs of a cell leave behind."""

import platform
from dataclasses import dataclass, field
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from fastpac.core.progress import Progress
from fastpac.experiments.study import Study, columns_by_run
from fastpac.experiments.sweeps.cells import Cell
from fastpac.plot.columns import VERSIONED
from fastpac.version import __version__

CELL_FAULTS = (Exception, SystemExit)
"""What ends one cell, and not the sweep."""

VERSIONS = dict(
    zip(
        VERSIONED,
        (__version__, numba.__version__, np.__version__, platform.python_version()),
        strict=True,
    )
)


@dataclass(frozen=True)
class Outcome:
    by_run: dict[str, NDArray[Any]]
    epsilon: float
    seconds: float
    versions: dict[str, str]
    """Of the machine that made the runs."""
    checkpoints: list[int] | None = None
    by_checkpoint: dict[str, NDArray[Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, study: Study) -> "Outcome":
        checkpoints = None if study.checkpoints is None else study.checkpoints.tolist()
        about = study.epsilon, study.seconds, VERSIONS
        return cls(columns_by_run(study), *about, checkpoints, study.by_checkpoint)


def run_cell(cell: Cell, threads: int) -> Outcome:
    return Outcome.of(cell.new_batch().run(cell.prepared.useful(threads), Progress.silent()))
