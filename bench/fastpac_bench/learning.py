"""The learning benchmarks."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import fastpac as fp
from fastpac_bench.comparison import ONE_THREAD, OURS, Comparison, Contest, against_one_thread

_GAMMA, _EPSILON, _DELTA = 0.9, 0.1, 0.05


def numpy_phased_q(mdp: fp.MDP, runs: int) -> tuple[NDArray[np.int64], int]:
    """The monotone rule, with one multinomial call a phase for all runs and pairs."""
    matrix, rewards, rng = mdp.transitions, mdp.rewards, np.random.default_rng(0)
    chances, successors = (
        part.reshape(*rewards.shape, -1) for part in (matrix.data, matrix.indices)
    )
    ceiling, accuracy = rewards.max() / (1 - _GAMMA), _EPSILON * (1 - _GAMMA) / 4
    phases = math.ceil(math.log(4 * ceiling / _EPSILON) / -math.log(_GAMMA))
    count = math.ceil(ceiling**2 * math.log(2 * rewards.size * phases / _DELTA) / (2 * accuracy**2))
    values, policies = np.zeros((runs, mdp.n_states)), np.zeros((runs, mdp.n_states), np.int64)
    for _ in range(phases):
        hits = rng.multinomial(count, chances, size=(runs, *rewards.shape))
        backups = rewards + _GAMMA / count * np.einsum(
            "rsak,rsak->rsa", hits, values[:, successors]
        )
        cautious = backups.max(axis=2) - 2 * accuracy
        policies = np.where(cautious > values, backups.argmax(axis=2), policies)
        values = np.maximum(values, cautious)
    return policies, phases * count * rewards.size


def _phased_q(quick: bool) -> Contest:
    mdp, runs = fp.models.random_sparse(200, 4, 10), 4 if quick else 20
    learner = fp.PhasedQ(gamma=_GAMMA, epsilon=_EPSILON, delta=_DELTA)

    def agree(study: Any, other: tuple[NDArray[np.int64], int]) -> bool:
        optimum = fp.solve(mdp, _GAMMA).values
        loss = max((optimum - fp.evaluate(mdp, policy, _GAMMA)).max() for policy in other[0])
        return bool((study.samples == other[1]).all() and max(loss, study.errors.max()) < _EPSILON)

    ours = partial(fp.replicate, learner, mdp, runs, seed=0, progress=False)
    contenders: dict[str, Any] = {OURS: ours, ONE_THREAD: partial(ours, workers=1)}
    return Contest(contenders | {"NumPy multinomials": partial(numpy_phased_q, mdp, runs)}, agree)


def _r_max(quick: bool) -> Contest:
    job = fp.RMax(gamma=0.95), fp.models.river_swim(), 100 if quick else 2000
    return against_one_thread(partial(fp.replicate, *job, seed=0, max_samples=5000, progress=False))


COMPARISONS = [
    Comparison(
        "learn-phased-q",
        "20 runs on 200 states, 4 actions, 10 successors; gamma .9, epsilon .1",
        _phased_q,
        {"NumPy multinomials": 8},
        (OURS,),
    ),
    Comparison(
        "replicate-r-max",
        "2,000 runs of R-max on RiverSwim, of 5,000 steps each",
        _r_max,
        {"one thread": 1.7},
        threads=2,
    ),
]
