"""Large state spaces: planning in a factored model, and a certificate at the start."""

import contextlib
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

import fastpac as fp
from fastpac_bench.comparison import ONE_THREAD, OURS, Comparison, Contest
from fastpac_bench.planning import quantecon_at_its_best

_GAMMA, _TOLERANCE = 0.95, 1e-6
_FLAT, _NUMPY = "QuantEcon on the flat model", "NumPy, one variable at a time"
_ROOM = 45


def numpy_ring(ring: fp.FactoredMDP) -> NDArray[np.float64]:
    """Value iteration to a span, in which actions share the sums before the machine rebooted."""
    size, up = len(ring.variables), ring.chances["machine 0"][-1, :, :, 1]
    rewards, values = np.sum(ring.states[:], axis=1), np.zeros(ring.n_states)

    def summed(table: Any, machine: int, is_rebooted: bool) -> Any:
        """The axes are the last machine now, those before this one now, and the rest next."""
        table = table.reshape(2, -1, 2 if machine else 1, 2, 2 ** (size - 1 - machine))
        chance = up[:, :, None] if machine else up[:, None, None, :, None]
        down, rise = table[:, :, :, :1], table[:, :, :, 1:] - table[:, :, :, :1]
        return down + (np.ones_like(chance) if is_rebooted else chance) * rise

    while True:
        shared, best = np.stack([values, values]), np.full(ring.n_states, -np.inf)
        for action in range(size + 1):
            table = shared
            for machine in range(action, size):
                table = summed(table, machine, machine == action)
            table = table.reshape(2, -1, 2)
            best = np.maximum(best, np.stack([table[0, :, 0], table[1, :, 1]], axis=1).ravel())
            shared = summed(shared, action, False) if action < size else shared
        changes, values = rewards + _GAMMA * best - values, rewards + _GAMMA * best
        if np.ptp(changes) * _GAMMA / (1 - _GAMMA) <= _TOLERANCE:
            return values + _GAMMA / (1 - _GAMMA) * (changes.max() + changes.min()) / 2


def _ring(quick: bool) -> Contest:
    ring = fp.models.sysadmin(5 if quick else 12)
    contenders: dict[str, Callable[[], Any]] = {
        OURS: lambda: fp.solve(ring, _GAMMA).values,
        ONE_THREAD: lambda: fp.solve(ring, _GAMMA, workers=1).values,
        _NUMPY: lambda: numpy_ring(ring),
    }
    with contextlib.suppress(ImportError):
        contenders[_FLAT] = quantecon_at_its_best(ring.to_mdp(), _GAMMA, quick)
    return Contest(contenders, lambda ours, theirs: bool(abs(ours - theirs).max() < 2 * _TOLERANCE))


@numba.njit  # type: ignore[untyped-decorator]
def _queues_after(state: int, served: int, draw: float) -> tuple[int, int]:
    first, second = divmod(state, _ROOM)
    cost = first + 2 * second
    if draw < 0.2:
        first = min(first + 1, _ROOM - 1)
    elif draw < 0.4:
        second = min(second + 1, _ROOM - 1)
    elif served == 0 and draw < 0.9:
        first = max(first - 1, 0)
    elif served == 1 and draw < 0.8:
        second = max(second - 1, 0)
    return first * _ROOM + second, -cost


@numba.njit  # type: ignore[untyped-decorator]
def _queues_step(state: int, served: int, rng: np.random.Generator) -> tuple[int, int]:
    return _queues_after(state, served, rng.random())


def two_queues() -> tuple[fp.Simulator, fp.MDP]:
    """Of up to 44 jobs each, starting empty: a compiled simulator, and its true model."""
    states, served, tenths = np.indices((_ROOM**2, 2, 10)).reshape(3, -1)
    successors, rewards = np.vectorize(_queues_after.py_func)(states, served, tenths / 10 + 0.05)
    transitions = np.zeros((_ROOM**2, 2, _ROOM**2))
    np.add.at(transitions, (states, served, successors), 0.1)
    simulator = fp.Simulator(_queues_step, _ROOM**2, 2, (-3 * (_ROOM - 1), 0), start=0)
    return simulator, fp.MDP(transitions, rewards[::20], start=0)


def _queues(quick: bool) -> Contest:
    (simulator, mdp), epsilon = two_queues(), 1000 if quick else 2
    learner = fp.CertifiedLearner(gamma=_GAMMA, epsilon=epsilon, guarantee="policy")

    def proved_and_true() -> Any:
        result = learner.run(simulator, seed=0, progress=False)
        return result.policy if result.certified else -result.policy - 1

    def is_right(policy: Any) -> bool:
        if not np.isin(policy, (0, 1)).all():
            return False
        return bool(
            fp.solve(mdp, _GAMMA).values[0] - fp.evaluate(mdp, policy, _GAMMA)[0] <= epsilon
        )

    return Contest({OURS: proved_and_true}, lambda ours, theirs: False, is_right=is_right)


COMPARISONS = [
    Comparison(
        "solve-ring",
        "A factored ring of 12 machines, at gamma .95",
        _ring,
        {_FLAT: 20, _NUMPY: 10},
        (OURS,),
    ),
    Comparison(
        "certify-two-queues",
        "A policy within 2 at the start, from a compiled simulator of 2,025 states",
        _queues,
        {},
    ),
]
