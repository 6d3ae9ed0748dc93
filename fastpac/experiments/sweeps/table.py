"""The table of a sweep: a row for each cell, or for each run."""

import math
import os
import re
import traceback
from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastpac.core.errors import InputError
from fastpac.core.records import plain
from fastpac.experiments.study import exact_interval
from fastpac.experiments.sweeps.cells import Cell
from fastpac.experiments.sweeps.outcome import VERSIONS, Outcome
from fastpac.experiments.sweeps.theory_columns import TheoryColumns
from fastpac.learners.certified import CertifiedLearner
from fastpac.learners.learner import Learner
from fastpac.learners.online import OnlineLearner
from fastpac.learners.task import task_of
from fastpac.plot.columns import BANDED, MEASURES

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]

SETTINGS = (
    "n_arms",
    "n_states",
    "n_actions",
    "gamma",
    "horizon",
    "epsilon",
    "delta",
    "max_samples",
)
ORIGINS = ("exception", "seed", *VERSIONS, "cell")
_BY_RUN = ("run", "arm", "value", "total_reward", "certified", "failed")
_MEASURED_ON = {
    **dict.fromkeys(("lower_bound", "theorem_5_bound"), frozenset({"arms"})),
    **dict.fromkeys(("reward", "regret"), frozenset({"trajectory"})),
    "error": frozenset({"trajectory", "simulator"}),
}
_BAND = (0.05, 0.95)


class Table:
    """Takes the cells' outcomes in any order, from any thread."""

    def __init__(self, cells: list[Cell], *, per_run: bool) -> None:
        self._cells, self._per_run = cells, per_run
        self._rows: dict[int, Row] = {}
        self._runs: dict[int, dict[str, NDArray[Any]]] = {}
        self._theory = TheoryColumns()
        self._parameters = list(dict.fromkeys(name for cell in cells for name in cell.parameters))
        for name in self._parameters:
            if name in ("algorithm", "problem", *MEASURES, *ORIGINS, *_BY_RUN):
                raise InputError(f"parameters.{name}: the table has a column of its own so named")
        self._words: dict[int, str] = {}
        self._uses = Counter[str]()
        self._about = [
            _describe(cell)
            | {name: self._as_value(value) for name, value in cell.parameters.items()}
            for cell in cells
        ]

    def _as_value(self, parameter: Any) -> Any:
        if parameter is None or isinstance(parameter, str | int | float):
            return parameter
        if id(parameter) not in self._words:
            word = getattr(parameter, "__name__", None) or str(plain(parameter))
            self._uses[word] += callable(parameter)  # lambdas share a name
            self._words[id(parameter)] = (
                word if self._uses[word] < 2 else f"{word} ({self._uses[word]})"
            )
        return self._words[id(parameter)]

    def values_of(self, column: str) -> set[Any]:
        """Those that are known before any cell runs."""
        return {about.get(column) for about in self._about} - {None}

    @property
    def varying(self) -> list[str]:
        return [name for name in self._parameters if len(self.values_of(name)) > 1]

    @property
    def expected_columns(self) -> list[str]:
        kinds = {_kind_of(cell.algorithm) for cell in self._cells}
        absent = [name for name in SETTINGS if name != "epsilon" and not self.values_of(name)]
        absent += [name for name, makers in _MEASURED_ON.items() if not kinds & makers]
        return [name for name in self._columns() if re.sub("_(low|high)$", "", name) not in absent]

    def _columns(self) -> list[str]:
        names = ("algorithm", "problem", *self._parameters, *SETTINGS, "runs", *MEASURES, *ORIGINS)
        return list(dict.fromkeys(names))

    def add(self, index: int, outcome: Outcome, name: str | None) -> None:
        cell, by_run = self._cells[index], dict(outcome.by_run)
        if "total_reward" in by_run:
            by_run["reward"] = by_run["total_reward"] / np.maximum(by_run["samples"], 1)
            if (gain := self._theory.gain(cell.problem)) is not None:
                by_run["regret"] = gain * by_run["samples"] - by_run["total_reward"]
        self._rows[index] = {
            **self._about[index],
            "epsilon": outcome.epsilon,
            **_measure(by_run),
            **self._theory.bounds(cell),
            "seconds": outcome.seconds,
            **outcome.versions,
            "cell": name,
        }
        if self._per_run:
            self._runs[index] = by_run

    def fail(self, index: int, error: BaseException) -> None:
        message = " ".join(f"{type(error).__name__}: {error}".split())
        if frames := traceback.extract_tb(error.__traceback__):
            message += f" ({os.path.basename(frames[-1].filename)}, line {frames[-1].lineno})"
        self._rows[index] = self._about[index] | {"exception": message}

    @property
    def failures(self) -> list[str]:
        rows = sorted(self._rows.items())
        return [f"{self._cells[i]}: {row['exception']}" for i, row in rows if "exception" in row]

    def __len__(self) -> int:
        return len(self._rows)

    def by_cell(self) -> "pd.DataFrame":
        """Without the columns in which no cell has a value."""
        import pandas as pd

        rows = [row for _, row in sorted(self._rows.copy().items())]
        columns = {name: [row.get(name) for row in rows] for name in self._columns()}
        return pd.DataFrame(
            {
                name: _column(values)
                for name, values in columns.items()
                if name == "exception" or any(value is not None for value in values)
            }
        )

    def by_run(self) -> "pd.DataFrame":
        import pandas as pd

        cells = self.by_cell().set_axis(sorted(self._rows))
        about = cells.drop(columns=["runs", *MEASURES, "exception"], errors="ignore")
        frames = {index: pd.DataFrame(self._runs[index]) for index in sorted(self._runs)}
        if not frames:
            return about.iloc[:0]
        runs = pd.concat(frames, names=[None, "run"]).reset_index("run")
        about = about.loc[runs.index].reset_index(drop=True)
        origins = [name for name in ORIGINS if name in about]
        parts = about.drop(columns=origins), runs.reset_index(drop=True), about[origins]
        return pd.concat(parts, axis=1)


