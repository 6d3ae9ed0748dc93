"""Many independent runs, on all cores."""

import itertools
import time
from collections.abc import Iterator
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastpac.bandits.algorithm import BanditAlgorithm, require_algorithm
from fastpac.bandits.arms import checked_means, near_best, require_arms
from fastpac.bandits.simulation import Simulation
from fastpac.core import checks, seeds
from fastpac.core.errors import InputError
from fastpac.core.progress import Progress
from fastpac.core.workers import count_workers, share_out
from fastpac.experiments.judge import Judge, model_behind
from fastpac.experiments.study import BanditStudy, LearningStudy, Study
from fastpac.learning.learner import Job, Learner
from fastpac_kernels.bandits.board import FINISHED, LOW_BITS

MAX_RUNS = 10**8


@overload
def replicate(
    algorithm: BanditAlgorithm, problem: Any, runs: int, **options: Any
) -> BanditStudy: ...
@overload
def replicate(algorithm: Learner, problem: Any, runs: int, **options: Any) -> LearningStudy: ...
def replicate(  # type: ignore[misc]
    algorithm: BanditAlgorithm | Learner,
    problem: Any,
    runs: int,
    *,
    seed: seeds.Seed = None,
    max_samples: int | None = None,
    workers: int | None = None,
    means: ArrayLike | None = None,
    reward_bounds: tuple[float, float] | None = None,
    progress: bool = True,
) -> Study:
    """Run a bandit algorithm or a learner many times and count how often it fails.

    Run i depends on the seed and i alone, so the number of threads changes nothing, and run 0 is
    `algorithm.run(problem, seed=seed)`. A learner on an MDP is judged against `solve`, where its
    guarantee holds.

    Parameters
    ----------
    max_samples
        The budget of each run.
    workers
        Threads. By default all cores; but one where the algorithm or the arms are plain Python,
        which threads would not speed up.
    means
        The true means by which to judge callable arms.
    reward_bounds
        For a learner on an environment without a table. Runs on an environment take turns.
    progress
        Show a bar on standard error, if that is a terminal.

    Examples
    --------
    >>> arms = fp.BernoulliArms([0.5, 0.45, 0.43, 0.4])
    >>> study = fp.replicate(fp.Naive(epsilon=0.01), arms, runs=1000, seed=0)
    >>> study.failure_rate, round(study.failure_interval[1], 4)
    (0.0, 0.0037)
    """
    runs, threads = checks.whole("runs", runs, most=MAX_RUNS), count_workers(workers)
    if isinstance(algorithm, Learner):
        if means is not None:
            raise InputError("means is for callable arms, not for a learner")
        job = algorithm._job(problem, checks.budget(max_samples), reward_bounds)
        threads = 1 if job.shares_state or (workers is None and job.holds_the_gil) else threads
        with Progress(type(algorithm).__name__, runs, enabled=progress) as bar:
            return _replicate_learner(
                algorithm, problem, job, runs, seeds.resolve(seed), threads, bar
            )

    if reward_bounds is not None:
        raise InputError("reward_bounds is for a learner; arms have their own bounds")
    algorithm, arms = require_algorithm(algorithm), require_arms(problem)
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
        values=setup.scale.restore(outcomes.value),
        samples=_join_counts(outcomes.samples_high, outcomes.samples_low),
        certified=(outcomes.outcome == FINISHED) & setup.proved,
        failed=None if truth is None else ~near_best(truth, setup.epsilon)[outcomes.arm],
        epsilon=setup.epsilon,
        delta=setup.delta,
        seed=setup.seed,
        seconds=time.perf_counter() - started,
    )


def _replicate_learner(
    learner: Learner, problem: Any, job: Job, runs: int, seed: int, threads: int, bar: Progress
) -> LearningStudy:
    started = time.perf_counter()
    model = model_behind(problem)
    judge = None if model is None else Judge(model, learner.gamma)
    samples, certified, errors = [0] * runs, np.zeros(runs, bool), np.full(runs, np.nan)
    epsilons = set()

    def work(chunks: Iterator[range]) -> None:
        for run in itertools.chain.from_iterable(chunks):
            result = job.make(seed, run, Progress("", None, enabled=False), False)
            samples[run], certified[run] = result.samples, result.certified
            epsilons.add(result.epsilon)
            if judge is not None:
                errors[run] = judge.error(result)
            bar.advance(1)

    share_out(work, runs, threads)
    (epsilon,) = epsilons
    return LearningStudy(
        errors=errors,
        samples=np.array(samples, np.int64 if max(samples) < 2**63 else object),
        certified=certified,
        failed=None if judge is None else errors > epsilon,
        epsilon=epsilon,
        delta=learner.delta,
        seed=seed,
        seconds=time.perf_counter() - started,
    )


def _join_counts(high: NDArray[np.int64], low: NDArray[np.int64]) -> NDArray[Any]:
    dtype = np.int64 if high.max() < 2 ** (63 - LOW_BITS) else object
    return (high.astype(dtype) << LOW_BITS) + low.astype(dtype)
