"""The ask-and-tell driver: the same algorithms, with the user making each pull."""

import dataclasses
import math
import secrets
import threading
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from fastpac.bandits.caveats import Caveats
from fastpac.bandits.machine import result_of
from fastpac.bandits.program import PreparedAlgorithm
from fastpac.bandits.result import BanditResult
from fastpac.bandits.scale import checked_score, unit_score
from fastpac.bandits.schedulers import BlockScheduler, Scheduler, SingleScheduler
from fastpac.core import checks, seeds
from fastpac.core.errors import InputError
from fastpac.core.roster import Roster
from fastpac.io.journal.journal import HANDED_OUT, LOST, PUT_BACK, Journal

MAX_ASK = 10**7


@dataclass(frozen=True, slots=True)
class Pull:
    """One evaluation to make: of `candidate`, the arm numbered `arm`, on `item` if any."""

    id: int
    arm: int
    candidate: Any = field(compare=False)
    item: Any = field(default=None, compare=False)
    _race: int = field(default=0, repr=False)
    """Tells pulls of different races apart, also after pickling."""
    _turn: int = field(default=0, repr=False)
    _place: int = field(default=0, repr=False)
    """Its number among its arm's pulls, and its item's position (without items, that number)."""


class Race:
    """A run whose pulls you make yourself, in any order and from any thread.

    This is the paper's interface (section 5.2): `start` is Init, `ask` GetArm, `tell` Update, and
    `done` with `result` Stop. Scores count in the order asked, so the guarantee holds whatever
    their order of arrival. With a journal, `close` the race or use it in a `with` block.

    Examples
    --------
    >>> race = fp.SuccessiveElimination().start(["weak", "strong"])
    >>> while not race.done:
    ...     for pull in race.ask(32):
    ...         race.tell(pull, pull.candidate == "strong")
    >>> race.result.candidate
    'strong'
    """

    def __init__(
        self,
        prepared: PreparedAlgorithm,
        candidates: Roster,
        items: Roster | None,
        bounds: tuple[float, float],
        journal: Journal | None,
    ) -> None:
        self._prepared, self._candidates, self._items, self._bounds = (
            prepared,
            candidates,
            items,
            bounds,
        )
        self._scheduler: Scheduler = (
            SingleScheduler(prepared)
            if prepared.program.takes_single_scores
            else BlockScheduler(prepared)
        )
        self._lock, self._journal = threading.RLock(), journal
        self._source = journal
        """The journal, even once the race has let go of it."""
        self._token, self._issued = secrets.randbits(62), 0
        self._turns: dict[int, int] = {}
        self._interrupted = False
        self._waiting: dict[int, Pull] = {}
        self._requeued: dict[int, Pull] = {}
        self._unfinished: dict[int, Pull] = {}
        self._lost: dict[int, Pull] = {}
        """Without items: pulls that an earlier run left in flight, before and after the first
        `ask` gives up on them. Either way their scores may still be told."""
        self._caveats = Caveats(has_items=items is not None)
        self._failed: set[tuple[int, int]] = set()
        # Each race of a journal has an item order of its own. It is made from raw words, the only
        # random numbers that NumPy keeps the same across versions, as a journal needs.
        rng = seeds.generator(prepared.seed, journal.race if journal else 0, seeds.ITEMS)
        self._words, shared = rng.bit_generator.random_raw, prepared.scale.n_items
        self._order = (
            None if shared is None else self._words(shared).argsort(kind="stable").tolist()
        )
        self._known: dict[tuple[int, int], float] = {}
        self._sharers: dict[tuple[int, int], list[Pull]] = {}
        """Later pulls of a candidate and item that are already being evaluated."""
        if journal is not None:
            self._resume(journal)

    @property
    def done(self) -> bool:
        with self._lock:
            return self._scheduler.done

    def ask(self, count: int = 1) -> list[Pull]:
        """At most `count` pulls; none while the race waits for results, or once it is done."""
        count, pulls = min(checks.whole("count", count, least=0), MAX_ASK), list[Pull]()
        with self._lock:
            while self._unfinished and count:
                self._lose(self._unfinished.popitem()[1])
            while len(pulls) < count and not (self._scheduler.done or self._interrupted):
                # Draws that repeat a known or pending item give the user nothing to do, and may
                # be held up behind a pull in flight. Do not run far ahead of that one.
                ahead = self._issued - next(iter(self._waiting), self._issued)
                redraws = self._items is not None and self._order is None and not self._requeued
                if redraws and ahead > 100 * (len(self._waiting) + 10):
                    break
                pull: Pull | None
                if self._requeued:
                    pull = self._requeued.popitem()[1]
                    self._note(pull, HANDED_OUT)
                elif (pull := self._issue()) is None:
                    break
                cell = pull.arm, pull._place
                if cell in self._known:
                    self._settle(pull, self._known[cell])
                elif self._sharers.setdefault(cell, [pull])[0] is not pull:
                    self._sharers[cell].append(pull)
                else:
                    pulls.append(self._waiting.setdefault(pull.id, pull))
            if self._journal is not None:
                self._journal.commit()
            self._close_if_over()
            return [] if self._scheduler.done else pulls

    def tell(self, pull: Pull | int, score: float) -> None:
        """Record the score of a pull, given as itself or its id. A final result stays."""
        self._tell(pull, score, failed=False)

    def fail(self, pull: Pull | int) -> None:
        """Put a pull back in the queue, for `ask` to hand out again."""
        with self._lock:
            if not self.done:
                open_pull = self._find(pull)
                if open_pull.id in self._lost:
                    return
                self._withdraw(open_pull)
                self._requeued[open_pull.id] = open_pull
                if self._journal is not None:
                    self._note(open_pull, PUT_BACK)
                    self._journal.commit()

    @property
    def result(self) -> BanditResult:
        """The answer or, before the end, the uncertified leader on the scores counted so far."""
        with self._lock:
            result = result_of(self._prepared, self._scheduler.snapshot(), self._candidates.names)
            changes = self._without_unknown_scores(result.arm)
            shares_items = self._order is not None
            if (
                result.stop_reason == "budget"
                and shares_items
                and self._issued != self._prepared.budget
            ):
                changes["stop_reason"] = "items"
            if self._items is not None and not self._prepared.scale.population:
                changes["scope"] = "items"
            notices = [] if self._source is None else self._source.notices
            result = dataclasses.replace(result, **changes)
            return self._caveats.apply(result, notices, self._prepared.scale.width)

    def _without_unknown_scores(self, leader: int) -> dict[str, Any]:
        if not (isinstance(self._scheduler, SingleScheduler) and self._scheduler.stand_ins):
            return {}
        pulls, totals = self._scheduler.known_scores()
        means = self._prepared.scale.restore(totals / np.where(pulls, pulls, np.nan))
        return {
            "samples": int(pulls.sum()),
            "samples_per_arm": pulls,
            "means": means,
            "value": float(means[leader]),
        }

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

    def _issue(self, recorded: int | None = None) -> Pull | None:
        if (arm := self._scheduler.issue(recorded)) is None:
            return None
        place = turn = self._turns.get(arm, 0)
        if self._items is not None:
            place = self._order[turn] if self._order else int(self._words()) % len(self._items)
        item = None if self._items is None else self._items.objects[place]
        pull = Pull(
            self._issued, arm, self._candidates.objects[arm], item, self._token, turn, place
        )
        self._turns[arm], self._issued = turn + 1, self._issued + 1
        self._note(pull, arm)
        return pull

    def _note(self, pull: Pull, event: int | None) -> None:
        if self._journal is not None:
            self._journal.note(pull.id, event)

    def _lose(self, pull: Pull) -> None:
        """Those in flight at a stop are the slow ones, and slow may mean bad.

        Drawing them again would bias the sample, so a rule that can keeps their places unknown.
        """
        if self._scheduler.done:
            return
        self._note(pull, LOST)
        if isinstance(self._scheduler, SingleScheduler) and self._scheduler.takes_unknown_scores:
            self._lost[pull.id] = pull
            self._caveats.lost += 1
            self._scheduler.settle(pull.id, pull.arm, pull._turn, math.nan)
        else:
            self._requeued[pull.id] = pull
            self._caveats.redrawn += 1

    def _withdraw(self, pull: Pull) -> None:
        for pulls in (self._waiting, self._requeued, self._unfinished):
            pulls.pop(pull.id, None)

    def _describe(self, pull: Pull) -> str:
        name = self._candidates.names[pull.arm]
        text = f"arm {pull.arm}"
        if str(name) != str(pull.arm):
            text += f" ({checks.brief(name)})"
        if self._items is not None:
            text += f" on item {checks.brief(self._items.names[pull._place])}"
        return text

    def _settle(self, pull: Pull, score: float) -> None:
        if not self._scheduler.done:
            unit = unit_score(score, lambda: self._describe(pull), self._bounds)
            unit = 1 - unit if self._prepared.scale.flipped else unit
            self._scheduler.settle(pull.id, pull.arm, pull._turn, unit)
            self._caveats.count(pull.arm, score, failed=(pull.arm, pull._place) in self._failed)
            self._caveats.lost -= self._lost.pop(pull.id, None) is not None
            self._note(pull, None)

    def _tell(self, pull: Pull | int, score: float, *, failed: bool) -> None:
        with self._lock:
            if self.done and (
                self._journal is None or getattr(pull, "id", pull) not in self._waiting
            ):
                return
            open_pull = self._find(pull)
            score = checked_score(score, lambda: self._describe(open_pull), self._bounds)
            cell = open_pull.arm, open_pull._place
            if self._journal is not None:  # the score is safe before anything depends on it
                self._journal.commit((*cell, score, failed))
            self._withdraw(open_pull)
            if failed:
                self._failed.add(cell)
            if self._items is not None and self._order is None:  # it may be drawn again
                self._known[cell] = score
            for sharer in self._sharers.pop(cell, [open_pull]):  # it may predate a resume
                self._settle(sharer, score)
            self._close_if_over()

    def _close_if_over(self) -> None:
        if self._journal is not None and self._scheduler.done:
            self._journal.commit()
            if not self._waiting:
                self.close()

    def _find(self, pull: Pull | int) -> Pull:
        pull_id = pull.id if isinstance(pull, Pull) else checks.whole("a pull's id", pull, least=0)
        found = (
            self._waiting.get(pull_id)
            or self._requeued.get(pull_id)
            or self._unfinished.get(pull_id)
            or self._lost.get(pull_id)
        )
        if found is None and 0 <= pull_id < self._issued:
            raise InputError(f"pull {pull_id} was already told")
        if found is None or (isinstance(pull, Pull) and pull != found):
            raise InputError(f"pull {pull_id} was never asked for in this race")
        return found

    def _resume(self, journal: Journal) -> None:
        """Replay the race's events, and so its every decision."""
        for arm, place, score, failed in journal.scores():
            self._known[arm, place] = score
            if failed:
                self._failed.add((arm, place))
        self._journal, unscored, put_back = None, dict[int, Pull](), set[int]()
        for pull_id, event in journal.events():
            if self._scheduler.done:
                break
            if event is not None and event >= 0:
                if (issued := self._issue(event)) is None or issued.arm != event:
                    raise InputError(
                        "the journal's race cannot be followed: max_samples is below what it has "
                        "already asked for, or its algorithm now asks for other pulls"
                    )
                unscored[pull_id] = issued
            elif (pull := unscored.get(pull_id)) is None:
                continue
            elif event is None:
                if (pull.arm, pull._place) not in self._known:
                    raise journal.damaged("a score is missing")
                self._settle(unscored.pop(pull_id), self._known[pull.arm, pull._place])
            elif event == HANDED_OUT:
                put_back.discard(pull_id)
            else:
                put_back.add(pull_id)
                if event == LOST:
                    self._lose(pull)
        self._journal, self._requeued = journal, {}
        for pull in reversed(unscored.values()):
            if (cell := (pull.arm, pull._place)) in self._known:
                self._settle(pull, self._known[cell])
            elif pull.id not in self._lost:
                # A cell has one score, however long it takes, so asking again biases nothing.
                harmless = self._items is not None or pull.id in put_back
                (self._requeued if harmless else self._unfinished)[pull.id] = pull
        self._close_if_over()
