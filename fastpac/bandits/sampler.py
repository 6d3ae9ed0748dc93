"""The pulls of a run that is stepped from Python."""

import copy
from typing import Self

import numpy as np

from fastpac.bandits.arms.base import Source
from fastpac.bandits.arms.called import CalledSource
from fastpac.bandits.machine import Machine
from fastpac.core import seeds, workers
from fastpac_kernels.bandits import run as runs
from fastpac_kernels.bandits.choose import guess_leader
from fastpac_kernels.bandits.driver import block_filler
from fastpac_kernels.bandits.search import request_answerer
from fastpac_kernels.core.handles import new_handles


class Sampler:
    """Answers a machine's blocks from the arms, with the random numbers of one run."""

    def __init__(self, source: Source, seed: int, number: int) -> None:
        self._source, self._draw = source, source.draw
        self._tables, self.stream = source.for_run(seed, number), seeds.stream(seed, number)
        self._pacer = workers.Pacer(source.first_work)

    def fork(self) -> Self:
        """One that draws what this would draw next, and leaves this as it is."""
        twin = copy.copy(self)
        twin.stream = self.stream.copy()
        if self._source.differs_by_run:
            twin._tables = copy.deepcopy(self._tables)
        return twin

    def name_leader(self, machine: Machine) -> None:
        """Where a budget has ended a user's algorithm, ties among the leaders fall at random."""
        if machine.program.kernels is None and machine.run.status[0].outcome == runs.OUT_OF_BUDGET:
            guess_leader(machine.run, self.stream)

    def fill(self, machine: Machine) -> None:
        source, run = self._source, machine.run
        if self._draw is None:
            assert isinstance(source, CalledSource)
            for position, arm in enumerate(run.names[machine.asked].tolist()):
                run.sums[position] = source.sum_of_calls(self._tables, arm, machine.count)
            return
        source.raise_fault(self._tables)
        while not machine.filled:
            self._pacer.call(block_filler(self._draw), run, self._tables, self.stream)
            source.raise_fault(self._tables)

    def serve_search(self, machine: Machine) -> None:
        """Take a user's search to its end, with one kernel call for each small request."""
        assert self._draw is not None
        assert machine.blocks is not None
        (hold, answer), handle, run = request_answerer(self._draw), new_handles(), machine.run
        hold(handle, run, self._tables, self.stream)
        send, work, sums = machine.blocks.send, max(16, self._source.first_work), None
        while True:
            try:
                arms, count = send(sums)
            except StopIteration as end:
                return runs.finish(run, *end.value)
            sums = np.empty(len(arms))
            if not answer(handle, arms, count, sums, work):
                if not machine.done:
                    self.fill(machine)
                    runs.book(run)
                if machine.done:
                    return None
                sums[:] = run.sums[: len(arms)]
