"""Runs of a bandit algorithm on simulated arms: compiled throughout wherever both sides are."""

import itertools
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from fastpac.bandits.arms import Arms
from fastpac.bandits.callable_arms import CallableArms, raise_fault
from fastpac.bandits.machine import Machine, Setup
from fastpac.core import seeds, workers
from fastpac_kernels.bandits.board import RUNNING, Board, samples_of, with_room
from fastpac_kernels.bandits.driver import Endings, batch_runner, block_filler
from fastpac_kernels.core.streams import new_stream

_WATCHED_GROWTH = 1.01


class Sampler:
    """Answers a machine's blocks from the arms, with the random numbers of one run."""

    def __init__(self, arms: Arms, seed: int, run: int) -> None:
        self._arms, self._source = arms, arms._source(seed, run)
        self._stream = seeds.stream(seed, run)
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
        self.outcomes = Endings(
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

    def make(
        self,
        chunks: Iterable[range],
        report: Callable[[int], None],
        watch: Callable[[Board], None] | None = None,
    ) -> Board:
        """Make the runs of these chunks, and return the board as the last one left it.

        `watch` sees the board often early in a run, and ever more rarely.
        """
        if self._run_batch is None:
            return self._make_from_python(chunks, report, watch)
        arms, seed = self._arms, self._setup.seed
        board, stream, key = self._setup.new_board(), new_stream(), seeds.stream_key(seed)
        pacer = workers.Pacer(1, _WATCHED_GROWTH) if watch else workers.Pacer(arms._first_fuel)
        for chunk in chunks:
            size = 1 if arms._source_per_run else len(chunk)
            for start in chunk[::size]:
                source, span = arms._source(seed, start), np.array([start, start + size], np.int64)
                while (run := int(span[0])) < start + size:
                    pacer.call(self._run_batch, board, source, stream, key, self.outcomes, span)
                    raise_fault(source)
                    board = with_room(board)
                    report(int(span[0]) - run)
                    if watch is not None:
                        watch(board)
        return board

    def trace(
        self, arms: NDArray[np.int64]
    ) -> tuple[Board, NDArray[np.float64], NDArray[np.float64]]:
        """Make run 0. Returns its board, and these arms' pulls and totals by moment and arm."""
        moments, due = [np.zeros((2, len(arms)))], 0.0

        def watch(board: Board) -> None:
            nonlocal due
            if (samples := samples_of(board)) > due or board.status["outcome"][0] != RUNNING:
                moments.append(np.array([board.pulls[arms], board.totals[arms]]))
                due = samples * _WATCHED_GROWTH

        board = self.make([range(1)], lambda finished: None, watch)
        pulls, totals = np.stack(moments, axis=1)
        return board, pulls, totals

    def _make_from_python(
        self,
        chunks: Iterable[range],
        report: Callable[[int], None],
        watch: Callable[[Board], None] | None,
    ) -> Board:
        board = self._setup.new_board()
        for run in itertools.chain.from_iterable(chunks):
            machine = Machine(self._setup, run)
            sampler = Sampler(self._arms, self._setup.seed, run)
            while not machine.done:
                sampler.fill(machine)
                machine.step()
                if watch is not None:
                    watch(machine.board)
            board = machine.board
            for name, column in self.outcomes._asdict().items():
                column[run] = board.status[name][0]
            report(1)
        return board
