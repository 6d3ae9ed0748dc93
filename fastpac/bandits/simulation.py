"""Runs of a bandit algorithm on simulated arms: compiled throughout wherever both sides are."""

import itertools
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from fastpac.bandits.arms.base import Arms, Source, source_of
from fastpac.bandits.arms.called import CalledSource
from fastpac.bandits.machine import Machine
from fastpac.bandits.program import PreparedAlgorithm
from fastpac.core import seeds, workers
from fastpac_kernels.bandits import run as runs
from fastpac_kernels.bandits.choose import BAD_ARM, choice_runner
from fastpac_kernels.bandits.driver import Endings, batch_runner, block_filler, note_ending
from fastpac_kernels.bandits.search import request_answerer
from fastpac_kernels.core.handles import new_handles
from fastpac_kernels.core.streams import new_stream

Report = Callable[[int], None]
"""Is told how many more runs have finished."""
Watch = Callable[[runs.Run], None] | None
"""Sees a run often while it is young, and then ever more rarely."""

_WATCHED_GROWTH = 1.01


def new_endings(count: int) -> Endings:
    outcome, arm, samples_high, samples_low = (np.empty(count, np.int64) for _ in range(4))
    return Endings(outcome, arm, np.empty(count), samples_high, samples_low)


class Sampler:
    """Answers a machine's blocks from the arms, with the random numbers of one run."""

    def __init__(self, source: Source, seed: int, number: int) -> None:
        self._source, self._draw = source, source.draw
        self._tables, self._stream = source.for_run(seed, number), seeds.stream(seed, number)
        self._pacer = workers.Pacer(source.first_work)

    def fill(self, machine: Machine) -> None:
        source, run = self._source, machine.run
        if self._draw is None:
            assert isinstance(source, CalledSource)
            for position, arm in enumerate(machine.asked.tolist()):
                run.sums[position] = source.sum_of_calls(self._tables, arm, machine.count)
            return
        source.raise_fault(self._tables)
        while not machine.filled:
            self._pacer.call(block_filler(self._draw), run, self._tables, self._stream)
            source.raise_fault(self._tables)

    def serve_search(self, machine: Machine) -> None:
        """Take a user's search to its end, with one kernel call for each small request."""
        assert self._draw is not None
        assert machine.blocks is not None
        (hold, answer), handle, run = request_answerer(self._draw), new_handles(), machine.run
        hold(handle, run, self._tables, self._stream)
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
                    return machine.name_leader(runs.OUT_OF_BUDGET)
                sums[:] = run.sums[: len(arms)]


class Simulation:
    """Numbered runs, which any threads may make in any order."""

    def __init__(self, prepared: PreparedAlgorithm, arms: Arms) -> None:
        self._prepared, self._source = prepared, source_of(arms)
        program, draw = prepared.program, self._source.draw
        # Compiling here, on the calling thread, leaves it open to Ctrl-C.
        self._kernel = None
        if draw is not None and program.kernels is not None:
            self._kernel = batch_runner(program.kernels.advance, draw)
        elif draw is not None and program.chooser and program.chooser.methods.is_compiled:
            self._kernel = choice_runner(program.chooser.choose, draw)

    @property
    def holds_the_gil(self) -> bool:
        return self._kernel is None

    def make(
        self, endings: Endings, chunks: Iterable[range], report: Report, watch: Watch = None
    ) -> Machine:
        """Make the runs of these chunks. Returns the machine as the last one left it."""
        if self._kernel is None:
            return self._make_from_python(endings, chunks, report, watch)
        if self._prepared.program.chooser is not None:
            return workers.on_a_worker(partial(self._make_choices, endings, chunks, report, watch))
        source, seed, machine = self._source, self._prepared.seed, Machine.of(self._prepared)
        stream, key, pacer = new_stream(), seeds.stream_key(seed), self._pacer(watch)
        kernel = partial(machine.call, self._kernel)
        for chunk in chunks:
            size = 1 if source.differs_by_run else len(chunk)
            for start in chunk[::size]:
                tables, span = (
                    source.for_run(seed, start),
                    np.array([start, start + size], np.int64),
                )
                while (number := int(span[0])) < start + size:
                    pacer.call(kernel, tables, stream, key, endings, span)
                    source.raise_fault(tables)
                    machine.make_room()
                    report(int(span[0]) - number)
                    if watch is not None:
                        watch(machine.run)
        return machine

    def make_one(self, watch: Watch = None) -> Machine:
        return self.make(new_endings(1), [range(1)], lambda finished: None, watch)

    def trace(
        self, arms: NDArray[np.int64]
    ) -> tuple[Machine, NDArray[np.float64], NDArray[np.float64]]:
        """Make run 0. Returns its machine, and these arms' pulls and totals by moment and arm."""
        moments, due = [np.zeros((2, len(arms)))], 0.0

        def watch(run: runs.Run) -> None:
            nonlocal due
            if (samples := runs.samples_of(run)) > due or run.status[0].outcome != runs.RUNNING:
                moments.append(np.array([run.pulls[arms], run.totals[arms]]))
                due = samples * _WATCHED_GROWTH

        machine = self.make_one(watch)
        pulls, totals = np.stack(moments, axis=1)
        return machine, pulls, totals

    def _pacer(self, watch: Watch) -> workers.Pacer:
        if watch is not None:
            return workers.Pacer(1, _WATCHED_GROWTH)
        # Nothing is known of how long a user's code takes.
        return workers.Pacer(1 if self._prepared.program.chooser else self._source.first_work)

    def _make_choices(
        self, endings: Endings, chunks: Iterable[range], report: Report, watch: Watch
    ) -> Machine:
        source, seed, chooser = self._source, self._prepared.seed, self._prepared.program.chooser
        assert chooser is not None
        assert self._kernel is not None
        machine, pacer, methods = Machine.of(self._prepared), self._pacer(watch), chooser.methods
        run, status, generators = machine.run, machine.run.status[0], seeds.RunGenerators(seed)
        stream, key = new_stream(), seeds.stream_key(seed)
        budget = chooser.most_pulls
        for number in itertools.chain.from_iterable(chunks):
            user = methods.fields, methods.new_memory(), generators.for_run(number)
            tables, status.n_asked = source.for_run(seed, number), 0
            while status.n_asked == 0 or status.outcome == runs.RUNNING:
                with methods.reporting():
                    pacer.call(
                        self._kernel, run, *user, budget, tables, stream, key, endings, number
                    )
                source.raise_fault(tables)
                if watch is not None:
                    watch(run)
            if status.outcome == BAD_ARM:
                raise chooser.bad_arm(status.arm)
            if status.outcome == runs.OUT_OF_BUDGET and chooser.budget is None:
                raise chooser.never_done()
            report(1)
        return machine

    def _make_from_python(
        self, endings: Endings, chunks: Iterable[range], report: Report, watch: Watch
    ) -> Machine:
        machine = Machine.of(self._prepared)
        for number in itertools.chain.from_iterable(chunks):
            machine = Machine.ready(self._prepared, number)
            sampler = Sampler(self._source, self._prepared.seed, number)
            if machine.blocks is not None and self._source.draw is not None and watch is None:
                sampler.serve_search(machine)
            while not machine.done:
                sampler.fill(machine)
                machine.step()
                if watch is not None:
                    watch(machine.run)
            note_ending(machine.run, endings, number)
            report(1)
        return machine
