"""Scoring cells a second time: to find out whether a scorer varies, and whether it has changed."""

import collections
import math
from collections.abc import Iterable

from fastpac.core.errors import InputError
from fastpac.evaluation.journal.journal import Journal, KnownScores
from fastpac.evaluation.recheck import CHANGED, SAME, VARIES, Recheck, Scored
from fastpac.evaluation.rules.rule import Pull, Rule
from fastpac.evaluation.spec import EvaluationSpec

FIRST_REPEATS, ONE_IN = 10, 30
_MOST_STAND_INS = 5


class NoiseSearch:
    """It repeats `first` cells among the first scores, and then one in thirty.

    A score that stands out is the likeliest to be a fluke, and weighs most in an answer. So those
    are repeated first. The repeats prove nothing, so any choice of them is sound.
    """

    def __init__(self, first: int) -> None:
        self.first, self._n_sorted, self.made = first, 0, 0
        self._recent = collections.deque[Scored](maxlen=2 * ONE_IN)
        self._by_arm = collections.defaultdict[int, list[Scored]](list)
        self._arm_scores, self._arm_repeats = collections.Counter[int](), collections.Counter[int]()
        self.unsorted = list[tuple[int, int, float]]()
        """New scores. The race adds to it, so that a score costs next to nothing."""
        self._failed_arms, self._stand_ins = set[int](), dict[int, Scored]()
        self._times = collections.Counter[Scored]()

    def note_stand_in(self, cell: Scored) -> None:
        """The first of an arm is repeated at once, since many a failure does not last."""
        if cell.arm not in self._failed_arms and len(self._failed_arms) < _MOST_STAND_INS:
            self._failed_arms.add(cell.arm)
            self._stand_ins[cell.arm] = cell

    def _sort(self) -> None:
        for cell in map(Scored._make, self.unsorted):
            self._arm_scores[cell.arm] += 1
            self._recent.append(cell)
            self._by_arm[cell.arm].append(cell)
            del self._by_arm[cell.arm][:-ONE_IN]
        self._n_sorted += len(self.unsorted)
        self.unsorted.clear()

    def is_due(self, in_flight: int, *, at_the_end: bool) -> bool:
        if self._stand_ins:
            return True
        scores = self._n_sorted + len(self.unsorted)
        if at_the_end and scores:
            return self.made + in_flight < self.first + math.ceil(scores / ONE_IN)
        return self.made + in_flight < min(self.first, scores // 2) + scores // ONE_IN

    def choose(self, arm: int | None) -> Scored | None:
        """A cell of this arm, if one is named and it has not had its share."""
        if self._stand_ins:
            return self._stand_ins.pop(next(iter(self._stand_ins)) if arm is None else arm, None)
        self._sort()
        if arm is None:
            arm = min(dict.fromkeys(cell.arm for cell in self._recent), key=self._share_repeated)
        elif self._arm_repeats[arm] >= min(
            self._arm_scores[arm], 5 + self._arm_scores[arm] / ONE_IN
        ):
            return None
        own, rivals = self._by_arm[arm], {c.position: c.score for c in self._recent if c.arm != arm}
        mean = sum(cell.score for cell in own) / len(own)

        def dullness(cell: Scored) -> tuple[int, float]:
            rival = rivals.get(cell.position, cell.score)
            return self._times[cell], -abs(cell.score - mean) - abs(cell.score - rival)

        chosen = min(own, key=dullness)
        self._times[chosen] += 1
        self._arm_repeats[arm] += 1
        return chosen

    def _share_repeated(self, arm: int) -> float:
        return self._arm_repeats[arm] / self._arm_scores[arm]


class Repeats:
    """A race's pulls that repeat a cell. Their ids are negative, and name the cell.

    A recheck comes before all other pulls, and is outside the budget.
    """

    def __init__(
        self, spec: EvaluationSpec, rule: Rule, journal: Journal | None, calls_before: int
    ) -> None:
        self._spec, self._rule, self._journal = spec, rule, journal
        self._calls_before = calls_before if journal is None else journal.extra_calls or 0
        self._in_flight, self._serial = dict[int, Scored](), self._calls_before
        self._judged, self.controls = set[int](), 0
        self._put_back = dict[int, Scored]()
        self._spare = list[Scored]()
        """Old scores, for a race that ends before it has had its first repeats."""
        self._recheck: Recheck | None = None
        self._search: NoiseSearch | None = None
        if spec.is_test_set and spec.noisy is None and not spec.is_of_groups:
            done = self._calls_before + (0 if journal is None else journal.earlier_repeats())
            self._search = NoiseSearch(max(0, FIRST_REPEATS - done))
        self.fresh_start = ""
        """If the race must begin again, the notice that says why."""
        self.n_old = 0
        """The scores of an earlier run that a recheck is of."""

    @property
    def come_first(self) -> bool:
        """Whether the rule must wait."""
        return self._recheck is not None or bool(self.fresh_start)

    @property
    def spent(self) -> int:
        """The calls that count against the budget besides the rule's own."""
        others = self._calls_before + self.controls
        if self._search is None:
            return others
        return others + self._search.made + len(self._in_flight) * (not self._recheck)

    def resume(self, cells: list[Scored]) -> None:
        """A race of an older release that is already over stays so."""
        if self._journal is not None and self._journal.extra_calls is not None:
            self._spare = cells[:: 1 + len(cells) // ONE_IN]

    def recheck(self, cells: Iterable[Scored]) -> None:
        assert self._journal is not None
        doubted = self._journal.doubted_arms()
        if cells := [cell for cell in cells if cell.arm in doubted]:
            self._recheck = Recheck(self._spec, cells, self._journal.count_rechecks())
            self.n_old = len(cells)

    def note(self, pull: Pull, score: float, *, failed: bool) -> None:
        if self._search is not None:
            if failed:
                self._search.note_stand_in(Scored(pull.arm, pull.position, score))
            self._search.unsorted.append((pull.arm, pull.position, score))

    def _is_due(self) -> bool:
        search, at_the_end = self._search, self._rule.is_finished
        while at_the_end and search and self._spare and search.made < search.first:
            search.unsorted.append(self._spare.pop())
        return search is not None and search.is_due(len(self._in_flight), at_the_end=at_the_end)

    def are_wanted(self, *, has_budget: bool) -> bool:
        return self.come_first or bool(self._in_flight) or (has_budget and self._is_due())

    def leave_doubt(self, *, is_certified: bool) -> bool:
        """Whether what the rule has proved may be of another thing than the user meant."""
        return self.come_first or (is_certified and self.are_wanted(has_budget=True))

    def take(self, arm: int | None, budget: int | None) -> Pull | None:
        if self._recheck is not None:
            cell = self._recheck.choose(arm)
        elif self._search is None or self.fresh_start or not self._is_due():
            return None
        else:
            has_budget = budget is None or self._rule.spent + self.spent < budget
            cell = self._search.choose(arm) if has_budget else None
        if cell is None:
            return None
        width, self._serial = len(self._spec.items or "1"), self._serial + 1
        code = (
            self._serial * len(self._spec.candidates) + cell.arm
        ) * width + cell.position % width
        return self._pull(-code, cell)

    def _pull(self, number: int, cell: Scored) -> Pull:
        self._in_flight[number] = cell
        return self._rule.pull_of(number, cell.arm, cell.position, 0, cell.position)

    def find(self, number: int, known: KnownScores) -> Pull | None:
        """One that is not in flight: it was put back, or asked for in an earlier run."""
        if number in self._judged:
            raise InputError(f"pull {number} was already told")
        if number in self._put_back:
            return self._pull(number, self._put_back.pop(number))
        serial, position = divmod(-number, len(self._spec.items or "1"))
        arm = serial % len(self._spec.candidates)
        if self._search is None or (arm, position) not in known:
            return None
        return self._pull(number, Scored(arm, position, known[arm, position][0]))

    def put_back(self, pull: Pull) -> None:
        cell = self._put_back[pull.id] = self._in_flight.pop(pull.id)
        if self._recheck is not None:
            self._recheck.put_back(cell)

    def judge(self, pull: Pull, score: float) -> None:
        """A stand-in counts as any score does: if a cell fails only at times, it varies."""
        cell, journal = self._in_flight.pop(pull.id), self._journal
        self._judged.add(pull.id)
        if self._recheck is not None:
            assert journal is not None
            if not self._recheck.outcome:
                self._recheck.judge(cell, score)
                self._act_on(self._recheck, journal, cell.arm)
            return
        assert self._search is not None
        self._search.made += 1
        if self._spec.differ(cell.score, score) and not self.fresh_start:
            self._take_for_noise(cell.arm, cell.then(score, self._spec))
        if journal is not None:
            journal.note_extra_calls(self._calls_before + self._search.made)

    def _take_for_noise(self, arm: int, sign: str) -> None:
        self.fresh_start = f"{sign}, so the scorer varies, and the race began again"
        if self._journal is not None:
            self._journal.retire(self.calls_to_carry, varied=arm)

    def _act_on(self, recheck: Recheck, journal: Journal, arm: int) -> None:
        if recheck.outcome == SAME:
            self._recheck = None
            journal.trust()
        elif recheck.outcome == VARIES:
            self._take_for_noise(arm, recheck.sign)
        elif recheck.outcome == CHANGED and not self._spec.draws_afresh:
            raise journal.changed(recheck.sign)
        elif recheck.outcome == CHANGED:  # it may be chance, and no other race has these scores
            self.fresh_start = "new scores are unlike the journal's, so the race began again"
            journal.retire(0)

    @property
    def calls_to_carry(self) -> int:
        """Those that count against the budget of the race that starts afresh."""
        return 0 if self._recheck else self._rule.spent + self.spent
