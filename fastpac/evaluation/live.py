"""Answering questions by calling the user's `evaluate`."""

from collections.abc import Callable
from dataclasses import dataclass

from fastpac.core.errors import InputError
from fastpac.core.progress import Progress
from fastpac.evaluation.answer import Answer
from fastpac.evaluation.calls import CallOptions
from fastpac.evaluation.journal.database import Memory
from fastpac.evaluation.journal.journal import Journal, Store
from fastpac.evaluation.journal.provenance import Provenance
from fastpac.evaluation.known import Known
from fastpac.evaluation.loop import Loop
from fastpac.evaluation.pace import Pace
from fastpac.evaluation.race import Race
from fastpac.evaluation.spec import EvaluationSpec
from fastpac.evaluation.start import Request, start_race

Watcher = bool | Callable[[Race], None]
"""Whether to show a progress bar, or a function to call with the race as it goes."""


@dataclass
class Live:
    spec: EvaluationSpec
    calls: CallOptions
    progress: Watcher
    store: Store | None = None
    provenance: Provenance | None = None
    remembers: bool = True
    """Whether to keep the scores in memory, if there is no journal. That has a price for each."""
    known: Known | None = None

    def __post_init__(self) -> None:
        self._pace = Pace(self.calls.workers, self.calls.rate)

    def ask(self, request: Request) -> Answer:
        if self.known is None:
            return self._run(request)
        return self.known.reported(self._run(self.known.suited(request)), request)

    def _run(self, request: Request) -> Answer:
        spec, calls, show = self.spec, self.calls, self.progress
        if calls.batch_size is not None and (spec.items is None or not request.shares_items):
            raise InputError("batch_size needs items, and the default algorithm or PairedBetting")
        if self.store is None and (self.remembers or spec.known):
            self.store = Memory()
        spec = spec.by_position() if isinstance(self.store, Memory) else spec
        spec = spec if request.arms is None else spec.among(request.arms)
        race = start_race(request, spec, self.store, self.provenance, self._check)
        with race, Progress("scores", None, enabled=show is True) as bar:
            loop = Loop(race, calls, self._pace)
            return loop.run(show if callable(show) else lambda _: bar.reach(loop.evaluations))

    def _check(self, journal: Journal) -> None:
        journal.check_failure_score(self.calls.failure_score)
