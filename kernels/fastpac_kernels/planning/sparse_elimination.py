"""Solving x = b + P x on a sparse chain by eliminating states, without subtraction.

    while some state is cheap to eliminate (few ways in, times few ways out):
        divide its row by the sum of all that leaves it
        in each row that leads to it, put its row in its place, and drop the loops that this makes
    if no states are left: substitute back

Each pivot is a sum (Grassmann, Taksar and Heyman, 1985), so it is accurate however little leaves.
By the Markov chain tree theorem, x is a ratio of sums of products with one factor from each row. So
changing one row by a relative r changes x by a relative 2 r at most, and adding up those changes
bounds the error. It needs no condition number.
"""

from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Flags, Floats, Indices, Ints
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.records import Record, Records, new_records

NONE = -1

_ROUNDOFF = 2.0**-53
_SMALLEST = 1e-280
_DEAREST = 64
"""Dearer states are left to a general solver, unless no more than `_FEW` states are left."""
_FEW = 250


class Equation(Record):
    """The part of a row that is not a move: the chance to exit, and four right sides."""

    exit: float
    value: float
    lower: float
    upper: float
    magnitude: float


class Account(Record):
    size: int
    eliminated: int
    used: int  # places in `targets`
    links: int  # places in `sources`
    error: float  # relative; infinite after an underflow


class System(NamedTuple):
    """Row r has lengths[r] moves from targets[starts[r]] on, with room for rooms[r]."""

    account: Records[Account]
    equations: Records[Equation]
    starts: Ints
    lengths: Indices
    rooms: Indices
    targets: Indices
    chances: Floats
    first_links: Indices
    next_links: Indices
    sources: Indices
    """Linked lists of the rows that lead to each state. They keep those that were eliminated."""
    n_sources: Indices
    gone: Flags
    order: Indices
    places: Indices
    """Where each target is in the row that is being changed; otherwise NONE."""


def new_system(n_states: int, n_moves: int) -> System:
    """Large, but only the memory that is used is ever touched."""
    room = min(6 * n_moves + 8 * min(n_states, _FEW) ** 2, 2**31 - 1)
    lengths, rooms, first_links, n_sources, order, places = np.empty((6, n_states), np.int32)
    targets, next_links, sources = np.empty((3, room), np.int32)
    return System(
        new_records(Account),
        new_records(Equation, n_states),
        np.empty(n_states, np.int64),
        lengths,
        rooms,
        targets,
        np.empty(room),
        first_links,
        next_links,
        sources,
        n_sources,
        np.empty(n_states, bool),
        order,
        places,
    )


@inlined
def open_system(system: System, size: int) -> None:
    account = system.account[0]
    account.size, account.eliminated, account.used, account.links = size, 0, 0, 0
    account.error = 0.0
    for row in range(size):
        system.first_links[row] = system.places[row] = NONE
        system.n_sources[row], system.gone[row] = 0, False


@inlined
def open_row(system: System, row: int, room: int) -> None:
    account = system.account[0]
    system.starts[row], system.lengths[row], system.rooms[row] = account.used, 0, room
    account.used += room


@inlined
def add_move(system: System, row: int, target: int, chance: float) -> None:
    """The row must have room, and its targets must be in `places` until `close_row`."""
    start = system.starts[row]
    if system.places[target] != NONE:
        system.chances[start + system.places[target]] += chance
        return
    account, place = system.account[0], system.lengths[row]
    system.targets[start + place], system.chances[start + place] = target, chance
    system.places[target], system.lengths[row] = place, place + 1
    system.sources[account.links], system.next_links[account.links] = (
        row,
        system.first_links[target],
    )
    system.first_links[target] = account.links
    account.links += 1
    system.n_sources[target] += 1


@inlined
def close_row(system: System, row: int) -> None:
    for entry in range(system.starts[row], system.starts[row] + system.lengths[row]):
        system.places[system.targets[entry]] = NONE


@inlined
def _add_equation(equation: Equation, share: float, other: Equation) -> None:
    equation.value += share * other.value
    equation.lower += share * other.lower
    equation.upper += share * other.upper
    equation.magnitude += share * other.magnitude


