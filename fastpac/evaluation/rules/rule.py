"""What a race needs of its rule."""

import abc
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from fastpac.bandits.result import BanditResult
from fastpac.core import seeds
from fastpac.evaluation.answer import Answer
from fastpac.evaluation.journal.journal import Journal, KnownScores, PastDraw
from fastpac.evaluation.spec import EvaluationSpec


@dataclass(frozen=True, slots=True)
class Pull:
    """One evaluation to make: of `candidate`, the arm numbered `arm`, on `item` if any."""

    id: int
    arm: int
    candidate: Any = field(compare=False)
    item: Any = field(default=None, compare=False)
    _race: int = field(default=0, repr=False)
    """Tells pulls of different races apart, also after pickling."""
    turn: int = field(default=0, repr=False)
    place: int = field(default=0, repr=False)
    """Its number among its arm's pulls; and where its score is kept, which is its item's position
    or, if every call is a new draw, that number."""
    position: int = field(default=0, repr=False)
    """Its item's."""


Replay = Iterator[tuple[Pull, int]]
"""Earlier pulls, with what befell each: one of the journal's events."""


class Rule(abc.ABC):
    """It says what to score next, and what is proved. It never waits, retries or saves a score."""

    name: str
    recorded_events: frozenset[int] = frozenset()
    """Those that the race must put in the journal, for `replay` to read."""
    repeats_cells = False
    """Whether it may draw a candidate and item twice. The race then answers with the same score."""
    is_sequential = False
    """Whether it is an algorithm that acts on each score in turn, and whose end is final.

    Then later scores do not count, and pulls that an earlier run left in flight can be told until
    the first `ask`."""
    takes_unknown_scores = False
    """Whether it can count a score of NaN at its worst."""
    takes_stand_ins = True
    """Whether it keeps a stand-in for a failed score from raising any wealth."""
    shares_items = True
    proved_arm: int | None = None
    """An answer for the journal to keep, so that a later race can start from it."""

    def __init__(
        self, spec: EvaluationSpec, seed: int, budget: int | None, journal: Journal | None
    ) -> None:
        self._spec, self._seed, self._budget = spec, seed, budget
        self._token, self.spent, self.issued = secrets.randbits(62), 0, 0
        # Orders are made from raw words, the only random numbers that NumPy keeps the same across
        # versions, as a journal needs.
        rng = seeds.generator(seed, journal.race if journal else 0, seeds.ITEMS)
        self._words, self._positions = rng.bit_generator.random_raw, list[int]()
        self._draws_items = spec.redraws_items
        self.first_id = len(spec.candidates) * len(spec.items or ()) * self._draws_items
        """A race that finds noise has used the ids before this one."""

    @property
    @abc.abstractmethod
    def is_finished(self) -> bool:
        """Whether it needs no more scores, not even those in flight."""

    @property
    def is_exhausted(self) -> bool:
        """Whether it can draw no more."""
        return self._budget is not None and self.spent >= self._budget

    @abc.abstractmethod
    def draw(self, arm: int | None) -> Pull | None:
        """The next pull, of this arm if one is named. None if it must wait for scores."""

    @abc.abstractmethod
    def count(self, pull: Pull, score: float, *, failed: bool) -> None:
        """Take in a checked score. If it `failed`, the score is the user's stand-in."""

    @abc.abstractmethod
    def replay(self, journal: Journal, known: KnownScores) -> Replay:
        """Draw again what earlier runs drew. The race counts each score as it is yielded."""

    @abc.abstractmethod
    def answer(self) -> Answer:
        """What is proved so far. The race turns "running" into "budget" once it is done."""

    def result(self) -> BanditResult | Answer:
        """What `Race.result` shows."""
        return self.answer()

    def go_on(self) -> None:  # noqa: B027
        """Get ready to draw, now that the race has resumed."""

    def bets_on(self, pull: Pull) -> PastDraw | None:
        """Those that were just placed on it, which the journal must have before its score."""
        return None

    def _pull(self, arm: int, place: int, turn: int = 0) -> Pull:
        position, number = place, self.first_id + self.issued
        if self._draws_items:
            position = self._drawn_item(place if self.shares_items else self.issued)
        self.issued += 1
        return self.pull_of(number, arm, position, turn, place)

    def pull_of(self, number: int, arm: int, position: int, turn: int, place: int) -> Pull:
        spec = self._spec
        item = None if spec.items is None else spec.items.objects[position]
        return Pull(
            number, arm, spec.candidates.objects[arm], item, self._token, turn, place, position
        )

    def _drawn_item(self, draw: int) -> int:
        """With replacement. Groups are equally likely, and then so are a group's items."""
        groups, n_items = self._spec.members, len(self._spec.items or ())
        while len(self._positions) <= draw:
            group = groups[int(self._words()) % len(groups)] if groups else range(n_items)
            self._positions.append(group[int(self._words()) % len(group)])
        return self._positions[draw]
