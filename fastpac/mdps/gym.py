"""The transition tables of Gymnasium's toy-text environments."""

from typing import Any

import numpy as np

from fastpac.core import checks
from fastpac.core.errors import InputError, InputTypeError
from fastpac.mdps.transitions import Transitions


def make(name: str, /, **options: Any) -> Any:
    try:
        import gymnasium
    except ImportError:
        raise InputError("this needs Gymnasium: install fastpac with its gym extra") from None
    try:
        return gymnasium.make(name, **options)
    except (gymnasium.error.Error, ImportError, TypeError, KeyError) as error:
        raise InputError(f"Gymnasium cannot make {name!r}: {error}") from None


def has_table(env: Any) -> bool:
    return hasattr(getattr(env, "unwrapped", env), "P")


def conversion_hint(problem: object) -> str:
    return "; convert it with MDP.from_gymnasium" if hasattr(problem, "unwrapped") else ""


def read_table(env: Any) -> tuple[Transitions, Any]:
    """The transitions in `env.unwrapped.P`, and the start distribution if it has one."""
    core: Any = getattr(env, "unwrapped", env)
    if not has_table(env):
        raise InputTypeError(
            f"{checks.brief(core)} has no transition table P, as FrozenLake and Taxi have"
        )
    if getattr(core, "fickle_passenger", False):
        raise InputError("Taxi's table P does not describe a fickle passenger")
    try:
        n_states, n_actions = int(core.observation_space.n), int(core.action_space.n)
        listed = [
            (state, action, successor, chance, reward, ended)
            for state, by_action in _entries(core.P)
            for action, outcomes in _entries(by_action)
            for chance, successor, reward, ended in outcomes
        ]
        table = np.array(listed, float).reshape(-1, 6).T
    except (AttributeError, TypeError, ValueError) as error:
        raise InputTypeError(
            "the environment needs Discrete spaces, and P[state][action] must list "
            f"(probability, next_state, reward, terminated): {error}"
        ) from None
    if not (np.isin(table[0], range(n_states)).all() and np.isin(table[1], range(n_actions)).all()):
        raise InputError("P has a state or action outside the environment's spaces, counted from 0")
    if not (abs(table[2]) < 2**62).all() or (table[2] % 1).any():
        raise InputError("P has a successor that is not a whole number")
    origins, moves, successors = table[:3].astype(np.int64)
    transitions = Transitions.from_list(
        range(n_states),
        range(n_actions),
        origins,
        moves,
        successors,
        table[3],
        table[4],
        table[5] != 0,
    )
    return transitions.canonical(), getattr(core, "initial_state_distrib", None)


def _entries(container: Any) -> Any:
    return container.items() if hasattr(container, "items") else enumerate(container)
