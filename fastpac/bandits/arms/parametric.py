"""Bernoulli and Gaussian arms."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastpac.bandits.arms.base import Arms, Source, checked_means
from fastpac.bandits.scale import Scale
from fastpac.core import checks, registry
from fastpac.core.errors import InputError
from fastpac_kernels.bandits import arms as sources


@registry.register(registry.ARMS, "bernoulli")
class BernoulliArms(Arms):
    """Arms that pay 1 with chance `means[arm]`, and 0 otherwise.

    A block of pulls is one exact binomial draw.

    Examples
    --------
    >>> fp.BernoulliArms([0.5, 0.45, 0.4]).n_arms
    3
    """

    _means: NDArray[np.float64]

    def __init__(self, means: ArrayLike) -> None:
        self._means = checked_means(means)
        if (arm := checks.first((self._means < 0) | (self._means > 1))) is not None:
            raise InputError(f"means[{arm}] is {self._means[arm]}, but must be between 0 and 1")
        self._source = Source(Scale(len(self._means)), sources.draw_bernoulli, self._means)


@registry.register(registry.ARMS, "gaussian")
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
        scale = Scale(len(self._means), low, width, bounded=False)
        gaussians = sources.Gaussians(
            (self._means - low) / width, np.full(len(self._means), sigmas / width)
        )
        self._source = Source(scale, sources.draw_gaussian, gaussians)

    def __fingerprint__(self) -> tuple[Any, ...]:
        return self._means, self._source.scale.width, self._source.tables.sigmas
