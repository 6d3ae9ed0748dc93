"""How far the errors of a policy's own pairs can move a rival's advantage, without any matrix.

Let d be the error of the policy's values, e the errors of its backups and P its observed steps,
discounted, so that d = e + P d. A rival's advantage errs by r.d, where r is the rival's step less
the policy's. Any part of r can be traded for what follows it, since r.d = r.e + (r P).d:

    effect = 0
    repeat: where r is large, add it to effect, and replace it by r P

Then r.d = effect.e + (what is left of r).d at all times. The positive and negative parts of r
cancel as their paths meet, and only the states that they reach are touched.
"""

import math
from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Flags, Floats, Ints, Unsigned
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.records import Record, Records, new_records
from fastpac_kernels.learners.evidence import Evidence

LANES = 16
"""Rivals are followed side by side, in vector instructions."""

_LEFT_BEHIND = 0.05
_UNSETTLED = 0.15
"""Shares of an error: that may be left in states too faint to follow, and in all, at the end."""


class OwnErrors(NamedTuple):
    """By state, a policy's pair; and the most that e, and d, can be over and under 0."""

    choice: Unsigned
    over: Floats
    under: Floats
    above: Floats
    below: Floats


class Course(Record):
    touched: int  # states
    sweeps: int


class Paths(NamedTuple):
    """Those of one block of rivals. A state that is touched gets the next `LANES` places."""

    course: Records[Course]
    places: Ints
    """Of each state; or -1."""
    states: Ints
    is_large: Flags
    left: Floats
    moving: Floats
    effects: Floats
    direct: Floats
    """For each lane, the error of the two pairs themselves, ..."""
    enough: Floats
    """... the bound that would beat the rival, ..."""
    settled: Floats
    unsettled: Floats
    """... and the bounds on effect.e and on r.d."""


def new_paths(n_states: int) -> Paths:
    return Paths(
        new_records(Course),
        np.full(n_states, -1, np.int64),
        np.zeros(n_states, np.int64),
        np.zeros(n_states, bool),
        *np.zeros((3, n_states * LANES)),
        *np.zeros((4, LANES)),
    )


@inlined
def _place(paths: Paths, state: int) -> np.uint64:
    if paths.places[state] < 0:
        touched = paths.course[0].touched
        paths.places[state], paths.states[touched] = touched * LANES, state
        paths.course[0].touched = touched + 1
    return np.uint64(paths.places[state])


@kernel
def set_out(
    evidence: Evidence, paths: Paths, gamma: float, choice: Unsigned, rivals: Ints, owners: Unsigned
) -> None:
    """Clear the last block, and begin one for up to `LANES` rivals."""
    course = paths.course[0]
    for index in range(course.touched):
        paths.places[paths.states[index]] = -1
    paths.left[: course.touched * LANES] = 0.0
    paths.effects[: course.touched * LANES] = 0.0
    course.touched = course.sweeps = 0
    for lane in range(len(rivals)):
        state = int(np.int64(owners[rivals[lane]]))
        paths.effects[_place(paths, state) + np.uint64(lane)] = -1.0
        for pair, sign in ((np.int64(rivals[lane]), 1.0), (np.int64(choice[state]), -1.0)):
            for entry in range(evidence.rows[pair], evidence.rows[pair + 1]):
                successor = int(np.int64(evidence.successors[entry]))
                if successor < len(choice):
                    place = _place(paths, successor) + np.uint64(lane)
                    paths.left[place] += sign * gamma * evidence.shares[entry]


@inlined
def _weigh(paths: Paths, own: OwnErrors) -> bool:
    """Bring the bounds up to date, and mark where r is large. True if no lane needs more."""
    settled, unsettled, touched = paths.settled, paths.unsettled, paths.course[0].touched
    settled[:], unsettled[:] = 0.0, 0.0
    for index in range(np.uint64(touched)):
        state, first, n_large = paths.states[index], index * np.uint64(LANES), 0
        over, under = own.over[state], own.under[state]
        above, below = own.above[state], own.below[state]
        weight = (above + below) * touched / _LEFT_BEHIND
        for lane in range(np.uint64(LANES)):
            effect, left = paths.effects[first + lane], paths.left[first + lane]
            settled[lane] += max(effect * over, -effect * under)
            unsettled[lane] += max(left * above, -left * below)
            n_large += abs(left) * weight > paths.direct[lane]
        paths.is_large[index] = n_large > 0
    for lane in range(LANES):
        is_beaten = settled[lane] + unsettled[lane] < paths.enough[lane]
        if not is_beaten and unsettled[lane] > _UNSETTLED * (paths.direct[lane] + settled[lane]):
            return False
    return True


@kernel
def follow(evidence: Evidence, paths: Paths, own: OwnErrors, gamma: float, work_left: int) -> int:
    """Sweep until the bounds have settled or the work is spent. Returns the work left."""
    course, left, moving = paths.course[0], paths.left, paths.moving
    while not _weigh(paths, own) and work_left > 0:
        touched, before = course.touched, work_left
        for index in range(np.uint64(touched)):
            if paths.is_large[index]:
                for lane in range(np.uint64(LANES)):
                    place = index * np.uint64(LANES) + np.uint64(lane)
                    moving[place], left[place] = left[place], 0.0
                    paths.effects[place] += moving[place]
        for index in range(np.uint64(touched)):
            state, first = paths.states[index], index * np.uint64(LANES)
            if paths.is_large[index] and evidence.pairs[state] < evidence.pairs[state + 1]:
                pair = np.int64(own.choice[state])
                for entry in range(evidence.rows[pair], evidence.rows[pair + 1]):
                    successor = int(np.int64(evidence.successors[entry]))
                    if successor < len(own.choice):
                        place, share = _place(paths, successor), gamma * evidence.shares[entry]
                        for lane in range(np.uint64(LANES)):
                            left[place + lane] += share * moving[first + lane]
                work_left -= evidence.rows[pair + 1] - evidence.rows[pair]
        course.sweeps += 1
        if work_left == before:
            _weigh(paths, own)
            break
        work_left -= 2 * touched
    return work_left


@kernel
def add_exposure(paths: Paths, weights: Floats, exposure: Floats) -> None:
    """By state: how much an error there counts in these rivals' advantages, so weighted."""
    for index in range(paths.course[0].touched):
        for lane in range(len(weights)):
            effect = paths.effects[index * LANES + lane]
            exposure[paths.states[index]] += weights[lane] * math.fabs(effect)
