"""Confidence intervals from the Bernoulli divergence, always rounded outward."""

import math

from fastpac_kernels.core.jit import kernel


@kernel
def divergence(mean: float, other: float) -> float:
    """kl(mean, other), in a form that stays accurate when the two are close."""
    total = 0.0
    if mean > 0.0:
        total -= mean * math.log1p((other - mean) / mean)
    if mean < 1.0:
        total -= (1.0 - mean) * math.log1p((mean - other) / (1.0 - mean))
    return total


@kernel
def highest_mean(mean: float, radius: float) -> float:
    """At least the largest p with kl(mean, p) <= radius.

    Newton's method starts from a proved bound; the divergence is convex, so it stays above.
    """
    if mean >= 1.0:
        return 1.0
    radius *= 1.0 + 1e-5  # covers the rounding of the divergence
    surprise = -mean * math.log(mean) if mean > 0.0 else 0.0
    bound = min(
        mean + math.sqrt(0.5 * radius),
        mean + radius + math.sqrt(radius * (radius + 2.0 * mean)),
        mean - (1.0 - mean) * math.expm1(-(radius + surprise) / (1.0 - mean)),
    )
    for _ in range(20):
        if not mean < bound < 1.0 - 1e-12:
            break
        step = (divergence(mean, bound) - radius) * bound * (1.0 - bound) / (bound - mean)
        if not step > 1e-5 * min(bound - mean, 1.0 - bound):
            break
        bound -= step
    return min(1.0, bound + 1e-15)


@kernel
def lowest_mean(mean: float, radius: float) -> float:
    """At most the smallest p with kl(mean, p) <= radius."""
    return 1.0 - highest_mean(1.0 - mean, radius)
