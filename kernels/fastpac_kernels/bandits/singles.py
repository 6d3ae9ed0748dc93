"""Machines that take single scores, and can have many pulls in flight.

Such a machine is a module with four kernels. `begin(board)` sets it up. `choose(board)` names the
arm to pull next, or NOTHING. `absorb(board, arm, score)` follows the booking of each score, in the
order asked. `standing(board, rivals)` marks the arms not yet ruled out and returns the epsilon
proved. It keeps its leader in `status.arm`, and all else in `scratch`: a header, then columns with
an entry for each arm, of which the first counts the pulls issued.

A machine that can absorb an unknown score, NaN, has `revise(board, arm, turn, score)` too, for when
that score becomes known.
"""

from collections.abc import Callable

from fastpac_kernels.bandits.board import OUT_OF_BUDGET, RUNNING, Board, ask, finish_with_leader
from fastpac_kernels.core.arrays import Floats
from fastpac_kernels.core.jit import inlined, view

NOTHING = -1
HEADER = 8
IN_FLIGHT, ISSUED = 0, 0
"""The first place in the header, and the first column."""


@view
def column(board: Board, index: int) -> tuple[Floats]:
    size = len(board.arms)
    return (board.scratch[HEADER + index * size : HEADER + (index + 1) * size],)


@inlined
def clear(board: Board, columns: int) -> None:
    for place in range(HEADER + columns * len(board.arms)):
        board.scratch[place] = 0.0
    board.status[0].arm, board.status[0].keeps_leader = 0, 1


@inlined
def issue(board: Board, arm: int) -> None:
    board.scratch[HEADER + arm] += 1.0
    board.scratch[IN_FLIGHT] += 1.0


@inlined
def one_at_a_time(
    begin: Callable[[Board], None],
    absorb: Callable[[Board, int, float], None],
    choose: Callable[[Board], int],
    board: Board,
) -> None:
    """The `advance` of such a machine, for drivers that answer each pull before the next."""
    if board.status[0].blocks == 0:
        begin(board)
    else:
        absorb(board, int(board.arms[0]), board.sums[0])
    if board.status[0].outcome == RUNNING:
        arm = choose(board)
        if arm == NOTHING:
            finish_with_leader(board, OUT_OF_BUDGET)
        else:
            issue(board, arm)
            board.arms[0] = arm
            ask(board, 1, 1)
