"""Between an algorithm and pulls that come back in any order. Pulls are numbered as issued."""

import math
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from fastpac.bandits.machine import Machine
from fastpac.bandits.program import PreparedAlgorithm
from fastpac_kernels.bandits import run as runs
from fastpac_kernels.bandits import singles
from fastpac_kernels.core.jit import compiled_form, unchecked_form


class Scheduler(Protocol):
    @property
    def done(self) -> bool: ...

    def issue(self, recorded: int | None = None) -> int | None:
        """The arm of the next pull, if there is one yet. A journal may say which it was."""

    def settle(self, pull: int, arm: int, turn: int, score: float) -> None:
        """Take the scaled score of a pull, which was its arm's `turn`-th."""

    def snapshot(self) -> Machine:
        """The run as it is to be reported, with its leader named."""


class BlockScheduler:
    """Pulls go round the asked arms in turn, and a block is judged when all its scores are in."""

    def __init__(self, prepared: PreparedAlgorithm) -> None:
        self._machine, self._issued = Machine.started(prepared), 0
        self._open()

    def _open(self) -> None:
        n_asked = len(self._machine.asked)
        self._start, self._owed = self._issued, n_asked * self._machine.count
        self._end = self._start + self._owed
        self._told = np.zeros(n_asked, np.int64)
        self._machine.run.sums[:n_asked] = 0

    @property
    def done(self) -> bool:
        return self._machine.done

    def issue(self, recorded: int | None = None) -> int | None:
        if self._issued == self._end:
            return None
        self._issued += 1
        return int(self._machine.asked[(self._issued - 1 - self._start) % len(self._told)])

    def settle(self, pull: int, arm: int, turn: int, score: float) -> None:
        position = (pull - self._start) % len(self._told)
        self._machine.run.sums[position] += score
        self._told[position] += 1
        self._owed -= 1
        if self._owed == 0:
            self._machine.step()
            self._open()

    def snapshot(self) -> Machine:
        if self.done:
            return self._machine
        machine, asked = self._machine.snapshot(), self._machine.asked
        np.add.at(machine.run.pulls, asked, self._told)
        np.add.at(machine.run.totals, asked, machine.run.sums[: len(asked)])
        machine.run.status[0].samples_low += int(self._told.sum())
        machine.name_leader(runs.RUNNING)
        return machine


class SingleScheduler:
    """Holds each score back until those asked before it are in: slow ones may be bad ones."""

    def __init__(self, prepared: PreparedAlgorithm) -> None:
        assert prepared.program.kernels is not None
        self._kernels, self._strict = prepared.program.kernels, prepared.program.strict_order
        self._machine, self._budget = Machine.of(prepared), prepared.budget
        self._held: dict[int | tuple[int, int], tuple[int, float]] = {}
        self._issued = self._absorbed = 0
        # Now, so that no compiling holds up the first scores.
        self._choose, self._absorb = map(
            unchecked_form, (self._kernels.choose, self._kernels.absorb)
        )
        self._issue, self._book = unchecked_form(singles.issue), unchecked_form(runs.book)
        for kernel in (self._kernels.standing, runs.finish_with_leader):
            compiled_form(kernel)
        runs.reset(self._machine.run)
        self._machine.call(self._kernels.begin)
        runs.ask(self._machine.run, 1, 1)
        self._next: int | None = None
        self._status, self.done = self._machine.run.status[0], self._machine.done
        self.stand_ins: dict[tuple[int, int], float] = {}
        """By arm and turn, what the run's totals hold in the place of each unknown score."""

    @property
    def takes_unknown_scores(self) -> bool:
        return hasattr(self._kernels, "revise")

    def _peek(self) -> int:
        if self._next is None:
            spent = self._issued == self._budget
            self._next = singles.NOTHING if spent else int(self._machine.call(self._choose))
        return self._next

    def issue(self, recorded: int | None = None) -> int | None:
        arm, self._next = self._peek(), None
        if recorded is not None and self._issued != self._budget:
            arm = recorded
        if arm == singles.NOTHING:
            return None
        self._issue(self._machine.run, self._machine.state.issued, arm)
        self._issued += 1
        return arm

    def settle(self, pull: int, arm: int, turn: int, score: float) -> None:
        machine, run = self._machine, self._machine.run
        if (arm, turn) in self.stand_ins:
            run.totals[arm] += score - self.stand_ins.pop((arm, turn))
            machine.call(self._kernels.revise, arm, turn, score)
            self._next, self.done = None, machine.done
        else:
            self._held[pull if self._strict else (arm, turn)] = arm, score
        while self._held and not self.done:
            due = self._held.pop(
                self._absorbed if self._strict else (arm, int(run.pulls[arm])), None
            )
            if due is None:
                break
            run.arms[0], run.sums[0] = due
            if math.isnan(due[1]):
                pulls = int(run.pulls[arm])
                stand_in = run.totals[arm] / pulls if pulls else 0.5
                run.sums[0] = self.stand_ins[arm, pulls] = stand_in
            self._book(run)
            machine.call(self._absorb, *due)
            if self._status.needs_room:
                machine.make_room()
            self.done = bool(self._status.outcome != runs.RUNNING)
            self._absorbed, self._next = self._absorbed + 1, None
        if not self.done and self._absorbed == self._issued and self._peek() == singles.NOTHING:
            machine.name_leader(runs.OUT_OF_BUDGET)
            self.done = True

    def known_scores(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Each arm's number of scores and their sum, without the unknown ones."""
        pulls, totals = self._machine.run.pulls.copy(), self._machine.run.totals.copy()
        for (arm, _), stand_in in self.stand_ins.items():
            pulls[arm] -= 1
            totals[arm] = totals[arm] - stand_in if pulls[arm] else 0.0
        return pulls, totals

    def snapshot(self) -> Machine:
        machine = self._machine.snapshot()
        machine.name_leader(machine.run.status[0].outcome)
        return machine
