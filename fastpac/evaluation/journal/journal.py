"""The races, events and scores in a journal, and which of them a call may go on from."""

import collections
import contextlib
import hashlib
import json
import math
import numbers
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastpac.core.arrays import Floats
from fastpac.core.errors import FastpacError, InputError
from fastpac.core.names import counted
from fastpac.evaluation.journal import known_rows
from fastpac.evaluation.journal.database import Database, Memory
from fastpac.evaluation.journal.provenance import Provenance
from fastpac.evaluation.journal.terms import (
    EXPECTED,
    TERMS,
    RaceTerms,
    described,
    digest_of_items,
    edited,
    objection,
)
from fastpac.evaluation.spec import EvaluationSpec

if TYPE_CHECKING:
    from fastpac.evaluation.rules.rule import Pull

PUT_BACK, HANDED_OUT, LOST, ISSUED, SCORED = -1, -2, -3, -4, -5
"""What can befall a pull. The first three are stored as they are, then its arm, and then NULL."""

_SAVE = "INSERT OR IGNORE INTO scores (candidate, item, score, failed, race) VALUES (?, ?, ?, ?, ?)"
_DRAW = re.compile(r"(?:#(\d+))?#(\d+)(?:#|$)")

Store = str | os.PathLike[str] | Memory
KnownScores = dict[tuple[int, int], tuple[float, bool]]
"""By arm and place: the score, and whether that stands in for a failure."""


class PastRace(NamedTuple):
    number: int
    terms: RaceTerms
    seed: int
    answer: str | None
    extra_calls: int | None
    """Its repeats or, if it took over from a race that found noise, all the calls of that one.
    None in a journal from before there were any."""
    noisy: int | None
    """As the user last gave it."""


class PastDraw(NamedTuple):
    """A cell of a test set, with the bets that were placed on it before it was scored."""

    race: int
    arm: int
    place: int
    seen: int | None
    """The scores that were in when it was drawn."""
    bets: bytes | None
    """None if its score was already known."""


@contextlib.contextmanager
def opening(path: Store | None, provenance: Provenance | None) -> Iterator["Journal | None"]:
    """It is closed only on an error: otherwise a race has taken it over."""
    journal = None if path is None else Journal(path, provenance)
    try:
        yield journal
    except BaseException:
        if journal is not None:
            journal.close()
        raise


