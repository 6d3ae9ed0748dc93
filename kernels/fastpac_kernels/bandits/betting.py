"""Paired betting: the leader bets, score by score, that it is within epsilon of each rival.

Which arm leads and which is pulled next are heuristics. The proof needs only that the leader's
wealth against every rival, on their scores in the order asked, has reached the goal.

A score of NaN is unknown. It counts as the worst for the leader, which only lowers the wealth.
"""

import math

import numpy as np

from fastpac_kernels.bandits.board import FINISHED, Board, finish_with_leader
from fastpac_kernels.bandits.singles import (
    HEADER,
    IN_FLIGHT,
    ISSUED,
    NOTHING,
    clear,
    column,
    one_at_a_time,
)
from fastpac_kernels.core.arrays import Flags, Floats
from fastpac_kernels.core.jit import inlined, kernel, reordering, view

EPSILON, GOAL, LIMIT, TEST_SET, RATIO, N_SETTINGS = range(6)
"""The settings, which the bets and then their weights follow. LIMIT caps an arm's pulls, TEST_SET
is the number of items if the best on those is sought, and RATIO the leader's scores a pair."""

_RIVAL, _UNTIL, _USED, _LARGEST, _REVIEWED = range(1, 6)
_START, _ROOM, _WEALTHS, COLUMNS = range(1, 5)
_PAIRED, _SUM, _SQUARES, _WEALTH, DUEL = range(5)
"""A duel: the pairs counted, their differences' sum and squares, the wealth, then each bet's."""

_FIRST_ROOM = 8
_MOST_SCRATCH = 2**29
_BEATEN = math.inf


def memory(n_arms: int, n_bets: int) -> int:
    return HEADER + COLUMNS * n_arms + (n_arms + 1) * (DUEL + n_bets) + 4 * _FIRST_ROOM


@view
def _duel_of(board: Board, arm: int) -> tuple[Floats]:
    """Against the leader. One more, after the last arm's, is work space."""
    size = DUEL + (len(board.settings) - N_SETTINGS) // 2
    start = HEADER + COLUMNS * len(board.arms) + arm * size
    return (board.scratch[start : start + size],)


@view
def _scores_of(board: Board, arm: int) -> tuple[Floats]:
    start = int(column(board, _START)[arm])
    return (board.scratch[start : start + board.pulls[arm]],)


@inlined
def _open(duel: Floats, settings: Floats) -> None:
    duel[_PAIRED] = duel[_SUM] = duel[_SQUARES] = 0.0
    duel[_WEALTH] = 1.0
    for bet in range(len(duel) - DUEL):
        duel[DUEL + bet] = settings[len(settings) - len(duel) + DUEL + bet]


@reordering
def _stake(purses: Floats, bets: Floats, excess: float) -> float:
    wealth = 0.0
    for bet in range(len(purses)):
        purse = purses[bet] * (1.0 + bets[bet] * excess)
        purses[bet] = purse = purse if purse > 1e-200 else 0.0  # subnormal numbers are slow
        wealth += purse
    return wealth


@inlined
def _least_difference(leader: Floats, rival: Floats, pair: int, ratio: int) -> float:
    total = 0.0
    for index in range(ratio * pair, ratio * (pair + 1)):
        total += 0.0 if math.isnan(leader[index]) else leader[index]
    return total / ratio - (1.0 if math.isnan(rival[pair]) else rival[pair])


