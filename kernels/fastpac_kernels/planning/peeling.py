"""Cutting off small closed sets of states, without a search of the whole model for each.

    for each state that has lost a pair: search forward from it, through a few states at most
        if that finds all that it can reach: drop the pairs that enter those states from outside

Otherwise a chain of small end components would take a pass over the model for each link
(Chatterjee and Henzinger, 2011).
"""

from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Flags, Ints, Unsigned
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.planning.graph import Reverse
from fastpac_kernels.planning.model import Model


class Peeling(NamedTuple):
    n_waiting: Ints
    waiting: Unsigned
    is_waiting: Flags
    found: Unsigned
    """Its length is the most states that a search may find."""
    is_found: Flags
    havens: Flags
    """A set with one of these is not cut off."""


@inlined
def _search(model: Model, kept: Flags, peeling: Peeling, root: int) -> tuple[int, bool]:
    """The states found, and whether they are a closed set."""
    head, size = 0, 1
    peeling.found[0], peeling.is_found[root] = root, True
    while head < size:
        state, head = peeling.found[head], head + 1
        for pair in range(np.int64(model.pairs[state]), np.int64(model.pairs[state + 1])):
            for entry in range(model.rows[pair], model.rows[pair + 1 if kept[pair] else pair]):
                target = model.targets[entry]
                if not peeling.is_found[target]:
                    if size == len(peeling.found) or peeling.havens[target]:
                        return size, False
                    peeling.found[size], peeling.is_found[target], size = target, True, size + 1
    return size, True


@kernel
def peel(
    model: Model, reverse: Reverse, owners: Unsigned, kept: Flags, peeling: Peeling, work_left: int
) -> int:
    while work_left > 0 and peeling.n_waiting[0] > 0:
        peeling.n_waiting[0] -= 1
        root = int(np.int64(peeling.waiting[peeling.n_waiting[0]]))
        peeling.is_waiting[root] = False
        size, is_closed = _search(model, kept, peeling, root)
        for state in peeling.found[: size * is_closed]:
            for pair in reverse.sources[reverse.starts[state] : reverse.starts[state + 1]]:
                owner = owners[pair]
                if kept[pair] and not peeling.is_found[owner]:
                    kept[pair] = False
                    if not peeling.is_waiting[owner]:
                        peeling.waiting[peeling.n_waiting[0]] = owner
                        peeling.is_waiting[owner] = True
                        peeling.n_waiting[0] += 1
        for state in peeling.found[:size]:
            peeling.is_found[state] = False
        work_left -= size
    return work_left
