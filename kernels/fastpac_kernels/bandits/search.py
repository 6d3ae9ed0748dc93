"""Answering one request of a user's `search` generator in a single call.

Such a generator may ask for one pull at a time, so the cost of a call from Python is what counts.
"""

import functools
from collections.abc import Callable
from typing import Any

from fastpac_kernels.bandits.arms import Draw
from fastpac_kernels.bandits.driver import fill
from fastpac_kernels.bandits.run import RUNNING, Run, admit, ask, book
from fastpac_kernels.core.arrays import Floats, Ints, Words
from fastpac_kernels.core.handles import loader, store
from fastpac_kernels.core.jit import annotations_of, inlined, specialise


@inlined
def open_block(run: Run, arms: Ints, count: int) -> None:
    for position in range(len(arms)):
        run.arms[position] = arms[position]
    ask(run, len(arms), count)


@functools.lru_cache(maxsize=256)
def request_answerer(draw: Draw) -> tuple[Callable[..., None], Callable[..., bool]]:
    """`hold`, which puts a run and its arms behind a handle, and `answer`, which takes that."""
    load = loader(Run, draw.__annotations__["source"], Words)

    def hold(handle: Words, run: Run, source: Any, stream: Words) -> None:
        store(handle, 0, (run, source, stream))

    def answer(handle: Words, arms: Ints, count: int, sums: Floats, work_left: int) -> bool:
        """False if the budget or the work ran out. Then the block is open, and not yet booked."""
        run, source, stream = load(handle, 0)
        status = run.status[0]
        open_block(run, arms, count)
        admit(run)
        if status.outcome != RUNNING or status.cut_short:
            return False
        fill(draw, run, source, stream, work_left)
        if status.position < status.n_asked:
            return False
        book(run)
        for position in range(len(sums)):
            sums[position] = run.sums[position]
        return True

    return specialise(hold, draw, **annotations_of(draw, "source")), specialise(answer, draw)
