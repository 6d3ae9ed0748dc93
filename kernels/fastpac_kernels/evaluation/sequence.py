"""A lower bound on the mean of scores in [0, 1] that come in a random order, valid at every score.

    for each score x, and each bet: wealth[bet] *= 1 + bet * (x / m - 1)
    the mean is above a level once these wealths sum to the threshold

m is the level or, on a test set, the mean that the level leaves for the items still to come. If the
true mean is at most the level, the sum is a supermartingale, so by Ville's inequality it ever
reaches the threshold with chance 1 / threshold at most. The bets are fixed, and the sum falls as
the level rises, so that one chance covers every level. A score of NaN is unknown, and counts as 0.
A stand-in for a failed score never raises a wealth.
"""

import math

from fastpac_kernels.bandits.duels import stake
from fastpac_kernels.core.arrays import Flags, Floats
from fastpac_kernels.core.jit import inlined, kernel

_HALVINGS = 24


@inlined
def _is_above(
    scores: Floats,
    is_stand_in: Flags,
    test_set: int,
    level: float,
    threshold: float,
    bets: Floats,
    bet_wealths: Floats,
) -> bool:
    room = level * test_set
    for turn in range(len(scores)):
        score = 0.0 if math.isnan(scores[turn]) else scores[turn]
        mean = room / (test_set - turn) if test_set else level
        room -= score
        excess = min(0.0, score / mean - 1.0) if is_stand_in[turn] else score / mean - 1.0
        if stake(bet_wealths, bets, excess) >= threshold or (test_set > 0 and room <= 0.0):
            return True
    return False


@kernel
def least_mean(
    scores: Floats,
    is_stand_in: Flags,
    test_set: int,
    threshold: float,
    bets: Floats,
    weights: Floats,
    bet_wealths: Floats,
) -> float:
    """`test_set` is the number of items if the scores are drawn from them, none twice; else 0."""
    proved, unproved = 0.0, 1.0
    for _ in range(_HALVINGS):
        level = 0.5 * (proved + unproved)
        for bet in range(len(bets)):
            bet_wealths[bet] = weights[bet]
        if _is_above(scores, is_stand_in, test_set, level, threshold, bets, bet_wealths):
            proved = level
        else:
            unproved = level
    return proved
