"""A question for which all arms take the same items in one random order, or have no items."""

import array
import math

import numpy as np

from fastpac.bandits.arms.scale import CALLED_ROUNDS
from fastpac.core.arrays import Flags, Ints
from fastpac.evaluation.answer import Answer
from fastpac.evaluation.duels import DuelTest
from fastpac.evaluation.evidence import rows_for
from fastpac.evaluation.journal.journal import (
    HANDED_OUT,
    ISSUED,
    LOST,
    PUT_BACK,
    SCORED,
    Journal,
    KnownScores,
)
from fastpac.evaluation.question import Question
from fastpac.evaluation.rules.rule import Pull, Replay, Rule
from fastpac.evaluation.sequential_test import ReviewQueue, SequentialTest
from fastpac.evaluation.spec import EvaluationSpec

_DRAWS_PER_ITEM = 3


def rule_in_order(question: Question, spec: EvaluationSpec) -> str:
    if question.by_duels:
        return "paired-betting"
    return "betting-intervals" if spec.sigma is None else "sub-gaussian-intervals"


class InOrder(Rule):
    """An arm's scores count in the order asked, so a slow one holds up those after it."""

    def __init__(
        self,
        question: Question,
        spec: EvaluationSpec,
        budget: int | None,
        seed: int,
        journal: Journal | None,
    ) -> None:
        super().__init__(spec, seed, budget, journal)
        self._scale, self.name, self._is_stuck = spec.scale(), rule_in_order(question, spec), False
        self.takes_unknown_scores = self._scale.bounded
        # A score that stays unknown needs no record. One that is drawn again does.
        redrawn = () if self.takes_unknown_scores else (LOST,)
        self.recorded_events = frozenset((ISSUED, PUT_BACK, HANDED_OUT, *redrawn))
        n_arms, n_items = self._scale.n_arms, self._scale.n_items
        self._order: Ints | None = None
        self._n_bets = self._limit = n_items or (
            CALLED_ROUNDS if question.epsilon == 0 and budget is None else 2**53
        )
        if n_items and spec.is_test_set and spec.sigma is not None:
            # Sub-Gaussian bounds need independent draws. The items that those miss come last.
            self._n_bets *= _DRAWS_PER_ITEM
            draws = (self._words(self._n_bets) % np.uint64(n_items)).astype(np.int64)
            self._order = np.append(draws, np.arange(n_items))
        elif n_items:
            self._order = self._words(n_items).argsort(kind="stable")
        self._known: list[dict[int, float]] = [{} for _ in range(n_arms)]
        """By place; NaN for a score that was lost."""
        self._asked, self._failed = set[tuple[int, int]](), set[tuple[int, int]]()
        self._turns, self._drawn = [0] * n_arms, [0] * n_arms
        self._scores = [array.array("d") for _ in range(n_arms)]
        self._rows = rows_for(self._scale, self._scores)
        if self._draws_items:
            self._rows.margin = abs(getattr(question, "margin", 0.0)) / self._scale.width
        for arm, row in spec.whole.items():
            self._drawn[arm] = self._limit
            if not spec.population:
                self._rows.exact[arm] = float(spec.unit(spec.by_group(row)).mean())
        self._test = (DuelTest if question.by_duels else SequentialTest)(question, spec, self._rows)
        self._queue = ReviewQueue(self._review, self._next_turn, 0)

    def _place(self, turn: int) -> int:
        return turn if self._order is None else int(self._order[turn])

    def _next_turn(self, arm: int) -> int | None:
        """The first whose cell is neither known nor asked for."""
        if self._drawn[arm] >= self._limit:
            return None
        turn = self._turns[arm]
        while (place := self._place(turn)) in self._known[arm] or (arm, place) in self._asked:
            turn += 1
        self._turns[arm] = turn
        return turn

    def _extend_whole_rows(self) -> None:
        """On these very items their means are exact, so they need only keep up with the rest."""
        if not self._spec.whole:
            return
        turns = self._n_bets if self._spec.population else max(map(len, self._scores))
        places = np.array((self._positions if self._order is None else self._order)[:turns], int)
        for arm, row in self._spec.whole.items():
            self._scores[arm].frombytes(
                self._spec.unit(row[places[len(self._scores[arm]) :]]).tobytes()
            )

    def _review(self) -> Flags:
        self._extend_whole_rows()
        counts, has_more = np.array([*map(len, self._known)]), np.less(self._drawn, self._limit)
        counts[list(self._spec.whole)] = self._scale.n_items or counts.max()
        return self._test.review(*self._rows.moments(), counts, has_more)[0]

    @property
    def is_finished(self) -> bool:
        return self._test.is_proved

    @property
    def is_exhausted(self) -> bool:
        return self._is_stuck or super().is_exhausted

    def draw(self, arm: int | None) -> Pull | None:
        if super().is_exhausted:
            return None
        if arm is None and (arm := self._queue.next_arm()) is None:
            self._is_stuck = not self._asked
            return None
        if (turn := self._next_turn(arm)) is None:
            return None
        self.spent += 1
        return self._open(arm, self._place(turn))

    def _open(self, arm: int, place: int) -> Pull:
        self._asked.add((arm, place))
        self._drawn[arm] += 1
        return self._pull(arm, place)

    def count(self, pull: Pull, score: float, *, failed: bool) -> None:
        self._asked.discard((pull.arm, pull.place))
        known, row = self._known[pull.arm], self._scores[pull.arm]
        known[pull.place] = self._spec.unit(score)
        self._queue.scores += 1
        if failed:
            self._failed.add((pull.arm, pull.place))
        while len(row) < self._n_bets and (place := self._place(len(row))) in known:
            if self._failed and (pull.arm, place) in self._failed:
                self._rows.stand_ins[pull.arm].append(len(row))
            row.append(known[place])
        if self._spec.is_test_set and len(known) == self._limit:
            self._rows.exact[pull.arm] = math.fsum(known.values()) / self._limit

    def replay(self, journal: Journal, known: KnownScores) -> Replay:
        events, pulls = journal.events(), dict[int, Pull]()
        self.spent = sum(event == ISSUED for _, event, _ in events)
        if self._order is None or not self._spec.is_steady:
            given = journal.known_in_part()
            given = journal.by_group(given) if self._spec.is_of_groups else given
            yield from ((self._open(*cell), SCORED) for cell in given)
            for number, event, arm in events:
                if event == ISSUED and (turn := self._next_turn(arm)) is not None:
                    self.issued = number - self.first_id
                    pulls[number] = self._open(arm, self._place(turn))
                if number in pulls:
                    yield pulls[number], event
        else:  # cells that were in flight are simply drawn again
            self.spent = min(self.spent, len(known))
        self.issued = max((number - self.first_id for number, *_ in events), default=-1) + 1
        others = [  # any race's scores count
            (arm, place)
            for arm, place in known
            if (arm, place) not in self._asked and place not in self._known[arm]
        ]
        yield from ((self._open(*cell), SCORED) for cell in others)

    def go_on(self) -> None:
        self._queue.next_arm()

    def answer(self) -> Answer:
        self._extend_whole_rows()
        reason = "items" if self._is_stuck and self._order is not None else "running"
        scored = np.array([sum(x == x for x in known.values()) for known in self._known])
        return self._test.answer(reason, scored, seed=self._seed, rule=self.name)
