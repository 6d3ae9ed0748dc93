"""The compiled driver: any machine against any source.

Every entry point takes `fuel`, a number of draws, and returns once it is spent. Calling again
resumes the run, with the same result wherever it paused. That is how Ctrl-C gets through.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from fastpac_kernels.bandits.board import RUNNING, Board, admit, book, reset
from fastpac_kernels.bandits.sources import Draw
from fastpac_kernels.core.arrays import Floats, Ints, Words
from fastpac_kernels.core.jit import inlined, specialise
from fastpac_kernels.core.streams import seed_stream

Advance = Callable[[Board], None]


class Endings(NamedTuple):
    """How each run of a batch ended."""

    outcome: Ints
    arm: Ints
    value: Floats
    samples_high: Ints
    samples_low: Ints


@inlined
def fill(draw: Draw, board: Board, source: Any, stream: Words, fuel: int) -> int:
    """Draw the open block into `board.sums`. Returns the fuel left."""
    status = board.status[0]
    position, taken, n_asked, count = status.position, status.taken, status.n_asked, status.count
    while position < n_asked and fuel > 0:
        total, made, work = draw(source, int(board.arms[position]), count - taken, stream)
        board.sums[position] = board.sums[position] + total if taken else total
        fuel -= work
        taken += made
        if taken == count:
            position += 1
            taken = 0
    status.position, status.taken = position, taken
    return fuel


@inlined
def drive(advance: Advance, draw: Draw, board: Board, source: Any, stream: Words, fuel: int) -> int:
    """Run a machine from a reset or paused board. Returns the fuel left."""
    status = board.status[0]
    while status.outcome == RUNNING:
        if status.wanted > len(board.scratch):
            return 0
        fuel = fill(draw, board, source, stream, fuel)
        if status.position < status.n_asked:
            break
        book(board)
        if status.outcome == RUNNING:
            advance(board)
            admit(board)
    return fuel


@functools.lru_cache(maxsize=256)
def block_filler(draw: Draw) -> Callable[[Board, Any, Words, int], int]:
    """`fill` for one source, for machines that are stepped from Python."""

    def fill_block(board: Board, source: Any, stream: Words, fuel: int) -> int:
        return fill(draw, board, source, stream, fuel)

    fill_block.__annotations__["source"] = draw.__annotations__["source"]
    return specialise(fill_block, draw)


@functools.lru_cache(maxsize=256)
def batch_runner(advance: Advance, draw: Draw) -> Callable[..., int]:
    """Whole runs of one machine on one source."""

    def run_batch(
        board: Board,
        source: Any,
        stream: Words,
        key: Words,
        outcomes: Endings,
        span: Ints,
        fuel: int,
    ) -> int:
        """Make the runs span[0] to span[1], and move span[0] past the finished ones."""
        status, run = board.status[0], span[0]
        while run < span[1] and fuel > 0:
            if status.outcome != RUNNING or status.n_asked == 0:
                seed_stream(stream, key, run)
                reset(board)
            fuel = drive(advance, draw, board, source, stream, fuel) - 1
            if status.outcome != RUNNING:
                outcomes.outcome[run] = status.outcome
                outcomes.arm[run] = status.arm
                outcomes.value[run] = status.value
                outcomes.samples_high[run] = status.samples_high
                outcomes.samples_low[run] = status.samples_low
                run += 1
        span[0] = run
        return fuel

    run_batch.__annotations__["source"] = draw.__annotations__["source"]
    return specialise(run_batch, advance, draw)
