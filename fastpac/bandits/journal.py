"""The SQLite file that lets a race resume, and later races reuse its scores."""

import contextlib
import json
import os
import sqlite3
from collections.abc import Iterator
from typing import Any

from fastpac.core import checks
from fastpac.core.errors import FastpacError, InputError

FORMAT_VERSION = 1

_APPLICATION_ID = int.from_bytes(b"fpac")
_SCHEMA = f"""
BEGIN;
CREATE TABLE races (id INTEGER PRIMARY KEY, terms TEXT NOT NULL, seed TEXT NOT NULL);
CREATE TABLE events (race INTEGER NOT NULL, pull INTEGER NOT NULL, arm INTEGER);
CREATE TABLE scores (
    candidate TEXT, item TEXT, score REAL NOT NULL, failed INTEGER NOT NULL,
    PRIMARY KEY (candidate, item)
) WITHOUT ROWID;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
# On a fixed test set these pose a new question of the same table of scores.
_MAY_CHANGE = {"candidates", "items", "epsilon", "delta", "algorithm"}


class Journal:
    """Open, it holds the file's lock, which the system frees however the process ends."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.path.abspath(os.path.expanduser(path))
        self._events: list[tuple[int, int, int | None]] = []
        self.race = 0
        try:
            self._db = sqlite3.connect(self._path, timeout=0.2, check_same_thread=False)
        except sqlite3.Error as error:
            raise InputError(f"cannot open the journal {self._path}: {error}") from None
        try:
            self._prepare()
        except BaseException:
            self._db.close()
            raise

    def _prepare(self) -> None:
        with self._reporting(InputError):
            self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
            self._db.executescript("BEGIN EXCLUSIVE; COMMIT")
            owner, version, tables = (
                self._db.execute(query).fetchone()[0]
                for query in (
                    "PRAGMA application_id",
                    "PRAGMA user_version",
                    "SELECT count(*) FROM sqlite_master",
                )
            )
            if tables and owner != _APPLICATION_ID:
                raise InputError(f"{self._path} is a database, but not a fastpac journal")
            if version > FORMAT_VERSION:
                raise InputError(f"{self._path} has format {version}, which needs a newer fastpac")
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            if not tables:
                self._db.executescript(_SCHEMA)
            self._failure = self._db.execute("SELECT score FROM scores WHERE failed").fetchone()

    @contextlib.contextmanager
    def _reporting(self, kind: type[FastpacError] = FastpacError) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            locked = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
            problem = "another race has it open" if locked else error
            raise kind(f"cannot use the journal {self._path}: {problem}") from None

    def enter(self, terms: dict[str, Any], seed: int, *, seed_given: bool) -> int:
        """Resume the race with these terms, or start one. Returns its seed."""
        terms = json.loads(json.dumps(terms))
        with self._reporting(InputError), self._db:
            races = self._db.execute("SELECT id, terms, seed FROM races ORDER BY id").fetchall()
            for self.race, earlier, earlier_seed in races:
                if json.loads(earlier) == terms:
                    if seed_given and seed != int(earlier_seed):
                        raise self._refusal("seed", int(earlier_seed), seed)
                    return int(earlier_seed)
            if races:
                self._check_change(json.loads(races[-1][1]), terms)
            self.race = len(races)
            self._db.execute(
                "INSERT INTO races VALUES (?, ?, ?)", (self.race, json.dumps(terms), str(seed))
            )
        return seed

    def _check_change(self, earlier: dict[str, Any], terms: dict[str, Any]) -> None:
        on_a_test_set = earlier["scope"] == terms["scope"] == "items"
        for name, value in terms.items():
            if earlier[name] != value and not (on_a_test_set and name in _MAY_CHANGE):
                raise self._refusal(name, earlier[name], value)

    def _refusal(self, name: str, was: Any, now: Any) -> InputError:
        change = f"{name} was {checks.brief(was)} and is now {checks.brief(now)}"
        if name == "candidates":
            odd = ", ".join(sorted({*was} ^ {*now})[:5])
            change = f"the candidates differ in {odd or 'their order'}"
        return InputError(
            f"{self._path}: {change}, which would void the guarantee; use a new journal"
        )

    def check_failure_score(self, score: float | None) -> None:
        if self._failure is not None and self._failure[0] != score:
            raise self._refusal("failure_score", self._failure[0], score)

    def scores(self) -> dict[tuple[str, str], float]:
        with self._reporting(InputError):
            return {(row[0], row[1]): row[2] for row in self._db.execute("SELECT * FROM scores")}

    def events(self) -> list[tuple[int, int | None]]:
        """In order: (pull, arm) for a pull dealt, and (pull, None) for its score arriving."""
        with self._reporting(InputError):
            query = "SELECT pull, arm FROM events WHERE race = ? ORDER BY rowid"
            return self._db.execute(query, (self.race,)).fetchall()

    def note(self, pull: int, arm: int | None = None) -> None:
        self._events.append((self.race, pull, arm))

    def commit(self, *scores: tuple[str, str, float, bool]) -> None:
        """Write the events noted and these scores, all or none."""
        with self._reporting(), self._db:
            self._db.executemany("INSERT OR IGNORE INTO scores VALUES (?, ?, ?, ?)", scores)
            self._db.executemany("INSERT INTO events VALUES (?, ?, ?)", self._events)
        self._events.clear()

    def close(self) -> None:
        self._db.close()

    def __del__(self) -> None:
        if hasattr(self, "_db"):
            self.close()
