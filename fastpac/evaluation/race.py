"""The one race: it owns the journal, resuming, the scores in flight and asking again."""

import math
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Self, cast

from fastpac.bandits.arms.scale import checked_score
from fastpac.bandits.result import BanditResult
from fastpac.core import checks, workers
from fastpac.core.errors import InputError
from fastpac.evaluation.answer import Answer
from fastpac.evaluation.caveats import Caveats, Result
from fastpac.evaluation.journal.journal import (
    HANDED_OUT,
    ISSUED,
    LOST,
    PUT_BACK,
    SCORED,
    Journal,
    KnownScores,
)
from fastpac.evaluation.recheck import Scored
from fastpac.evaluation.repeats import Repeats
from fastpac.evaluation.rules.rule import Pull, Rule
from fastpac.evaluation.spec import EvaluationSpec

MAX_ASK = 10**7
_MOST_STAND_INS = 1000
"""They prove nothing, so a race that has no other end would go on with them for ever."""
_GO_ON = "scores that vary may need more calls than the table has cells; max_samples= allows more"


class Course(NamedTuple):
    """What a race runs."""

    spec: EvaluationSpec
    rule: Rule
    budget: int | None = None
    """For all calls, repeats too."""
    afresh: "Callable[[], Course] | None" = None
    """What takes over if the scorer proves to vary or to have changed."""


