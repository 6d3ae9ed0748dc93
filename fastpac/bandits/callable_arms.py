"""Arms whose scores come from a user's function."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core.errors import TypingError
from numba.extending import is_jitted
from numpy.typing import ArrayLike

from fastpac.bandits.arms import Arms, checked_means
from fastpac.bandits.scale import CALLED_ROUNDS, Scale, count_arms, out_of_bounds, unit_score
from fastpac.core import checks, seeds, workers
from fastpac.core.errors import InputTypeError
from fastpac_kernels.bandits import sources
from fastpac_kernels.bandits.driver import block_filler


@functools.lru_cache(maxsize=64)
def _compiled_draw(pull: Any) -> sources.Draw:
    draw = sources.draw_by_calling(pull)
    try:
        block_filler(draw)
    except (TypingError, TypeError) as error:
        raise InputTypeError(
            "Numba could not compile pull(arm, rng) as a function of an integer and a Generator "
            "that returns a number"
        ) from error
    return draw


class CallableArms(Arms):
    """Arms whose every pull is a call of `pull(arm, rng)`, plain Python or `@njit`.

    `rng` is a NumPy Generator that belongs to the run. The guarantees need the scores of all
    calls to be independent and within `bounds`. `means`, if you know them, let `replicate` count
    failures.

    Examples
    --------
    >>> arms = fp.CallableArms(lambda arm, rng: rng.beta(1 + arm, 2), 3)
    >>> fp.Naive(epsilon=0.1).run(arms, seed=0).arm
    2
    """

    _source_per_run = True
    _first_fuel = 1

    def __init__(
        self,
        pull: Callable[[int, np.random.Generator], float],
        n_arms: int,
        *,
        bounds: tuple[float, float] = (0, 1),
        means: ArrayLike | None = None,
    ) -> None:
        if not callable(pull):
            raise InputTypeError(f"pull must be a function of (arm, rng), not {checks.brief(pull)}")
        self._pull = pull
        low, high = self._bounds = checks.interval("bounds", bounds)
        n_arms = count_arms("n_arms", n_arms)
        self._scale = Scale(n_arms, low, high - low, default_rounds=CALLED_ROUNDS)
        self._means = None if means is None else checked_means(means, n_arms)

    @property
    def _draw(self) -> sources.Draw | None:  # type: ignore[override]
        return _compiled_draw(self._pull) if is_jitted(self._pull) else None

    def _source(self, seed: int, run: int) -> sources.Calls:
        rng = seeds.generator(seed, run, seeds.SIMULATOR)
        return sources.Calls(rng, *self._bounds, np.array([-1.0, 0.0]))

    def _identity(self) -> tuple[Any, ...]:
        return self._pull, self.n_arms, self._bounds, self._means

    def _sum_of_calls(self, source: sources.Calls, arm: int, count: int) -> float:
        pull, rng, bounds, total = self._pull, source.rng, self._bounds, 0.0
        stop = workers.stop_signal()
        for _ in range(count):
            total += unit_score(pull(arm, rng), arm, bounds)
            if stop is not None and stop.is_set():
                workers.checkpoint()
        return total


def raise_fault(source: object) -> None:
    """Report a score out of bounds that a compiled `pull` has returned."""
    if isinstance(source, sources.Calls) and source.fault[0] >= 0:
        arm, score = source.fault
        raise out_of_bounds(f"a score of arm {arm:.0f}", score, (source.low, source.high))
