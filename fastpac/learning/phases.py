"""The plan of a phased run, and the driving of it."""

from dataclasses import dataclass

import numpy as np

from fastpac.bandits.machine import Program, step_board
from fastpac.core import seeds
from fastpac.core.counts import SampleBound
from fastpac.core.progress import Progress
from fastpac.learning.oracle import Oracle, World
from fastpac_kernels.bandits import board as boards
from fastpac_kernels.core.arrays import private_zeros
from fastpac_kernels.learning import phased


@dataclass(frozen=True)
class StateRace:
    """The race in a state with a given number of actions, and the estimate of the winner."""

    program: Program
    pulls: SampleBound
    least_pulls: int
    proved: bool
    value_pulls: int = 0
    fresh: bool = False


class PhasedRuns:
    def __init__(
        self,
        world: World,
        gamma: float,
        races: dict[int, StateRace],
        phases: int,
        caution: float | None,
        budget: int | None,
    ) -> None:
        """With a `caution`, the monotone rule; without, the printed update."""
        self._world, self._gamma, self._races, self._budget = world, gamma, races, budget
        self._start = phased.BETWEEN, 0, -1, phases, caution is not None, caution or 0.0
        self._programs = _tabulate(races)
        advances = {race.program.advance for race in races.values()}
        advance = advances.pop() if len(advances) == 1 else None
        self._kernel = phased.phase_runner(advance, world.draw) if advance and world.draw else None

    @property
    def holds_the_gil(self) -> bool:
        return self._kernel is None

    def make(self, seed: int, run: int, bar: Progress) -> tuple[Oracle, phased.Phases, int]:
        """Returns the run's values and tally, its policy and stage, and its samples."""
        layout = self._world.layout
        oracle = Oracle(self._world, self._gamma, seed, run)
        progress = private_zeros(1, phased.PROGRESS)
        progress[0] = self._start
        phases = phased.Phases(
            progress,
            layout.pairs,
            self._programs,
            oracle.values[:-1].copy(),
            layout.pairs[:-1].copy(),
        )
        memory = max(race.program.memory for race in self._races.values())
        board = boards.new_board(
            max(self._races), np.empty(0, np.int64), np.empty(0), self._budget, memory
        )
        rng = seeds.generator(seed, run, seeds.ALGORITHM)
        phased.next_state(phases, oracle.values)
        while progress["stage"][0] < phased.ENDED:
            if self._kernel is not None:
                oracle.call(self._kernel, board, phases)
            else:
                self._one_state_from_python(oracle, board, phases, rng)
            board = boards.with_room(board)
            bar.reach(boards.samples_of(board))
        return oracle, phases, boards.samples_of(board)

    def _one_state_from_python(
        self, oracle: Oracle, board: boards.Board, phases: phased.Phases, rng: np.random.Generator
    ) -> None:
        size = int(self._world.layout.sizes[phases.progress["state"][0]])
        program = self._races[size].program
        parts = {name: getattr(board, name)[:size] for name in ("arms", "sums", "pulls", "totals")}
        race = board._replace(**parts, schedule=program.schedule, settings=program.settings)
        advance = program.stepper(size, lambda: rng)
        phased.open_race(race, phases, oracle.focus)
        while race.status["outcome"][0] == boards.RUNNING:
            oracle.fill(race)
            race = step_board(race, advance)
        phased.open_estimate(race, phases)
        if phases.progress["stage"][0] == phased.ESTIMATING:
            oracle.fill(race)
            phased.close_state(race, phases, oracle.focus, oracle.values)


def _tabulate(races: dict[int, StateRace]) -> phased.Programs:
    sizes, room = sorted(races), max(races) + 2
    schedule_starts, setting_starts, value_pulls = np.zeros((3, room), np.int64)
    fresh = np.zeros(room, bool)
    for size, race in races.items():
        schedule_starts[size + 1] = len(race.program.schedule)
        setting_starts[size + 1] = len(race.program.settings)
        value_pulls[size], fresh[size] = race.value_pulls, race.fresh
    return phased.Programs(
        schedule_starts.cumsum(),
        np.concatenate([races[size].program.schedule for size in sizes]),
        setting_starts.cumsum(),
        np.concatenate([races[size].program.settings for size in sizes]),
        value_pulls,
        fresh,
    )
