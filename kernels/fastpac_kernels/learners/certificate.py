"""Bounds on the values that hold for every MDP which the evidence leaves possible."""

import math
from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Flags, Floats, Ints, Unsigned
from fastpac_kernels.core.intervals import highest_mean, lowest_mean
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.records import Record, Records


class Evidence(NamedTuple):
    """For each pair, the successors seen and an interval for the chance of each."""

    pairs: Unsigned
    visits: Floats
    reward_lows: Floats
    reward_highs: Floats
    unseen: Floats
    """The most chance that all other successors can have together."""
    rows: Ints
    successors: Unsigned
    shares: Floats
    floors: Floats
    spares: Floats
    """The observed share of a successor, its least chance, and how much more it can have."""
    upper_order: Unsigned
    lower_order: Unsigned
    """Each row's entries, kept sorted by value from one sweep to the next."""


class Bounds(NamedTuple):
    """`lower` and `upper` end in a 0 for termination. `lower` is proved for the policy `choice`."""

    lower: Floats
    upper: Floats
    choice: Unsigned
    lower_backups: Floats
    upper_backups: Floats


class Bookmark(Record):
    """Where `settle` paused, which may be in the middle of a sweep."""

    sweep: int
    state: int
    moved: float  # the most that a bound has moved in this sweep
    lowest: float
    highest: float


@kernel
def set_intervals(
    evidence: Evidence, means: Floats, log_confidence: float, first: int, last: int
) -> None:
    """Intervals that all hold at all times, but for a chance of exp(-log_confidence).

    Half of that goes to the rewards, by Chernoff's bound summed over time. The rest goes to each
    successor, by Ville's inequality on a uniform mixture, and to the unseen ones together.
    """
    n_pairs, n_states = len(evidence.visits), len(evidence.pairs) - 1
    for_rewards = log_confidence + math.log(4.0 * n_pairs)
    for_chances = log_confidence + math.log(2.0 * n_pairs * (n_states + 2))
    for pair in range(first, last):
        visits, start, stop = evidence.visits[pair], evidence.rows[pair], evidence.rows[pair + 1]
        low, high, unseen = 0.0, 1.0, 1.0
        if visits > 0:
            radius = (for_rewards + math.log(visits * (visits + 1.0))) / visits
            low, high = lowest_mean(means[pair], radius), highest_mean(means[pair], radius)
            unseen = min(1.0, 2.0 * ((stop - start) * math.log(2.0) + for_chances) / visits)
            radius = (for_chances + math.log1p(visits)) / visits
            for entry in range(start, stop):
                floor = evidence.floors[entry] = lowest_mean(evidence.shares[entry], radius)
                evidence.spares[entry] = highest_mean(evidence.shares[entry], radius) - floor
        evidence.reward_lows[pair], evidence.reward_highs[pair] = low, high
        evidence.unseen[pair] = unseen


@inlined
def extreme_mean(
    evidence: Evidence, order: Unsigned, pair: int, values: Floats, sign: float, furthest: float
) -> float:
    """The greatest (sign 1) or least (-1) mean of `values` that a pair's intervals allow.

    Each successor gets its floor. The rest goes to the unseen ones, taken to be worth `furthest`,
    and then to the others in order of value.
    """
    start, stop, successors = evidence.rows[pair], evidence.rows[pair + 1], evidence.successors
    gap = 1
    while 9 * gap < stop - start:
        gap = 3 * gap + 1
    while gap > 0:  # Shell's sort, which is nearly free on a row that is nearly in order
        for index in range(start + gap, stop):
            entry, place = order[index], index
            key = sign * values[successors[entry]]
            while place - gap >= start and sign * values[successors[order[place - gap]]] < key:
                order[place] = order[place - gap]
                place -= gap
            order[place] = entry
        gap //= 3
    mean, left = 0.0, 1.0
    for index in range(start, stop):
        mean += evidence.floors[index] * values[successors[index]]
        left -= evidence.floors[index]
    poured = min(left, evidence.unseen[pair])
    mean, left = mean + poured * furthest, left - poured
    for index in range(start, stop):
        if left <= 0.0:
            break
        poured = min(left, evidence.spares[order[index]])
        mean, left = mean + poured * values[successors[order[index]]], left - poured
    return mean


