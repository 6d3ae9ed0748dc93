"""The samples that an algorithm will use, before it runs."""

from fastpac.bandits.algorithm import BanditAlgorithm, require_algorithm
from fastpac.bandits.arms import Arms
from fastpac.bandits.scale import Scale
from fastpac.core import checks
from fastpac.core.counts import SampleBound
from fastpac.core.errors import InputError


def sample_bound(
    algorithm: BanditAlgorithm, problem: Arms | int, *, bounds: tuple[float, float] | None = None
) -> SampleBound:
    """The pulls that an algorithm needs on given arms, or on a number of arms within `bounds`.

    The count is exact for Naive, Median Elimination and known gaps (Even-Dar, Mannor and Mansour
    2002, Theorems 1, 4 and 2). For Successive Elimination (Theorem 3) it is a bound: from the
    gaps, with probability 1 - delta, where the means are known; else from epsilon, always.

    Examples
    --------
    >>> print(fp.theory.sample_bound(fp.MedianElimination(epsilon=0.1), 1000))
    exactly 292,413,671
    """
    algorithm = require_algorithm(algorithm)
    if type(algorithm).search is not BanditAlgorithm.search:
        return SampleBound(samples=None, kind="unknown")
    if isinstance(problem, Arms):
        if bounds is not None:
            raise InputError("bounds goes with a number of arms; these arms have their own")
        return algorithm._sample_bound(problem._scale, problem.means)
    low, high = checks.interval("bounds", (0, 1) if bounds is None else bounds)
    n_arms = checks.whole("the number of arms", problem, most=10**100)
    return algorithm._sample_bound(Scale(n_arms, low, high - low), None)
