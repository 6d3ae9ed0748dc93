"""What the runs of a cell leave behind."""

import platform
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from fastpac.core.progress import Progress
from fastpac.experiments.study import Study
from fastpac.sweeps.cells import Cell
from fastpac.version import __version__

CELL_FAULTS = (Exception, SystemExit)
"""What ends one cell, and not the sweep."""

VERSIONS = {
    "fastpac": __version__,
    "numba": numba.__version__,
    "numpy": np.__version__,
    "python": platform.python_version(),
}


@dataclass(frozen=True)
class Outcome:
    by_run: dict[str, NDArray[Any]]
    epsilon: float
    seconds: float
    versions: dict[str, str]
    """Of the machine that made the runs."""

    @classmethod
    def of(cls, study: Study) -> "Outcome":
        return cls(study._by_run(), study.epsilon, study.seconds, VERSIONS)


def run_cell(cell: Cell, threads: int) -> Outcome:
    return Outcome.of(cell.prepare().run(threads, Progress.silent()))
