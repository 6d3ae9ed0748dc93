"""Gaussian elimination without subtraction (Grassmann, Taksar and Heyman), for I - P.

Each pivot is summed from what leaves its state, so it is accurate however little that is.
"""

from fastpac_kernels.core.arrays import Floats
from fastpac_kernels.core.jit import kernel


@kernel
def eliminate(moves: Floats, exits: Floats, first: int, last: int) -> None:
    """Eliminate some states from a flattened matrix of chances with a zero diagonal.

    When all are done, it holds the pivots and, negated, the rest of both triangular factors.
    """
    size = len(exits)
    for state in range(first, last):
        own, pivot = moves[state * size + state + 1 : (state + 1) * size], exits[state]
        for chance in own:
            pivot += chance
        moves[state * size + state] = pivot
        for other in range(state + 1, size):
            if moves[other * size + state] > 0.0:
                share = moves[other * size + state] = moves[other * size + state] / pivot
                exits[other] += share * exits[state]
                row = moves[other * size + state + 1 : (other + 1) * size]
                for column in range(len(own)):
                    row[column] += share * own[column]
