"""A finished table of scores, as a job for `select_best`."""

from typing import Any

import numpy as np

from fastpac.bandits.scores import read_columns
from fastpac.core import seeds


def replay_of(path: Any, bounds: tuple[float, float], seed: int) -> tuple[dict[str, Any], int]:
    """The candidates, evaluate and items; and the number of scores in the table.

    Unless every candidate has one score for each item, scores are drawn with replacement.
    """
    columns, aligned = read_columns(path, bounds)
    job: dict[str, Any] = {"candidates": columns}
    if aligned:
        job |= {"items": range(len(next(iter(columns.values())))), "evaluate": np.ndarray.item}
    else:
        rng = seeds.generator(seed, 0, seeds.SIMULATOR)
        job["evaluate"] = lambda scores: scores[rng.integers(len(scores))]
    return job, sum(map(len, columns.values()))