@inlined
def _bypass(system: System, row: int, state: int) -> None:
    """In this row, put the row of `state` in the place of the move to it."""
    account, targets, chances = system.account[0], system.targets, system.chances
    start, length, share = system.starts[row], system.lengths[row], 0.0
    moved_to = start
    if length - 1 + system.lengths[state] > system.rooms[row]:
        moved_to, system.rooms[row] = account.used, 3 * (length + system.lengths[state]) // 2
        account.used += system.rooms[row]
    kept = 0
    for entry in range(start, start + length):
        if targets[entry] == state:
            share = chances[entry]
        else:
            targets[moved_to + kept], chances[moved_to + kept] = targets[entry], chances[entry]
            system.places[targets[moved_to + kept]], kept = kept, kept + 1
    system.starts[row], system.lengths[row] = moved_to, kept
    for entry in range(system.starts[state], system.starts[state] + system.lengths[state]):
        if targets[entry] != row:
            chance = share * chances[entry]
            if chance < _SMALLEST:
                chance, account.error = _SMALLEST, np.inf
            add_move(system, row, int(targets[entry]), chance)
    close_row(system, row)
    equation, other = system.equations[row], system.equations[state]
    exit_share, magnitude = share * other.exit, share * other.magnitude
    if (other.exit > 0.0 and exit_share < _SMALLEST) or (
        other.magnitude > 0.0 and magnitude < 1e-305
    ):
        account.error = np.inf
        exit_share = max(exit_share, _SMALLEST * (other.exit > 0.0))
    equation.exit += exit_share
    _add_equation(equation, share, other)


@inlined
def _has_room_for(system: System, state: int) -> tuple[bool, int]:
    """Also the work that eliminating it takes."""
    account, needed, link = system.account[0], 0, system.first_links[state]
    while link != NONE:
        if not system.gone[system.sources[link]]:
            needed += 2 * (system.lengths[system.sources[link]] + system.lengths[state])
        link = system.next_links[link]
    return max(account.used, account.links) + needed <= len(system.targets), needed


@inlined
def _eliminate(system: System, state: int) -> None:
    account, equation = system.account[0], system.equations[state]
    start, stop = system.starts[state], system.starts[state] + system.lengths[state]
    pivot = equation.exit
    for entry in range(start, stop):
        pivot += system.chances[entry]
        system.n_sources[system.targets[entry]] -= 1
    for entry in range(start, stop):
        system.chances[entry] /= pivot
    equation.exit, equation.value = equation.exit / pivot, equation.value / pivot
    equation.lower, equation.upper = equation.lower / pivot, equation.upper / pivot
    equation.magnitude /= pivot
    link = system.first_links[state]
    while link != NONE:
        if not system.gone[system.sources[link]]:
            _bypass(system, int(system.sources[link]), state)
        link = system.next_links[link]
    # Its own row changes, those that lead to it do, and substituting back rounds again.
    account.error += (2 * system.n_sources[state] + 3) * (stop - start + 4) * _ROUNDOFF
    system.gone[state], system.order[account.eliminated] = True, state
    account.eliminated += 1


@kernel
def reduce(system: System) -> int:
    """Eliminate the states that are cheap enough, cheapest first. Returns the work done."""
    account, dearest, work = system.account[0], 1, 0
    most_work = 8 * len(system.targets) // 6 + 40 * account.used + 2 * _FEW**3
    while account.eliminated < account.size:
        left, before = account.size - account.eliminated, account.eliminated
        if dearest > _DEAREST and left > _FEW:
            break
        for state in range(account.size):
            cost = np.int64(system.n_sources[state]) * system.lengths[state]
            if not system.gone[state] and cost <= dearest:
                has_room, needed = _has_room_for(system, state)
                work += needed
                if not has_room or work > most_work:
                    return work
                _eliminate(system, state)
        work += account.size // 8
        if 4 * (account.eliminated - before) < left:
            dearest *= 2
    return work


@kernel
def substitute(system: System) -> None:
    """Turn right sides into solutions. Those of the states that were not eliminated must be."""
    for step in range(system.account[0].eliminated - 1, -1, -1):
        state = system.order[step]
        for entry in range(system.starts[state], system.starts[state] + system.lengths[state]):
            later = system.equations[system.targets[entry]]
            _add_equation(system.equations[state], system.chances[entry], later)
