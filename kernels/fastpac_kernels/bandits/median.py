"""Median Elimination: round l gives each survivor schedule[l] fresh pulls and keeps half."""

from fastpac_kernels.bandits.board import Board, ask, finish, keep_largest
from fastpac_kernels.core.jit import inlined


@inlined
def advance(board: Board) -> None:
    status = board.status[0]
    survivors = len(board.arms)
    if status.blocks > 0:
        survivors = (status.n_asked + 1) // 2
        keep_largest(board.arms, board.sums, status.n_asked, survivors, board.scratch)
        if survivors == 1:
            finish(board, board.arms[0], board.sums[0] / status.count)
            return
    ask(board, survivors, board.schedule[status.blocks])
