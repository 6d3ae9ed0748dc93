"""The learning benchmarks."""

import math
from functools import partial
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

import fastpac as fp
from fastpac_bench.comparison import ONE_THREAD, OURS, Comparison, Contest, against_one_thread

_GAMMA, _EPSILON, _DELTA = 0.9, 0.1, 0.05
_BARE = "a bare compiled loop"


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


@numba.njit  # type: ignore[untyped-decorator]
def _step(state: int, action: int, rng: np.random.Generator) -> tuple[int, float]:
    return (state + 1) % 50 if rng.random() < 0.5 else state, 0.5 * action * (state == 3)


@numba.njit  # type: ignore[untyped-decorator]
def _bare_loop(count: int, rng: np.random.Generator) -> tuple[int, float]:
    reached, paid = 0, 0.0
    for sample in range(count):
        state, reward = _step(sample % 50, sample // 50 % 2, rng)
        reached, paid = reached + state, paid + reward
    return reached, paid


def _simulator(quick: bool) -> Contest:
    """After one phase from zero, a state's value is its best mean reward."""
    each, simulator = 1000 if quick else 100_000, fp.Simulator(_step, 50, 2, (0, 1))
    learner = fp.PhasedQ(gamma=0.95, phases=1, samples_per_pair=each)
    contenders: dict[str, Any] = {
        OURS: lambda: learner.run(simulator, seed=0, progress=False).values.sum(),
        _BARE: lambda: _bare_loop(100 * each, np.random.default_rng(0))[1] / each,
    }
    return Contest(contenders, math.isclose, dict.fromkeys(contenders, 100 * each))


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
        target_on_one_thread=7,
    ),
    Comparison(
        "learn-compiled-simulator",
        "A sample of a user's compiled simulator, in Phased Q-learning",
        _simulator,
        {_BARE: 0.25},
    ),
    Comparison(
        "replicate-r-max",
        "2,000 runs of R-max on RiverSwim, of 5,000 steps each",
        _r_max,
        {"one thread": 1.7},
        threads=2,
    ),
]
