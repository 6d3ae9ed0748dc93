"""The answers of a batch of runs at smaller budgets."""

import copy

import numpy as np
from numpy.typing import NDArray

from fastpac.bandits.machine import Machine
from fastpac.bandits.sampler import Sampler
from fastpac_kernels.bandits import checkpoints as kernels
from fastpac_kernels.bandits import run as runs
from fastpac_kernels.core.streams import new_stream


class Curves:
    def __init__(self, budgets: NDArray[np.int64], n_runs: int) -> None:
        self.budgets, self.answers = budgets, np.empty((n_runs, len(budgets)), np.int32)

    def beside(self, run: runs.Run) -> kernels.Checkpoints:
        """What one thread needs to fill in its runs' answers."""
        twin = runs.new_run(len(run.arms), None)._replace(names=run.names)
        passed = np.zeros(1, np.int64)
        return kernels.Checkpoints(self.budgets, self.answers.ravel(), passed, twin, new_stream())


def note_due_answers(
    checkpoints: kernels.Checkpoints, machine: Machine, sampler: Sampler, number: int
) -> None:
    """From Python: the answers at the budgets that the machine's open block would pass."""
    while kernels.is_due(machine.run, checkpoints):
        twin, side = copy.copy(machine), sampler.fork()
        twin.run = checkpoints.copy._replace(names=machine.run.names)
        twin.run.pulls[:], twin.run.totals[:] = machine.run.pulls, machine.run.totals
        kernels.cut_short(machine.run, checkpoints._replace(copy=twin.run), side.stream)
        if not twin.done:
            side.fill(twin)
            runs.book(twin.run)
        side.name_leader(twin)
        kernels.note_answer(checkpoints, number, twin.answer)
