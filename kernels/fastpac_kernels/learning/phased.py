"""Phased Q-learning: in each phase, a bandit race among the actions of every state.

With the Naive machine this is Kearns and Singh's algorithm; with any other, the MAB form. A state
takes three steps, `open_race`, `open_estimate` and `close_state`, with a driver filling the board
between them.
"""

import functools
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from fastpac_kernels.bandits.board import FINISHED, RUNNING, Board, admit, ask, book, reset
from fastpac_kernels.bandits.driver import Advance, drive, fill
from fastpac_kernels.bandits.sources import Draw
from fastpac_kernels.core.arrays import Flags, Floats, Ints, Unsigned, Words
from fastpac_kernels.core.jit import inlined, specialise
from fastpac_kernels.learning.worlds import Focus

BETWEEN, RACING, ESTIMATING, ENDED, STOPPED = range(5)

PROGRESS = np.dtype(
    [
        ("stage", np.int64),
        ("phase", np.int64),
        ("state", np.int64),
        ("phases", np.int64),
        ("monotone", np.int64),
        ("caution", np.float64),  # taken off each estimate under the monotone rule
    ],
    align=True,
)


class Programs(NamedTuple):
    """The bandit's constants, by the number of actions that a state has."""

    schedule_starts: Ints
    schedules: Ints
    setting_starts: Ints
    settings: Floats
    value_pulls: Ints
    """The winner's value is the mean of this many pulls; with 0, the one that the race reports."""
    fresh: Flags
    """Whether those must be new pulls, rather than a top-up of the race's."""


class Phases(NamedTuple):
    progress: Annotated[NDArray[Any], numba.from_dtype(PROGRESS)[::1]]
    pairs: Unsigned
    programs: Programs
    next_values: Floats
    choice: Unsigned


@inlined
def _board_for_state(board: Board, phases: Phases) -> Board:
    """The part of the board that the present state's race uses."""
    state, programs = phases.progress[0].state, phases.programs
    size = np.int64(phases.pairs[state + 1]) - np.int64(phases.pairs[state])
    return Board(
        board.status,
        board.arms[:size],
        board.sums[:size],
        board.pulls[:size],
        board.totals[:size],
        board.scratch,
        programs.schedules[programs.schedule_starts[size] : programs.schedule_starts[size + 1]],
        programs.settings[programs.setting_starts[size] : programs.setting_starts[size + 1]],
    )


@inlined
def next_state(phases: Phases, values: Floats) -> None:
    """Move on to the next state that has actions, through the end of a phase if need be."""
    progress, n_states = phases.progress[0], len(phases.choice)
    progress.stage = BETWEEN
    while True:
        progress.state += 1
        if progress.state == n_states:
            for state in range(n_states):
                values[state] = phases.next_values[state]
            progress.state, progress.phase = 0, progress.phase + 1
            if progress.phase == progress.phases:
                progress.stage = ENDED
                return
        if phases.pairs[progress.state] < phases.pairs[progress.state + 1]:
            return


@inlined
def open_race(race: Board, phases: Phases, focus: Focus) -> None:
    status, progress = race.status[0], phases.progress[0]
    high, low = status.samples_high, status.samples_low
    reset(race)
    status.samples_high, status.samples_low = high, low  # the budget is for the whole run
    focus[0].first_pair, progress.stage = phases.pairs[progress.state], RACING


@inlined
def open_estimate(race: Board, phases: Phases) -> None:
    """After a race, ask for the pulls that the winner's value still needs."""
    status, progress, size = race.status[0], phases.progress[0], len(race.arms)
    if status.outcome != FINISHED:
        progress.stage = STOPPED
        return
    winner = status.arm
    if phases.programs.fresh[size]:
        race.pulls[winner], race.totals[winner] = 0, 0.0
    missing = phases.programs.value_pulls[size] - race.pulls[winner]
    race.arms[0], status.outcome, progress.stage = winner, RUNNING, ESTIMATING
    ask(race, int(missing > 0), max(0, missing))
    status.position = status.taken = 0
    if missing > 0:
        admit(race)
    if status.outcome != RUNNING:
        progress.stage = STOPPED


@inlined
def close_state(race: Board, phases: Phases, focus: Focus, values: Floats) -> None:
    status, progress, scale = race.status[0], phases.progress[0], focus[0]
    book(race)
    if status.outcome != RUNNING:
        progress.stage = STOPPED
        return
    estimate, state = status.value, progress.state
    if phases.programs.value_pulls[len(race.arms)] > 0:
        estimate = race.totals[status.arm] / race.pulls[status.arm]
    value = scale.value_low + min(max(estimate, 0.0), 1.0) / scale.value_scale - progress.caution
    if not progress.monotone or value > values[state]:
        phases.next_values[state], phases.choice[state] = value, scale.first_pair + status.arm
    next_state(phases, values)


@inlined
def _drive_phases(
    advance: Advance,
    draw: Draw,
    board: Board,
    phases: Phases,
    source: Any,
    stream: Words,
    fuel: int,
) -> int:
    progress, status = phases.progress[0], board.status[0]
    while fuel > 0 and progress.stage < ENDED:
        race = _board_for_state(board, phases)
        if progress.stage == BETWEEN:
            open_race(race, phases, source.focus)
        if progress.stage == RACING:
            fuel = drive(advance, draw, race, source, stream, fuel)
            if status.outcome != RUNNING:
                open_estimate(race, phases)
        if progress.stage == ESTIMATING:
            fuel = fill(draw, race, source, stream, fuel)
            if status.position == status.n_asked:
                close_state(race, phases, source.focus, source.values)
    return fuel


@functools.lru_cache(maxsize=256)
def phase_runner(advance: Advance, draw: Draw) -> Callable[..., int]:
    """All the phases, for one bandit machine on one kind of world."""

    def run_phases(board: Board, phases: Phases, source: Any, stream: Words, fuel: int) -> int:
        return _drive_phases(advance, draw, board, phases, source, stream, fuel)

    run_phases.__annotations__["source"] = draw.__annotations__["source"]
    return specialise(run_phases, advance, draw)
