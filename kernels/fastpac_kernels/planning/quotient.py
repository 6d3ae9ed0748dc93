"""The part of a model that is still to be solved, copied into the quickest form to solve."""

import math
from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Flags, Floats, Indices, Unsigned
from fastpac_kernels.core.jit import kernel
from fastpac_kernels.core.prefetch import prefetch
from fastpac_kernels.planning.model import LOOKAHEAD, Model, fetch_rows

HUGE = 1e290
"""A reward or value stops at this size, and then stands for any that is greater."""


class Quotient(NamedTuple):
    """States are numbered in the order of solving, and an end component is one state.

    A pair is repeated until it leaves its state, so no row has a loop. The discount, termination
    and the states of known value all become a pair's chance to exit, and part of its reward.
    A reward is infinite only where the pair gains for ever.
    """

    model: Model
    exits: Floats
    sizes: Floats
    """The sum of the magnitudes that went into each reward, on which its rounding depends."""
    originals: Unsigned
    """The pair that each was copied from."""


class Question(NamedTuple):
    """The greatest expected sum of `scale` times the rewards, less `shift` a step."""

    gamma: float
    scale: float
    shift: float
    cancellation: float
    """The most that cancelled in working out an expected reward."""
    may_stay: bool
    """Whether staying for ever where nothing is paid is a choice, worth 0."""
    leaks: Floats
    """Each pair's chance to terminate; empty if none does."""
    allowed: Flags
    values: Floats
    """Of the states that have no allowed pair."""


@kernel
def copy_quotient(
    model: Model, question: Question, order: Unsigned, numbers: Indices, copy: Quotient
) -> None:
    """`numbers` has each state's new one, or -1 if its value is known. It rises along `order`."""
    new, gamma = copy.model, question.gamma
    new_pair, place = np.uint64(0), np.uint64(0)
    new.pairs[0] = new.rows[0] = 0
    for step in range(len(order)):
        if step + 3 * LOOKAHEAD < len(order):  # each fetch needs what the one before it brought
            prefetch(model.pairs, np.int64(order[step + 3 * LOOKAHEAD]))
            prefetch(model.rows, np.int64(model.pairs[order[step + 2 * LOOKAHEAD]]))
            soon = order[step + LOOKAHEAD]
            fetch_rows(
                model, int(np.int64(model.pairs[soon])), int(np.int64(model.pairs[soon + 1]))
            )
        state = order[step]
        own = numbers[state]
        for pair in range(model.pairs[state], model.pairs[state + 1]):
            if not question.allowed[pair]:
                continue
            reward = question.scale * model.rewards[pair] - question.shift
            size, start, inside = abs(reward) + question.cancellation, place, 0.0
            exits = 1.0 - gamma + (gamma * question.leaks[pair] if len(question.leaks) else 0.0)
            for entry in range(model.rows[pair], model.rows[pair + 1]):
                target, chance = model.targets[entry], gamma * model.chances[entry]
                if numbers[target] < 0:
                    worth = chance * question.values[target]
                    exits, reward, size = exits + chance, reward + worth, size + abs(worth)
                elif numbers[target] != own:
                    new.targets[place], new.chances[place] = numbers[target], chance
                    inside, place = inside + chance, place + np.uint64(1)
            leaving = exits + inside
            if leaving == 0.0:  # it can only stay, for ever
                if reward < 0.0 or (reward == 0.0 and not question.may_stay):
                    continue
                exits, reward, size = 1.0, math.inf if reward > 0.0 else 0.0, 0.0
            elif leaving != 1.0:
                if abs(reward) >= HUGE * leaving:
                    reward, size = math.copysign(HUGE, reward), HUGE * (size / abs(reward))
                else:
                    reward, size = reward / leaving, size / leaving
                exits /= leaving
                for copied in range(start, place):
                    new.chances[copied] /= leaving
            new.rewards[new_pair], copy.exits[new_pair] = reward, exits
            copy.sizes[new_pair], copy.originals[new_pair] = size, pair
            new_pair += np.uint64(1)
            new.rows[new_pair] = place
        new.pairs[own + 1] = new_pair


@kernel
def copy_choice(copy: Quotient, owners: Unsigned, choice: Unsigned, copied: Unsigned) -> None:
    """For each state, its first pair that was chosen in the original; or else its first of all."""
    pairs = copy.model.pairs
    for state in range(len(copied)):
        copied[state] = pairs[state]
        for pair in range(pairs[state], pairs[state + 1]):
            if choice[owners[copy.originals[pair]]] == copy.originals[pair]:
                copied[state] = pair
                break
