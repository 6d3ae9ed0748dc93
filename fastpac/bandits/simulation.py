"""Runs of a bandit algorithm on simulated arms: compiled throughout wherever both sides are."""

import itertools
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from fastpac.bandits.arms.base import Arms, source_of
from fastpac.bandits.curves import Curves, note_due_answers
from fastpac.bandits.machine import Machine
from fastpac.bandits.program import PreparedAlgorithm
from fastpac.bandits.sampler import Sampler
from fastpac.core import seeds, workers
from fastpac_kernels.bandits import run as runs
from fastpac_kernels.bandits.arms import draw_bernoulli
from fastpac_kernels.bandits.checkpoints import curve_runner, note_last_answers
from fastpac_kernels.bandits.choose import BAD_ARM, choice_runner
from fastpac_kernels.bandits.driver import (
    LEAST_FOR_LANES,
    Endings,
    batch_runner,
    fill,
    fill_in_lanes,
    note_ending,
)
from fastpac_kernels.core.streams import new_stream, shuffle

Report = Callable[[int], None]
"""Is told how many more runs have finished."""
Watch = Callable[[runs.Run], None] | None
"""Sees a run often while it is young, and then ever more rarely."""

_WATCHED_GROWTH = 1.01


def new_endings(count: int) -> Endings:
    outcome, arm, samples_high, samples_low = (np.empty(count, np.int64) for _ in range(4))
    return Endings(outcome, arm, np.empty(count), samples_high, samples_low)


class Simulation:
    """Numbered runs, which any threads may make in any order."""

    def __init__(
        self, prepared: PreparedAlgorithm, arms: Arms, *, with_curves: bool = False
    ) -> None:
        self._prepared, self._source = prepared, source_of(arms)
        program, draw = prepared.program, self._source.draw
        # Compiling here, on the calling thread, leaves it open to Ctrl-C.
        self._kernel = None
        if draw is not None and program.kernels is not None:
            is_wide = prepared.scale.n_arms >= LEAST_FOR_LANES and not program.takes_single_scores
            parts = (
                program.kernels.advance,
                draw,
                fill_in_lanes if is_wide and draw is draw_bernoulli else fill,
            )
            if not with_curves:
                self._kernel = batch_runner(*parts)
            elif not self._source.differs_by_run:  # a user's Generator is copied from Python
                self._kernel = curve_runner(*parts)
        elif draw is not None and program.chooser and program.chooser.methods.is_compiled:
            self._kernel = choice_runner(program.chooser.choose, draw)

    @property
    def holds_the_gil(self) -> bool:
        return self._kernel is None

    def make(
        self,
        endings: Endings,
        chunks: Iterable[range],
        report: Report,
        watch: Watch = None,
        curves: Curves | None = None,
    ) -> Machine:
        """Make the runs of these chunks. Returns the machine as the last one left it."""
        if self._kernel is None:
            return self._make_from_python(endings, chunks, report, watch, curves)
        if self._prepared.program.chooser is not None:
            return workers.on_a_worker(
                partial(self._make_choices, endings, chunks, report, watch, curves)
            )
        source, seed, machine = self._source, self._prepared.seed, Machine.of(self._prepared)
        stream, key, pacer = new_stream(), seeds.stream_key(seed), self._pacer(watch)
        kernel = partial(machine.call, self._kernel)
        checkpoints = [] if curves is None else [curves.beside(machine.run)]
        for chunk in chunks:
            size = 1 if source.differs_by_run else len(chunk)
            for start in chunk[::size]:
                tables, span = (
                    source.for_run(seed, start),
                    np.array([start, start + size], np.int64),
                )
                while (number := int(span[0])) < start + size:
                    pacer.call(kernel, tables, stream, key, endings, span, *checkpoints)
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
        moments, due, places = [np.zeros((2, len(arms)))], 0.0, arms

        def watch(run: runs.Run) -> None:
            nonlocal due, places
            if (samples := runs.samples_of(run)) > due or run.status[0].outcome != runs.RUNNING:
                places = np.argsort(run.names)[arms] if len(moments) == 1 else places
                moments.append(np.array([run.pulls[places], run.totals[places]]))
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
        self,
        endings: Endings,
        chunks: Iterable[range],
        report: Report,
        watch: Watch,
        curves: Curves | None,
    ) -> Machine:
        source, seed, chooser = self._source, self._prepared.seed, self._prepared.program.chooser
        assert chooser is not None
        assert self._kernel is not None
        machine, pacer, methods = Machine.of(self._prepared), self._pacer(watch), chooser.methods
        run, status, generators = machine.run, machine.run.status[0], seeds.RunGenerators(seed)
        stream, key = new_stream(), seeds.stream_key(seed)
        budget = chooser.most_pulls
        checkpoints = (curves or Curves(np.empty(0, np.int64), 0)).beside(run)
        for number in itertools.chain.from_iterable(chunks):
            user = methods.fields, methods.new_memory(), generators.for_run(number)
            tables, status.n_asked = source.for_run(seed, number), 0
            while status.n_asked == 0 or status.outcome == runs.RUNNING:
                with methods.reporting():
                    pacer.call(
                        self._kernel,
                        run,
                        *user,
                        budget,
                        tables,
                        stream,
                        key,
                        endings,
                        number,
                        checkpoints,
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
        self,
        endings: Endings,
        chunks: Iterable[range],
        report: Report,
        watch: Watch,
        curves: Curves | None,
    ) -> Machine:
        machine = Machine.of(self._prepared)
        checkpoints = None if curves is None else curves.beside(machine.run)
        for number in itertools.chain.from_iterable(chunks):
            machine = Machine.ready(self._prepared, number)
            sampler = Sampler(self._source, self._prepared.seed, number)
            if machine.blocks is None:
                shuffle(machine.run.names, sampler.stream)
            elif self._source.draw is not None and watch is None and curves is None:
                sampler.serve_search(machine)
            while not machine.done:
                if checkpoints is not None:
                    note_due_answers(checkpoints, machine, sampler, number)
                sampler.fill(machine)
                machine.step()
                if watch is not None:
                    watch(machine.run)
            sampler.name_leader(machine)
            note_ending(machine.run, endings, number)
            if checkpoints is not None:
                note_last_answers(checkpoints, number, machine.answer)
            report(1)
        return machine
