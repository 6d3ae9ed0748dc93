"""Items that come in groups: an inner race draws whole groups, and is told their means."""

import collections
import math
from dataclasses import replace

import numpy as np

from fastpac.core.arrays import Ints
from fastpac.evaluation.answer import Answer, items_to_add
from fastpac.evaluation.journal.journal import SCORED, Journal, KnownScores, group_score
from fastpac.evaluation.race import Race
from fastpac.evaluation.rules.rule import Pull, Replay, Rule
from fastpac.evaluation.spec import EvaluationSpec


class ByGroups(Rule):
    """The budget is in items. The race ends at the first group that is too large for the rest."""

    def __init__(
        self,
        spec: EvaluationSpec,
        seed: int,
        budget: int | None,
        journal: Journal | None,
        inner: Race,
    ) -> None:
        super().__init__(spec, seed, budget, journal)
        self._inner, self._members, self.name = inner, spec.members or [], inner._rule.name
        self.takes_unknown_scores, self._is_out_of_budget = True, False  # as the inner race can
        self._known: KnownScores = {}
        self._ready = collections.deque[Pull]()
        self._groups = dict[int, Pull]()
        """The inner pull that each of this rule's is a part of."""
        self._missing = dict[int, int]()

    @property
    def is_finished(self) -> bool:
        return self._inner.done

    @property
    def is_exhausted(self) -> bool:
        return not self._ready and (self._is_out_of_budget or super().is_exhausted)

    def draw(self, arm: int | None) -> Pull | None:
        while not (self._ready or self.is_exhausted):
            if not (groups := self._inner._ask(1, of_one_arm=True, arm=arm)):
                break
            (group,) = groups
            places = [p for p in self._members[group.place] if not self._has(group.arm, p)]
            if self._budget is not None and self.spent + len(places) > self._budget:
                self._is_out_of_budget = True
                self._inner.fail(group)
                break
            self._ready.extend(self._pull(group.arm, place) for place in places)
            self._groups |= {pull.id: group for pull in self._ready}
            self._missing[group.id] = len(places)
            self._tell_if_whole(group)
        fits = bool(self._ready) and arm in (None, self._ready[0].arm)
        self.spent += fits
        return self._ready.popleft() if fits else None

    def _has(self, arm: int, place: int) -> bool:
        return not math.isnan(self._known.get((arm, place), (math.nan,))[0])

    def count(self, pull: Pull, score: float, *, failed: bool) -> None:
        self._known[pull.arm, pull.place] = score, failed
        if group := self._groups.pop(pull.id, None):  # else the inner race has it from the journal
            self._missing[group.id] -= 1
            self._tell_if_whole(group)

    def _tell_if_whole(self, group: Pull) -> None:
        if not self._missing[group.id]:
            del self._missing[group.id]
            cells = [self._known[group.arm, place] for place in self._members[group.place]]
            score, failed = group_score(cells)
            if math.isnan(score):
                self._inner._cut_short(group)
            else:
                self._inner._tell(group, score, failed=failed)

    def replay(self, journal: Journal, known: KnownScores) -> Replay:
        self.spent = journal.n_own_scores
        return ((self._pull(*cell), SCORED) for cell in known)

    def answer(self) -> Answer:
        arms = np.array([arm for arm, place in self._known if self._has(arm, place)], np.int64)
        scored = np.bincount(arms, minlength=len(self._spec.candidates))
        return in_items(self._inner.answer(), self._members, scored, self._spec.sigma)


def in_items(answer: Answer, members: list[list[int]], scored: Ints, sigma: float | None) -> Answer:
    """An answer about groups, with its counts in items."""
    sizes, notices = list(map(len, members)), answer.notices
    if max(sizes) == 1 < len(sizes):
        notices += ("every item has a group to itself, so the groups change nothing",)
    if sigma is not None and min(sizes) < max(sizes):
        notices += ("the groups differ in size, so sigma must hold for the mean of a random group",)
    return replace(
        answer,
        samples=int(scored.sum()),
        samples_per_arm=scored,
        n_groups=len(sizes),
        more_items=answer.more_items and items_to_add(answer.more_items, 1 + np.mean(sizes)),
        notices=notices,
    )
