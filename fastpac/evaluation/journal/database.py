"""Opening a journal's file: one writer at a time, whole, and in today's format."""

import contextlib
import json
import os
import pathlib
import time
from collections.abc import Iterator
from typing import Any

from fastpac.core.errors import FastpacError, InputError
from fastpac.core.locking import FileLocks
from fastpac.core.saving import protect

_APPLICATION_ID = int.from_bytes(b"fpac")
_MIGRATIONS = [
    f"""
    CREATE TABLE races (id INTEGER PRIMARY KEY, terms TEXT NOT NULL, seed TEXT NOT NULL);
    CREATE TABLE events (race INTEGER NOT NULL, pull INTEGER NOT NULL, arm INTEGER);
    CREATE TABLE scores (
        candidate TEXT, item TEXT, score REAL NOT NULL, failed INTEGER NOT NULL,
        PRIMARY KEY (candidate, item)
    ) WITHOUT ROWID;
    PRAGMA application_id = {_APPLICATION_ID};
    """,
    """
    CREATE TABLE digests (kind TEXT, name TEXT, digest TEXT NOT NULL, PRIMARY KEY (kind, name));
    CREATE TABLE commands (id INTEGER PRIMARY KEY, command TEXT NOT NULL UNIQUE);
    ALTER TABLE scores ADD COLUMN command INTEGER;
    ALTER TABLE races ADD COLUMN retired INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE races ADD COLUMN answer TEXT;
    CREATE TABLE draws (
        sheet TEXT NOT NULL, race INTEGER NOT NULL, candidate TEXT NOT NULL, item TEXT NOT NULL,
        seen INTEGER, bets BLOB
    );
    CREATE TABLE item_lists (digest TEXT PRIMARY KEY, items TEXT NOT NULL, groups TEXT NOT NULL);
    """,
    """
    ALTER TABLE scores ADD COLUMN race INTEGER;
    UPDATE scores SET race = (SELECT max(id) FROM races);
    ALTER TABLE races ADD COLUMN extra_calls INTEGER;
    ALTER TABLE races ADD COLUMN noisy INTEGER;
    CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE set_aside (candidate TEXT, item TEXT, score REAL, failed INTEGER, race INTEGER);
    """,
]
"""Each leads from the format of its position to the next."""

FORMAT_VERSION = len(_MIGRATIONS)

# By these bytes of the file and of its -shm file, SQLite tells whether anyone else has it open
# (sqlite.org/walformat.html). A reader that thought itself alone would delete the write-ahead log.
_IN_USE = {"": (2**30 + 2, 510), "-shm": (128, 1)}
_MOST_LOGGED, _SECONDS_LOGGED = 300, 5.0
"""So many writes, or those of so long, may be in the write-ahead log alone."""


def _sqlite() -> Any:
    """Imported late, so that a Python without it can still plan and learn."""
    try:
        import sqlite3
    except ImportError:
        raise FastpacError(
            "evaluations need sqlite3, which this Python was built without"
        ) from None
    return sqlite3


