"""Between a machine and pulls that come back in any order. Pulls are numbered as they are dealt."""

import copy
import math
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from fastpac.bandits.machine import Machine, Setup
from fastpac_kernels.bandits import board as boards
from fastpac_kernels.bandits import singles
from fastpac_kernels.core.jit import compile_now


class Dealer(Protocol):
    @property
    def done(self) -> bool: ...

    def deal(self, recorded: int | None = None) -> int | None:
        """The arm of the next pull, if there is one yet. A journal may say which it was."""

    def settle(self, pull: int, arm: int, turn: int, score: float) -> None:
        """Take the scaled score of a pull, which was its arm's `turn`-th."""

    def board(self) -> boards.Board:
        """The state to report. Its leader is set."""


class BlockDealer:
    """Pulls go round the asked arms in turn, and a block is judged when all its scores are in."""

    def __init__(self, setup: Setup) -> None:
        self._machine, self._dealt = Machine(setup), 0
        self._open()

    def _open(self) -> None:
        n_asked = len(self._machine.asked)
        self._start, self._owed = self._dealt, n_asked * self._machine.count
        self._end = self._start + self._owed
        self._told = np.zeros(n_asked, np.int64)
        self._machine.board.sums[:n_asked] = 0

    @property
    def done(self) -> bool:
        return bool(self._machine.done)

    def deal(self, recorded: int | None = None) -> int | None:
        if self._dealt == self._end:
            return None
        self._dealt += 1
        return int(self._machine.asked[(self._dealt - 1 - self._start) % len(self._told)])

    def settle(self, pull: int, arm: int, turn: int, score: float) -> None:
        position = (pull - self._start) % len(self._told)
        self._machine.board.sums[position] += score
        self._told[position] += 1
        self._owed -= 1
        if self._owed == 0:
            self._machine.step()
            self._open()

    def board(self) -> boards.Board:
        if self.done:
            return self._machine.board
        board, asked = copy.deepcopy(self._machine.board), self._machine.asked
        np.add.at(board.pulls, asked, self._told)
        np.add.at(board.totals, asked, board.sums[: len(asked)])
        board.status["samples_low"] += self._told.sum()
        self._machine.name_leader(board, boards.RUNNING)
        return board


class SingleDealer:
    """Holds each score back until those asked before it are in: slow ones may be bad ones."""

    def __init__(self, setup: Setup) -> None:
        assert setup.program.singles is not None
        self._kernels, self._strict = setup.program.singles, setup.program.strict_order
        self._board, self._budget = setup.new_board(), setup.budget
        self._held: dict[int | tuple[int, int], tuple[int, float]] = {}
        self._dealt = self._absorbed = 0
        compile_now(self._kernels.choose, self._kernels.absorb, self._kernels.standing)
        compile_now(singles.issue, boards.book, boards.finish_with_leader)
        boards.reset(self._board)
        self._kernels.begin(self._board)
        boards.ask(self._board, 1, 1)
        self._next: int | None = None
        self.stand_ins: dict[tuple[int, int], float] = {}
        """By arm and turn, what the board's totals hold in the place of each unknown score."""

    @property
    def takes_unknown_scores(self) -> bool:
        return hasattr(self._kernels, "revise")

    @property
    def done(self) -> bool:
        return bool(self._board.status[0]["outcome"] != boards.RUNNING)

    def _peek(self) -> int:
        if self._next is None:
            spent = self._dealt == self._budget
            self._next = singles.NOTHING if spent else self._kernels.choose(self._board)
        return self._next

    def deal(self, recorded: int | None = None) -> int | None:
        arm, self._next = self._peek(), None
        if recorded is not None and self._dealt != self._budget:
            arm = recorded
        if arm == singles.NOTHING:
            return None
        singles.issue(self._board, arm)
        self._dealt += 1
        return arm

    def settle(self, pull: int, arm: int, turn: int, score: float) -> None:
        if (arm, turn) in self.stand_ins:
            self._board.totals[arm] += score - self.stand_ins.pop((arm, turn))
            self._kernels.revise(self._board, arm, turn, score)
            self._next = None
        else:
            self._held[pull if self._strict else (arm, turn)] = arm, score
        while not self.done:
            board = self._board
            due = self._held.pop(
                self._absorbed if self._strict else (arm, int(board.pulls[arm])), None
            )
            if due is None:
                break
            board.arms[0], board.sums[0] = due
            if math.isnan(due[1]):
                pulls = int(board.pulls[arm])
                stand_in = board.totals[arm] / pulls if pulls else 0.5
                board.sums[0] = self.stand_ins[arm, pulls] = stand_in
            boards.book(board)
            self._kernels.absorb(board, *due)
            self._board, self._next = boards.with_room(board), None
            self._absorbed += 1
        if not self.done and self._absorbed == self._dealt and self._peek() == singles.NOTHING:
            boards.finish_with_leader(self._board, boards.OUT_OF_BUDGET)

    def known_scores(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Each arm's number of scores and their sum, without the unknown ones."""
        pulls, totals = self._board.pulls.copy(), self._board.totals.copy()
        for (arm, _), stand_in in self.stand_ins.items():
            pulls[arm] -= 1
            totals[arm] = totals[arm] - stand_in if pulls[arm] else 0.0
        return pulls, totals

    def board(self) -> boards.Board:
        board = self._board._replace(
            status=self._board.status.copy(),
            pulls=self._board.pulls.copy(),
            totals=self._board.totals.copy(),
        )
        boards.finish_with_leader(board, int(board.status[0]["outcome"]))
        return board
