"""Elimination with known gaps: j survivors reach schedule[j - 1] pulls, then the lowest goes."""

from fastpac_kernels.bandits.board import FINISHED, Board, ask, finish_with_leader, keep_largest
from fastpac_kernels.core.jit import inlined


@inlined
def advance(board: Board) -> None:
    status = board.status[0]
    survivors, rounds = len(board.arms), board.pulls[board.arms[0]]
    if status.blocks > 0:
        # Equal gaps call for several drops with no pull between: one selection makes them all.
        survivors = status.n_asked
        while survivors > 1 and board.schedule[survivors - 1] <= rounds:
            survivors -= 1
        for position in range(status.n_asked):
            board.sums[position] = board.totals[board.arms[position]]
        keep_largest(board.arms, board.sums, status.n_asked, survivors, board.scratch)
    ask(board, survivors, board.schedule[survivors - 1] - rounds)
    if survivors == 1 and status.blocks > 0:
        finish_with_leader(board, FINISHED)
