"""A bandit algorithm as the rule of a race for the best."""

import array
import collections
import math
from dataclasses import replace

import numpy as np

from fastpac.bandits.result import BanditResult
from fastpac.bandits.running.kernel_spec import PreparedAlgorithm
from fastpac.bandits.running.schedulers import scheduler_for
from fastpac.core.errors import InputError
from fastpac.evaluation.duels import in_pairs
from fastpac.evaluation.evidence import joint_intervals, rows_for
from fastpac.evaluation.journal.journal import (
    HANDED_OUT,
    ISSUED,
    LOST,
    PUT_BACK,
    SCORED,
    Journal,
    KnownScores,
)
from fastpac.evaluation.questions.best import Selection
from fastpac.evaluation.rules.rule import Pull, Replay, Rule
from fastpac.evaluation.spec import EvaluationSpec


class AlgorithmRule(Rule):
    """Its decisions depend on the order of the scores, so the journal records every event."""

    recorded_events = frozenset((ISSUED, SCORED, PUT_BACK, HANDED_OUT, LOST))
    is_sequential = True

    def __init__(
        self,
        name: str,
        prepared: PreparedAlgorithm,
        spec: EvaluationSpec,
        seed: int,
        journal: Journal | None,
    ) -> None:
        super().__init__(spec, seed, None, journal)  # the algorithm keeps to the budget itself
        self.name, self._prepared = name, replace(prepared, seed=seed)
        self._scheduler, self._turns = scheduler_for(self._prepared), dict[int, int]()
        self._rows = collections.defaultdict[int, "array.array[float]"](lambda: array.array("d"))
        """Each arm's scores by turn, for the intervals."""
        self._failed = collections.defaultdict[int, list[int]](list)
        shared = prepared.scale.n_items
        self._order = self._words(shared).argsort(kind="stable").tolist() if shared else None
        self.shares_items = bool(shared) or prepared.scale.population
        self.repeats_cells = not (spec.draws_afresh or self.shares_items)
        self.takes_unknown_scores = self.takes_stand_ins = prepared.spec.allows_for_gaps

    @property
    def is_finished(self) -> bool:
        return self._scheduler.done

    def draw(self, arm: int | None) -> Pull | None:
        if arm is not None and self._order and self._turns.get(arm) == len(self._order):
            return None
        if (arm := self._scheduler.issue(arm)) is None:
            return None
        place = turn = self._turns.get(arm, 0)
        if not self._spec.draws_afresh and (items := self._spec.items):
            place = self._order[turn] if self._order else int(self._words()) % len(items)
        self._turns[arm], self.spent = turn + 1, self.spent + 1
        return self._pull(arm, place, turn)

    def count(self, pull: Pull, score: float, *, failed: bool) -> None:
        row, unit = self._rows[pull.arm], self._spec.unit(score)
        if pull.turn == len(row):
            row.append(unit)
        else:
            row.extend([math.nan] * (pull.turn + 1 - len(row)))
            row[pull.turn] = unit
        if failed:
            self._failed[pull.arm].append(pull.turn)
        if not self._scheduler.done:
            self._scheduler.settle(pull.id - self.first_id, pull.arm, pull.turn, unit, failed)

    def replay(self, journal: Journal, known: KnownScores) -> Replay:
        unscored = dict[int, Pull]()
        for number, event, arm in journal.events():
            if self._scheduler.done:
                break
            if event == ISSUED:
                if (pull := self.draw(arm)) is None or pull.arm != arm:
                    raise InputError(
                        "the earlier race cannot be followed: max_samples is below what it has "
                        "already asked for, or its algorithm now asks for other pulls"
                    )
                unscored[number] = pull
            if number in unscored:
                yield unscored.pop(number) if event == SCORED else unscored[number], event

    def result(self) -> BanditResult:
        result = self._scheduler.result(self._spec.candidates.names)
        if result.stop_reason == "budget" and self._order and self.issued != self._prepared.budget:
            result = replace(result, stop_reason="items")
        return replace(result, scope=self._spec.scope)

    def answer(self) -> Selection:
        result, scale = self.result(), self._prepared.scale
        rows = rows_for(scale, [self._rows.get(arm, ()) for arm in range(scale.n_arms)])
        rows.stand_ins = self._failed
        thresholds = np.full(scale.n_arms, 2 * scale.n_arms / max(result.delta, 1e-290))
        shown = joint_intervals(rows, scale, thresholds)
        answer = Selection._of(result, self.name, scale.flipped, shown)
        return in_pairs(answer, rows, scale) if self.shares_items and self._spec.items else answer
