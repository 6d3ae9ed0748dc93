"""The ask-and-tell driver: the same machines, with the user making each pull."""

import copy
import dataclasses
import secrets
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastpac.bandits.machine import Machine, Setup
from fastpac.bandits.result import BanditResult
from fastpac.bandits.scale import unit_score
from fastpac.core import checks
from fastpac.core.errors import InputError
from fastpac_kernels.bandits.board import RUNNING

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


class Race:
    """A run whose pulls you make yourself, in any order and from any thread.

    This is the paper's interface (section 5.2): `start` is Init, `ask` GetArm, `tell` Update, and
    `done` with `result` Stop. A block is judged only when all its scores are in, so the guarantee
    holds whatever their order of arrival.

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
        self, setup: Setup, candidates: Sequence[Any], bounds: tuple[float, float]
    ) -> None:
        self._setup, self._candidates, self._bounds = setup, candidates, bounds
        self._machine = Machine(setup)
        self._lock = threading.RLock()
        self._token, self._issued = secrets.randbits(62), 0
        self._waiting: dict[int, Pull] = {}
        self._requeued: dict[int, Pull] = {}
        self._open_block()

    @property
    def done(self) -> bool:
        with self._lock:
            return bool(self._machine.done)

    def ask(self, count: int = 1) -> list[Pull]:
        """At most `count` pulls; none while the race waits for results, or once it is done."""
        count = checks.whole("count", count, least=0)
        with self._lock:
            if self.done:
                return []
            count = min(count, MAX_ASK, len(self._requeued) + self._block_end - self._issued)
            pulls = [self._requeued.popitem()[1] for _ in range(min(count, len(self._requeued)))]
            asked = self._machine.asked
            while len(pulls) < count:
                arm = int(asked[self._position(self._issued)])
                pulls.append(Pull(self._issued, arm, self._candidates[arm], None, self._token))
                self._issued += 1
            self._waiting.update((pull.id, pull) for pull in pulls)
            return pulls

    def tell(self, pull: Pull | int, score: float) -> None:
        """Record the score of a pull, given as itself or its id. After the end, do nothing."""
        with self._lock:
            if self.done:
                return
            open_pull = self._find(pull)
            scaled = unit_score(score, open_pull.arm, self._bounds)
            self._waiting.pop(open_pull.id, None)
            self._requeued.pop(open_pull.id, None)
            position = self._position(open_pull.id)
            self._machine.board.sums[position] += scaled
            self._told[position] += 1
            if self._issued == self._block_end and not (self._waiting or self._requeued):
                self._told[:] = 0
                self._machine.step()
                self._open_block()

    def fail(self, pull: Pull | int) -> None:
        """Put a pull back in the queue, for `ask` to hand out again."""
        with self._lock:
            if not self.done:
                open_pull = self._find(pull)
                self._waiting.pop(open_pull.id, None)
                self._requeued[open_pull.id] = open_pull

    @property
    def result(self) -> BanditResult:
        """The answer or, before the end, the uncertified leader on the scores told so far."""
        with self._lock:
            board, asked = self._machine.board, self._machine.asked
            if self.done:
                return self._setup.result(board, self._candidates)
            board = copy.deepcopy(board)
            np.add.at(board.pulls, asked, self._told)
            np.add.at(board.totals, asked, np.where(self._told, board.sums[: len(asked)], 0))
            self._machine.name_leader(board, RUNNING)
            result = self._setup.result(board, self._candidates)
            return dataclasses.replace(result, samples=result.samples + int(self._told.sum()))

    def __repr__(self) -> str:
        return f"<Race: {self.result}>"

    def _open_block(self) -> None:
        n_asked = len(self._machine.asked)
        self._block_start = self._issued
        self._block_end = self._issued + n_asked * self._machine.count
        self._told = np.zeros(n_asked, np.int64)
        self._machine.board.sums[:n_asked] = 0

    def _position(self, pull_id: int) -> int:
        """Pulls go round the asked arms in turn."""
        return (pull_id - self._block_start) % len(self._told)

    def _find(self, pull: Pull | int) -> Pull:
        pull_id = pull.id if isinstance(pull, Pull) else checks.whole("a pull's id", pull, least=0)
        found = self._waiting.get(pull_id) or self._requeued.get(pull_id)
        if found is None and 0 <= pull_id < self._issued:
            raise InputError(f"pull {pull_id} was already told")
        if found is None or (isinstance(pull, Pull) and pull != found):
            raise InputError(f"pull {pull_id} was never asked for in this race")
        return found