class Journal:
    """After `enter`, it speaks of one race, by the numbers of its arms and places.

    If the items come in groups, the race's places are groups, and only their cells are stored.
    """

    def __init__(self, path: Store, provenance: Provenance | None = None) -> None:
        self._file = path if isinstance(path, Memory) else Database(path)
        self._db, self._provenance = self._file.connection, provenance or Provenance(None, None)
        self._events: list[tuple[int, int, int | None]] = []
        self._draws: list[tuple[object, ...]] = []
        self._scores: list[tuple[object, ...]] = []
        self._test_set, self._is_admitted, self._draws_items = "", False, False
        self.race = 0
        self.extra_calls: int | None = 0
        self.n_own_scores = 0
        """Those that this race paid for. `scores` counts them."""
        self.notices: list[str] = []
        self.known: Mapping[int, Floats] = {}
        """The spec's."""

    @contextlib.contextmanager
    def entering(self, spec: EvaluationSpec) -> Iterator[tuple[list[str], list[str] | None]]:
        """Gives the keys of candidates and items. Call `enter` inside it.

        If that refuses, the file stays as it was.
        """
        self._write()
        with self._file.reporting(), self._db:
            if not self._is_admitted:
                self.notices += self._provenance.admit(self._file, spec)
                keys_of = partial(self._provenance.keys_of, file=self._file)
                self._candidates = keys_of(spec.candidates, repeats=False)
                cells = None if spec.items is None else keys_of(spec.items, repeats=True)
                self._set_items(cells, spec.members)
                self._note_known(spec)
            yield self._candidates, self._items
        self._is_admitted = True

    def _note_known(self, spec: EvaluationSpec) -> None:
        self.known = spec.known
        self._candidates = known_rows.store(self._file, self._candidates, spec)
        if self._file.path and spec.known_means is not None:
            self._file.set_fact(f"means {_digest(self.cells)}", spec.known_means.tolist())

    def known_means(self) -> Floats | None:
        """As the last run with these items had them."""
        means = self._file.fact(f"means {_digest(self.cells)}")
        return (
            np.array(means, float).reshape(len(self.cells or ())) if means and self.known else None
        )

    def _set_items(self, cells: list[str] | None, members: list[list[int]] | None) -> None:
        self.cells: list[str] | None = cells
        self._items, self.members = self.cells, members
        if cells is not None and members is not None:
            self._items = [_digest([cells[place] for place in group]) for group in members]

    def reopen(self, race: PastRace) -> bool:
        """Speak of a race as it was, if its items are on record. This is for a copy in memory."""
        self._go_on_with(race)
        self.notices += self._provenance.notices_of_a_copy(self._file)
        if change := self._file.fact("contradiction"):
            self.notices.append(f"a later run found that {change}")
        query = "SELECT items, groups FROM item_lists WHERE digest = ?"
        with self._file.reporting():
            found = self._db.execute(query, [race.terms["items"]]).fetchone()
        self._set_items(*map(json.loads, found or ("null", "null")))
        self.known = known_rows.load(self._file, self._candidates, len(self.cells or ()))
        return found is not None or race.terms["items"] is None

    def enter(self, terms: RaceTerms, seed: int, given_seed: object, noisy: bool | None) -> int:
        """Resume the race on these terms, or start one. Returns its seed."""
        terms, is_given = json.loads(json.dumps(terms)), isinstance(given_seed, numbers.Integral)
        self._forget_mended_failures(terms["scope"])
        self._failure = self._db.execute("SELECT score FROM scores WHERE failed").fetchone()
        races, is_kept = self.races(), bool(self._file.path)
        if self.cells is not None and is_kept:
            lists = terms["items"], json.dumps(self.cells), json.dumps(self.members)
            self._db.execute("INSERT OR IGNORE INTO item_lists VALUES (?, ?, ?)", lists)
        for race in reversed(races):
            if race.terms == terms and (seed == race.seed or not is_given):
                break
            if race.terms == terms and is_kept:
                raise self._refusal(described("seed", race.seed, seed))
        else:
            if races and not self._only_lacks_groups(races[-1].terms, terms):
                self._check_change(races[-1].terms, terms)
            (number,) = self._db.execute("SELECT coalesce(max(id) + 1, 0) FROM races").fetchone()
            calls_before = self._file.fact("calls to carry") or 0
            self._file.set_fact("calls to carry", None)
            race = PastRace(number, terms, seed, None, calls_before, noisy)
            self._db.execute(
                "INSERT INTO races (id, terms, seed, extra_calls) VALUES (?, ?, ?, ?)",
                (number, json.dumps(terms), str(seed), calls_before),
            )
        query = "UPDATE races SET noisy = ?1 WHERE id = ?2 AND noisy IS NOT ?1"
        self._db.execute(query, (noisy, race.number))
        self._go_on_with(race)
        return race.seed

    def _go_on_with(self, race: PastRace) -> None:
        self.race, self.extra_calls = race.number, race.extra_calls
        self._terms, self._candidates = race.terms, race.terms["candidates"]
        self._draws_items = race.terms["scope"] == EXPECTED

    def _only_lacks_groups(self, earlier: RaceTerms, terms: RaceTerms) -> bool:
        """Such a question is the same one, asked with more care."""
        has_groups = self.members is not None and self.cells is not None
        return has_groups and earlier == terms | {"items": digest_of_items(self.cells or [])}

    def _forget_mended_failures(self, scope: str) -> None:
        """Failures are tried again if a candidate never worked, or if the scorer has changed."""
        failed, total = self._db.execute("SELECT total(failed), count(*) FROM scores").fetchone()
        hopeless = (  # only older releases gave stand-ins to such a candidate
            "SELECT 1 FROM scores JOIN races ON race = id GROUP BY candidate "
            "HAVING min(failed AND extra_calls IS NULL)"
        )
        # Off a test set the real scores could not be reused, and a stand-in proves nothing.
        if failed and (
            failed == total
            or (
                scope == "items"
                and (self._provenance.has_changed or self._db.execute(hopeless).fetchone())
            )
        ):
            self._db.execute("DELETE FROM scores WHERE failed")
            self._db.execute("UPDATE races SET retired = 1")
            self.notices.append(
                f"the journal held {counted(int(failed), 'failed evaluation')}, which "
                f"{'was' if failed == 1 else 'were'} set aside to be tried again"
            )

    def knows_noise(self) -> bool:
        """Whether a repeat has shown that one of these candidates varies."""
        return not set(self._candidates).isdisjoint(self._file.fact("vary") or ())

    def retire(self, calls: int, varied: int | None = None) -> None:
        """Give up this race, maybe because the score of an arm has `varied`.

        The `calls` count against the budget of the next.
        """
        with self._file.reporting(FastpacError), self._db:
            self._db.execute("UPDATE races SET retired = 1 WHERE id = ?", [self.race])
            self._file.set_fact("calls to carry", calls)
            if varied is not None:
                known = self._file.fact("vary") or ()
                self._file.set_fact("vary", [*known, self._candidates[varied]])

    def note_extra_calls(self, count: int) -> None:
        with self._file.reporting(FastpacError), self._db:
            self._db.execute("UPDATE races SET extra_calls = ? WHERE id = ?", (count, self.race))

    def earlier_repeats(self) -> int:
        """Those of other races that had all these candidates, and these items."""
        return sum(
            race.extra_calls or 0
            for race in self.races()
            if race.number != self.race
            and all(race.terms[name] == self._terms[name] for name in ("scope", "items"))
            and {*self._candidates} <= {*race.terms["candidates"]}
        )

    def _score_sets(self) -> list[str]:
        """A name for each arm's scores. Those that are new draws belong to this race alone."""
        is_shared = self.cells is not None and not self._draws_items
        return [key if is_shared else f"#{self.race}#{key}" for key in self._candidates]

    def doubted_arms(self) -> set[int]:
        """Those whose scores came from a scorer that may since have changed unseen."""
        return {k for k, key in enumerate(self._score_sets()) if self._provenance.doubts(key)}

    def is_at_rest(self) -> bool:
        """Whether the last run that scored anything came to its end."""
        return bool(self._file.fact("is at rest"))

    def count_rechecks(self) -> int:
        return self._file.fact("rechecks") or 0

    def trust(self) -> None:
        """A recheck has passed. The next one will look at other cells."""
        self._provenance.trusted.update(self._score_sets())
        with self._file.reporting(FastpacError), self._db:
            self._file.set_fact("rechecks", self.count_rechecks() + 1)
            self._file.set_fact("is at rest", False)

    def changed(self, sign: str) -> InputError:
        with self._file.reporting(FastpacError), self._db:
            return self._provenance.contradict(self._file, sign)

    def note_end(self) -> None:
        self._provenance.trusted.update(self._score_sets())
        with self._file.reporting(FastpacError), self._db:
            self._file.set_fact("is at rest", True)
            self._provenance.finish(self._file)

    def races(self, *, retired_too: bool = False) -> list[PastRace]:
        query = "SELECT id, terms, seed, answer, extra_calls, noisy FROM races"
        query += " WHERE ? OR NOT retired ORDER BY id"
        try:
            races = [
                PastRace(number, json.loads(text), int(seed), answer, extra and int(extra), noisy)
                for number, text, seed, answer, extra, noisy in self._db.execute(
                    query, [retired_too]
                )
            ]
            if any(race.terms.keys() != TERMS for race in races):
                raise ValueError
        except (ValueError, TypeError, AttributeError):
            raise self.damaged("the terms of a race cannot be read") from None
        return races

    def count_scores(self) -> int:
        return self._db.execute("SELECT count(*) FROM scores").fetchone()[0]

    def _check_change(self, earlier: RaceTerms, terms: RaceTerms) -> None:
        if reason := objection(earlier, terms, is_kept=bool(self._file.path)):
            raise self._refusal(reason)
        was, now = (
            [k for k in each["candidates"] if not known_rows.is_whole(k)]
            for each in (earlier, terms)
        )
        if self._file.path and (names := edited(was, now)):
            again = "those are" if self.cells else "all are"
            self.notices.append(
                f"edited since the last race: {', '.join(names[:5])}; {again} scored again"
            )

    def _refusal(self, reason: str) -> InputError:
        return InputError(f"{self._file.path}: {reason}" if self._file.path else reason)

    def damaged(self, sign: str) -> InputError:
        return self._file.damaged(sign)

    def check_failure_score(self, score: float | None) -> None:
        if self._failure is not None and self._failure[0] != score:
            raise self._refusal(described("failure_score", self._failure[0], score))

    def _cell_key(self, place: int, position: int) -> str:
        """A call that is a new draw has its race and its number, and then its item if any."""
        if self.cells is None:
            return f"#{place}" if self.race == 0 else f"#{self.race}#{place}"
        cell = self.cells[position]
        return f"#{self.race}#{place}#{cell}" if self._draws_items else cell

    def all_scores(self) -> list[tuple[str, str, float, int]]:
        with self._file.reporting():
            return self._db.execute("SELECT candidate, item, score, failed FROM scores").fetchall()

    def by_group(self, scores: KnownScores) -> KnownScores:
        """A group has a score once all its cells do."""
        members, parts = self.members or [], collections.defaultdict(list)
        group_of = {place: k for k, group in enumerate(members) for place in group}
        for (arm, place), score in scores.items():
            parts[arm, group_of[place]].append(score)
        return {
            (arm, group): group_score(cells)
            for (arm, group), cells in parts.items()
            if len(cells) == len(members[group])
        }

    def scores(self) -> KnownScores:
        """Those that this race can use."""
        arms = {key: arm for arm, key in enumerate(self._candidates)}
        places = {key: place for place, key in enumerate(self.cells or ())}
        known, self.n_own_scores = KnownScores(), 0
        query = "SELECT candidate, item, score, failed, race FROM scores"
        with self._file.reporting():
            for candidate, item, score, failed, race in self._db.execute(query):
                if type(score) is not float or type(item) is not str:
                    raise self.damaged("a score cannot be read")
                place = places.get(item)
                if self.cells is None or self._draws_items:
                    draw = _DRAW.match(item)
                    place = int(draw[2]) if draw and int(draw[1] or 0) == self.race else None
                if candidate in arms and place is not None:
                    known[arms[candidate], place] = score, bool(failed)
                    self.n_own_scores += race == self.race
        return known | self.known_in_part()

    def known_in_part(self) -> KnownScores:
        """The user's scores of the arms that lack some. Where scores vary, they are no evidence."""
        return {
            (arm, place): (score, False)
            for arm, row in self.known.items()
            if not (self._draws_items or known_rows.is_whole(self._candidates[arm]))
            for place, score in enumerate(row.tolist())
            if not math.isnan(score)
        }

    def events(self) -> list[tuple[int, int, int]]:
        """In order: a pull's number, what befell it and, if it was issued, its arm."""
        with self._file.reporting():
            query = "SELECT pull, arm FROM events WHERE race = ? ORDER BY rowid"
            events = self._db.execute(query, (self.race,)).fetchall()
        kinds = {None, *range(LOST, len(self._candidates))}
        if not all(type(pull) is int and event in kinds for pull, event in events):
            raise self.damaged("an event cannot be read")
        return [
            (pull, SCORED, 0) if code is None else (pull, code if code < 0 else ISSUED, code)
            for pull, code in events
        ]

    def draws(self, bounds: tuple[float, float]) -> tuple[list[PastDraw], int]:
        """Those of this race's arms on these items and bounds, by any race, in order.

        Also how many draws the journal has in all.
        """
        places = {key: place for place, key in enumerate(self._items or ())}
        self._test_set = _digest([sorted(places), bounds])
        arms, draws = {key: arm for arm, key in enumerate(self._candidates)}, []
        query = "SELECT race, candidate, item, seen, bets FROM draws WHERE sheet = ? ORDER BY rowid"
        with self._file.reporting():
            for race, candidate, item, seen, bets in self._db.execute(query, [self._test_set]):
                if item not in places or type(seen) not in (int, type(None)):
                    raise self.damaged("a draw cannot be read")
                if candidate in arms:
                    draws.append(PastDraw(race, arms[candidate], places[item], seen, bets))
            return draws, self._db.execute("SELECT count(*) FROM draws").fetchone()[0]

    def cohorts(self) -> tuple[list[int], list[int]]:
        """Each arm's cohort, and how many of each are not in this race. Call `draws` first.

        A cohort is the candidates that one race was the first to bet on these items with. Those
        that are known whole take no risk, and are in none.
        """
        query = "SELECT DISTINCT race FROM draws WHERE sheet = ? AND bets IS NOT NULL"
        with self._file.reporting():
            betting = {race for (race,) in self._db.execute(query, [self._test_set])}
            races = [race for race in self.races(retired_too=True) if race.number in betting]
        cohort_of, current, dropped = dict[str, int](), set(self._candidates), list[int]()
        for keys in [*(race.terms["candidates"] for race in races), self._candidates]:
            if new := {key for key in keys if not known_rows.is_whole(key)} - cohort_of.keys():
                cohort_of |= dict.fromkeys(new, len(dropped))
                dropped.append(len(new - current))
        return [cohort_of.get(key, 0) for key in self._candidates], dropped or [0]

    def note_draw(self, draw: PastDraw) -> None:
        cell = self._candidates[draw.arm], (self._items or [])[draw.place]
        self._draws.append((self._test_set, draw.race, *cell, draw.seen, draw.bets))

    def adopt(self, cells: Iterable[tuple[int, int]]) -> list[PastDraw]:
        """Put known cells on record as this race's draws, with no bets."""
        draws = [PastDraw(self.race, *cell, None, None) for cell in sorted(cells)]
        for draw in draws:
            self.note_draw(draw)
        return draws

    def last_answer(self) -> tuple[int | None, bool]:
        """The arm that this race chose, or else the latest that did; and whether the former."""
        with self._file.reporting():
            answered = [race for race in self.races() if race.answer in self._candidates]
        if not answered:
            return None, False
        race = next((race for race in answered if race.number == self.race), answered[-1])
        return self._candidates.index(race.answer or ""), race.number == self.race

    def note_answer(self, arm: int) -> None:
        with self._file.reporting(FastpacError), self._db:
            query = "UPDATE races SET answer = ? WHERE id = ?"
            self._db.execute(query, (self._candidates[arm], self.race))

    def note(self, pull: int, event: int, arm: int) -> None:
        code = arm if event == ISSUED else None if event == SCORED else event
        self._events.append((self.race, pull, code))

    def save(self, pull: "Pull", score: float, *, failed: bool) -> None:
        cell = self._candidates[pull.arm], self._cell_key(pull.place, pull.position)
        self._scores.append((*cell, score, failed, self.race))
        self.commit()

    def commit(self) -> None:
        """Write all that was noted, or none of it."""
        if not isinstance(self._file, Memory):  # which no kill could leave behind
            self._write()

    def _write(self) -> None:
        if not (self._scores or self._events or self._draws):
            return
        rows, self._scores = self._scores, []
        with self._file.reporting(FastpacError):
            self._file.before_writing()
            with self._db:
                self._db.executemany(_SAVE, rows)
                self._db.executemany("INSERT INTO events VALUES (?, ?, ?)", self._events)
                self._db.executemany("INSERT INTO draws VALUES (?, ?, ?, ?, ?, ?)", self._draws)
        self._events.clear()
        self._draws.clear()
        if rows:
            self._provenance.after_a_score(self._file)

    def close(self) -> None:
        try:
            if isinstance(self._file, Memory):
                self._write()
            self._provenance.after_the_run(self._file)
        finally:
            self._file.close()


def group_score(cells: list[tuple[float, bool]]) -> tuple[float, bool]:
    scores, failures = zip(*cells, strict=True)
    return math.fsum(scores) / len(scores), any(failures)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]
