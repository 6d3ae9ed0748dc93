"""Scoring a candidate by running a command. No shell is involved, so names stay plain text."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
import uuid
from collections.abc import Iterator
from typing import IO

import click
import psutil

from fastpac.evaluation.failures import CallTimeoutError
from fastpac.evaluation.journal.fingerprint import CommandScorer

_PLACEHOLDER = re.compile(r"\{(candidate|item)\}")
_TAIL_BYTES = 2**16
_MARK = "FASTPAC_CALL"
"""In a command's environment. Every process that it starts inherits it, wherever that goes."""


def split_command(template: str, *, windows: bool = os.name == "nt") -> list[str]:
    """As a POSIX shell would, except that on Windows a backslash is part of a path."""
    escape, in_quotes = ("(?!)", "(?!)") if windows else (r"\\.", r"\\[\\\"$`\n]")
    in_double_quotes = f'"(?>(?:{escape}|[^"])*)"'
    piece = re.compile(rf"""'[^']*'|{in_double_quotes}|{escape}|[^\s'"]""", re.DOTALL | re.ASCII)

    def unescaped(match: re.Match[str]) -> str:
        return match[0][1:].strip("\n")

    def unquoted(match: re.Match[str]) -> str:
        if len(text := match[0]) == 1:
            return text
        if text[0] == '"':
            return re.sub(in_quotes, unescaped, text[1:-1])
        return text[1:-1] if text[0] == "'" else unescaped(match)

    words, rest = [], template.replace("\r\n", "\n")
    while rest := re.sub(r"\A(\s|\\\n|#.*)+", "", rest, flags=re.ASCII):
        if operator := re.match(r"\d?[<>]+|[|&;]+", rest):
            raise ValueError(f"no shell runs, so put a command with {operator[0]} in a script")
        word = re.match(f"(?>(?:{piece.pattern})*)", rest, piece.flags)
        if word is None or rest[word.end() :].startswith(("'", '"')):
            raise ValueError("a quotation is not closed")
        words.append(piece.sub(unquoted, word[0]))
        rest = rest[word.end() :]
    return words


class Command(CommandScorer):
    def __init__(
        self, template: str, timeout: float | None, *, has_items: bool, in_batches: bool = False
    ) -> None:
        given, template = (
            template,
            template.replace("{items}", "{item}") if in_batches else template,
        )
        try:
            self.command, self.words = given, split_command(template)
        except ValueError as error:
            raise click.UsageError(f"--command cannot be split into words: {error}") from None
        if "{items}" in template:
            raise click.UsageError("{items} in --command goes with --batch-size")
        if in_batches and any("{item}" in word and " " in word for word in self.words):
            raise click.UsageError(
                "with --batch-size, the word that holds {items} is repeated for each item, so it "
                "cannot be part of a quoted command; put that command in a script"
            )
        if set(_PLACEHOLDER.findall(" ".join(self.words))) != (
            {"candidate", "item"} if has_items else {"candidate"}
        ):
            raise click.UsageError(
                "--command needs {candidate}, and {item} "
                "if and only if --items or --scores is given"
            )
        if not _PLACEHOLDER.search(self.words[0]) and shutil.which(self.words[0]) is None:
            raise click.UsageError(f"--command: {self.words[0]!r} is not a program that can be run")
        self._timeout, self._stopped = timeout, False
        self._running: dict[subprocess.Popen[bytes], tuple[str, set[int]]] = {}
        """Each with its mark, and the processes that there were before it."""

    def __call__(self, candidate: str, item: str | list[str] = "") -> float | list[float]:
        """For a batch, a word with {item} is repeated, and the last lines are the scores."""
        items = [item] if isinstance(item, str) else item
        words = [
            _filled(word, candidate=candidate, item=each)
            for word in self.words
            for each in (items if "{item}" in word else items[:1])
        ]
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            mark, before = uuid.uuid4().hex, set(psutil.pids())
            process = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
                env=os.environ | {_MARK: mark},
            )
            try:
                self._running[process] = mark, before
                status = process.wait(0 if self._stopped else self._timeout)
            except subprocess.TimeoutExpired:
                raise CallTimeoutError(self._timeout or 0) from None
            finally:
                _kill(process, mark, before)
                process.wait()
                self._running.pop(process, None)
            if status != 0:
                said = _last_lines(err, _TAIL_BYTES)[-1][:200]
                raise RuntimeError(f"exit status {status}" + f", after {said!r}" * bool(said))
            lines = _last_lines(out, _TAIL_BYTES + 100 * len(items))
        scores: list[float] = []
        with contextlib.suppress(ValueError):
            for line in reversed(lines):
                scores.append(float(line))
        if not scores:
            raise ValueError(f"the last line of output is {lines[-1][:80]!r}, not a number")
        return scores[0] if isinstance(item, str) else scores[::-1]

    def stop(self) -> None:
        self._stopped = True
        for process, (mark, before) in list(self._running.items()):
            _kill(process, mark, before)


@contextlib.contextmanager
def termination_as_interrupt() -> Iterator[None]:
    """Commands have sessions of their own, so they would outlive a plain death of this process."""

    def interrupt(*signalled: object) -> None:
        handler = signal.getsignal(signal.SIGINT)
        (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, None)

    on_main = threading.current_thread() is threading.main_thread()
    kinds = [
        getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if on_main and hasattr(signal, name)
    ]
    kinds = [kind for kind in kinds if signal.getsignal(kind) is signal.SIG_DFL]  # nohup stands
    for kind in kinds:
        signal.signal(kind, interrupt)
    try:
        yield
    finally:
        for kind in kinds:
            signal.signal(kind, signal.SIG_DFL)


def _kill(process: "subprocess.Popen[bytes]", mark: str, before: set[int]) -> None:
    """With all that it has started, in any group or session, even if it has itself ended."""
    with contextlib.suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
    seen, has_killed = set(before), True
    while has_killed:  # one may have started another meanwhile
        new, has_killed = set(psutil.pids()) - seen, False
        seen |= new
        for pid in new:
            with contextlib.suppress(OSError, psutil.Error):
                is_in_session = hasattr(os, "getsid") and os.getsid(pid) == process.pid
                if is_in_session or psutil.Process(pid).environ().get(_MARK) == mark:
                    psutil.Process(pid).kill()
                    has_killed = True


def _filled(word: str, **values: str) -> str:
    return _PLACEHOLDER.sub(lambda match: values[match[1]], word)


def _last_lines(file: IO[bytes], size: int) -> list[str]:
    file.seek(max(0, file.seek(0, os.SEEK_END) - size))
    lines = map(str.strip, file.read().decode(errors="replace").splitlines())
    return list(filter(None, lines)) or [""]
