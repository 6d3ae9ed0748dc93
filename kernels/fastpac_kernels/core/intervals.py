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


@kernel
def mixture_price(draws: float) -> float:
    """The most that the best constant bet beats Jeffreys' mixture of all bets by, as a logarithm.

    The worst case is Gamma(n + 1) sqrt(pi) / Gamma(n + 1/2) (Cover and Ordentlich, 1996).
    """
    return 0.5 * math.log(math.pi * (draws + 0.5))


@kernel
def betting_margin(room: float, variance: float, radius: float) -> float:
    """The most that a true mean can lie below an observed one, if no bet gained `radius` a draw.

    No value lies more than `room` below the observed mean, and the draws' own variance is at most
    `variance`. A bet's log gain has a positive third derivative, so of all such draws it gains
    least on those with two values, one of them the lowest. There the best bet gains the Bernoulli
    divergence.
    """
    if not room > 0.0:
        return 0.0
    share = 1.0 / (1.0 + variance / room / room)
    least = lowest_mean(share, radius)
    return room * (1.0 - least / share) + 1e-15 * room if least > 0.0 else room
