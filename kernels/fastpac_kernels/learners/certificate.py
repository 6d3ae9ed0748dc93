"""Bounds on the values that hold for every MDP which the evidence leaves possible."""

import math
from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Flags, Floats, Unsigned
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.records import Record, Records
from fastpac_kernels.learners.evidence import Evidence, extreme_mean, observed_mean


class Bound(NamedTuple):
    """An upper (sign 1) or lower (-1) bound on what the `usable` pairs can earn at best."""

    sign: float
    gamma: float
    rewards: Floats
    usable: Flags
    as_observed: bool
    """Whether the chances are taken as observed, because `rewards` allow for their error."""
    rounding: float
    values: Floats
    """Of the states, and then of termination and of the states not yet found."""
    backups: Floats
    choice: Unsigned


class Patience(NamedTuple):
    """Sweeps end when no value moves by more than `least`, or `share` of its way to `anchor`."""

    anchor: Floats
    share: float
    least: float
    most_sweeps: int


class Bookmark(Record):
    """Where the sweeps paused, which may be in the middle of one."""

    sweep: int
    state: int
    moved: float  # the most that a value has moved in this sweep
    furthest: float


@inlined
def _tighten(evidence: Evidence, bound: Bound, state: int, furthest: float) -> float:
    """Move a state's bound to its best backup, if that is tighter. Returns how far it moved.

    The true values are a fixed point of the true backup, so a true bound stays true. A lower bound
    changes its `choice` only as it rises, and so is true of that policy.
    """
    best, chosen, sign = -math.inf, -1, bound.sign
    for pair in range(np.int64(evidence.pairs[state]), np.int64(evidence.pairs[state + 1])):
        if bound.usable[pair]:
            if bound.as_observed:
                mean = observed_mean(evidence, pair, bound.values)
            else:
                mean = extreme_mean(evidence, pair, bound.values, sign, furthest)
            backup = bound.rewards[pair] + bound.gamma * mean + sign * bound.rounding
            bound.backups[pair] = backup
            if backup > best:
                best, chosen = backup, pair
    if chosen < 0:
        return 0.0
    moved = sign * (bound.values[state] - best)
    if moved > 0.0:
        bound.values[state] = best
    if moved > 0.0 or sign > 0.0:
        bound.choice[state] = chosen
    return moved


@kernel
def settle(
    evidence: Evidence,
    bound: Bound,
    patience: Patience,
    bookmarks: Records[Bookmark],
    work_left: int,
) -> bool:
    """Sweep over `work_left` more states, back and forth. True once the bound has settled."""
    bookmark, n_states = bookmarks[0], len(bound.choice)
    sweep, first, moved, furthest = (
        bookmark.sweep,
        bookmark.state,
        bookmark.moved,
        bookmark.furthest,
    )
    while work_left > 0:
        if first == 0:
            moved, furthest = 0.0, -math.inf
            for value in bound.values:
                furthest = max(furthest, bound.sign * value)
        last = min(n_states, first + work_left)
        for step in range(first, last):
            state = step if sweep % 2 else n_states - 1 - step
            moved = max(moved, _tighten(evidence, bound, state, bound.sign * furthest))
        work_left, first = work_left - (last - first), last % n_states
        if first == 0:
            sweep, nearest = sweep + 1, math.inf
            for state in range(n_states):
                if evidence.pairs[state] < evidence.pairs[state + 1]:
                    nearest = min(nearest, abs(bound.values[state] - patience.anchor[state]))
            negligible = max(patience.least, patience.share * nearest)
            if bound.gamma * moved <= negligible or sweep == patience.most_sweeps:
                return True
    bookmark.sweep, bookmark.state, bookmark.moved = sweep, first, moved
    bookmark.furthest = furthest
    return False


@kernel
def rise(
    evidence: Evidence,
    rewards: Floats,
    usable: Flags,
    leaders: Unsigned,
    values: Floats,
    margin: float,
    ceiling: float,
    sweeps: int,
) -> bool:
    """Raise values until each is at the `ceiling`, or over all its backups by `margin`.

    True if a whole sweep found that so. States with one leader share the leader's value, and the
    evidence has leaders for successors. No usable pair may have unseen successors.
    """
    n_states = len(evidence.pairs) - 1
    for sweep in range(sweeps):
        is_over = True
        for step in range(n_states):
            state = step if sweep % 2 else n_states - 1 - step
            leader = leaders[state]
            for pair in range(np.int64(evidence.pairs[state]), np.int64(evidence.pairs[state + 1])):
                if usable[pair] and values[leader] < ceiling:
                    needed = rewards[pair] + extreme_mean(evidence, pair, values, 1.0, 0.0) + margin
                    if needed > values[leader]:
                        values[leader], is_over = min(ceiling, needed + margin), False
        if is_over:
            return True
    return False


@kernel
def bound_gain(
    evidence: Evidence,
    choice: Unsigned,
    sign: float,
    roundoff: float,
    reward_size: float,
    bias: Floats,
    rises: Floats,
    sweeps: int,
) -> float:
    """The best bound in some sweeps: above the best gain (sign 1), or below that of `choice` (-1).

    Each sweep moves `bias` halfway to its backup, which also converges on periodic chains.
    """
    rewards = evidence.reward_highs if sign > 0 else evidence.reward_lows
    tightest = math.inf  # times the sign, like all that is compared here
    for _ in range(sweeps):
        furthest, size, widest = -math.inf, 0.0, -math.inf
        for value in bias:
            furthest, size = max(furthest, sign * value), max(size, abs(value))
        for state in range(len(bias)):
            first = np.int64(evidence.pairs[state] if sign > 0 else choice[state])
            best = -math.inf
            for pair in range(
                first, np.int64(evidence.pairs[state + 1]) if sign > 0 else first + 1
            ):
                mean = extreme_mean(evidence, pair, bias, sign, sign * furthest)
                best = max(best, rewards[pair] + mean)
            rises[state] = best - bias[state]
            widest = max(widest, sign * rises[state])
        tightest = min(tightest, widest + roundoff * (size + reward_size))
        origin = bias[0] + rises[0] / 2
        for state in range(len(bias)):
            bias[state] += rises[state] / 2 - origin
    return sign * tightest


@kernel
def spread(
    evidence: Evidence,
    choice: Unsigned,
    gamma: float,
    mass: Floats,
    out: Floats,
    negligible: float,
    sweeps: int,
) -> bool:
    """Pass each state's `mass` on along the observed transitions of `choice`, crediting `out`.

    True once only a `negligible` mass moves; `out` then holds the discounted visits.
    """
    for _ in range(sweeps):
        moved = 0.0
        for state in range(len(choice)):
            amount, mass[state] = mass[state], 0.0
            if amount > 0.0 and evidence.pairs[state] < evidence.pairs[state + 1]:
                out[state], moved, pair = out[state] + amount, moved + amount, choice[state]
                for entry in range(evidence.rows[pair], evidence.rows[pair + 1]):
                    mass[evidence.successors[entry]] += gamma * amount * evidence.shares[entry]
        if moved <= negligible:
            return True
    return False
