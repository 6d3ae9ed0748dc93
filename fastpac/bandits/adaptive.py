"""The limits of the algorithms that decide after every score."""

from fastpac.bandits.algorithm import BanditAlgorithm
from fastpac.bandits.scale import CALLED_ROUNDS, Scale
from fastpac.core import checks
from fastpac.core.errors import InputError

MAX_ADAPTIVE_ARMS = 10**5


def max_pulls(algorithm: BanditAlgorithm, scale: Scale, budget: int | None) -> int:
    """The most pulls of one arm. It refuses arms that such an algorithm cannot take."""
    if not scale.bounded:
        raise InputError(
            f"{type(algorithm).__name__} needs bounded scores, which Gaussian ones are not"
        )
    checks.whole("the number of arms", scale.n_arms, most=MAX_ADAPTIVE_ARMS)
    return CALLED_ROUNDS if algorithm.epsilon == 0 and budget is None else 2**53
