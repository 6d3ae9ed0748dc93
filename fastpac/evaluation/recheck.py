"""Whether the scorer still gives the scores that a journal has."""

import collections
import random
from collections.abc import Iterable
from typing import NamedTuple

from fastpac.evaluation.spec import EvaluationSpec

SAME, CHANGED, VARIES = "same", "changed", "varies"

_FIRST_CHECKS, _MOST_CHECKED_ARMS, _SECOND_OPINIONS = 12, 6, 12
_FIRST_CHECKS_OF_AN_ARM, _MOST_CHECKS_OF_AN_ARM = 5, 100
"""Where scores may vary."""
_SURE, _LIKELY, _SUSPECT = 1000, 15, 4
"""Wealths that show a change. The lower ones count once an arm has no more old scores."""


class Scored(NamedTuple):
    arm: int
    position: int
    score: float

    def then(self, score: float, spec: EvaluationSpec) -> str:
        return f"{spec.describe(self.arm, self.position)} scored {self.score:g}, then {score:g}"


class Recheck:
    """A few old scores are made again, spread over the arms that have most.

    Where a cell has one score, any difference is a change; but if the user has not promised that,
    more calls on the cell may show it to be noise. Elsewhere a new score is as likely to be above
    the old one as below it. So it bets on each direction, and goes on while a bet does well.
    """

    def __init__(self, spec: EvaluationSpec, cells: Iterable[Scored], seed: int) -> None:
        by_arm, rng = collections.defaultdict(list), random.Random(seed)
        for cell in cells:
            by_arm[cell.arm].append(cell)
        arms = sorted(by_arm, key=lambda arm: -len(by_arm[arm]))[:_MOST_CHECKED_ARMS]
        self._spec = spec
        self._cells = {
            arm: rng.sample(by_arm[arm], min(len(by_arm[arm]), _MOST_CHECKS_OF_AN_ARM))
            for arm in arms
        }
        self._wealths = {arm: [1.0, 1.0] for arm in arms}
        self._largest = dict.fromkeys(arms, 0.0)
        """Of the differences so far, which set the scale of the bets."""
        self._due, self._open = collections.deque[Scored](), collections.Counter[int]()
        each = 0 if spec.is_steady else _FIRST_CHECKS_OF_AN_ARM
        for turn in range(max(_FIRST_CHECKS, each * len(arms))):
            self._add(arms[turn % len(arms)])
        self._suspect: Scored | None = None
        """A new score that is made several times more."""
        self._last_new, self._varies = dict[int, Scored](), False
        self.outcome = self.sign = ""

    def _add(self, arm: int) -> None:
        if self._cells[arm]:
            self._due.append(self._cells[arm].pop())
            self._open[arm] += 1

    def choose(self, arm: int | None) -> Scored | None:
        chosen = next((cell for cell in self._due if arm in (None, cell.arm)), None)
        if chosen is None or self.outcome:
            return None
        self._due.remove(chosen)
        return chosen

    def put_back(self, cell: Scored) -> None:
        self._due.appendleft(cell)

    def judge(self, cell: Scored, score: float) -> None:
        """It may set the `sign` of a difference, and the `outcome`. Then it takes no more."""
        self._open[cell.arm] -= 1
        if (differs := self._spec.differ(cell.score, score)) and not self.sign:
            self.sign = cell.then(score, self._spec)
        if cell is self._suspect:
            if differs and self._spec.is_test_set:
                self.outcome, self.sign = VARIES, cell.then(score, self._spec)
            self._varies |= differs
        elif not self._spec.is_steady:
            self._bet(cell, score if differs else cell.score)
        elif differs and self._spec.noisy is False:
            self.outcome = CHANGED
        elif differs:
            self._ask_again(cell._replace(score=score))
        if not (self.outcome or self._open.total()):
            self.outcome = SAME if self._suspect is None or self._varies else CHANGED

    def _ask_again(self, new: Scored) -> None:
        if self._suspect is None:
            self._suspect = new
            self._due.extendleft([new] * _SECOND_OPINIONS)
            self._open[new.arm] += _SECOND_OPINIONS

    def _bet(self, cell: Scored, score: float) -> None:
        arm, change = cell.arm, score - cell.score
        if change:
            self._last_new[arm] = cell._replace(score=score)
        self._largest[arm], wealths = max(self._largest[arm], abs(change)), self._wealths[arm]
        share = change / (self._largest[arm] or 1)
        kept = 1 - 0.04 * (1 - abs(share))  # so that a run of ties ends it
        wealths[:] = wealths[0] * (kept + 0.7 * share), wealths[1] * (kept - 0.7 * share)
        if not self._open[arm] and self._largest[arm] and max(wealths) > 0.5:
            self._add(arm)
        wealth = max(wealths)
        if wealth >= (_SURE if self._open[arm] else _LIKELY * len(self._wealths)):
            self.outcome = CHANGED
        elif self._open[arm]:
            return
        elif self._spec.draws_afresh and wealth > 1.5:  # so small a race is cheap to run again
            self.outcome = CHANGED
        elif wealth >= _SUSPECT and self._spec.noisy is None:
            self._ask_again(self._last_new[arm])
