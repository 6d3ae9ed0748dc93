"""How hard it is to tell an arm from one with another mean."""

import math

from fastpac_kernels.core.arrays import Floats, Ints
from fastpac_kernels.core.intervals import divergence
from fastpac_kernels.core.jit import inlined, kernel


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


@kernel
def mixture_regret(pulls: float, mean: float) -> float:
    """The price of not knowing an arm's mean, rounded up. It is at most ln(2 sqrt(pulls)).

    R = max log-likelihood - log marginal likelihood under a Jeffreys prior.
    """
    ones, zeros = pulls * mean, pulls * (1.0 - mean)
    best = (ones * math.log(mean) if ones > 0 else 0.0) + (
        zeros * math.log1p(-mean) if zeros > 0 else 0.0
    )
    mixture = math.lgamma(ones + 0.5) + math.lgamma(zeros + 0.5) - math.lgamma(pulls + 1.0)
    return best - mixture + math.log(math.pi) + 1e-13 * pulls


@kernel
def separation(
    leads: float, lead_mean: float, trails: float, trail_mean: float, epsilon: float
) -> float:
    """At most the least leads kl(lead_mean, x) + trails kl(trail_mean, y) over y >= x + epsilon."""
    low, high = max(0.0, trail_mean - epsilon), min(lead_mean, 1.0 - epsilon)
    if trail_mean - epsilon >= lead_mean:
        return 0.0
    if epsilon == 0.0:
        low = high = (leads * lead_mean + trails * trail_mean) / (leads + trails)
    x, slope = low, 0.0
    for _ in range(40):
        x = 0.5 * (low + high)
        y = x + epsilon
        if not (low < x < high and y < 1.0):
            slope = 0.0
            break
        slope = leads * (x - lead_mean) / (x * (1 - x)) + trails * (y - trail_mean) / (y * (1 - y))
        if abs(slope) * (high - low) < 1e-2:
            break
        low, high = (low, x) if slope > 0.0 else (x, high)
    value = leads * divergence(lead_mean, x) + trails * divergence(
        trail_mean, min(1.0, x + epsilon)
    )
    return value - abs(slope) * (high - low)  # it is convex, so never below its tangent


@kernel
def optimal_weights(means: Floats, best: int, epsilon: float, steps: int, weights: Floats) -> float:
    """Garivier and Kaufmann's proportions for proving `best`, by bisections of so many steps.

    The means must lie strictly within (0, 1). Returns the characteristic time.
    """
    top, low, high, level = means[best], 0.0, math.inf, 0.0
    for arm in range(len(means)):
        if arm != best:
            high = min(high, divergence(top, max(means[arm] - epsilon, 1e-12)))
    for _ in range(steps):
        # At this level of evidence for each pull of the best, find what each rival needs.
        level, balance = 0.5 * (low + high), 0.0
        for arm in range(len(means)):
            left, right = max(means[arm] - epsilon, 0.0), min(top, 1.0 - epsilon)
            own, other, ratio = 0.0, 1.0, 1.0
            for _ in range(steps * (arm != best)):
                x = 0.5 * (left + right)
                y = x + epsilon
                ratio = (top - x) * y * (1 - y) / ((y - means[arm]) * x * (1 - x))
                own, other = divergence(top, x), divergence(means[arm], y)
                left, right = (x, right) if own + ratio * other > level else (left, x)
            weights[arm], balance = ratio, balance + own / other
        low, high = (low, level) if balance > 1.0 else (level, high)
    total = 0.0
    for weight in weights:
        total += weight
    for arm in range(len(means)):
        weights[arm] = weights[arm] / total if 0.0 < total < math.inf else 1.0 / len(means)
    return total / level if level > 0.0 else math.inf


@inlined
def rough_separation(
    leads: float, lead_mean: float, trails: float, trail_mean: float, epsilon: float, gaussian: bool
) -> float:
    """At least `separation`, and equal to it at epsilon = 0; or its form for a sigma of 1/2."""
    gap = lead_mean - trail_mean + epsilon
    if not gap > 0.0:
        return 0.0
    if gaussian:
        return 2.0 * gap * gap * leads * trails / (leads + trails)
    x = min(max(lead_mean - gap * trails / (leads + trails), 0.0), 1.0 - epsilon)
    raised = min(1.0, x + epsilon)
    if (raised == 1.0 and trail_mean < 1.0) or (x == 0.0 and lead_mean > 0.0):
        return math.inf
    return leads * divergence(lead_mean, x) + trails * divergence(trail_mean, raised)


@kernel
def gaussian_weights(
    means: Floats, best: int, epsilon: float, steps: int, weights: Floats
) -> float:
    """As `optimal_weights`, for normal scores whose positive variances come in `weights`.

    If the best arm's pulls leave a variance of x in its mean, a rival needs its own variance over
    (gap^2 / 2 - x) pulls. Their sum is convex in x.
    """
    low, high, own, left = 0.0, math.inf, weights[best], 0.0
    for arm in range(len(means)):
        if arm != best:
            high = min(high, 0.5 * (means[best] - means[arm] + epsilon) ** 2)
    for _ in range(steps):
        left = 0.5 * (low + high)
        slope = -own / left**2
        for arm in range(len(means)):
            if arm != best:
                slope += (
                    weights[arm] / (0.5 * (means[best] - means[arm] + epsilon) ** 2 - left) ** 2
                )
        low, high = (low, left) if slope > 0.0 else (left, high)
    total = 0.0
    for arm in range(len(means)):
        weights[arm] /= (
            left if arm == best else 0.5 * (means[best] - means[arm] + epsilon) ** 2 - left
        )
        total += weights[arm]
    for arm in range(len(means)):
        weights[arm] = weights[arm] / total if 0.0 < total < math.inf else 1.0 / len(means)
    return total if total > 0.0 else math.inf
