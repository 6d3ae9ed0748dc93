"""Random factored models, and their flat arrays worked out one transition at a time."""

import itertools
import math

import numpy as np

import fastpac as fp


def random_parts(seed, most_variables=4, most_size=4, sparse=None):
    """The arguments of a `FactoredMDP`. Parents come in any order, and actions may share rows."""
    rng = np.random.default_rng(seed)
    n_variables, n_actions = rng.integers(1, most_variables + 1), rng.integers(1, 5)
    variables = {f"v{k}": int(rng.integers(1, most_size + 1)) for k in range(n_variables)}
    sparse = rng.random() < 0.5 if sparse is None else sparse

    def some():
        return [str(name) for name in rng.permutation(list(variables))[: rng.integers(0, 4)]]

    parents, chances = {name: some() for name in variables}, {}
    for name, size in variables.items():
        weights = rng.random((n_actions, *(variables[each] for each in parents[name]), size)) ** 3
        if sparse:
            weights *= (rng.random(weights.shape) < 0.5) | (weights == weights.max(-1)[..., None])
        weights[rng.random(n_actions) < 0.6] = weights[0]
        chances[name] = weights / weights.sum(axis=-1, keepdims=True)
    terms = [some() for _ in range(3)]
    rewards = [(own, rng.normal(size=(n_actions, *map(variables.get, own)))) for own in terms]
    start = {name: int(rng.integers(size)) for name, size in variables.items()}
    actions = [f"do {k}" for k in range(n_actions)]
    told = {"variables": variables, "actions": actions, "parents": parents, "rewards": rewards}
    return told | {"chances": chances, "start": start}


def flat_arrays(parts):
    variables, n_actions = parts["variables"], len(parts["actions"])
    states = [
        dict(zip(variables, values, strict=True))
        for values in itertools.product(*map(range, variables.values()))
    ]
    transitions = np.empty((len(states), n_actions, len(states)))
    rewards = np.empty((len(states), n_actions))
    for (place, state), action in itertools.product(enumerate(states), range(n_actions)):
        rows = {
            name: parts["chances"][name][action, *map(state.get, parts["parents"][name])]
            for name in variables
        }
        transitions[place, action] = [
            math.prod(rows[name][value] for name, value in after.items()) for after in states
        ]
        rewards[place, action] = sum(
            np.asarray(table)[action, *map(state.get, own)] for own, table in parts["rewards"]
        )
    return transitions, rewards


def simulator_of(parts, sample=None, **changes):
    def draw(state, action, rng):
        values, action = dict(zip(parts["variables"], state, strict=True)), positions[action]
        rows = (
            array[action, *map(values.get, parts["parents"][name])]
            for name, array in parts["chances"].items()
        )
        return [min(np.searchsorted(row.cumsum(), rng.random()), len(row) - 1) for row in rows]

    positions = {action: place for place, action in enumerate(parts["actions"])}
    told = {name: value for name, value in parts.items() if name != "chances"}
    return fp.Simulator.factored(sample or draw, **(told | changes))
