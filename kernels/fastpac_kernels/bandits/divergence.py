"""How hard it is to tell an arm from one with another mean."""

import math

from fastpac_kernels.core.arrays import Floats, Ints
from fastpac_kernels.core.jit import kernel


@kernel
def least_divergences(
    offsets: Ints, values: Floats, probabilities: Floats, target: float, out: Floats
) -> None:
    """For each row, the least divergence from it to a law on [0, 1] of mean `target` < 1 or more.

    By duality that is the maximum over bets in [0, 1/(1 - target)] of E ln(1 - bet (X - target)).
    The function is concave, so bisection on its slope finds the maximum.
    """
    for row in range(len(out)):
        low, high = 0.0, 1.0 / (1.0 - target)
        while high - low > 1e-15 * high > 1e-45:
            bet, slope = 0.5 * (low + high), 0.0
            for outcome in range(offsets[row], offsets[row + 1]):
                excess = values[outcome] - target
                slope -= probabilities[outcome] * excess / (1.0 - bet * excess)
            if slope > 0.0:
                low = bet
            else:
                high = bet
        out[row] = 0.0
        for outcome in range(offsets[row], offsets[row + 1]):
            out[row] += probabilities[outcome] * math.log1p(-low * (values[outcome] - target))
