"""Synchronous sweeps. Each takes a stretch of states, so that threads can share it.

`choice` holds a pair for each state. `shift` is taken off every reward, which lowers all values
alike and so keeps them small enough to be precise.
"""

import math
from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Floats, Indices, Unsigned
from fastpac_kernels.core.jit import kernel
from fastpac_kernels.planning.model import (
    LOOKAHEAD,
    Model,
    backup,
    expect,
    fetch_further_on,
    fetch_rows,
)

_BATCH = 1024


class Chain(NamedTuple):
    """The rows that a policy uses: copied side by side if short, else the model's own."""

    starts: Unsigned
    stops: Unsigned
    targets: Unsigned
    chances: Floats
    rewards: Floats
    held: Unsigned
    """The pair whose row each state now has."""
    copied: bool


class Contest(NamedTuple):
    """What lets a sweep pass over the pairs that cannot win. Each array has room for all pairs."""

    ceilings: Floats
    """A pair's last backup, less the `rise` at that time."""
    pairs: Unsigned
    states: Unsigned
    """Work space: the pairs to compute next, and their states."""


@kernel
def choose_best(pairs: Unsigned, scores: Floats, values: Floats, choice: Unsigned) -> None:
    """Each state's greatest score and the pair that has it; 0 where a state has no pairs."""
    for state in range(len(values)):
        start, stop = pairs[state], pairs[state + 1]
        best, best_pair = (-math.inf if start < stop else 0.0), np.int64(start)
        for pair in range(start, stop):
            best_pair = np.int64(pair) if scores[pair] > best else best_pair
            best = max(best, scores[pair])
        values[state], choice[state] = best, best_pair


@kernel
def challenge(
    model: Model,
    contest: Contest,
    gamma: float,
    shift: float,
    rise: float,
    values: Floats,
    out: Floats,
    choice: Unsigned,
    first: int,
    last: int,
) -> tuple[float, float]:
    """Turn the policy's update of `values`, given in `out`, into the Bellman update.

    `rise` bounds how far any backup has risen since the first sweep, so a pair's backup is at most
    its ceiling plus `rise`. Ties keep the old choice. Returns the least and greatest change.
    """
    base, state = np.int64(model.pairs[first]), first
    while state < last:
        end = base
        while state < last and end < base + _BATCH:
            incumbent, bar = choice[state], out[state] + shift - rise
            for pair in range(model.pairs[state], model.pairs[state + 1]):
                contest.pairs[np.uint64(end)], contest.states[np.uint64(end)] = pair, state
                end += (contest.ceilings[pair] >= bar) & (pair != incumbent)
            if model.pairs[state] < model.pairs[state + 1]:
                contest.ceilings[incumbent] = bar
            state += 1
        for place in range(base, end):
            coming = int(np.int64(contest.pairs[min(place + LOOKAHEAD, int(end) - 1)]))
            fetch_rows(model, coming, coming + 1)
            rival, owner = contest.pairs[place], contest.states[place]
            value = backup(model, int(np.int64(rival)), gamma, values)
            contest.ceilings[rival] = value - rise
            held, best = choice[owner], out[owner]
            choice[owner] = rival if value - shift > best else held
            out[owner] = max(best, value - shift)
    low, high = math.inf, -math.inf
    for state in range(first, last):
        low, high = min(low, out[state] - values[state]), max(high, out[state] - values[state])
    return low, high


@kernel
def longest_rows(model: Model, out: Unsigned) -> None:
    for state in range(len(out)):
        longest = np.uint32(0)
        for pair in range(model.pairs[state], model.pairs[state + 1]):
            longest = max(longest, np.uint32(model.rows[pair + 1] - model.rows[pair]))
        out[state] = longest


@kernel
def adopt(model: Model, choice: Unsigned, chain: Chain, first: int, last: int) -> int:
    """Bring the chain up to date with the policy. Returns how many states changed."""
    changed = 0
    for state in range(first, last):
        ahead = min(state + LOOKAHEAD, last - 1)
        if choice[ahead] != chain.held[ahead] and model.pairs[ahead] < model.pairs[ahead + 1]:
            fetch_rows(model, int(np.int64(choice[ahead])), int(np.int64(choice[ahead])) + 1)
        pair = choice[state]
        if pair == chain.held[state] or model.pairs[state] == model.pairs[state + 1]:
            continue
        changed += 1
        start, stop = model.rows[pair], model.rows[pair + 1]
        chain.held[state], chain.rewards[state] = pair, model.rewards[pair]
        if chain.copied:
            place = np.uint64(chain.starts[state])
            for entry in range(start, stop):
                chain.targets[place] = model.targets[entry]
                chain.chances[place] = model.chances[entry]
                place += np.uint64(1)
            chain.stops[state] = place
        else:
            chain.starts[state], chain.stops[state] = start, stop
    return changed


@kernel
def follow(
    chain: Chain, gamma: float, shift: float, values: Floats, out: Floats, first: int, last: int
) -> tuple[float, float]:
    """One update under the policy. Returns the least and greatest change of a value."""
    low, high = math.inf, -math.inf
    for index in range(first, last):
        state = np.uint64(index)
        start, stop = np.int64(chain.starts[state]), np.int64(chain.stops[state])
        mean = expect(chain.targets, chain.chances, int(start), int(stop), values)
        value = chain.rewards[state] - shift + gamma * mean
        out[state] = value
        low, high = min(low, value - values[state]), max(high, value - values[state])
    return low, high


@kernel
def all_backups(model: Model, gamma: float, values: Floats, out: Floats) -> None:
    for pair in range(len(out)):
        out[pair] = backup(model, pair, gamma, values)


@kernel
def induct(
    model: Model,
    gamma: float,
    values: Floats,
    choices: Indices,
    optimise: bool,
    latest: int,
    earliest: int,
    first: int,
    last: int,
) -> None:
    """Backward induction from step `latest` down to `earliest`, on flattened (step, state) tables.

    With `optimise` it writes the best pairs to `choices`; without, it follows those there.
    """
    n_states = len(model.pairs) - 1
    for step in range(latest, earliest - 1, -1):
        base = step * n_states
        later = values[base + n_states : base + 2 * n_states]
        for state in range(first, last):
            if model.pairs[state] == model.pairs[state + 1]:
                values[base + state], choices[base + state] = 0.0, -1
            elif optimise:
                best, best_pair = -math.inf, 0
                for pair in range(model.pairs[state], model.pairs[state + 1]):
                    fetch_further_on(model, int(np.int64(pair)))
                    value = backup(model, int(np.int64(pair)), gamma, later)
                    best_pair = int(np.int64(pair)) if value > best else best_pair
                    best = max(best, value)
                values[base + state], choices[base + state] = best, best_pair
            else:
                values[base + state] = backup(model, int(choices[base + state]), gamma, later)
