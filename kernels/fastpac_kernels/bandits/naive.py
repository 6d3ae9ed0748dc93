"""Naive: one block of schedule[0] pulls of every arm."""

from fastpac_kernels.bandits.board import FINISHED, Board, ask, finish_with_leader
from fastpac_kernels.core.jit import inlined


@inlined
def advance(board: Board) -> None:
    if board.status[0].blocks == 0:
        ask(board, len(board.arms), board.schedule[0])
    else:
        finish_with_leader(board, FINISHED)
