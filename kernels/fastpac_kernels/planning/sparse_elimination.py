"""Solving x = b + P x on a sparse chain by eliminating states, without subtraction.

    while some state is cheap to eliminate (few ways in, times few ways out):
        divide its row by the sum of all that leaves it
        in each row that leads to it, put its row in its place, and drop the loops that this makes
    if no states are left: substitute back

Each pivot is a sum (Grassmann, Taksar and Heyman, 1985), so it is accurate however little leaves.
By the Markov chain tree theorem, x is a ratio of sums of products with one factor from each row. So
changing one row by a relative r changes x by a relative 2 r at most, and adding up those changes
bounds the error. It needs no condition number. The numbers are `wide`, so that none underflows.
"""

from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Flags, Floats, Indices, Ints, Wides
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.records import Record, Records, new_records
from fastpac_kernels.core.wide import narrow, over, plus, times

NONE = -1

_ROUNDOFF = 2.0**-53
ANY_COST = 2**62
DEAREST = 64
"""Dearer states are best left to a general solver, unless no more than `_FEW` states are left."""
_FEW = 250


class Equation(Record):
    """The part of a row that is not a move: the chance to exit, and four right sides."""

    exit: complex
    value: complex
    lower: complex
    upper: complex
    magnitude: complex


class Account(Record):
    size: int
    eliminated: int
    used: int  # places in `targets`
    links: int  # places in `sources`
    error: float  # relative


class System(NamedTuple):
    """Row r has lengths[r] moves from targets[starts[r]] on, with room for rooms[r]."""

    account: Records[Account]
    equations: Records[Equation]
    starts: Ints
    lengths: Indices
    rooms: Indices
    targets: Indices
    chances: Wides
    first_links: Indices
    next_links: Indices
    sources: Indices
    """Linked lists of the rows that lead to each state. They keep those that were eliminated."""
    n_sources: Indices
    gone: Flags
    order: Indices
    places: Indices
    """Where each target is in the row that is being changed; otherwise NONE."""
    shares: Wides
    pivots: Wides
    """The factors: each link's chance when its state went, and each pivot."""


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
        np.empty(room, complex),
        first_links,
        next_links,
        sources,
        n_sources,
        np.empty(n_states, bool),
        order,
        places,
        np.empty(room, complex),
        np.empty(n_states, complex),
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
def add_move(system: System, row: int, target: int, chance: complex) -> None:
    """The row must have room, and its targets must be in `places` until `close_row`."""
    start = system.starts[row]
    if system.places[target] != NONE:
        entry = start + system.places[target]
        system.chances[entry] = plus(system.chances[entry], chance)
        return
    place = system.lengths[row]
    system.targets[start + place], system.chances[start + place] = target, chance
    system.places[target], system.lengths[row] = place, place + 1
    _link(system, row, target)


@inlined
def _link(system: System, row: int, target: int) -> None:
    account = system.account[0]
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
def _add_equation(equation: Equation, share: complex, other: Equation) -> None:
    equation.value = plus(equation.value, times(share, other.value))
    equation.lower = plus(equation.lower, times(share, other.lower))
    equation.upper = plus(equation.upper, times(share, other.upper))
    equation.magnitude = plus(equation.magnitude, times(share, other.magnitude))


@inlined
def _divide_equation(equation: Equation, pivot: complex) -> None:
    equation.value, equation.magnitude = (
        over(equation.value, pivot),
        over(equation.magnitude, pivot),
    )
    equation.lower, equation.upper = over(equation.lower, pivot), over(equation.upper, pivot)


@inlined
def _redirect(system: System, row: int, state: int) -> complex:
    """`_bypass` of a state with one move, which needs no list of the row's places."""
    targets, chances, onward = system.targets, system.chances, system.starts[state]
    start, target = system.starts[row], targets[onward]
    last, old, twin = start + system.lengths[row] - 1, start, np.int64(NONE)
    for entry in range(np.uint64(start), np.uint64(last + 1)):
        old = np.int64(entry) if targets[entry] == state else old
        twin = np.int64(entry) if targets[entry] == target else twin
    share = chances[old]
    if twin == NONE and target != row:
        targets[old], chances[old] = target, times(share, chances[onward])
        _link(system, row, int(target))
        return share
    if twin != NONE:
        chances[twin] = plus(chances[twin], times(share, chances[onward]))
    targets[old], chances[old] = targets[last], chances[last]
    system.lengths[row] -= 1
    return share


