"""The base of all arms, and the Bernoulli and Gaussian ones."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastpac.bandits.scale import Scale, count_arms
from fastpac.core import checks
from fastpac.core.errors import InputError, InputTypeError
from fastpac_kernels.bandits import sources


class Arms(ABC):
    """A set of options, each of which pays a random score when pulled."""

    _scale: Scale
    _means: NDArray[np.float64] | None
    _candidates: Sequence[Any] | None = None
    _draw: sources.Draw | None
    """The kernel that draws from `_source`; None where pulls are Python calls."""
    _source_per_run = False
    _first_fuel = 2**16

    @abstractmethod
    def _source(self, seed: int, run: int) -> Any:
        """What `_draw` reads."""

    def _identity(self) -> tuple[Any, ...]:
        """All that decides the pulls. Stored sweeps are found by it, so it must not change."""
        return (self._means,)

    @property
    def n_arms(self) -> int:
        return self._scale.n_arms

    @property
    def means(self) -> NDArray[np.float64] | None:
        """The true mean of each arm, where it is known. Algorithms never see it."""
        return None if self._means is None else checks.read_only(self._means)

    @property
    def candidates(self) -> Sequence[Any]:
        """The name of each arm: by default, its number."""
        return range(self.n_arms) if self._candidates is None else self._candidates

    def __len__(self) -> int:
        return self.n_arms

    def __repr__(self) -> str:
        means = "unknown" if self._means is None else np.array2string(self._means, threshold=8)
        return f"<{type(self).__name__}: {self.n_arms:,} arms, means {means}>"


def require_arms(arms: object) -> Arms:
    if not isinstance(arms, Arms):
        raise InputTypeError(
            f"arms must be BernoulliArms, TableArms or the like, not {checks.brief(arms)}"
        )
    return arms


def checked_means(means: ArrayLike, n_arms: int | None = None) -> NDArray[np.float64]:
    clean = checks.vector("means", means)
    if n_arms not in (None, count_arms("means", len(clean))):
        raise InputError(f"means has {len(clean):,} entries, but there are {n_arms:,} arms")
    return clean


def rounding_slack(means: NDArray[np.float64]) -> float:
    """How far a gap may be off through rounding alone, as 0.8 - 0.7 is from 0.1."""
    return 8 * float(np.spacing(max(means.max(), -means.min())))


def near_best(means: NDArray[np.float64], epsilon: float) -> NDArray[np.bool_]:
    """Which arms are epsilon-optimal."""
    return means >= means.max() - epsilon - rounding_slack(means)


class BernoulliArms(Arms):
    """Arms that pay 1 with chance `means[arm]`, and 0 otherwise.

    A block of pulls is one exact binomial draw.

    Examples
    --------
    >>> fp.BernoulliArms([0.5, 0.45, 0.4]).n_arms
    3
    """

    _means: NDArray[np.float64]
    _draw = staticmethod(sources.draw_bernoulli)

    def __init__(self, means: ArrayLike) -> None:
        self._means = checked_means(means)
        if (arm := checks.first((self._means < 0) | (self._means > 1))) is not None:
            raise InputError(f"means[{arm}] is {self._means[arm]}, but must be between 0 and 1")
        self._scale = Scale(len(self._means))

    def _source(self, seed: int, run: int) -> NDArray[np.float64]:
        return self._means


class GaussianArms(Arms):
    """Arms with normal scores. `sigma` is one standard deviation, or one for each arm.

    The algorithms treat them as scores of width twice the largest sigma, for which Hoeffding's
    inequality holds unchanged. A block of pulls is one normal draw.

    Examples
    --------
    >>> fp.Naive(epsilon=0.5).run(fp.GaussianArms([10, 12, 11], sigma=2), seed=0).arm
    1
    """

    _means: NDArray[np.float64]
    _draw = staticmethod(sources.draw_gaussian)

    def __init__(self, means: ArrayLike, sigma: ArrayLike) -> None:
        self._means = checked_means(means)
        sigmas = checks.vector("sigma", np.atleast_1d(checks.floats("sigma", sigma)))
        if len(sigmas) not in (1, len(self._means)):
            raise InputError(f"sigma has {len(sigmas):,} entries for {len(self._means):,} arms")
        width = 2 * checks.positive("sigma", sigmas.max())
        checks.positive("sigma", sigmas.min(), or_zero=True)
        best, worst = float(self._means.max()), float(self._means.min())
        if not max(best, -worst) / width < 1e100 or not width < 1e300:
            raise InputError(f"sigma={width / 2:g} is out of all proportion to the means")
        # Long sums of means far from zero would lose their precision, so those are shifted; but
        # only by a coarse step, which tells an algorithm nothing about which mean is best.
        step = 1000 * width
        low = round(best / step) * step
        self._scale = Scale(len(self._means), low, width, bounded=False)
        self._gaussians = sources.Gaussians(
            (self._means - low) / width, np.full(len(self._means), sigmas / width)
        )

    def _source(self, seed: int, run: int) -> sources.Gaussians:
        return self._gaussians

    def _identity(self) -> tuple[Any, ...]:
        return self._means, self._scale.width, self._gaussians.sigmas
