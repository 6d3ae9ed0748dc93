"""One duel of paired betting: the leader's bets that it is within epsilon of one rival.

On a test set, the excess is measured against what the remaining items could sum to. A score of NaN
is unknown, and counts as the worst for the leader. A stand-in for a failed score never raises the
wealth, because an outage says nothing of the other scores.

In the manual, lambda is `bets`, D the difference of a pair, and m is `deficit / left`.
"""

import math
from typing import NamedTuple

from fastpac_kernels.core.arrays import Floats
from fastpac_kernels.core.jit import inlined, kernel, reordering
from fastpac_kernels.core.records import Record, Records

BEATEN = math.inf


class Params(NamedTuple):
    epsilon: float
    threshold: float
    max_pulls: int
    """Of one arm."""
    test_set: int
    """The number of items, if the best on those very items is sought; otherwise 0."""
    ratio: int
    """1 or 2: so many of the leader's scores are averaged against each of a rival's."""
    bets: Floats
    weights: Floats
    """What each bet's wealth starts with. They sum to at most 1."""
    variance: float
    """Of a pair's difference, if the scores are sub-Gaussian; 0 if they are bounded."""


class Duel(Record):
    """The leader against one rival."""

    pairs: int
    lead: float  # the sum of the pairs' differences
    squares: float  # the sum of their squares


@reordering
def stake(bet_wealths: Floats, bets: Floats, excess: float) -> float:
    wealth = 0.0
    for bet in range(len(bet_wealths)):
        own = bet_wealths[bet] * (1.0 + bets[bet] * excess)
        bet_wealths[bet] = own = own if own > 1e-200 else 0.0  # subnormal numbers are slow
        wealth += own
    return wealth


@inlined
def _gaussian_wealth(params: Params, duel: Duel, epsilon: float) -> float:
    """A pair multiplies a wealth by exp(bet * excess - bet^2 variance / 2), so sums suffice."""
    wealth, excess = 0.0, duel.lead + epsilon * duel.pairs
    for index in range(len(params.bets)):
        bet = params.bets[index]
        gain = bet * (excess - 0.5 * bet * params.variance * duel.pairs)
        wealth += params.weights[index] * math.exp(min(gain, 700.0))
    return wealth


@inlined
def as_stand_in(score: float) -> float:
    """A bounded score, marked by its sign. This is its own inverse."""
    return -1.0 - score


@inlined
def _unmarked(score: float, if_unknown: float) -> float:
    return if_unknown if math.isnan(score) else as_stand_in(score) if score <= -1.0 else score


@inlined
def _least_difference(leader: Floats, rival: Floats, pair: int, ratio: int) -> float:
    total = 0.0
    for index in range(ratio * pair, ratio * (pair + 1)):
        total += _unmarked(leader[index], 0.0)
    return total / ratio - _unmarked(rival[pair], 1.0)


@kernel
def bet_on_pairs(
    params: Params,
    duels: Records[Duel],
    bet_wealths: Floats,
    wealth: float,
    leader: Floats,
    rival: Floats,
    epsilon: float,
) -> float:
    """Take duels[0] through the pairs that both have finished. Returns the wealth, or `BEATEN`."""
    duel, ratio, items = duels[0], params.ratio, float(params.test_set)
    paired, finished = duel.pairs, min(len(leader) // ratio, len(rival))
    while wealth < BEATEN:
        # The most that the remaining items can sum to, if the leader is over epsilon behind.
        deficit, left = -epsilon * items - duel.lead, items - paired
        if wealth >= params.threshold or (items > 0 and deficit <= 1e-13 * items - left):
            wealth = BEATEN
        elif paired < finished:
            difference, is_marked = 0.0, rival[paired] <= -1.0
            for index in range(ratio * paired, ratio * (paired + 1)):
                difference += leader[index]
                is_marked |= leader[index] <= -1.0
            difference = difference / ratio - rival[paired]
            is_unknown, has_stand_in = math.isnan(difference), is_marked and params.variance == 0.0
            if is_unknown or has_stand_in:
                difference = _least_difference(leader, rival, paired, ratio)
            excess = difference + epsilon
            if is_unknown:  # never on a test set, so the sums serve heuristics only
                difference = 0.0
            elif items > 0:
                excess = (difference * left - deficit) / (left + deficit)
            if params.variance == 0.0:
                wealth = stake(
                    bet_wealths, params.bets, min(0.0, excess) if has_stand_in else excess
                )
            duel.lead += difference
            duel.squares += difference * difference
            paired += 1
        else:
            break
    duel.pairs = paired
    if params.variance > 0.0 and wealth < BEATEN:
        wealth = _gaussian_wealth(params, duel, epsilon)
    return BEATEN if wealth >= params.threshold else wealth
