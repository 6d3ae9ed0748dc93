"""What samples prove of the long-run reward per step, in a task without an end."""

import numpy as np

from fastpac.core import workers
from fastpac.learners.certificate import Certificate
from fastpac.learners.layout import Layout
from fastpac.learners.proofs.evidence import MOST_WORK, gather, rounding_of, stretches
from fastpac.learners.proofs.observed import Observed, Vector
from fastpac.learners.proofs.terms import Terms
from fastpac.planning.structure import Choice
from fastpac_kernels.learners.certificate import bound_gain


def certify_gain(
    layout: Layout, seen: Observed, delta: float, choice: Choice, bias: Vector
) -> Certificate:
    """Bounds on the gain of a policy and of the best one.

    For any vector h, the best gain is at most the greatest of (upper backup of h) - h, and the
    policy's at least the least of (lower backup of h) - h. Iterating from `bias` finds a good h.
    """
    evidence, (lower, upper) = gather(layout, seen, Terms(1.0, delta)), layout.reward_bounds
    # An untried pair's entry stands for any successor, and here nothing terminates.
    evidence.successors[evidence.successors == layout.n_states] = 0
    work = 10 * len(evidence.shares) + layout.n_pairs
    errors = rounding_of(evidence, 1.0), max(abs(lower), abs(upper))
    below, above, rises = np.tile(bias, (3, 1))
    sweeps = min(2000, 1 + MOST_WORK // work)
    for first, last in stretches(sweeps, sweeps * work):
        workers.checkpoint()
        lower = max(lower, bound_gain(evidence, choice, -1.0, *errors, below, rises, last - first))
        upper = min(upper, bound_gain(evidence, choice, 1.0, *errors, above, rises, last - first))
    lows, highs = np.full(layout.n_states, lower), np.full(layout.n_states, upper)
    return Certificate(
        lower=lows, upper=highs, epsilon=highs - lows, delta=delta, at_start=upper - lower
    )
