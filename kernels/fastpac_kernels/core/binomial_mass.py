"""The binomial's mass next to that of its mode: its logarithm, bounds on it, and hats over it."""

import inspect
import math

import numpy as np

from fastpac_kernels.core.arrays import Floats
from fastpac_kernels.core.jit import inlined, kernel

_STIRLING_ERRORS = np.array(
    [
        math.lgamma(k + 1) - (k + 0.5) * math.log(k + 1) + k + 1 - 0.5 * math.log(2 * math.pi)
        for k in range(32)
    ]
)


@inlined
def _stirling_error(k: float) -> float:
    if k < 32.0:
        return _STIRLING_ERRORS[int(k)]
    inverse = 1.0 / (k + 1.0)
    square = inverse * inverse
    return inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680)))


@kernel
def log_mass_ratio(n: float, p: float, mode: float, k: float) -> float:
    """ln(P(k) / P(mode)). The textbook form subtracts terms of size n; these have size k - mode."""
    shift, low, high = k - mode, mode + 1.0, n - mode + 1.0
    return (
        shift * math.log(p * high / ((1.0 - p) * low))
        - (k + 0.5) * math.log1p(shift / low)
        - (n - k + 0.5) * math.log1p(-shift / high)
        + (_stirling_error(mode) + _stirling_error(n - mode))
        - (_stirling_error(k) + _stirling_error(n - k))
    )


@inlined
def squeeze(distance: float, variance: float) -> tuple[float, float]:
    """Bounds on `log_mass_ratio` at `distance` from the mode, without logarithms."""
    if distance >= 0.5 * variance - 1.0:
        return -math.inf, math.inf
    inverse = 1.0 / variance
    centre = -0.5 * distance * distance * inverse
    slack = distance * inverse * (((distance * (1 / 3) + 0.625) * distance + 1 / 6) * inverse + 0.5)
    return centre - slack, centre + slack


@kernel
def is_under(height: float, n: float, p: float, mode: float, k: float) -> bool:
    """Whether height <= P(k) / P(mode), at a k that is possible."""
    if not 0.0 <= k <= n:
        return False
    height = math.log(height)
    lower, upper = squeeze(abs(k - mode), n * p * (1.0 - p))
    return height <= lower or (height <= upper and height <= log_mass_ratio(n, p, mode, k))


STRIPS = 256
START, WIDTH, SURE, HEIGHT = range(4)
LEAST_SPREADS = (16.0, 45.0, 128.0, 512.0)


def build_hat(least_spread: float) -> Floats:
    """Strips of equal area over half of any binomial with at least this standard deviation.

    At z deviations from the mode, the mass is that of the nearest whole number. A strip has a
    START and WIDTH in z, a HEIGHT above the mass, and a share of that which is SURE to be under it.
    Both follow from `squeeze`, which only tightens as the variance grows. The last strip is the
    tail, HEIGHT exp(-(z - START) / WIDTH): the mass is log-concave, so it falls at least as fast
    there as it has on average since the mode.
    """

    def bounds(z: float) -> tuple[float, float]:
        return inspect.unwrap(squeeze)(z * least_spread, least_spread**2)

    # Too large an area only wastes strips. Too small a one would leave the tail uncovered.
    area = math.sqrt(math.pi / 2) * (1 + 1.5 / least_spread) / (STRIPS - 4)
    rounding, start, strips = 0.5 / least_spread, 0.0, []
    for _ in range(STRIPS - 1):
        ceiling = math.exp(min(0.0, bounds(max(0.0, start - rounding))[1])) * (1 + 1e-9)
        width = min(area / ceiling, 0.25)
        floor = math.exp(bounds(start + width + rounding)[0]) * (1 - 1e-9)
        strips.append((start, width, floor * width / area, area / width))
        start += width
    log_mass = bounds(start - rounding)[1]
    decay = (start - rounding) / -log_mass
    assert math.exp(log_mass) < area / decay
    return np.array([*strips, (start, decay, 0.0, area / decay)])


HATS = np.array([build_hat(spread) for spread in LEAST_SPREADS])
