"""From what was found on a `Quotient` to the answer for the model that it was made from."""

import math
from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Flags, Floats, Indices, Unsigned
from fastpac_kernels.core.jit import kernel
from fastpac_kernels.core.records import Records
from fastpac_kernels.planning.estimates import Estimate
from fastpac_kernels.planning.quotient import HUGE, Quotient


class Found(NamedTuple):
    estimates: Records[Estimate]
    choice: Unsigned
    rounds: int


class Totals(NamedTuple):
    """`choice` attains `lower`, and no policy that ends exceeds `upper`."""

    values: Floats
    lower: Floats
    upper: Floats
    choice: Unsigned
    rounds: int


@kernel
def is_tight(quotient: Quotient, found: Found) -> bool:
    for state in range(len(found.choice)):
        estimate, slack = found.estimates[state], 1e-12 * quotient.sizes[found.choice[state]]
        if not estimate.upper <= estimate.lower + (9e-7 * abs(estimate.value) + (slack + 1e-250)):
            return False
    return True


@kernel
def copy_back(
    quotient: Quotient,
    found: Found,
    proves: bool,
    pairs: Unsigned,
    numbers: Indices,
    totals: Totals,
    leaders: Flags,
) -> None:
    """States without a number keep their values. `leaders` are those whose pair was chosen."""
    for state in range(len(numbers)):
        totals.lower[state] = totals.upper[state] = totals.values[state]
        if numbers[state] < 0:
            continue
        estimate = found.estimates[np.uint32(numbers[state])]
        value = estimate.value * (math.inf if abs(estimate.value) == HUGE else 1.0)
        totals.values[state] = min(max(value, estimate.lower), estimate.upper) if proves else value
        totals.lower[state], totals.upper[state] = estimate.lower, estimate.upper
        pair = quotient.originals[found.choice[np.uint32(numbers[state])]]
        if pairs[state] <= pair < pairs[state + 1]:
            totals.choice[state], leaders[state] = pair, True