def _describe(cell: Cell) -> Row:
    algorithm, problem = cell.algorithm, cell.problem
    row: Row = cell.labels | {"runs": cell.runs, "seed": cell.seed}
    row |= {"max_samples": cell.options.get("max_samples")}
    row |= {"epsilon": algorithm.epsilon, "delta": algorithm.delta}
    if isinstance(algorithm, Learner):
        sized = problem
        if not hasattr(problem, "n_states"):
            sized = task_of(problem, cell.options.get("reward_bounds")).layout
        row |= {"n_states": sized.n_states, "n_actions": sized.n_actions, "gamma": algorithm.gamma}
        effective = round(1 / (1 - algorithm.gamma), 6) if algorithm.gamma < 1 else None
        steps = algorithm.horizon if isinstance(algorithm, CertifiedLearner) else None
        row["horizon"] = steps or effective
    else:
        row["n_arms"] = problem.n_arms
    return row


def _kind_of(algorithm: Any) -> str:
    if isinstance(algorithm, OnlineLearner):
        return "trajectory"
    return "simulator" if isinstance(algorithm, Learner) else "arms"


def _measure(by_run: dict[str, NDArray[Any]]) -> Row:
    runs = len(by_run["samples"])
    row: Row = {"certified_rate": np.count_nonzero(by_run["certified"]) / runs}
    if "failed" in by_run:
        failures = int(np.count_nonzero(by_run["failed"]))
        row["failure_rate"] = failures / runs
        row["failure_rate_low"], row["failure_rate_high"] = exact_interval(failures, runs)
    for name in BANDED:
        if name in by_run:
            values = by_run[name].astype(float)
            values.sort()
            if not math.isnan(values[-1]):
                low, high = (values[max(0, math.ceil(share * runs) - 1)] for share in _BAND)
                mean = values[0] if values[0] == values[-1] else values.sum() / runs
                row |= {name: float(mean), f"{name}_low": float(low), f"{name}_high": float(high)}
    return row


def _column(values: list[Any]) -> Any:
    """Whole numbers stay whole where some cells lack them."""
    import pandas as pd

    present = [value for value in values if value is not None]
    whole = all(type(value) is int and abs(value) < 2**63 for value in present)
    return pd.array(values, "Int64") if whole and 0 < len(present) < len(values) else values
