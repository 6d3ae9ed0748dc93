"""The planning benchmarks, against QuantEcon and mdpsolver where they are installed."""

import contextlib
import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import fastpac as fp
from fastpac_bench import planning_models
from fastpac_bench.comparison import ONE_THREAD, OURS, Comparison, Contest

_TOLERANCE = 1e-6
_QUANTECON, _MDPSOLVER = "QuantEcon at its best", "mdpsolver"
_MOST_POLICIES = 50
_SWEEP_COUNTS = (2, 5, 10, 20, 50, 100, 200, 500)


def _seconds(call: Callable[[], Any]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def quantecon_at_its_best(mdp: fp.MDP, gamma: float, quick: bool) -> Callable[[], Any]:
    """The fastest of its layouts and methods, found before the timing starts."""
    from quantecon.markov import DiscreteDP

    available, matrix = mdp.available, mdp.transitions
    rows = matrix[available.ravel()]
    problems = [DiscreteDP(mdp.rewards[available], rows, gamma, *np.nonzero(available))]
    if rows.nnz > 0.05 * rows.shape[0] * rows.shape[1]:
        dense = matrix.toarray().reshape(mdp.n_states, mdp.n_actions, -1)
        problems.append(DiscreteDP(np.where(available, mdp.rewards, -np.inf), dense, gamma))
    timed = []
    for problem in problems:
        solve = functools.partial(problem.solve, epsilon=_TOLERANCE, max_iter=10**6)
        solve("mpi", max_iter=1)  # compiles
        if mdp.n_states <= 1000:  # on the larger models an exact solve of each policy is far slower
            # Where actions tie, its policy iteration can go round for ever.
            call = functools.partial(solve, "pi", max_iter=_MOST_POLICIES)
            if call().num_iter < _MOST_POLICIES:
                timed.append((_seconds(call), call))
        least = np.inf
        for sweeps in _SWEEP_COUNTS[3:5] if quick else _SWEEP_COUNTS:
            timed.append((_seconds(call := functools.partial(solve, "mpi", k=sweeps)), call))
            if timed[-1][0] > 1.5 * (least := min(least, timed[-1][0])):
                break
    leaders = [call for _, call in sorted(timed, key=lambda entry: entry[0])[:2]]
    best = min(leaders, key=lambda call: min(_seconds(call) for _ in range(1 if quick else 2)))
    return lambda: best().v


def _mdpsolver(mdp: fp.MDP, gamma: float) -> tuple[Callable[[], Any], Callable[[], None]]:
    """Its solve, and the building of a fresh model: it would resume from its last answer."""
    import mdpsolver

    matrix, rewards = mdp.transitions, mdp.rewards
    pairs = np.arange(rewards.size).reshape(rewards.shape)
    usable = [row[mask] for row, mask in zip(pairs, mdp.available, strict=True)]

    def nested(entries: Any) -> list[Any]:
        flat, cuts = entries.tolist(), matrix.indptr.tolist()
        return [[flat[cuts[pair] : cuts[pair + 1]] for pair in row] for row in usable]

    given = {
        "rewards": [rewards.flat[row].tolist() for row in usable],
        "tranMatProbs": nested(matrix.data),
        "tranMatColumns": nested(matrix.indices),
    }
    current: list[Any] = []

    def build() -> None:
        current[:] = [mdpsolver.model()]
        current[0].mdp(discount=gamma, **given)

    def solve() -> Any:
        current[0].solve(tolerance=_TOLERANCE)
        return current[0]

    return solve, build


def _contest(build: Callable[[bool], fp.MDP], gamma: float, quick: bool) -> Contest:
    mdp = build(quick)
    contenders: dict[str, Callable[[], Any]] = {
        OURS: lambda: fp.solve(mdp, gamma).values,
        ONE_THREAD: lambda: fp.solve(mdp, gamma, workers=1).values,
    }
    setups = {}
    with contextlib.suppress(ImportError):
        contenders[_QUANTECON] = quantecon_at_its_best(mdp, gamma, quick)
    with contextlib.suppress(ImportError):
        contenders[_MDPSOLVER], setups[_MDPSOLVER] = _mdpsolver(mdp, gamma)

    def agree(ours: Any, theirs: Any) -> bool:
        values = theirs.getValueVector() if hasattr(theirs, "getValueVector") else theirs
        return bool(abs(ours - values).max() <= 2 * _TOLERANCE)

    def is_right(values: Any) -> bool:
        later = (mdp.transitions @ values).reshape(mdp.rewards.shape)
        backups = np.nanmax(mdp.rewards + gamma * later, axis=1)
        return bool(abs(backups - values).max() <= 2 * _TOLERANCE)

    return Contest(contenders, agree, setups=setups, is_right=is_right)


def _random(quick: bool) -> fp.MDP:
    return fp.models.random_sparse(3000 if quick else 50_000, 8, 10)


def _grid(corner: int) -> Callable[[bool], fp.MDP]:
    def build(quick: bool) -> fp.MDP:
        side = 30 if quick else 200
        goal = (0, side - 1, side * (side - 1), side * side - 1)[corner]
        return fp.models.grid_world(side, goal=goal)

    return build


def _shuffled_grid(quick: bool) -> fp.MDP:
    return planning_models.shuffled(_grid(3)(quick))


def _dense(quick: bool) -> fp.MDP:
    size = 100 if quick else 500
    return fp.models.random_sparse(size, 10, size)


def _inventory(quick: bool) -> fp.MDP:
    return planning_models.inventory(100 if quick else 500)


def _small(_quick: bool) -> Contest:
    """From dense arrays to values, which is the whole job where a loop makes many small models."""
    rng = np.random.default_rng(0)
    moves, rewards = rng.dirichlet(np.ones(10), (10, 3)), rng.random((10, 3))
    contenders: dict[str, Callable[[], Any]] = {
        OURS: lambda: fp.solve(fp.MDP(moves, rewards), 0.99).values
    }
    with contextlib.suppress(ImportError):
        from quantecon.markov import DiscreteDP

        contenders[_QUANTECON] = lambda: DiscreteDP(rewards, moves, 0.99).solve("pi").v

    def is_right(values: Any) -> bool:
        return np.allclose((rewards + 0.99 * moves @ values).max(axis=1), values, 0, _TOLERANCE)

    return Contest(contenders, functools.partial(np.allclose, rtol=1e-9), is_right=is_right)


def _sweep(quick: bool) -> Contest:
    """Plain Bellman sweeps of a model too large for the caches, beside merely reading as much."""
    from fastpac.core.workers import Team, count_workers

    mdp, sweeps = fp.models.random_sparse(5000 if quick else 50_000, 16, 30), 5
    threads = count_workers(None)
    # A sweep reads a 4-byte index and a double for each transition and pair, and an index a state.
    size = 12 * (mdp.transitions.nnz + mdp.rewards.size) + 4 * mdp.n_states
    words = np.ones(size // 8, np.int64)

    def read() -> int:
        cuts = np.linspace(0, len(words), threads + 1).astype(int).tolist()
        with Team(threads) as team:
            return sum(team.split(lambda first, last: int(words[first:last].max()), cuts))

    def agree(values: Any, _: int) -> bool:
        later = (mdp.transitions @ values[1]).reshape(mdp.rewards.shape)
        return bool(np.allclose(values[0], (mdp.rewards + 0.99 * later).max(axis=1)))

    contenders: dict[str, Callable[[], Any]] = {
        OURS: lambda: fp.solve(mdp, 0.99, horizon=sweeps).values,
        "reading memory": read,
    }
    return Contest(contenders, agree, {OURS: sweeps}, bytes_read=size)


COMPARISONS = [
    Comparison(
        f"solve-{name}",
        work,
        functools.partial(_contest, build, gamma),
        {_QUANTECON: target, _MDPSOLVER: None},
        (OURS, _MDPSOLVER),
    )
    for name, work, build, gamma, target in [
        ("random", "50,000 states, 8 actions, 10 successors", _random, 0.99, 2),
        (
            "grid-top-left",
            "A slippery 200 by 200 grid, with the goal in that corner",
            _grid(0),
            0.99,
            2,
        ),
        ("grid-top-right", "Likewise", _grid(1), 0.99, 2),
        ("grid-bottom-left", "Likewise", _grid(2), 0.99, 2),
        ("grid-bottom-right", "Likewise", _grid(3), 0.99, 2),
        ("grid-shuffled", "That grid, renumbered at random", _shuffled_grid, 0.99, 1),
        ("dense", "500 states, 10 actions, all successors", _dense, 0.99, 1),
        ("inventory", "501 stock levels, 100 order sizes", _inventory, 0.99, 1),
        ("random-0.999", "The random model at gamma .999", _random, 0.999, 1),
        ("grid-0.999", "The grid at gamma .999", _grid(3), 0.999, 1),
    ]
] + [
    Comparison("solve-small", "Building and solving a model of 10 states", _small, {_QUANTECON: 1}),
    Comparison(
        "solve-one-sweep",
        "A plain Bellman sweep of a 300 MB model",
        _sweep,
        {"reading memory": 0.7},
        (OURS, "reading memory"),
    ),
]