@kernel
def _tighten(
    evidence: Evidence,
    bounds: Bounds,
    usable: Flags,
    gamma: float,
    rounding: float,
    backward: bool,
    first: int,
    last: int,
    lowest: float,
    highest: float,
) -> float:
    """One sweep in place over some states. Returns the most that a bound moved.

    Every sweep leaves true bounds: the upper one only falls to an upper backup, and the lower one
    only rises together with the action whose lower backup it is, among the `usable` ones.
    """
    lower, upper, moved = bounds.lower, bounds.upper, 0.0
    for step in range(first, last):
        state = len(bounds.choice) - 1 - step if backward else step
        best = -math.inf if evidence.pairs[state] < evidence.pairs[state + 1] else 0.0
        for pair in range(np.int64(evidence.pairs[state]), np.int64(evidence.pairs[state + 1])):
            mean = extreme_mean(evidence, evidence.upper_order, pair, upper, 1.0, highest)
            bounds.upper_backups[pair] = evidence.reward_highs[pair] + gamma * mean + rounding
            best = max(best, bounds.upper_backups[pair])
            mean = extreme_mean(evidence, evidence.lower_order, pair, lower, -1.0, lowest)
            backup = bounds.lower_backups[pair] = (
                evidence.reward_lows[pair] + gamma * mean - rounding
            )
            if usable[pair] and backup > lower[state]:
                moved = max(moved, backup - lower[state])
                lower[state], bounds.choice[state] = backup, pair
        moved = max(moved, upper[state] - best)
        upper[state] = min(upper[state], best)
    return moved


@kernel
def settle(
    evidence: Evidence,
    bounds: Bounds,
    usable: Flags,
    gamma: float,
    rounding: float,
    precision: float,
    most_sweeps: int,
    bookmarks: Records[Bookmark],
    work_left: int,
) -> bool:
    """Sweep over `work_left` more states. True once the bounds have settled to `precision`."""
    bookmark, n_states = bookmarks[0], len(bounds.choice)
    sweep, first = bookmark.sweep, bookmark.state
    moved, lowest, highest = bookmark.moved, bookmark.lowest, bookmark.highest
    while work_left > 0:
        if first == 0:
            moved, lowest, highest = 0.0, math.inf, -math.inf
            for state in range(n_states + 1):
                lowest, highest = (
                    min(lowest, bounds.lower[state]),
                    max(highest, bounds.upper[state]),
                )
        last, backward = min(n_states, first + work_left), sweep % 2 == 1
        step = _tighten(
            evidence, bounds, usable, gamma, rounding, backward, first, last, lowest, highest
        )
        moved, work_left, first = max(moved, step), work_left - (last - first), last % n_states
        if first == 0:
            sweep, narrowest = sweep + 1, math.inf
            for state in range(n_states):
                if evidence.pairs[state] < evidence.pairs[state + 1]:
                    narrowest = min(narrowest, bounds.upper[state] - bounds.lower[state])
            negligible = max(rounding, (1.0 - gamma) * precision * narrowest)
            if gamma * moved <= negligible or sweep == most_sweeps:
                return True
    bookmark.sweep, bookmark.state = sweep, first
    bookmark.moved, bookmark.lowest, bookmark.highest = moved, lowest, highest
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
    order = evidence.upper_order if sign > 0 else evidence.lower_order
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
                mean = extreme_mean(evidence, order, pair, bias, sign, sign * furthest)
                best = max(best, rewards[pair] + mean)
            rises[state] = best - bias[state]
            widest = max(widest, sign * rises[state])
        tightest = min(tightest, widest + roundoff * (size + reward_size))
        origin = bias[0] + rises[0] / 2
        for state in range(len(bias)):
            bias[state] += rises[state] / 2 - origin
    return sign * tightest


@kernel
def spread(evidence: Evidence, choice: Unsigned, gamma: float, mass: Floats, out: Floats) -> float:
    """Pass each state's `mass` on along the observed transitions of `choice`, crediting `out`.

    Repeated until no mass is left, this gives the discounted visits. Returns the mass moved.
    """
    moved = 0.0
    for state in range(len(choice)):
        amount, mass[state] = mass[state], 0.0
        if amount > 0.0 and evidence.pairs[state] < evidence.pairs[state + 1]:
            out[state], moved, pair = out[state] + amount, moved + amount, choice[state]
            for entry in range(evidence.rows[pair], evidence.rows[pair + 1]):
                mass[evidence.successors[entry]] += gamma * amount * evidence.shares[entry]
    return moved
