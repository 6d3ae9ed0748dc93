"""What the runs of a cell leave behind."""

import platform
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from fastpac.core.progress import Progress
from fastpac.sweeps.cells import Cell
from fastpac.version import __version__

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


def run_cell(cell: Cell, threads: int, bar: Progress | None = None) -> Outcome:
    study = cell.prepare().run(threads, bar or Progress.silent())
    return Outcome(study._by_run(), study.epsilon, study.seconds, VERSIONS)