class Race:
    """A run whose pulls you make yourself, in any order and from any thread.

    This is the paper's interface (section 5.2): `start` is Init, `ask` GetArm, `tell` Update, and
    `done` with `result` Stop. Scores count in the order asked, so the guarantee holds whatever
    their order of arrival. A pull with a negative id repeats a cell, to see whether its score
    varies. With a journal, `close` the race or use it in a `with` block.

    Examples
    --------
    >>> race = fp.SuccessiveElimination().start(["weak", "strong"], noisy=False)
    >>> while not race.done:
    ...     for pull in race.ask(32):
    ...         race.tell(pull, pull.candidate == "strong")
    >>> race.result.candidate
    'strong'
    """

    def __init__(self, course: Course, journal: Journal | None) -> None:
        self._lock, self._interrupted = threading.RLock(), False
        self._earlier_notices = [] if journal is None else journal.notices
        self._begin(course, journal, 0)

    def _begin(self, course: Course, journal: Journal | None, calls_before: int) -> None:
        self._spec, self._rule, self._budget, self._afresh = course
        self._waiting: dict[int, Pull] = {}
        """Handed out, and not yet told."""
        self._told, self._told_before, self._most_waiting = 0, dict[int, int](), 0
        """The scores told: in all, and before each waiting pull was handed out."""
        self._again: dict[int, Pull] = {}
        """To be handed out again, the last first."""
        self._unfinished: dict[int, Pull] = {}
        self._lost: dict[int, Pull] = {}
        """Where scores vary: pulls that an earlier run left in flight, before and after this one
        gives up on them. Either way their scores may still be told."""
        self._known: KnownScores = {}
        self._sharers: dict[tuple[int, int], list[Pull]] = {}
        """All the pulls of a candidate and item that are being evaluated."""
        self._caveats = Caveats(self._spec, self._rule)
        self._repeats = Repeats(self._spec, self._rule, journal, calls_before)
        self._journal: Journal | None = None
        if journal is not None:
            self._resume(journal)

    @property
    def done(self) -> bool:
        rule, repeats = self._rule, self._repeats
        if rule.is_finished:
            return not repeats.are_wanted(has_budget=not self._is_spent)
        if self._waiting or self._again or not (rule.is_exhausted or self._is_spent):
            return False
        return not repeats.are_wanted(has_budget=False)

    @property
    def _is_spent(self) -> bool:
        if self._budget is None:
            return self._spec.items is None and self._caveats.failed >= _MOST_STAND_INS
        return self._rule.spent + self._repeats.spent >= self._budget

    @property
    def result(self) -> BanditResult:
        """The answer or, before the end, the uncertified leader on the scores counted so far."""
        with self._lock:
            # Only `start` gives a race to keep, and that is always one for the best.
            return self._reported(cast(BanditResult, self._rule.result()))

    def answer(self) -> Answer:
        """What is proved so far, as a question returns it."""
        with self._lock:
            return self._reported(self._rule.answer())

    def ask(self, count: int = 1) -> list[Pull]:
        """At most `count` pulls; none while the race waits for results, or once it is done."""
        return self._ask(min(checks.whole("count", count, least=0), MAX_ASK), of_one_arm=False)

    def tell(self, pull: Pull | int, score: float) -> None:
        """Record the score of a pull, given as itself or its id. A final answer stays."""
        self._tell(pull, score, failed=False)

    def fail(self, pull: Pull | int) -> None:
        """Put a pull back in the queue, for `ask` to hand out again."""
        with self._lock:
            if self.done or (found := self._find(pull)) is None or found.id in self._lost:
                return
            self._withdraw(found)
            if found.id < 0:
                self._repeats.put_back(found)
            else:
                self._again[found.id] = found
                if PUT_BACK in self._rule.recorded_events:
                    self._note(found, PUT_BACK)
                    self._commit()
            self._start_afresh_if_due()

    def close(self) -> None:
        """Let go of the journal. A race does so itself once it is done and has all its scores."""
        with self._lock:
            if self._journal is not None:
                self._journal.close()
                self._journal = None if self.done else self._journal

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Race: {self.result}>"

    def _reported(self, result: Result) -> Result:
        if result.stop_reason == "running" and self.done:
            gave_up = self._budget is None and self._is_spent
            result = replace(result, stop_reason="stand_ins" if gave_up else "budget")
        if self._repeats.leave_doubt(is_certified=result.certified):
            reason = "budget" if self.done else "running"
            result = cast(Result, result.unproved(reason, self._spec.widest_gap))
        needs_more = self._spec.redraws_items and result.stop_reason == "budget"
        notices = self._earlier_notices + [_GO_ON] * needs_more
        return self._caveats.apply(result, notices, len(self._lost))

    def _wants(self, pull: Pull) -> bool:
        """Whether its score could still matter."""
        is_over = self._repeats.fresh_start or (pull.id >= 0 and self._rule.is_finished)
        return not (is_over or self.done)

    def _ask(self, count: int, *, of_one_arm: bool, arm: int | None = None) -> list[Pull]:
        pulls = list[Pull]()
        with self._lock:
            if self._unfinished:
                self._give_up_on_the_unfinished()
            may_draw = not (self._waiting and self._is_held_up())
            is_batch = of_one_arm and count > 1
            while len(pulls) < count and not (self.done or self._interrupted):
                arm = pulls[0].arm if pulls and of_one_arm else arm
                # A repeat rides in a batch that is needed anyway, and never gives rise to one.
                pull = None if is_batch and not pulls else self._repeats.take(arm, self._budget)
                if pull is None and not (is_batch and pulls and pulls[0].id < 0):
                    pull = self._take(arm, may_draw=may_draw) or self._repeats.take(
                        arm, self._budget
                    )
                if pull is None:
                    break
                pulls.append(self._waiting.setdefault(pull.id, pull))
                self._told_before[pull.id] = self._told
            if len(self._waiting) > self._most_waiting:
                self._most_waiting = len(self._waiting)
            if not self.done:
                self._commit()  # a pull is on record before it is evaluated
                return pulls
            for pull in pulls:
                self._withdraw(pull)
            self._close_if_over()
            return []

    def _is_held_up(self) -> bool:
        """Scores count in the order asked, so those behind a missing one may never be needed."""
        before = next(iter(self._told_before.values()))
        room = 8 + len(self._spec.candidates) + 2 * self._most_waiting + before // 4
        return self._told - before > room

    def _take(self, arm: int | None, *, may_draw: bool) -> Pull | None:
        """The next pull that needs an evaluation, of this arm if one is named."""
        rule = self._rule
        while not (rule.is_finished or self._interrupted or self._repeats.come_first):
            if self._again and (pull := self._take_again(arm)):
                self._note(pull, HANDED_OUT)
            elif not may_draw or self._must_wait() or (pull := rule.draw(arm)) is None:
                break
            else:
                self._note(pull, ISSUED)
            if (cell := (pull.arm, pull.place)) in self._known:
                self._count_known(pull)
            elif rule.repeats_cells and self._sharers.setdefault(cell, [pull])[0] is not pull:
                self._sharers[cell].append(pull)
            else:
                return pull
        return None

    def _take_again(self, arm: int | None) -> Pull | None:
        last = next(reversed(self._again.values()))  # a batch's pulls lie together
        return self._again.popitem()[1] if arm in (None, last.arm) else None

    def _must_wait(self) -> bool:
        """Cells drawn twice give the user nothing to do, but pile up behind a pull in flight."""
        if (is_spent := self._is_spent) or not self._rule.repeats_cells:
            return is_spent
        issued = self._rule.issued
        oldest = next((number for number in self._waiting if number >= 0), issued)
        return issued - oldest > 100 * (len(self._waiting) + 10)

    def _tell(self, pull: Pull | int, score: float, *, failed: bool) -> None:
        with self._lock:
            if self.done:
                has_a_use = self._journal is not None or not self._rule.is_sequential
                if not (has_a_use and getattr(pull, "id", pull) in self._waiting):
                    return
            if (found := self._find(pull)) is None:
                return
            score, cell = self._checked(found, score), (found.arm, found.place)
            if found.id >= 0 and self._journal is not None and not self._spec.is_of_groups:
                self._journal.save(found, score, failed=failed)  # before anything depends on it
            self._withdraw(found)
            self._told += 1
            if found.id < 0:
                self._repeats.judge(found, score)
            elif self._rule.repeats_cells:
                self._known[cell] = score, failed
                for sharer in self._sharers.pop(cell, [found]):
                    self._count(sharer, score, failed=failed)
            else:
                self._count(found, score, failed=failed)
            if found.id >= 0:
                self._repeats.note(found, score, failed=failed)
            self._start_afresh_if_due()
            self._close_if_over()

    def _start_afresh_if_due(self) -> None:
        """It starts afresh once nothing is in flight, so that no score lands in the wrong race."""
        if self._repeats.fresh_start and not self._waiting:
            assert self._afresh is not None
            calls = self._repeats.calls_to_carry
            self._earlier_notices.append(self._repeats.fresh_start)
            self._begin(self._afresh(), self._journal, calls)

    def _checked(self, pull: Pull, score: object) -> float:
        spec = self._spec
        return checked_score(score, lambda: spec.describe(pull.arm, pull.position), spec.bounds)

    def _count(self, pull: Pull, score: float, *, failed: bool) -> None:
        is_counted = not (self._rule.is_sequential and self._rule.is_finished)
        self._rule.count(pull, score, failed=failed)
        if is_counted:
            self._caveats.count(pull.arm, score, failed=failed)
            self._lost.pop(pull.id, None)
            self._note(pull, SCORED)

    def _count_known(self, pull: Pull) -> None:
        """The bounds may have changed since it was scored. Of groups, they bind only the means."""
        score, failed = self._known[pull.arm, pull.place]
        is_in_a_group = self._spec.members and not self._spec.draws_afresh
        score = score if is_in_a_group else self._checked(pull, score)
        self._count(pull, score, failed=failed)

    def _find(self, pull: Pull | int) -> Pull | None:
        """None if it was asked for before the scorer proved to vary."""
        number = pull.id if isinstance(pull, Pull) else checks.whole("an id", pull, least=-(2**999))
        found = self._waiting.get(number) or self._again.get(number)
        if (found := found or self._unfinished.get(number) or self._lost.get(number)) is pull:
            return found
        if found is None and self._rule.first_id and number < self._rule.first_id:
            return None
        if found is None and number < 0:
            found = self._repeats.find(number, self._known)
        elif found is None and number < self._rule.first_id + self._rule.issued:
            raise InputError(f"pull {number} was already told")
        if found is None or (isinstance(pull, Pull) and pull != found):
            raise InputError(f"pull {number} was never asked for in this race")
        return found

    def _withdraw(self, pull: Pull) -> None:
        self._waiting.pop(pull.id, None)
        self._told_before.pop(pull.id, None)
        self._again.pop(pull.id, None)
        self._unfinished.pop(pull.id, None)

    def _note(self, pull: Pull, event: int) -> None:
        if self._journal is None:
            return
        if event in self._rule.recorded_events:
            self._journal.note(pull.id, event, pull.arm)
        elif event == ISSUED and (draw := self._rule.bets_on(pull)):
            self._journal.note_draw(draw)

    def _commit(self) -> None:
        if self._journal is not None:
            self._journal.commit()

    def _close_if_over(self) -> None:
        if self._journal is not None and self.done:
            if self._rule.proved_arm is not None:
                self._journal.note_answer(self._rule.proved_arm)
            self._journal.commit()
            # A race of groups runs inside the race of their items, which closes the journal.
            if not (self._waiting or self._spec.is_of_groups):
                self._journal.note_end()
                self.close()

    def _resume(self, journal: Journal) -> None:
        """The rule draws its earlier pulls again, and gets their scores as it did then."""
        scores = journal.scores()
        self._known = journal.by_group(scores) if self._spec.is_of_groups else scores
        unscored, put_back, positions = dict[int, Pull](), set[int](), dict[tuple[int, int], int]()
        for pull, event in self._rule.replay(journal, self._known):
            workers.checkpoint()
            if event == ISSUED:
                unscored[pull.id], positions[pull.arm, pull.place] = pull, pull.position
            elif event == SCORED:
                if (pull.arm, pull.place) not in self._known:
                    raise journal.damaged("a score is missing")
                unscored.pop(pull.id, None)
                self._count_known(pull)
            elif event == HANDED_OUT:
                put_back.discard(pull.id)
            else:
                put_back.add(pull.id)
                if event == LOST and (self._rule.takes_unknown_scores or not self._spec.is_steady):
                    self._lose(pull)
        # Only from here on is anything written. What was lost and then scored is not asked again.
        self._journal, self._again = journal, {}
        for pull in reversed(unscored.values()):
            if (pull.arm, pull.place) in self._known:
                self._count_known(pull)
            elif pull.id not in self._lost:
                # If a cell has one score, however long it takes, asking again biases nothing.
                is_harmless = self._spec.is_steady or pull.id in put_back
                (self._again if is_harmless else self._unfinished)[pull.id] = pull
        if not self._rule.is_sequential:
            self._give_up_on_the_unfinished()
        self._rule.go_on()
        if not self._spec.is_of_groups:
            given = journal.known_in_part()
            cells = [
                Scored(arm, positions.get((arm, place), place), score)
                for (arm, place), (score, _) in self._known.items()
                if ((arm, place) in positions or not self._spec.draws_afresh)
                and (arm, place) not in given
            ]
            self._repeats.resume(cells)
            if self.done or journal.is_at_rest() or not self._rule.spent:  # but not after a kill
                self._repeats.recheck(cells)
        self._commit()
        self._close_if_over()

    def _give_up_on_the_unfinished(self) -> None:
        while self._unfinished:
            self._lose(self._unfinished.popitem()[1])

    def _cut_short(self, pull: Pull) -> None:
        """Give up on a waiting pull whose call was stopped."""
        with self._lock:
            self._withdraw(pull)
            self._lose(pull)
            self._commit()
            self._close_if_over()

    def _lose(self, pull: Pull) -> None:
        """Those that a stop or a timeout cuts short are the slow ones, and slow may mean bad.

        Drawing them again would bias the sample, so a rule that can keeps their scores unknown.
        """
        if self._rule.is_finished:
            return
        self._note(pull, LOST)
        if self._rule.takes_unknown_scores:
            self._lost[pull.id] = pull
            self._rule.count(pull, math.nan, failed=False)
        else:
            self._again[pull.id] = pull
            self._caveats.redrawn += 1
