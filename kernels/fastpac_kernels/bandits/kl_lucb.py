"""KL-LUCB: pull the leader and the rival with the highest upper bound, until the two part."""

import math

from fastpac_kernels.bandits.board import FINISHED, Board, finish_with_leader
from fastpac_kernels.bandits.divergence import mixture_regret
from fastpac_kernels.bandits.singles import (
    HEADER,
    IN_FLIGHT,
    ISSUED,
    NOTHING,
    clear,
    column,
    one_at_a_time,
)
from fastpac_kernels.core.arrays import Flags
from fastpac_kernels.core.intervals import highest_mean, lowest_mean
from fastpac_kernels.core.jit import inlined, kernel

EPSILON, LOG_GOAL, LIMIT = range(3)

_LEADERS_TURN = 1
_MEAN, _RADIUS, _UPPER, COLUMNS = range(1, 5)


def memory(n_arms: int) -> int:
    return HEADER + COLUMNS * n_arms


@inlined
def begin(board: Board) -> None:
    clear(board, COLUMNS)
    for arm in range(len(board.arms)):
        column(board, _MEAN)[arm], column(board, _UPPER)[arm] = -1.0, 1.0


@inlined
def _lower(board: Board) -> float:
    leader = board.status[0].arm
    if board.pulls[leader] == 0:
        return 0.0
    return lowest_mean(column(board, _MEAN)[leader], column(board, _RADIUS)[leader])


@inlined
def absorb(board: Board, arm: int, score: float) -> None:
    board.scratch[IN_FLIGHT] -= 1.0
    means, uppers, pulls = column(board, _MEAN), column(board, _UPPER), float(board.pulls[arm])
    means[arm] = min(1.0, max(0.0, board.totals[arm] / pulls))
    radius = column(board, _RADIUS)[arm] = (
        board.settings[LOG_GOAL] + mixture_regret(pulls, means[arm])
    ) / pulls
    uppers[arm] = highest_mean(means[arm], radius)
    leader, threat = 0, -math.inf
    for other in range(len(means)):
        leader = other if means[other] > means[leader] else leader
    for other in range(len(means)):
        threat = threat if other == leader else max(threat, uppers[other])
    board.status[0].arm, needed = leader, threat - board.settings[EPSILON]
    if needed <= means[leader] and needed <= _lower(board):
        finish_with_leader(board, FINISHED)


@inlined
def choose(board: Board) -> int:
    issued, means, uppers = column(board, ISSUED), column(board, _MEAN), column(board, _UPPER)
    leader, rival, highest = board.status[0].arm, NOTHING, -math.inf
    for arm in range(len(issued)):
        if issued[arm] == 0:
            return arm
        hope = uppers[arm]
        if issued[arm] > board.pulls[arm]:  # the pulls in flight will narrow its interval
            mean = max(0.0, means[arm])
            hope = mean + (hope - mean) * math.sqrt((board.pulls[arm] + 1.0) / (issued[arm] + 1.0))
        if arm != leader and hope > highest:
            rival, highest = arm, hope
    board.scratch[_LEADERS_TURN] = 1.0 - board.scratch[_LEADERS_TURN]
    arm = leader if board.scratch[_LEADERS_TURN] or rival == NOTHING else rival
    return arm if issued[arm] < board.settings[LIMIT] else NOTHING


@kernel
def standing(board: Board, rivals: Flags) -> float:
    lower, proved = _lower(board), 0.0
    for arm in range(len(rivals)):
        excess = 0.0 if arm == board.status[0].arm else column(board, _UPPER)[arm] - lower
        rivals[arm], proved = excess > board.settings[EPSILON], max(proved, excess)
    return proved


@inlined
def advance(board: Board) -> None:
    one_at_a_time(begin, absorb, choose, board)
