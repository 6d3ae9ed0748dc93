"""From the runs of a cell to its measures, and from the measures of instances to their mean."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.experiments.study import exact_interval
from fastpac.experiments.sweeps.cells import Cell
from fastpac.experiments.sweeps.outcome import Outcome
from fastpac.experiments.sweeps.theory_columns import TheoryColumns
from fastpac.learners.learner import Learner
from fastpac.plot.columns import BANDED, BOUNDS, VERSIONED

Row = dict[str, Any]
ByRun = dict[str, NDArray[Any]]

_BAND = (0.05, 0.95)


def looks_at(cell: Cell, outcome: Outcome, theory: TheoryColumns) -> list[tuple[Row, ByRun]]:
    """The runs at each checkpoint; without checkpoints, at their end."""
    by_run = dict(outcome.by_run)
    if outcome.checkpoints is None:
        if "total_reward" in by_run:
            steps, total = by_run["samples"], by_run["total_reward"]
            if "later_reward" in by_run and not np.isnan(by_run["later_reward"]).any():
                steps, total = (
                    np.full(len(total), float(cell.options["max_samples"])),
                    total + by_run["later_reward"],
                )
            by_run["reward"] = total / np.maximum(steps, 1)
            if (gain := theory.gain(cell.problem)) is not None:
                by_run["regret"] = gain * steps - total
        means = cell.options.get("means", getattr(cell.problem, "means", None))
        if "arm" in by_run and means is not None:
            by_run["simple_regret"] = np.max(means) - np.take(means, by_run["arm"])
        return [({}, by_run)]
    looks = []
    for place, budget in enumerate(outcome.checkpoints):
        seen = {name: values[:, place] for name, values in outcome.by_checkpoint.items()}
        if "total_reward" in seen:
            seen["reward"] = seen["total_reward"] / budget
        seen["samples"] = np.minimum(by_run["samples"], budget)
        has_ended = by_run["samples"] <= budget
        # A learner's certificate is worked out only at its end.
        if has_ended.all() or not isinstance(cell.algorithm, Learner):
            seen["certified"] = by_run["certified"] & has_ended
        looks.append(({"checkpoint": budget}, seen))
    return looks


def measure(by_run: ByRun) -> Row:
    runs = len(by_run["samples"])
    row: Row = {}
    if "certified" in by_run:
        row["certified_rate"] = np.count_nonzero(by_run["certified"]) / runs
    if "failed" in by_run:
        failures = int(np.count_nonzero(by_run["failed"]))
        rate = row["failure_rate"] = failures / runs
        row["failure_rate_low"], row["failure_rate_high"] = exact_interval(failures, runs)
        row["failure_rate_se"] = math.sqrt(rate * (1 - rate) / (runs - 1)) if runs > 1 else None
    for name in BANDED:
        if name in by_run:
            row |= _spread(name, by_run[name].astype(float))
    return row


def _spread(name: str, values: NDArray[np.float64]) -> Row:
    values.sort()
    if math.isnan(values[-1]):
        return {}
    size, mean, error = len(values), values[0], 0.0
    low, high = (values[max(0, math.ceil(share * size) - 1)] for share in _BAND)
    if values[0] != values[-1]:
        mean = values.sum() / size
        error = (
            math.nan
            if math.isinf(mean)
            else np.linalg.norm(values - mean) / math.sqrt(size * (size - 1))
        )
    found = {name: mean, f"{name}_low": low, f"{name}_high": high, f"{name}_se": error}
    return {key: float(value) for key, value in found.items() if size > 1 or key != f"{name}_se"}


def across_instances(rows: list[Row]) -> Row:
    """Each instance's mean counts as one observation. Those that failed are left out."""
    made = [row for row in rows if "exception" not in row]
    if len(rows) == 1 or not made:
        return rows[0] | {"instances": len(made)}
    merged: Row = made[0] | {"instances": len(made), "cell": None}
    merged["exception"] = next((row["exception"] for row in rows if "exception" in row), None)

    def values(name: str) -> NDArray[np.float64]:
        return np.array([row.get(name) for row in made], float)

    for name in BANDED:
        merged |= dict.fromkeys(f"{name}{end}" for end in ("", "_low", "_high", "_se"))
        merged |= _spread(name, values(name))
    if merged["failure_rate"] is not None:  # instances that agree do not make the rate sure
        runs = int(values("runs").sum())
        low, high = exact_interval(round(merged["failure_rate"] * runs), runs)
        merged["failure_rate_low"] = min(low, merged["failure_rate_low"])
        merged["failure_rate_high"] = max(high, merged["failure_rate_high"])
    for name in ("certified_rate", *BOUNDS):
        merged[name] = None if np.isnan(values(name)).any() else float(values(name).mean())
    if len({row["epsilon"] for row in made}) > 1:  # a learner's default follows the problem
        merged["epsilon"] = float(values("epsilon").mean())
    versions = {name: ", ".join(sorted({row[name] for row in made})) for name in VERSIONED}
    return merged | versions | {"seconds": float(values("seconds").sum())}
