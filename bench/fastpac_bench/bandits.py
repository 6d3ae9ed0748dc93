"""The bandit benchmarks."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import fastpac as fp
from fastpac_bench import bandit_baselines as baselines
from fastpac_bench.bandit_baselines import Means, Runs
from fastpac_bench.comparison import ONE_THREAD, OURS, Comparison, Contest, against_one_thread

_DELTA, _SINGLE_PULLS = 0.05, "compiled single pulls"


def _median_study(runs: int, workers: int | None = None) -> Callable[[], Any]:
    arms = fp.BernoulliArms(np.random.default_rng(0).uniform(0.1, 0.9, 1000))
    algorithm = fp.MedianElimination(epsilon=0.1, delta=_DELTA)
    return partial(fp.replicate, algorithm, arms, runs, seed=0, workers=workers, progress=False)


def _median(quick: bool) -> Contest:
    runs = 300 if quick else 2000
    ours: Any = _median_study(runs)
    means = ours.args[1].means

    def agree(study: Any, other: Runs) -> bool:
        same_quality = abs(means[study.arms].mean() - means[other[0]].mean()) < 1e-3
        return bool(np.array_equal(study.samples, other[1]) and same_quality)

    numpy = partial(baselines.numpy_median_elimination, means, 0.1, _DELTA, runs)
    return Contest(
        {OURS: ours, ONE_THREAD: _median_study(runs, 1), "NumPy across runs": numpy}, agree
    )


def _successive(means: Means, name: str, baseline: Callable[..., Runs], runs: int) -> Contest:
    """Per run on one thread, with fastpac called once for each run."""
    arms, algorithm, our_runs = fp.BernoulliArms(means), fp.SuccessiveElimination(delta=_DELTA), 100

    def ours() -> list[fp.BanditResult]:
        return [algorithm.run(arms, seed=seed) for seed in range(our_runs)]

    def agree(results: list[fp.BanditResult], other: Runs) -> bool:
        pulls = np.array([result.samples for result in results])
        same_pulls = abs(other[1].mean() - pulls.mean()) < 4 * pulls.std() / np.sqrt(runs)
        return bool(same_pulls and {result.arm for result in results} == set(other[0]))

    contenders: dict[str, Callable[[], Any]] = {
        OURS: ours,
        name: partial(baseline, means, _DELTA, runs),
    }
    return Contest(contenders, agree, {OURS: our_runs, name: runs})


def _successive_mu1(quick: bool) -> Contest:
    means, baseline = np.array([0.5, 0.45, 0.43, 0.4]), baselines.numpy_successive_elimination
    return _successive(means, "NumPy by rounds", baseline, 1 if quick else 4)


def _successive_close(quick: bool) -> Contest:
    means = np.array([0.5, 0.497 if quick else 0.499, 0.49, 0.48])
    baseline = baselines.compiled_successive_elimination
    return _successive(means, _SINGLE_PULLS, baseline, 1 if quick else 3)


def _successive_many(quick: bool) -> Contest:
    """Per pull, since the pulls of a run depend on its luck with the best arm."""
    means = np.append(np.random.default_rng(0).uniform(0.1, 0.6, 3000 if quick else 10**6 - 1), 0.9)
    algorithm, arms = fp.SuccessiveElimination(epsilon=0.2, delta=_DELTA), fp.BernoulliArms(means)
    ours = partial(fp.replicate, algorithm, arms, 1, seed=0, progress=False)
    theirs = partial(baselines.compiled_successive_elimination, means, _DELTA, 1, 0.2)

    def agree(study: Any, other: Runs) -> bool:
        return bool(study.arms[0] == other[0][0] and 0.7 < study.samples[0] / other[1][0] < 1.4)

    units = {OURS: int(ours().samples[0]), _SINGLE_PULLS: int(theirs()[1][0])}
    return Contest({OURS: ours, _SINGLE_PULLS: theirs}, agree, units)


def _betting(quick: bool) -> Contest:
    """Per pull, on one thread. The peer would take minutes to stop, so it gets a fixed number."""
    means, runs, peer_pulls = (
        np.linspace(0.6, 0.8, 50),
        3 if quick else 30,
        2000 if quick else 20_000,
    )
    algorithm, arms = fp.PairedBetting(epsilon=0.02), fp.BernoulliArms(means)
    ours = partial(fp.replicate, algorithm, arms, runs, seed=0, workers=1, progress=False)
    contenders: dict[str, Callable[[], Any]] = {OURS: ours}
    with contextlib.suppress(ImportError):
        contenders["best-arm's LUCB"] = baselines.best_arm_lucb(means, 0.02, _DELTA, peer_pulls)

    def is_right(study: Any) -> bool:
        return bool(study.certified.all() and means[study.arms].min() >= means.max() - 0.02)

    def agree(study: Any, pulls: Any) -> bool:
        """Ours found a good arm, and the peer, cut short, had begun to favour the better half."""
        return is_right(study) and bool(pulls[25:].sum() > pulls[:25].sum())

    units = {OURS: int(ours().samples.sum()), "best-arm's LUCB": peer_pulls}
    return Contest(contenders, agree, units, is_right=is_right)


def _threads(quick: bool) -> Contest:
    runs = 500 if quick else 5000
    return against_one_thread(_median_study(runs))


COMPARISONS = [
    Comparison(
        "median-1000-arms",
        "Median Elimination on 1,000 arms, 2,000 runs",
        _median,
        {"NumPy across runs": 8},
        (OURS,),
        target_on_one_thread=7,
    ),
    Comparison(
        "successive-mu1",
        "One run of Successive Elimination on means .5, .45, .43, .4",
        _successive_mu1,
        {"NumPy by rounds": 1000},
    ),
    Comparison(
        "successive-close-arms",
        "One run of Successive Elimination on means .5, .499, .49, .48",
        _successive_close,
        {_SINGLE_PULLS: 100},
    ),
    Comparison(
        "successive-million-arms",
        "A pull of Successive Elimination on 10⁶ arms, at epsilon .2",
        _successive_many,
        {_SINGLE_PULLS: 2},
    ),
    Comparison(
        "betting-per-pull",
        "A pull of PairedBetting on 50 arms",
        _betting,
        {"best-arm's LUCB": 1000},
    ),
    Comparison(
        "replicate-two-threads",
        "5,000 runs of Median Elimination",
        _threads,
        {"one thread": 1.7},
        threads=2,
    ),
]