class Database:
    """Others may read it meanwhile. The system frees its lock however the process ends."""

    lacks_log = False
    """Whether the file was parted from a write-ahead log that had its latest scores."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path, self._locks = os.path.abspath(os.path.expanduser(path)), FileLocks()
        real = os.path.realpath(self.path)
        protect(path)
        try:
            with self.reporting():
                if not self._locks.claim(f"{real}-lock"):
                    raise self._unusable("another race has it open")
                has_log = os.path.exists(f"{real}-wal")
                self.connection = _sqlite().connect(real, timeout=1, check_same_thread=False)
                self._bring_up_to_date()
                self.lacks_log = bool(self.fact("needs its log")) and not has_log
                self._writes, self._due = 0, 0.0
            for suffix, place in _IN_USE.items():
                self._locks.share(real + suffix, *place)
        except BaseException:
            self.close()
            raise

    def fact(self, name: str) -> Any:
        found = self.connection.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        try:
            return found and json.loads(found[0])
        except (ValueError, TypeError):
            raise self.damaged(f"the record {name!r} cannot be read") from None

    def set_fact(self, name: str, value: object) -> None:
        if self.fact(name) != value:
            self.connection.execute("REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(value)))

    def before_writing(self) -> None:
        """Now and then, move the log into the file. That takes too long to do for every score.

        The file is left with a mark that only the log clears, so a copy of the file alone is known.
        """
        self._writes += 1
        if self._writes >= _MOST_LOGGED or time.monotonic() >= self._due:
            with self.connection:
                self.set_fact("needs its log", True)
            self.connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
            with self.connection:
                self.set_fact("needs its log", False)
            self._writes, self._due = 0, time.monotonic() + _SECONDS_LOGGED

    def _value(self, query: str) -> int:
        return self.connection.execute(query).fetchone()[0]

    def _bring_up_to_date(self) -> None:
        is_new = not self._value("SELECT count(*) FROM sqlite_master")
        version = 0 if is_new else self._value("PRAGMA user_version")
        if not is_new and self._value("PRAGMA application_id") != _APPLICATION_ID:
            raise InputError(f"{self.path} is a database, but not a fastpac journal")
        if version > FORMAT_VERSION:
            raise InputError(f"{self.path} has format {version}, which needs a newer fastpac")
        if self.path and os.path.getsize(self.path) % self._value("PRAGMA page_size"):
            raise self.damaged("it has been cut short")
        if str(self._value("PRAGMA quick_check(1)")) != "ok":
            raise self.damaged("it fails SQLite's check")
        self.connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0"
        )
        if steps := "".join(_MIGRATIONS[version:]):
            self.connection.executescript(
                f"BEGIN; {steps} PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
            )

    def _unusable(self, problem: object, kind: type[FastpacError] = InputError) -> FastpacError:
        return kind(f"cannot use the journal {self.path}: {problem}")

    def damaged(self, sign: object) -> InputError:
        return InputError(
            f"the journal {self.path} is damaged ({sign}); restore a copy, or start a new one"
        )

    @contextlib.contextmanager
    def reporting(self, kind: type[FastpacError] = InputError) -> Iterator[None]:
        sqlite3 = _sqlite()
        try:
            yield
        except OSError as error:
            raise self._unusable(error.strerror or error, kind) from None
        except (sqlite3.Error, UnicodeDecodeError) as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if code == sqlite3.SQLITE_CORRUPT and not isinstance(error, sqlite3.ProgrammingError):
                raise self.damaged(error) from None
            busy = code == sqlite3.SQLITE_BUSY
            raise self._unusable("another race has it open" if busy else error, kind) from None

    def close(self) -> None:
        self._locks.stop_sharing()
        if hasattr(self, "connection"):
            self.connection.close()
        self._locks.release()

    def __del__(self) -> None:
        if hasattr(self, "_locks"):
            self.close()


class Memory(Database):
    """A journal with no file, which outlasts its races. It may start as a copy of a file."""

    def __init__(self, original: str | os.PathLike[str] | None = None) -> None:
        self.path = "" if original is None else os.path.abspath(os.path.expanduser(original))
        self.connection = _sqlite().connect(":memory:", check_same_thread=False)
        with self.reporting():
            if self.path:
                self._copy(pathlib.Path(self.path).resolve(strict=True))
            self._bring_up_to_date()
            has_log = os.path.exists(f"{os.path.realpath(self.path)}-wal")
            self.lacks_log = bool(self.fact("needs its log")) and not has_log

    def before_writing(self) -> None:
        pass

    def _copy(self, path: pathlib.Path) -> None:
        # With no write-ahead log there is no writer, and a reader would leave such a log behind.
        mode = "mode=ro" if os.path.exists(f"{path}-wal") else "immutable=1"
        with contextlib.closing(_sqlite().connect(f"{path.as_uri()}?{mode}", uri=True)) as file:
            file.execute("SELECT count(*) FROM sqlite_master")  # `backup` would wait for ever
            file.backup(self.connection)

    def close(self) -> None:
        pass

    def __del__(self) -> None:
        if hasattr(self, "connection"):
            self.connection.close()
