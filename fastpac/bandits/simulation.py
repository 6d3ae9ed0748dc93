"""Runs of a bandit algorithm on simulated arms: compiled throughout wherever both sides are."""

from collections.abc import Callable, Iterable

import numpy as np

from fastpac.bandits.arms import Arms
from fastpac.bandits.callable_arms import CallableArms, raise_fault
from fastpac.bandits.machine import Machine, Setup
from fastpac.core import seeds, workers
from fastpac_kernels.bandits.board import Board, with_room
from fastpac_kernels.bandits.driver import Outcomes, batch_runner, block_filler
from fastpac_kernels.core.streams import new_stream, seed_stream


class Sampler:
    """Answers a machine's blocks from the arms, with the random numbers of one run."""

    def __init__(self, arms: Arms, seed: int, run: int) -> None:
        self._arms, self._source = arms, arms._source(seed, run)
        self._stream = new_stream()
        seed_stream(self._stream, seeds.stream_key(seed), run)
        self._pacer = workers.Pacer(arms._first_fuel)

    def fill(self, machine: Machine) -> None:
        arms, board = self._arms, machine.board
        if arms._draw is None:
            assert isinstance(arms, CallableArms)
            for position, arm in enumerate(machine.asked.tolist()):
                board.sums[position] = arms._sum_of_calls(self._source, arm, machine.count)
            return
        while not machine.filled:
            self._pacer.call(block_filler(arms._draw), board, self._source, self._stream)
            raise_fault(self._source)


class Simulation:
    """`runs` numbered runs, which any threads may make in any order."""

    def __init__(self, setup: Setup, arms: Arms, runs: int) -> None:
        self._setup, self._arms = setup, arms
        self.outcomes = Outcomes(
            outcome=np.empty(runs, np.int64),
            arm=np.empty(runs, np.int64),
            value=np.empty(runs),
            samples_high=np.empty(runs, np.int64),
            samples_low=np.empty(runs, np.int64),
        )
        advance, draw = setup.program.advance, arms._draw
        # Compiling here, on the calling thread, leaves it open to Ctrl-C.
        self._run_batch = None if advance is None or draw is None else batch_runner(advance, draw)

    @property
    def holds_the_gil(self) -> bool:
        return self._run_batch is None

    def make(self, chunks: Iterable[range], report: Callable[[int], None]) -> Board:
        """Make the runs of these chunks, and return the board as the last one left it."""
        if self._run_batch is None:
            return self._make_from_python(chunks, report)
        arms, seed = self._arms, self._setup.seed
        board, stream, key = self._setup.new_board(), new_stream(), seeds.stream_key(seed)
        pacer = workers.Pacer(arms._first_fuel)
        for chunk in chunks:
            size = 1 if arms._source_per_run else len(chunk)
            for start in chunk[::size]:
                source, span = arms._source(seed, start), np.array([start, start + size], np.int64)
                while (run := int(span[0])) < start + size:
                    pacer.call(self._run_batch, board, source, stream, key, self.outcomes, span)
                    raise_fault(source)
                    board = with_room(board)
                    report(int(span[0]) - run)
        return board

    def _make_from_python(self, chunks: Iterable[range], report: Callable[[int], None]) -> Board:
        board = self._setup.new_board()
        for chunk in chunks:
            for run in chunk:
                machine = Machine(self._setup, run)
                sampler = Sampler(self._arms, self._setup.seed, run)
                while not machine.done:
                    sampler.fill(machine)
                    machine.step()
                board = machine.board
                for name, column in self.outcomes._asdict().items():
                    column[run] = board.status[name][0]
                report(1)
        return board
