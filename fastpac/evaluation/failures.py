"""Telling a service that is down or busy from a cell that cannot be scored."""

import collections
import contextlib
import email.utils
import itertools
import random
import re
import time
from concurrent.futures import BrokenExecutor
from dataclasses import replace
from typing import NamedTuple

from fastpac.evaluation.rules.rule import Pull
from fastpac.evaluation.spec import EvaluationSpec

CONTROLS = 2**62
"""The first id of a call that only tests whether a candidate can be scored at all."""

_STATUS = re.compile(r"(?:http|status|code|error)\W{1,4}([45]\d\d)\b|\b([45]\d\d) \w+ error")
_BUSY = re.compile(r"rate.?limit|too.?many.?requests|quota|overloaded|throttl|resource.?exhausted")
_DOWN = re.compile(
    r"connect(ion|error|.?timeout)|unavailable|unreachable|bad.?gateway|gaierror|urlerror|"
    r"unauthori[sz]ed|authenticat|api.?key|cancell?ed|killedworker|commclosed|brokenexecutor"
)
_RETRY_AFTER = re.compile(r"retry.after\W{0,3}(\d+(?:\.\d+)?)(?![\d.]*\s*m)")
_LONGEST_RUN, _CHANCES, _PATIENCE = 3, 2, 64
_LONGEST_RETRY_AFTER = 600.0


class CallTimeoutError(TimeoutError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"no answer in {seconds:g} s")


class Failure(NamedTuple):
    error: Exception
    is_outage: bool
    """A lost connection, a rate limit, a bad key or a server's error."""
    is_busy: bool
    retry_after: float
    """The seconds that the service asked to be left alone."""

    def __str__(self) -> str:
        return f"{type(self.error).__name__}: {self.error}".removesuffix(": ")

    @property
    def is_fatal(self) -> bool:
        return self.retry_after > _LONGEST_RETRY_AFTER or isinstance(self.error, BrokenExecutor)

    @property
    def advice(self) -> str:
        if self.retry_after > _LONGEST_RETRY_AFTER:
            return f"the service asks for a wait of {self.retry_after:,.0f} s"
        if self.is_busy:
            return (
                "that is a limit of the service: see to its quota, or give rate= or more retries="
            )
        if isinstance(self.error, CallTimeoutError):
            return "raise timeout= or, if such a slow call deserves one, give a failure_score"
        if self.is_outage:
            return "that is no score, so run again once it works, or wait longer with retries="
        return "mend it, or give failures a failure_score"


def diagnosed(failure: Exception) -> Failure:
    """Every client has exceptions of its own, so this goes by their names, status and text."""
    chain = [failure, *filter(None, [failure.__cause__])]
    holders = [holder for each in chain for holder in (each, getattr(each, "response", None))]
    kinds = [kind.__name__ for each in chain for kind in type(each).__mro__]
    text = " ".join([*kinds, *(f"error: {each}"[:500] for each in chain)]).lower()
    codes = [getattr(each, key, None) for each in holders for key in ("status_code", "status")]
    written = [int(code) for match in _STATUS.finditer(text) for code in match.groups() if code]
    is_a_lookup = isinstance(failure, LookupError)  # whose text is a key, or an index
    status = next((c for c in [*codes, *written * (not is_a_lookup)] if isinstance(c, int)), None)
    wait = max(map(_retry_after, holders)) or float((_RETRY_AFTER.findall(text) or [0])[0])
    is_busy = status == 429 or bool(wait or _BUSY.search(text))
    is_down = (
        bool(_DOWN.search(text)) if status is None else status in (401, 403, 408) or status >= 500
    )
    return Failure(failure, is_busy or is_down, is_busy, wait)


def _retry_after(holder: object) -> float:
    """It is a number of seconds or a date (RFC 9110, section 10.2.3)."""
    given = getattr(holder, "retry_after", None)
    with contextlib.suppress(AttributeError, TypeError):
        headers = {str(name).lower(): value for name, value in holder.headers.items()}  # type: ignore[attr-defined]
        given = headers.get("retry-after", given)
    with contextlib.suppress(TypeError, ValueError):
        return max(0.0, float(given))  # type: ignore[arg-type]
    with contextlib.suppress(TypeError, ValueError):
        return max(0.0, email.utils.parsedate_to_datetime(str(given)).timestamp() - time.time())
    return 0.0


class _Held(NamedTuple):
    pull: Pull
    since: float
    is_doubtful: bool


class Suspects:
    """Pulls that have failed for good. None gets a stand-in until its candidate works again.

    If one looks like an outage, it is then first tried again: because of its error or, on a fixed
    table, because it came in a run of failures. Where scores vary, a second try would hide how
    often a candidate fails; and there a stand-in can do no harm, since it never raises a wealth.
    """

    def __init__(self, retries: int) -> None:
        self._held = collections.defaultdict[int, list[_Held]](list)
        self._runs = collections.Counter[int | None]()
        """The failures since the last success: of each arm, and under None of all."""
        self._chances, self._worked = collections.Counter[int](), dict[int, Pull]()
        self._ids, self._controls = itertools.count(CONTROLS), 0
        self._patience = max(3, _PATIENCE // (retries + 1))
        self.in_a_run = False
        """Then no new cell should be tried, but a control."""

    def __bool__(self) -> bool:
        return bool(self._held)

    def hold(self, pull: Pull, failure: Failure, spec: EvaluationSpec) -> None:
        if pull.id >= CONTROLS:
            return
        self._held[pull.arm].append(_Held(pull, time.monotonic(), failure.is_outage))
        self._runs.update([pull.arm, None])
        everyone = self._runs[None] > _LONGEST_RUN
        if everyone or self._runs[pull.arm] > _LONGEST_RUN:
            self.in_a_run = True
            for arm in (self._held if everyone else [pull.arm]) if spec.is_test_set else ():
                self._held[arm] = [each._replace(is_doubtful=True) for each in self._held[arm]]

    def release(self, worked: Pull, started: float) -> tuple[list[Pull], list[Pull]]:
        """After a success: the pulls to try again, and those whose failures are their own."""
        self._worked[worked.arm] = worked
        if not self._runs and worked.arm not in self._held:
            return [], []
        del self._runs[worked.arm], self._runs[None]
        self.in_a_run = max(self._runs.values(), default=0) > _LONGEST_RUN
        again, own, held = list[Pull](), list[Pull](), self._held.pop(worked.arm, [])
        for each in held:
            if each.since > started:  # this call may have got through before an outage
                self._held[worked.arm].append(each)
            else:
                self._chances[each.pull.id] += 1
                has_a_chance = each.is_doubtful and self._chances[each.pull.id] <= _CHANCES
                (again if has_a_chance else own).append(each.pull)
                self._controls = 0
        return again, own

    @property
    def first(self) -> Pull:
        return next(iter(self._held.values()))[0].pull

    def control(self, spec: EvaluationSpec) -> Pull | None:
        """A call that should work if the service is up. None once too many have not."""
        if self._controls >= self._patience:
            return None
        self._controls += 1
        pull = self._worked.get(self.first.arm, self.first)
        if self.first.arm not in self._worked and spec.items is not None:
            position = random.Random(self._controls).randrange(len(spec.items))
            pull = replace(pull, item=spec.items.objects[position], position=position)
        return replace(pull, id=next(self._ids))

    @property
    def pulls(self) -> list[Pull]:
        return [each.pull for held in self._held.values() for each in held]

    def clear(self) -> list[Pull]:
        pulls = self.pulls
        self._held.clear()
        self._runs.clear()
        self.in_a_run = False
        return pulls
