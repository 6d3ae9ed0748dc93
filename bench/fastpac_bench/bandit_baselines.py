"""The bandit algorithms as a careful researcher would write them without fastpac."""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from fastpac_kernels.core.streams import next_word

Means = NDArray[np.float64]
Runs = tuple[NDArray[np.int64], NDArray[np.int64]]
"""The arm and the pulls of each run."""


def numpy_median_elimination(means: Means, epsilon: float, delta: float, runs: int) -> Runs:
    """All runs at once, with a binomial draw for each block."""
    rng = np.random.default_rng(0)
    arms = np.broadcast_to(np.arange(len(means)), (runs, len(means)))
    epsilon, delta, pulls = epsilon / 4, delta / 2, 0
    while (survivors := arms.shape[1]) > 1:
        count = math.ceil(4 * math.log(3 / delta) / epsilon**2)
        order = np.argpartition(rng.binomial(count, means[arms]), survivors // 2, axis=1)
        arms = np.take_along_axis(arms, order[:, survivors // 2 :], axis=1)
        epsilon, delta, pulls = 0.75 * epsilon, delta / 2, pulls + survivors * count
    return arms[:, 0], np.full(runs, pulls)


def numpy_successive_elimination(means: Means, delta: float, runs: int) -> Runs:
    """One vectorised round at a time."""
    rng = np.random.default_rng(0)
    winners, pulls = np.zeros(runs, np.int64), np.zeros(runs, np.int64)
    log_scale = math.log(3.3 * len(means) / delta)
    for run in range(runs):
        arms, chances, totals = np.arange(len(means)), means, np.zeros(len(means))
        rounds = used = 0
        while len(arms) > 1:
            rounds += 1
            used += len(arms)
            totals += rng.random(len(arms)) < chances
            floor = totals.max() - 2 * math.sqrt(rounds * (log_scale + 2 * math.log(rounds)))
            if totals.min() <= floor:
                keep = totals > floor
                arms, chances, totals = arms[keep], chances[keep], totals[keep]
        winners[run], pulls[run] = arms[0], used
    return winners, pulls


@numba.njit(error_model="numpy")  # type: ignore[untyped-decorator]
def _one_pull_a_round(
    means: Means, log_scale: float, horizon: float, stream: NDArray[np.uint64]
) -> tuple[int, int]:
    size = len(means)
    arms, totals = np.arange(size), np.zeros(size, np.int64)
    cuts, state = (means * 2.0**64).astype(np.uint64), stream.copy()
    rounds = pulls = margin = 0
    while size > 1 and rounds < horizon:
        rounds += 1
        pulls += size
        top, bottom = 0, rounds
        for position in range(size):
            total = totals[position] + (next_word(state) < cuts[position])
            totals[position] = total
            top, bottom = max(top, total), min(bottom, total)
        # The margin only grows, so its logarithm is needed only when the old one is reached.
        if top - bottom >= margin:
            margin = math.ceil(2 * math.sqrt(rounds * (log_scale + 2 * math.log(rounds))))
            kept = 0
            for position in range(size):
                if top - totals[position] < margin:
                    arms[kept], totals[kept] = arms[position], totals[position]
                    cuts[kept] = cuts[position]
                    kept += 1
            size = kept
    return arms[totals[:size].argmax()], pulls


def compiled_successive_elimination(
    means: Means, delta: float, runs: int, epsilon: float = 0
) -> Runs:
    """One pull of each arm a round, on the same generator as fastpac and in integers."""
    streams = np.random.default_rng(0).integers(2**64, size=(runs, 4), dtype=np.uint64)
    events = len(means) * (2 if epsilon else 1)
    rule = (
        math.log(3.3 * events / delta),
        math.log(events / delta) / epsilon**2 if epsilon else math.inf,
    )
    winners, pulls = zip(*(_one_pull_a_round(means, *rule, row) for row in streams), strict=True)
    return np.array(winners), np.array(pulls)


def best_arm_lucb(means: Means, epsilon: float, delta: float, pulls: int) -> Callable[[], Any]:
    """The best-arm package's LUCB and stopping test, cut short. Returns each arm's pulls."""
    from best_arm.algorithms import LUCB1
    from best_arm.stopping_conditions import LUCBStoppingCondition

    test = LUCBStoppingCondition(epsilon)

    def should_stop(counts: Any, *others: Any) -> bool:
        return test.should_stop(counts, *others) or counts.sum() >= pulls

    def run() -> Any:
        rng = np.random.default_rng(0)
        arms = SimpleNamespace(
            num_arms=len(means), sample=lambda arm: float(rng.random() < means[arm])
        )
        return LUCB1(arms, delta, SimpleNamespace(should_stop=should_stop)).run()[1]

    return run
