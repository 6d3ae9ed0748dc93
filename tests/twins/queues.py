"""Queues with controlled service, uniformised so that one thing happens in a step."""

import numpy as np
from scipy import sparse

import fastpac as fp


def from_moves(moves, rewards):
    """`moves` has, for each action, (targets, chance) for each event. Otherwise nothing changes."""
    size, matrices = len(rewards[0]), []
    for events in moves:
        events = [*events, (np.arange(size), max(0, 1 - sum(chance for _, chance in events)))]
        chances = np.repeat([chance for _, chance in events], size)
        places = np.tile(np.arange(size), len(events)), np.concatenate([to for to, _ in events])
        matrices.append(sparse.csr_array((chances, places), shape=(size, size)))
    return fp.MDP.from_action_matrices(matrices, np.transpose(rewards))


def birth_death(size, rates, rewards):
    """An action for each (arrival, service) pair. `rewards` is a function of length and action."""
    length = np.arange(size)
    longer, shorter = np.minimum(length + 1, size - 1), np.maximum(length - 1, 0)
    moves = [[(longer, arrival), (shorter, service)] for arrival, service in rates]
    return from_moves(moves, [rewards(length, action) for action in range(len(rates))])


def tandem(room, arrival, services):
    state = np.arange(room * room)
    first, second = np.divmod(state, room)
    arrived = np.where(first < room - 1, state + room, state)
    passed = np.where((first > 0) & (second < room - 1), state - room + 1, state)
    left = np.where(second > 0, state - 1, state)
    moves = [[(arrived, arrival), (passed, rate), (left, rate)] for rate in services]
    return from_moves(moves, [-first - 2.0 * second - 5 * k for k in range(len(services))])
