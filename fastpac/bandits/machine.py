"""An algorithm set up for given arms, and the stepping of its machine from Python."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.bandits.result import BanditResult
from fastpac.bandits.scale import Scale
from fastpac.bandits.search import Search, SearchAdapter
from fastpac.core import seeds
from fastpac.core.errors import TooManyDrawsError
from fastpac_kernels.bandits import board as boards
from fastpac_kernels.bandits.driver import Advance
from fastpac_kernels.core.binomial import MAX_TRIALS


@dataclass(frozen=True)
class Program:
    """A compiled machine with its constants, or else a user's `search`."""

    advance: Advance | None = None
    schedule: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    settings: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    search: Callable[[int, np.random.Generator], Search] | None = None
    memory: int = 0
    singles: ModuleType | None = None
    """The kernels of a machine that takes single scores, ..."""
    strict_order: bool = False
    """... and whether they must count in the order asked across arms, not just within each."""

    def stepper(self, n_arms: int, rng: Callable[[], np.random.Generator]) -> Advance:
        """What advances one race from Python."""
        if self.advance is not None:
            return self.advance
        assert self.search is not None
        return SearchAdapter(self.search(n_arms, rng()))


def require_drawable(count: int, remedy: str = "a larger epsilon") -> int:
    if count > MAX_TRIALS:
        raise TooManyDrawsError(count, remedy)
    return count


@dataclass(frozen=True)
class Setup:
    """All that the runs of one algorithm on one set of arms have in common."""

    program: Program
    scale: Scale
    budget: int | None
    proved: bool
    epsilon: float
    delta: float
    seed: int

    def new_board(self) -> boards.Board:
        program = self.program
        return boards.new_board(
            self.scale.n_arms, program.schedule, program.settings, self.budget, program.memory
        )

    def result(self, board: boards.Board, candidates: Sequence[Any]) -> BanditResult:
        status = board.status[0]
        reason = {
            boards.RUNNING: "running",
            boards.FINISHED: "proved" if self.proved else "unproved",
            boards.OUT_OF_BUDGET: "budget",
        }[int(status["outcome"])]
        arm = int(status["arm"])
        rivals, proved = self._standing(board, reason)
        return BanditResult(
            candidates=candidates,
            rival_arms=rivals,
            proved_epsilon=proved,
            means=self.scale.restore(_means(board)),
            arm=arm,
            candidate=candidates[arm],
            value=self.scale.restore(float(status["value"])),
            samples=boards.samples_of(board),
            samples_per_arm=board.pulls,
            certified=reason == "proved",
            stop_reason=reason,
            epsilon=self.epsilon,
            delta=self.delta,
            seed=self.seed,
        )

    def _standing(self, board: boards.Board, reason: str) -> tuple[NDArray[np.int64], float]:
        """The arms not ruled out, and the epsilon proved."""
        if reason == "proved":
            return np.empty(0, np.int64), self.epsilon
        rivals, unit_epsilon = np.ones(self.scale.n_arms, bool), 1.0
        if self.proved and self.program.singles is not None:
            unit_epsilon = min(1.0, self.program.singles.standing(board, rivals))
        rivals[board.status[0]["arm"]] = False
        epsilon = unit_epsilon * self.scale.width if self.scale.bounded else np.inf
        return np.flatnonzero(rivals), epsilon


def _means(board: boards.Board) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore"):
        return board.totals / board.pulls


def step_board(board: boards.Board, advance: Advance) -> boards.Board:
    """Take in a filled block and open the next."""
    boards.book(board)
    if board.status["outcome"][0] == boards.RUNNING:
        advance(board)
        boards.admit(board)
    return boards.with_room(board)


class Machine:
    """One run, a block at a time: fill `board.sums` for the `asked` arms, then `step`."""

    def __init__(self, setup: Setup, run: int = 0) -> None:
        self.board = setup.new_board()
        self._has_survivors = setup.program.search is None
        self._advance = setup.program.stepper(
            setup.scale.n_arms, lambda: seeds.generator(setup.seed, run, seeds.ALGORITHM)
        )
        boards.reset(self.board)
        self.step()

    @property
    def done(self) -> bool:
        return self.board.status["outcome"][0] != boards.RUNNING

    @property
    def asked(self) -> NDArray[np.int32]:
        return self.board.arms[: self.board.status["n_asked"][0]]

    @property
    def count(self) -> int:
        """The pulls wanted of each asked arm."""
        return int(self.board.status["count"][0])

    @property
    def filled(self) -> bool:
        return self.board.status["position"][0] == self.board.status["n_asked"][0]

    def step(self) -> None:
        self.board = step_board(self.board, self._advance)
        if self.board.status["outcome"][0] == boards.OUT_OF_BUDGET:
            self.name_leader(self.board, boards.OUT_OF_BUDGET)

    def name_leader(self, board: boards.Board, outcome: int) -> None:
        """Put the best guess on this machine's board, or on a copy of it."""
        if not self._has_survivors:
            board.arms[:] = np.arange(len(board.arms))
            board.status["n_asked"] = len(board.arms)
        boards.finish_with_leader(board, outcome)
