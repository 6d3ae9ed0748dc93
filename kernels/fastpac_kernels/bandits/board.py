"""The board on which a bandit machine and its driver meet.

A machine is one kernel, `advance(board)`. Each call reads the answers to its last request and
either `ask`s for a block, `count` pulls of each of arms[:n_asked], or calls `finish`. A driver
then repeats: `admit` the request, fill `sums`, `book` them, advance. Rewards are scaled to unit
width. All state is on the board, so a run can pause anywhere.
"""

import math
from typing import Annotated, Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from fastpac_kernels.core.arrays import Floats, Indices, Ints, private_zeros
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.selection import kth_largest

RUNNING, FINISHED, OUT_OF_BUDGET = range(3)

# Totals can pass 2^63, so they are kept as high * 2^LOW_BITS + low.
LOW_BITS = 31
_LOW_MASK = 2**LOW_BITS - 1
_NO_BUDGET = 2**62

STATUS = np.dtype(
    [
        ("outcome", np.int64),
        ("blocks", np.int64),  # answered so far
        ("n_asked", np.int64),
        ("count", np.int64),
        ("cut_short", np.int64),  # the budget shortened this block, so it is the last
        ("position", np.int64),  # the asked arm being drawn,
        ("taken", np.int64),  # and its pulls so far
        ("arm", np.int64),
        ("value", np.float64),
        ("keeps_leader", np.int64),  # the machine keeps `arm` up to date as it goes
        ("wanted", np.int64),  # the scratch that it needs before its next step
        ("samples_high", np.int64),
        ("samples_low", np.int64),
        ("budget_high", np.int64),
        ("budget_low", np.int64),
    ],
    align=True,
)
Status = Annotated[NDArray[Any], numba.from_dtype(STATUS)[::1]]


class Board(NamedTuple):
    status: Status
    arms: Indices
    sums: Floats
    """The last block's rewards, by position in `arms`."""
    pulls: Ints
    totals: Floats
    """All pulls and rewards so far, by arm."""
    scratch: Floats
    schedule: Ints
    settings: Floats
    """The machine's constants, which it never writes."""


def new_board(
    n_arms: int, schedule: Ints, settings: Floats, budget: int | None, memory: int = 0
) -> Board:
    status = private_zeros(1, STATUS)
    high, low = (_NO_BUDGET, 0) if budget is None else divmod(budget, 2**LOW_BITS)
    status["budget_high"], status["budget_low"] = min(high, _NO_BUDGET), low
    return Board(
        status,
        private_zeros(n_arms, np.int32),
        private_zeros(n_arms, np.float64),
        private_zeros(n_arms, np.int64),
        private_zeros(n_arms, np.float64),
        private_zeros(max(n_arms, memory), np.float64),
        schedule,
        settings,
    )


def with_room(board: Board) -> Board:
    """The board, with more scratch if its machine has asked for it."""
    wanted = board.status[0]["wanted"]
    if wanted <= len(board.scratch):
        return board
    scratch = private_zeros(wanted + wanted // 2, np.float64)
    scratch[: len(board.scratch)] = board.scratch
    return board._replace(scratch=scratch)


def samples_of(board: Board) -> int:
    status = board.status[0]
    return (int(status["samples_high"]) << LOW_BITS) + int(status["samples_low"])


@inlined
def reset(board: Board) -> None:
    status = board.status[0]
    status.outcome = RUNNING
    status.blocks = status.n_asked = status.count = status.cut_short = 0
    status.keeps_leader = status.wanted = 0
    status.position = status.taken = status.samples_high = status.samples_low = 0
    for arm in range(len(board.arms)):
        board.arms[arm] = arm
        board.pulls[arm] = 0
        board.totals[arm] = 0.0


@inlined
def ask(board: Board, n_asked: int, count: int) -> None:
    status = board.status[0]
    status.n_asked, status.count = n_asked, count


@inlined
def finish(board: Board, arm: int, value: float) -> None:
    status = board.status[0]
    status.outcome, status.arm, status.value = FINISHED, arm, value


@inlined
def finish_with_leader(board: Board, outcome: int) -> None:
    """End with the machine's own leader, or else the first asked arm of highest overall mean."""
    status = board.status[0]
    if status.keeps_leader:
        status.outcome, status.value = outcome, board.totals[status.arm] / board.pulls[status.arm]
        return
    status.outcome, status.arm, status.value = outcome, board.arms[0], math.nan
    for position in range(status.n_asked):
        arm = board.arms[position]
        if board.pulls[arm] > 0:
            mean = board.totals[arm] / board.pulls[arm]
            if not mean <= status.value:
                status.arm, status.value = arm, mean


@kernel
def keep_largest(arms: Indices, scores: Floats, size: int, keep: int, scratch: Floats) -> None:
    """Move the `keep` best of arms[:size] and their scores to the front, in order."""
    cut, larger = kth_largest(scores, size, keep, scratch)
    ties = keep - larger
    kept = 0
    for position in range(size):
        score = scores[position]
        arms[np.uint64(kept)] = arms[position]
        scores[np.uint64(kept)] = score
        tied = score == cut
        kept += (score > cut) | (tied & (ties > 0))
        ties -= tied


@inlined
def admit(board: Board) -> None:
    """Open the block asked for, shortened to the whole rounds that the budget allows."""
    status = board.status[0]
    if status.outcome != RUNNING:
        return
    status.position = status.taken = 0
    if status.budget_high == _NO_BUDGET:
        return
    high = status.budget_high - status.samples_high
    low = status.budget_low - status.samples_low
    rounds_high, carry = divmod(high, status.n_asked)
    if rounds_high < 2**31:
        rounds = (rounds_high << LOW_BITS) + ((carry << LOW_BITS) + low) // status.n_asked
        if rounds < status.count:
            status.count, status.cut_short = rounds, 1
        if rounds == 0:
            finish_with_leader(board, OUT_OF_BUDGET)


@inlined
def book(board: Board) -> None:
    """Add a filled block to the running totals."""
    status = board.status[0]
    n_asked, count = status.n_asked, status.count
    for position in range(n_asked):
        arm = np.uint32(board.arms[position])
        board.pulls[arm] += count
        board.totals[arm] += board.sums[position]
    low = status.samples_low + n_asked * (count & _LOW_MASK)
    status.samples_high += n_asked * (count >> LOW_BITS) + (low >> LOW_BITS)
    status.samples_low = low & _LOW_MASK
    status.blocks += n_asked > 0
    if status.cut_short:
        finish_with_leader(board, OUT_OF_BUDGET)