@inlined
def _bypass(system: System, row: int, state: int) -> complex:
    """In this row, put the row of `state` in the place of the move to it. Returns that chance."""
    account, targets, chances = system.account[0], system.targets, system.chances
    start, length, share = system.starts[row], system.lengths[row], 0j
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
            add_move(system, row, int(targets[entry]), times(share, chances[entry]))
    close_row(system, row)
    return share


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
def _normalise(system: System, state: int) -> complex:
    """Divide a row by the sum of all that leaves it, and return that."""
    equation, start = system.equations[state], system.starts[state]
    pivot = equation.exit
    for entry in range(start, start + system.lengths[state]):
        pivot = plus(pivot, system.chances[entry])
    for entry in range(start, start + system.lengths[state]):
        system.chances[entry] = over(system.chances[entry], pivot)
    equation.exit = over(equation.exit, pivot)
    _divide_equation(equation, pivot)
    return pivot


@inlined
def _eliminate(system: System, state: int) -> None:
    account, pivot = system.account[0], _normalise(system, state)
    start, stop = system.starts[state], system.starts[state] + system.lengths[state]
    for entry in range(start, stop):
        system.n_sources[system.targets[entry]] -= 1
    link = system.first_links[state]
    while link != NONE:
        row = int(system.sources[link])
        share = 0j
        if not system.gone[row]:
            is_chain = stop == start + 1
            share = _redirect(system, row, state) if is_chain else _bypass(system, row, state)
            equation, other = system.equations[row], system.equations[state]
            equation.exit = plus(equation.exit, times(share, other.exit))
            _add_equation(equation, share, other)
        system.shares[link] = share
        link = system.next_links[link]
    system.pivots[state] = pivot
    # Its own row changes, those that lead to it do, and substituting back rounds again.
    account.error += (2 * system.n_sources[state] + 3) * (stop - start + 4) * _ROUNDOFF
    system.gone[state], system.order[account.eliminated] = True, state
    account.eliminated += 1


@kernel
def reduce(system: System, most_cost: int, ends_first: bool) -> int:
    """Eliminate the states that are cheap enough, cheapest first. Returns the work done.

    If chains are numbered with their `ends_first`, a state with one move is always cheap: its
    sources pass straight to the end. In another order they would be handed along the chain.
    """
    account, dearest, work = system.account[0], 1, 0
    most_work = 8 * len(system.targets) // 6 + 40 * account.used + 2 * _FEW**3
    while account.eliminated < account.size:
        left, before = account.size - account.eliminated, account.eliminated
        if dearest > most_cost and left > _FEW:
            break
        for state in range(account.size):
            length = np.int64(system.lengths[state])
            cost = 0 if length == 1 and ends_first else system.n_sources[state] * length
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
def reduce_again(system: System) -> None:
    """Do to new right sides what `reduce` did to the old, once it has eliminated every state."""
    for step in range(system.account[0].size):
        state = system.order[step]
        equation, link = system.equations[state], system.first_links[state]
        _divide_equation(equation, system.pivots[state])
        while link != NONE:
            if system.shares[link] != 0j:
                _add_equation(system.equations[system.sources[link]], system.shares[link], equation)
            link = system.next_links[link]


@kernel
def narrow_rest(system: System, rows: Ints, chances: Floats, sides: Floats) -> None:
    """Copy out these rows, normalised. `sides` takes the fields of each equation in turn."""
    place = 0
    for index, row in enumerate(rows):
        _normalise(system, int(row))
        for entry in range(system.starts[row], system.starts[row] + system.lengths[row]):
            chances[place], place = narrow(system.chances[entry]), place + 1
        own = system.equations[row]
        for field, number in enumerate((own.exit, own.value, own.lower, own.upper, own.magnitude)):
            sides[5 * index + field] = narrow(number)


@kernel
def substitute(system: System) -> None:
    """Turn right sides into solutions. Those of the states that were not eliminated must be."""
    for step in range(system.account[0].eliminated - 1, -1, -1):
        state = system.order[step]
        for entry in range(system.starts[state], system.starts[state] + system.lengths[state]):
            later = system.equations[system.targets[entry]]
            _add_equation(system.equations[state], system.chances[entry], later)
