"""Which scorer a journal's scores came from, and what becomes of them when it changes."""

import contextlib
import os
import re
from collections.abc import Callable

from fastpac.core.errors import FastpacError, InputError
from fastpac.evaluation.journal.database import Database
from fastpac.evaluation.journal.fingerprint import CommandScorer, Fingerprint, contents_of, paths_in
from fastpac.evaluation.named_values import NamedValues
from fastpac.evaluation.spec import EvaluationSpec

_CHOICE = "Pass reuse=False to score again, or reuse=True to keep the journal's scores"
_PARTED = (
    "it was copied or moved during a run, without the file beside it that ends in -wal, so it "
    "lacks the latest scores"
)
_OUTPUT = re.compile(r"(\b|_)(log|cache|out|output|result|trace|error)s?(\b|_)", re.IGNORECASE)


class Provenance:
    """One serves all the questions of an `Evaluation`. With no `scorer`, the user tells scores."""

    def __init__(self, scorer: Callable[..., object] | None, reuse: bool | None) -> None:
        self._scorer, self._reuse, self._is_first = scorer, reuse, True
        self._parts: dict[str, str | None] = {}
        self._has_scored = self._is_kept = self.has_changed = False
        self._paths = frozenset[str]()
        self.trusted = set[str]()
        """The candidates whose scores were made or checked by this very scorer."""

    def doubts(self, candidate: str) -> bool:
        is_unsaid = self._scorer is not None and self._reuse is None
        return is_unsaid and self._is_kept and candidate not in self.trusted

    def keys_of(self, named: NamedValues, file: Database, *, repeats: bool) -> list[str]:
        """Keys for the scores: a name's first value has the name alone, an edit its digest too.

        The same goes for what the value refers to, such as a file.
        """
        keys, query = named.keys(repeats=repeats), "SELECT name, digest FROM digests WHERE kind = ?"
        is_watched = file.path or (self._scorer is not None and named.kind == "candidates")
        inside = contents_of(named, self._scorer, file.path) if is_watched else {}
        for kind, digests in ((named.kind, dict(named.digests())), (f"in {named.kind}", inside)):
            first = dict(file.connection.execute(query, [kind]))
            if first and digests is inside:  # a file that has gone is an edit too
                digests = {k: "gone" for k, key in enumerate(keys) if key in first} | inside
            for place, digest in digests.items():
                if keys[place] not in first:
                    if (
                        digests is not inside
                        and place in inside
                        and _is_a_place(named.objects[place])
                    ):
                        continue  # its contents count, wherever the checkout is
                    row = kind, keys[place], digest
                    file.connection.execute("INSERT INTO digests VALUES (?, ?, ?)", row)
                elif first[keys[place]] != digest:
                    keys[place] += f"@{digest}"
        return keys

    def notices_of_a_copy(self, file: Database) -> list[str]:
        return [f"the journal is not whole: {_PARTED}"] * file.lacks_log

    def admit(self, file: Database, spec: EvaluationSpec) -> list[str]:
        """Refuse a journal that is not this scorer's, unless `reuse` says what to do."""
        if file.lacks_log and self._reuse is None:
            raise InputError(
                f"cannot use the journal {file.path}: {_PARTED}. Copy both files, or pass "
                "reuse=True to go on from what it has"
            )
        if file.lacks_log:
            file.set_fact("needs its log", False)
        if self._scorer is None:
            return []
        self._is_kept, self._has_scored = bool(file.path), False
        self._paths = paths_in(spec)
        was, now = file.fact("scorer"), self._fingerprint(file)
        change, notices = self._change(file, was, now), self.notices_of_a_copy(file)
        has_scores = file.connection.execute("SELECT 1 FROM scores WHERE NOT failed").fetchone()
        self.has_changed = bool(change)
        is_ordered = self._reuse is False and self._is_first and not file.fact("is rescoring")
        if change and has_scores and self._reuse is None and self._is_kept:
            raise _refusal(file, change)
        if change and has_scores and self._reuse:
            notices.append(f"the journal's scores are kept, although {change}")
        elif is_ordered or (change and not self._reuse):
            file.set_fact("is rescoring", self._reuse is False)
            _set_aside(file)
            notices += [f"all is scored again, because {change}"] * bool(change and has_scores)
        file.set_fact("contradiction", None)
        self._parts = now | {name: None for name, digest in (was or {}).items() if digest is None}
        file.set_fact("scorer", self._parts)
        self._is_first = False
        return notices

    def _fingerprint(self, file: Database) -> dict[str, str | None]:
        return Fingerprint(
            self._scorer, file.path, is_thorough=self._is_kept, others=self._paths
        ).parts

    def _change(
        self, file: Database, was: dict[str, str | None] | None, now: dict[str, str | None]
    ) -> str | None:
        if was is None:  # older formats have only the text of each command
            commands = {text for (text,) in file.connection.execute("SELECT command FROM commands")}
            own = repr(self._scorer.command) if isinstance(self._scorer, CommandScorer) else None
            edited = ["the command"] * bool(commands and own not in commands)
        else:
            common = [name for name in now if now[name] and was.get(name)]
            edited = [name.partition("\n")[0] for name in common if now[name] != was[name]]
        if edited:
            return f"the scorer has changed, in {', '.join(list(dict.fromkeys(edited))[:3])}"
        return file.fact("contradiction")

    def contradict(self, file: Database, sign: str) -> InputError:
        """It is on record, so that a second try cannot pass on luckier cells."""
        change = f"the scorer no longer gives the journal's scores ({sign})"
        file.set_fact("contradiction", change)
        return _refusal(file, change)

    def finish(self, file: Database) -> None:
        file.set_fact("is rescoring", None)

    def after_a_score(self, file: Database) -> None:
        """What the first call has changed is the scorer's own bookkeeping, such as a log."""
        if not self._has_scored and self._is_kept:
            self._has_scored = True
            with file.reporting(FastpacError), file.connection:
                file.set_fact("is at rest", False)
            self._excuse(file, files_too=True)

    def after_the_run(self, file: Database) -> None:
        """So is a variable that has changed by the end. Most files may have been edited by hand."""
        with contextlib.suppress(FastpacError):
            self._excuse(file, files_too=not self._is_kept)
        self._parts = {}

    def _excuse(self, file: Database, *, files_too: bool) -> None:
        if not self._parts:
            return
        now = self._fingerprint(file)
        for name, digest in self._parts.items():
            is_input = name.endswith("\nfile") and not (files_too or _OUTPUT.search(name))
            if now.get(name, digest) != digest and not (is_input or name.endswith("\nsource")):
                self._parts[name] = None
        with file.reporting(FastpacError), file.connection:
            if file.fact("scorer") is not None:  # else the journal was refused
                file.set_fact("scorer", self._parts)


def _is_a_place(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and os.path.isabs(value)


def _refusal(file: Database, change: str) -> InputError:
    return InputError(f"{file.path}: {change}. {_CHOICE}")


def _set_aside(file: Database) -> None:
    """The scores stay in the file, where no race looks."""
    for statement in (
        "INSERT INTO set_aside SELECT candidate, item, score, failed, race FROM scores",
        "DELETE FROM scores",
        "DELETE FROM draws",
        "UPDATE races SET retired = 1",
    ):
        file.connection.execute(statement)
    file.set_fact("vary", None)