@kernel
def play(duel: Floats, leader: Floats, rival: Floats, settings: Floats, epsilon: float) -> None:
    """Go on through the pairs that both have finished, or until the wealth is `_BEATEN`."""
    ratio, items = int(settings[RATIO]), settings[TEST_SET]
    purses, bets = duel[DUEL:], settings[N_SETTINGS:]
    paired, finished = int(duel[_PAIRED]), min(len(leader) // ratio, len(rival))
    while duel[_WEALTH] < _BEATEN:
        # The most that the remaining items can sum to, if the leader is over epsilon behind.
        deficit, left = -epsilon * items - duel[_SUM], items - paired
        if duel[_WEALTH] >= settings[GOAL] or (items > 0 and deficit <= 1e-13 * items - left):
            duel[_WEALTH] = _BEATEN
        elif paired < finished:
            difference = 0.0
            for index in range(ratio * paired, ratio * (paired + 1)):
                difference += leader[index]
            difference = difference / ratio - rival[paired]
            excess = difference + epsilon
            if math.isnan(difference):  # never on a test set, so the sums serve heuristics only
                excess, difference = _least_difference(leader, rival, paired, ratio) + epsilon, 0.0
            elif items > 0:
                excess = (difference * left - deficit) / (left + deficit)
            duel[_WEALTH] = _stake(purses, bets, excess)
            duel[_SUM] += difference
            duel[_SQUARES] += difference * difference
            paired += 1
        else:
            break
    duel[_PAIRED] = paired


@inlined
def _pairs_in(board: Board, leader_pulls: float) -> float:
    return np.floor(leader_pulls / board.settings[RATIO])


@inlined
def _finished(board: Board, rival: int) -> float:
    return min(_pairs_in(board, float(board.pulls[board.status[0].arm])), float(board.pulls[rival]))


@inlined
def _update(board: Board, rival: int) -> bool:
    """Bring a duel up to date, and say whether the rival is still unbeaten."""
    duel, leader = _duel_of(board, rival), board.status[0].arm
    finished = _finished(board, rival)
    if duel[_WEALTH] < _BEATEN and (duel[_PAIRED] < finished or finished == 0):
        play(
            duel,
            _scores_of(board, leader),
            _scores_of(board, rival),
            board.settings,
            board.settings[EPSILON],
        )
        column(board, _WEALTHS)[rival] = duel[_WEALTH]
    return duel[_WEALTH] < _BEATEN


@inlined
def _crown(board: Board, leader: int) -> None:
    board.status[0].arm, board.scratch[_UNTIL], board.scratch[_REVIEWED] = leader, 0.0, -1.0
    for arm in range(len(board.arms)):
        _open(_duel_of(board, arm), board.settings)
        column(board, _WEALTHS)[arm] = 1.0
    _duel_of(board, leader)[_WEALTH] = column(board, _WEALTHS)[leader] = _BEATEN


@kernel
def _review(board: Board) -> None:
    """Bring every duel up to date; then finish, or hand the lead to a rival that has earned it."""
    status, ratio = board.status[0], board.settings[RATIO]
    limit = _pairs_in(board, board.settings[LIMIT])
    may_change = True
    while True:
        unbeaten, usurper, lead, stuck = 0, NOTHING, 0.0, True
        leader_pulls = board.scratch[_REVIEWED] = board.pulls[status.arm]
        leader_mean = board.totals[status.arm] / leader_pulls
        for arm in range(len(board.arms)):
            if column(board, _WEALTHS)[arm] == _BEATEN or not _update(board, arm):
                continue
            duel = _duel_of(board, arm)
            unbeaten += 1
            spent = duel[_PAIRED] >= limit
            stuck &= spent
            # A margin keeps near ties from changing places, which would replay every duel.
            margin = 0.0 if spent else 0.25 * math.sqrt(duel[_SQUARES])
            behind = -duel[_SUM]
            if ratio > 1:  # each would see other scores of the other, and both might seem behind
                behind = duel[_PAIRED] * (board.totals[arm] / board.pulls[arm] - leader_mean)
            if behind > max(margin, lead) and 3 * ratio * duel[_PAIRED] >= leader_pulls:
                usurper, lead = arm, behind
        if unbeaten == 0:
            finish_with_leader(board, FINISHED)
        # On a whole test set each change is to a better arm, so they come to an end.
        if usurper == NOTHING or not (may_change or (stuck and board.settings[TEST_SET] > 0)):
            return
        _crown(board, usurper)
        may_change = False


@inlined
def begin(board: Board) -> None:
    clear(board, COLUMNS)
    size = len(board.arms)
    board.scratch[_USED] = HEADER + COLUMNS * size + (size + 1) * len(_duel_of(board, 0))
    _crown(board, 0)


@inlined
def absorb(board: Board, arm: int, score: float) -> None:
    scratch, starts, rooms = board.scratch, column(board, _START), column(board, _ROOM)
    scratch[IN_FLIGHT] -= 1.0
    held = board.pulls[arm] - 1
    if held == rooms[arm]:  # move its scores to a place twice the size
        old, new = int(starts[arm]), int(scratch[_USED])
        for index in range(held):
            scratch[new + index] = scratch[old + index]
        starts[arm], rooms[arm] = new, max(_FIRST_ROOM, 2 * held)
        scratch[_USED] += rooms[arm]
        scratch[_LARGEST] = max(scratch[_LARGEST], rooms[arm])
        board.status[0].wanted = int(scratch[_USED] + 2 * scratch[_LARGEST])
    scratch[int(starts[arm]) + held] = score
    rival = int(scratch[_RIVAL])
    routine = (
        scratch[IN_FLIGHT] == 0
        and scratch[_UNTIL] > 0
        and (arm == rival or arm == board.status[0].arm)
    )
    # Far from the goal, a stretch is cheaper to play all at once.
    far = 3 * column(board, _WEALTHS)[rival] < board.settings[GOAL]
    if routine and _finished(board, rival) < scratch[_UNTIL] and (far or _update(board, rival)):
        return
    scratch[_UNTIL] = 0.0
    # If only this rival has moved, and it is neither beaten nor ahead, there is nothing to review.
    alone = routine and board.pulls[board.status[0].arm] == scratch[_REVIEWED]
    if not (alone and _update(board, rival) and _duel_of(board, rival)[_SUM] > 0):
        _review(board)


@kernel
def revise(board: Board, arm: int, turn: int, score: float) -> None:
    """Put a score in the place of an unknown one, and play the duels again."""
    _scores_of(board, arm)[turn] = score
    _crown(board, board.status[0].arm)
    _review(board)


@inlined
def choose(board: Board) -> int:
    """The rival whose wealth and pulls are least, for a short stretch; or the leader, if behind."""
    scratch, issued, leader = board.scratch, column(board, ISSUED), board.status[0].arm
    if board.status[0].wanted > _MOST_SCRATCH:
        return NOTHING
    if len(board.arms) == 1:
        return leader if issued[leader] == 0 else NOTHING
    rival, ahead = int(scratch[_RIVAL]), _pairs_in(board, issued[leader])
    if min(issued[rival], ahead) >= scratch[_UNTIL]:
        rival, least, wealths = NOTHING, math.inf, column(board, _WEALTHS)
        limit = _pairs_in(board, board.settings[LIMIT])
        for arm in range(len(issued)):
            pairs = min(issued[arm], ahead)
            if pairs < limit and wealths[arm] < _BEATEN:
                priority = (wealths[arm] + 1e-9) * (pairs + 1.0)
                waiting = issued[arm] - board.pulls[arm]
                if waiting > 0:  # count on the pairs in flight to do as the earlier ones did
                    priority *= math.exp(min(50.0, 3.0 * waiting / (board.pulls[arm] + 8.0)))
                if priority < least:
                    rival, least = arm, priority
        if rival == NOTHING:
            return NOTHING
        pairs = min(issued[rival], ahead)
        scratch[_RIVAL], scratch[_UNTIL] = rival, min(limit, pairs + 1 + np.floor(pairs / 24))
    return leader if ahead < issued[rival] else rival


@kernel
def standing(board: Board, rivals: Flags) -> float:
    """The least epsilon, rounded up, at which the run's own bets would have beaten every rival."""
    leader, trial = board.status[0].arm, _duel_of(board, len(board.arms))
    proved = board.settings[EPSILON]
    for arm in range(len(rivals)):
        duel = _duel_of(board, arm)
        for place in range(len(duel)):  # on a copy, since looking must not change the run
            trial[place] = duel[place]
        own, other = _scores_of(board, leader), _scores_of(board, arm)
        play(trial, own, other, board.settings, board.settings[EPSILON])
        rivals[arm] = trial[_WEALTH] < _BEATEN
        low, high, epsilon = proved, 1.0, proved
        while rivals[arm] and high - low > 1e-4 * high:
            _open(trial, board.settings)
            play(trial, own, other, board.settings, epsilon)
            low, high = (low, epsilon) if trial[_WEALTH] == _BEATEN else (epsilon, high)
            epsilon = 0.5 * (low + high)
        proved = high if rivals[arm] else proved
    return proved


@inlined
def advance(board: Board) -> None:
    one_at_a_time(begin, absorb, choose, board)
