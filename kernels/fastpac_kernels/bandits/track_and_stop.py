"""Track-and-Stop: follow the optimal proportions for the means so far; stop by likelihood ratio."""

import math

from fastpac_kernels.bandits.board import FINISHED, Board, finish_with_leader
from fastpac_kernels.bandits.divergence import mixture_regret, optimal_weights, separation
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
from fastpac_kernels.core.jit import inlined, kernel

EPSILON, LOG_GOAL, LIMIT, HEURISTIC = range(4)

_ABSORBED, _REWEIGH_AT, _HARDEST = range(1, 4)
_MEAN, _REGRET, _SMOOTHED, _WEIGHT, COLUMNS = range(1, 6)


def memory(n_arms: int) -> int:
    return HEADER + COLUMNS * n_arms


@inlined
def begin(board: Board) -> None:
    clear(board, COLUMNS)


@inlined
def _beats(board: Board, rival: int, epsilon: float) -> bool:
    leader, means, regrets = board.status[0].arm, column(board, _MEAN), column(board, _REGRET)
    if rival == leader:
        return True
    if board.pulls[leader] == 0 or board.pulls[rival] == 0:
        return False
    penalty = regrets[leader] + regrets[rival]
    if board.settings[HEURISTIC]:
        penalty = math.log(1.0 + math.log(board.scratch[_ABSORBED]))
    evidence = separation(
        float(board.pulls[leader]), means[leader], float(board.pulls[rival]), means[rival], epsilon
    )
    return evidence > board.settings[LOG_GOAL] + penalty


@inlined
def absorb(board: Board, arm: int, score: float) -> None:
    scratch, means, pulls = board.scratch, column(board, _MEAN), float(board.pulls[arm])
    scratch[IN_FLIGHT], scratch[_ABSORBED] = scratch[IN_FLIGHT] - 1.0, scratch[_ABSORBED] + 1.0
    means[arm] = min(1.0, max(0.0, board.totals[arm] / pulls))
    column(board, _REGRET)[arm] = mixture_regret(pulls, means[arm])
    leader = 0
    for other in range(len(means)):
        leader = other if means[other] > means[leader] else leader
    board.status[0].arm = leader
    for step in range(len(means)):  # from the rival that held it up last time
        rival = (int(scratch[_HARDEST]) + step) % len(means)
        if not _beats(board, rival, board.settings[EPSILON]):
            scratch[_HARDEST] = rival
            return
    finish_with_leader(board, FINISHED)


@inlined
def choose(board: Board) -> int:
    """D-tracking. The proportions are worked out again as the pulls grow by a few percent."""
    scratch, issued, weights = board.scratch, column(board, ISSUED), column(board, _WEIGHT)
    absorbed, size = scratch[_ABSORBED], len(issued)
    total, neglected = absorbed + scratch[IN_FLIGHT], 0
    for arm in range(size):
        neglected = arm if issued[arm] < issued[neglected] else neglected
    chosen = neglected
    if issued[neglected] > max(0.0, math.sqrt(total) - size / 2):
        if absorbed >= scratch[_REWEIGH_AT]:
            smoothed, best = column(board, _SMOOTHED), 0
            for arm in range(size):
                smoothed[arm] = (board.totals[arm] + 0.5) / (board.pulls[arm] + 1.0)
                best = arm if smoothed[arm] > smoothed[best] else best
            optimal_weights(smoothed, best, board.settings[EPSILON], 12, weights)
            scratch[_REWEIGH_AT] = 1.03 * absorbed + size / 2
        for arm in range(size):
            if total * weights[arm] - issued[arm] > total * weights[chosen] - issued[chosen]:
                chosen = arm
    return chosen if issued[chosen] < board.settings[LIMIT] else NOTHING


@kernel
def standing(board: Board, rivals: Flags) -> float:
    proved = board.settings[EPSILON]
    for arm in range(len(rivals)):
        rivals[arm] = not _beats(board, arm, board.settings[EPSILON])
        low, high = proved, (proved if _beats(board, arm, proved) else 1.0)
        while high - low > 1e-4 * high:
            middle = 0.5 * (low + high)
            low, high = (low, middle) if _beats(board, arm, middle) else (middle, high)
        proved = high
    return proved


@inlined
def advance(board: Board) -> None:
    one_at_a_time(begin, absorb, choose, board)
