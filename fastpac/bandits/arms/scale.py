"""What an algorithm may know of its arms before it pulls them."""

import contextlib
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeVar

import numpy as np

from fastpac.core import checks
from fastpac.core.arrays import Floats
from fastpac.core.errors import InputError, InputTypeError

Scores = TypeVar("Scores", float, Floats)

MAX_ARMS = 10**8

# Pulls of one arm after which a race at epsilon = 0 gives up, by what a pull costs.
SUMMED_ROUNDS = 10**12
SINGLE_ROUNDS = 10**7
CALLED_ROUNDS = 10**6


@dataclass(frozen=True)
class Scale:
    """Kernels see (score - low) / width: within [0, 1] if `bounded`, else 1/2-sub-Gaussian."""

    n_arms: int
    low: float = 0.0
    width: float = 1.0
    bounded: bool = True
    default_rounds: int = SUMMED_ROUNDS
    flipped: bool = False
    """Lower is better, so kernels see 1 less the scaled score."""
    n_items: int | None = None
    population: bool = False
    """The items that all arms share, if any, and whether they are only a sample. A sample with no
    number of items has no end."""

    def restore(self, scaled: Scores) -> Scores:
        """From what kernels see to the user's units. An array is changed in place."""
        scaled *= -self.width if self.flipped else self.width
        scaled += self.low + self.width * self.flipped
        return scaled

    def unit_epsilon(self, epsilon: float) -> float:
        if self.bounded and epsilon > self.width:
            raise InputError(
                f"epsilon={epsilon:g} exceeds the whole range of the scores, {self.low:g} to "
                f"{self.low + self.width:g}; give it in the scores' units, or set bounds"
            )
        if epsilon > 0 and not 0 < epsilon / self.width < np.inf:
            raise InputError(f"epsilon={epsilon:g} is out of all proportion to the scores' range")
        return epsilon / self.width


def count_arms(name: str, n_arms: object) -> int:
    if isinstance(n_arms, int) and n_arms == 0:
        raise InputError(f"{name}: there are no arms, and at least one is needed")
    return checks.whole(f"{name}: the number of arms", n_arms, most=MAX_ARMS)


def out_of_bounds(what: str, score: float, bounds: tuple[float, float]) -> InputError:
    if np.isnan(score):
        return InputError(f"{what} is NaN, but must be a number")
    return InputError(
        f"{what} is {score}, outside bounds=({bounds[0]:g}, {bounds[1]:g}); "
        "set bounds= to the range that scores can take"
    )


def real_number(score: object) -> float | None:
    """A number of any type, be it a Decimal or a tensor of one element; None for anything else."""
    if isinstance(score, (float, bool, np.bool_)):  # the usual ones, and quick to tell
        return float(score)
    if not isinstance(score, numbers.Real | Decimal) and hasattr(score, "item"):
        with contextlib.suppress(TypeError, ValueError, RuntimeError):
            score = np.nan if np.ma.is_masked(score) else score.item()
    if not isinstance(score, numbers.Real | Decimal):
        return None
    try:
        return float(score)
    except OverflowError:
        return -np.inf if score < 0 else np.inf
    except ValueError:  # a signalling NaN
        return np.nan


def checked_score(
    score: object, whose: int | Callable[[], str], bounds: tuple[float, float]
) -> float:
    """One score from a user, with rounding past a bound clipped."""
    number = score if type(score) is float else real_number(score)
    if number is None:
        raise InputTypeError(f"a score of {_name(whose)} is {checks.brief(score)}, not a number")
    low, high = bounds
    if low <= number <= high:
        return number
    slack = checks.rounding_slack(bounds)
    if not low - slack <= number <= high + slack:
        raise out_of_bounds(f"a score of {_name(whose)}", number, bounds)
    return min(max(number, low), high)


def unit_score(score: object, whose: int | Callable[[], str], bounds: tuple[float, float]) -> float:
    """Checked, and scaled to [0, 1]."""
    low, high = bounds
    if type(score) is not float or not low <= score <= high:
        score = checked_score(score, whose, bounds)
    return (score - low) / (high - low)


def _name(whose: int | Callable[[], str]) -> str:
    return whose() if callable(whose) else f"arm {whose}"
