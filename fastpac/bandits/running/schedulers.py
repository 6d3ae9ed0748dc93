"""Between an algorithm and pulls that come back in any order. Pulls are numbered as issued."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from fastpac.bandits.result import BanditResult
from fastpac.bandits.running.kernel_spec import PreparedAlgorithm
from fastpac.bandits.running.run import BanditRun, result_of
from fastpac_kernels.bandits import run as runs
from fastpac_kernels.bandits import singles
from fastpac_kernels.bandits.duels import as_stand_in
from fastpac_kernels.core.jit import compiled_form, unchecked_form


class Scheduler(Protocol):
    @property
    def done(self) -> bool: ...

    def issue(self, recorded: int | None = None) -> int | None:
        """The arm of the next pull, if there is one yet. A journal may say which it was."""

    def settle(self, pull: int, arm: int, turn: int, score: float, failed: bool) -> None:
        """Take the scaled score of a pull, which was its arm's `turn`-th, or its stand-in."""

    def result(self, candidates: Sequence[object]) -> BanditResult:
        """The answer, or else the leader on the scores that are in."""


def scheduler_for(prepared: PreparedAlgorithm) -> Scheduler:
    return (SingleScheduler if prepared.spec.takes_single_scores else BlockScheduler)(prepared)


class BlockScheduler:
    """Pulls go round the asked arms in turn, and a block is judged when all its scores are in."""

    def __init__(self, prepared: PreparedAlgorithm) -> None:
        self._prepared, self._bandit, self._issued = prepared, BanditRun.started(prepared), 0
        self._open()

    def _open(self) -> None:
        n_asked = len(self._bandit.asked)
        self._start, self._owed = self._issued, n_asked * self._bandit.count
        self._end = self._start + self._owed
        self._told = np.zeros(n_asked, np.int64)
        self._bandit.run.sums[:n_asked] = 0

    @property
    def done(self) -> bool:
        return self._bandit.done

    def issue(self, recorded: int | None = None) -> int | None:
        if self._issued == self._end:
            return None
        self._issued += 1
        return int(self._bandit.asked[(self._issued - 1 - self._start) % len(self._told)])

    def settle(self, pull: int, arm: int, turn: int, score: float, failed: bool) -> None:
        position = (pull - self._start) % len(self._told)
        self._bandit.run.sums[position] += score
        self._told[position] += 1
        self._owed -= 1
        if self._owed == 0:
            self._bandit.step()
            self._open()

    def result(self, candidates: Sequence[object]) -> BanditResult:
        if self.done:
            return result_of(self._prepared, self._bandit, candidates)
        bandit, asked = self._bandit.snapshot(), self._bandit.asked
        np.add.at(bandit.run.pulls, asked, self._told)
        np.add.at(bandit.run.totals, asked, bandit.run.sums[: len(asked)])
        bandit.run.status[0].samples_low += int(self._told.sum())
        bandit.name_leader(runs.RUNNING)
        return result_of(self._prepared, bandit, candidates)


class SingleScheduler:
    """Holds each score back until those asked before it are in: slow ones may be bad ones."""

    def __init__(self, prepared: PreparedAlgorithm) -> None:
        assert prepared.spec.kernels is not None
        self._kernels, self._strict = prepared.spec.kernels, prepared.spec.strict_order
        self._prepared, self._bandit = prepared, BanditRun.of(prepared)
        self._budget = prepared.budget
        self._held: dict[int | tuple[int, int], tuple[int, float, float]] = {}
        """The arm, the score, and the score as the algorithm is to see it."""
        self._issued = self._absorbed = 0
        # Now, so that no compiling holds up the first scores.
        self._choose, self._absorb = map(
            unchecked_form, (self._kernels.choose, self._kernels.absorb)
        )
        self._issue, self._book = unchecked_form(singles.issue), unchecked_form(runs.book)
        for kernel in (self._kernels.standing, runs.finish_with_leader):
            compiled_form(kernel)
        runs.reset(self._bandit.run)
        self._bandit.call(self._kernels.begin)
        runs.ask(self._bandit.run, 1, 1)
        self._next: int | None = None
        self._status, self.done = self._bandit.run.status[0], self._bandit.done
        self._guesses: dict[tuple[int, int], float] = {}
        """By arm and turn, what the run's totals hold in the place of each unknown score."""

    def _peek(self) -> int:
        if self._next is None:
            spent = self._issued == self._budget
            self._next = singles.NOTHING if spent else int(self._bandit.call(self._choose))
        return self._next

    def issue(self, recorded: int | None = None) -> int | None:
        arm, self._next = self._peek(), None
        if recorded is not None and self._issued != self._budget:
            arm = recorded
        if arm == singles.NOTHING:
            return None
        self._issue(self._bandit.run, self._bandit.state.issued, arm)
        self._issued += 1
        return arm

    def settle(self, pull: int, arm: int, turn: int, score: float, failed: bool) -> None:
        bandit, run = self._bandit, self._bandit.run
        marked = as_stand_in(score) if failed and self._prepared.spec.allows_for_gaps else score
        if (arm, turn) in self._guesses:
            run.totals[arm] += score - self._guesses.pop((arm, turn))
            bandit.call(self._kernels.revise, arm, turn, marked)
            self._next, self.done = None, bandit.done
        else:
            self._held[pull if self._strict else (arm, turn)] = arm, score, marked
        while self._held and not self.done:
            due = self._held.pop(
                self._absorbed if self._strict else (arm, int(run.pulls[arm])), None
            )
            if due is None:
                break
            run.arms[0], run.sums[0] = due[:2]
            if math.isnan(due[1]):
                pulls = int(run.pulls[arm])
                guess = run.totals[arm] / pulls if pulls else 0.5
                run.sums[0] = self._guesses[arm, pulls] = guess
            self._book(run)
            bandit.call(self._absorb, due[0], due[2])
            if self._status.needs_room:
                bandit.make_room()
            self.done = bool(self._status.outcome != runs.RUNNING)
            self._absorbed, self._next = self._absorbed + 1, None
        if not self.done and self._absorbed == self._issued and self._peek() == singles.NOTHING:
            bandit.name_leader(runs.OUT_OF_BUDGET)
            self.done = True

    def result(self, candidates: Sequence[object]) -> BanditResult:
        bandit = self._bandit.snapshot()
        bandit.name_leader(bandit.run.status[0].outcome)
        result = result_of(self._prepared, bandit, candidates)
        if not self._guesses:
            return result
        pulls, totals = self._bandit.run.pulls.copy(), self._bandit.run.totals.copy()
        for (arm, _), guess in self._guesses.items():  # unknown scores are no samples
            pulls[arm] -= 1
            totals[arm] -= guess
        means = self._prepared.scale.restore(totals / np.where(pulls, pulls, np.nan))
        value, samples = float(means[result.arm]), int(pulls.sum())
        return replace(result, samples=samples, samples_per_arm=pulls, means=means, value=value)
