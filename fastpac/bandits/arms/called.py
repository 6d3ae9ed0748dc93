"""Arms whose scores come from a user's function."""

import functools
from collections.abc import Callable

import numpy as np
from numba.core.errors import TypingError
from numba.extending import is_jitted
from numpy.typing import ArrayLike

from fastpac.bandits.arms.base import Arms, Source, checked_means
from fastpac.bandits.arms.scale import CALLED_ROUNDS, Scale, count_arms, out_of_bounds, unit_score
from fastpac.core import checks, seeds, workers
from fastpac.core.errors import InputTypeError
from fastpac.core.freezing import as_it_stands
from fastpac_kernels.bandits import arms as sources
from fastpac_kernels.bandits.driver import block_filler
from fastpac_kernels.core.records import new_records


@functools.lru_cache(maxsize=64)
def _compiled_draw(pull: Callable[[int, np.random.Generator], float]) -> sources.Draw:
    draw = sources.draw_by_calling(pull)
    try:
        block_filler(draw)
    except (TypingError, TypeError) as error:
        raise InputTypeError(
            "Numba could not compile pull(arm, rng) as a function of an integer and a Generator "
            "that returns a number"
        ) from error
    return draw


class CalledSource(Source):
    differs_by_run = True
    first_work = 1

    def __init__(
        self, pull: Callable[..., float], n_arms: int, bounds: tuple[float, float]
    ) -> None:
        low, high = bounds
        super().__init__(Scale(n_arms, low, high - low, default_rounds=CALLED_ROUNDS), None, None)
        self.pull, self.bounds = pull, bounds

    @property
    def draw(self) -> sources.Draw | None:
        if not is_jitted(self.pull):
            return None
        return _compiled_draw(as_it_stands(self.pull, for_kernels=True))

    @property
    def plain_draw(self) -> sources.Draw:
        return self._draw_by_calls

    def for_run(self, seed: int, run: int) -> sources.Calls:
        rng = seeds.generator(seed, run, seeds.SIMULATOR)
        return sources.Calls(rng, *self.bounds, new_records(sources.Fault))

    def raise_fault(self, tables: sources.Calls) -> None:
        if (fault := tables.fault[0]).found:
            raise out_of_bounds(f"a score of arm {fault.arm}", fault.score, self.bounds)

    def _draw_by_calls(
        self, tables: sources.Calls, arm: int, count: int, _: object
    ) -> sources.Drawn:
        pull, rng, bounds, total = self.pull, tables.rng, self.bounds, 0.0
        stop = workers.stop_signal()
        for _ in range(count):
            total += unit_score(pull(arm, rng), arm, bounds)
            if stop is not None and stop.is_set():
                workers.checkpoint()
        return total, count, count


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

    _source: CalledSource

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
        bounds, n_arms = checks.interval("bounds", bounds), count_arms("n_arms", n_arms)
        self._source = CalledSource(pull, n_arms, bounds)
        self._means = None if means is None else checked_means(means, n_arms)

    def __fingerprint__(self) -> tuple[object, ...]:
        return self._source.pull, self.n_arms, self._source.bounds, self._means
