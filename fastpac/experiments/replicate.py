"""Many independent runs, on all cores."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastpac.bandits.algorithm import BanditAlgorithm, require_algorithm
from fastpac.bandits.arms import Arms, checked_means, near_best, require_arms
from fastpac.bandits.simulation import Simulation
from fastpac.core import checks, seeds
from fastpac.core.errors import InputError
from fastpac.core.progress import Progress
from fastpac.core.workers import count_workers, share_out
from fastpac.experiments.study import BanditStudy
from fastpac_kernels.bandits.board import FINISHED, LOW_BITS

MAX_RUNS = 10**8


def replicate(
    algorithm: BanditAlgorithm,
    problem: Arms,
    runs: int,
    *,
    seed: seeds.Seed = None,
    max_samples: int | None = None,
    workers: int | None = None,
    means: ArrayLike | None = None,
    progress: bool = True,
) -> BanditStudy:
    """Run an algorithm many times and count how often it fails.

    Run i depends on the seed and i alone, so the number of threads changes nothing, and run 0 is
    `algorithm.run(problem, seed=seed)`.

    Parameters
    ----------
    max_samples
        The budget of each run.
    workers
        Threads. By default all cores; but one where the algorithm or the arms are plain Python,
        which threads would not speed up.
    means
        The true means by which to judge callable arms.
    progress
        Show a bar on standard error, if that is a terminal.

    Examples
    --------
    >>> arms = fp.BernoulliArms([0.5, 0.45, 0.43, 0.4])
    >>> study = fp.replicate(fp.Naive(epsilon=0.01), arms, runs=1000, seed=0)
    >>> study.failure_rate, round(study.failure_interval[1], 4)
    (0.0, 0.0037)
    """
    algorithm, arms = require_algorithm(algorithm), require_arms(problem)
    runs = checks.whole("runs", runs, most=MAX_RUNS)
    threads = count_workers(workers)
    truth = arms.means if means is None else checked_means(means, arms.n_arms)
    if means is not None and arms.means is not None and not np.array_equal(means, arms.means):
        raise InputError("means is for arms whose means are unknown; these have different ones")
    setup = algorithm._setup(arms._scale, truth, seed, max_samples)
    simulation = Simulation(setup, arms, runs)
    if workers is None and simulation.holds_the_gil:
        threads = 1

    started = time.perf_counter()
    with Progress(type(algorithm).__name__, runs, enabled=progress) as bar:

        def work(chunks: Iterator[range]) -> None:
            simulation.make(chunks, bar.advance)

        share_out(work, runs, threads)
    outcomes = simulation.outcomes
    return BanditStudy(
        arms=outcomes.arm,
        values=setup.scale.low + setup.scale.width * outcomes.value,
        samples=_join_counts(outcomes.samples_high, outcomes.samples_low),
        certified=(outcomes.outcome == FINISHED) & setup.proved,
        failed=None if truth is None else ~near_best(truth, setup.epsilon)[outcomes.arm],
        epsilon=setup.epsilon,
        delta=setup.delta,
        seed=setup.seed,
        seconds=time.perf_counter() - started,
    )


def _join_counts(high: NDArray[np.int64], low: NDArray[np.int64]) -> NDArray[Any]:
    dtype = np.int64 if high.max() < 2 ** (63 - LOW_BITS) else object
    return (high.astype(dtype) << LOW_BITS) + low.astype(dtype)
