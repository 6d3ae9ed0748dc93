"""Gymnasium's interface, and the transition tables of its toy-text environments."""

from typing import Any

import numpy as np

from fastpac.core import checks
from fastpac.core.errors import InputError, InputTypeError
from fastpac.mdps.transitions import Transitions

_OLD_GYM = "as in the old Gym; port it to Gymnasium, or wrap it in shimmy's GymV21CompatibilityV0"
_BYSTANDERS = (
    *("Wrapper", "TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics"),
    *("RenderCollection", "RecordVideo", "HumanRendering"),
)
"""The wrappers that only watch, or cut an episode short."""


def make(name: str, /, **options: Any) -> Any:
    try:
        import gymnasium
    except ImportError:
        raise InputError("this needs Gymnasium: install fastpac with its gym extra") from None
    try:
        return gymnasium.make(name, **options)
    except (gymnasium.error.Error, ImportError, TypeError, KeyError) as error:
        raise InputError(f"Gymnasium cannot make {name!r}: {error}") from None


def reset(env: Any, **options: Any) -> Any:
    """The first observation of an episode."""
    try:
        outcome = env.reset(**options)
    except TypeError as error:
        if "keyword argument 'seed'" not in str(error):
            raise
        raise InputError(f"the environment's reset takes no seed, {_OLD_GYM}") from None
    if not (isinstance(outcome, tuple | list) and len(outcome) == 2):
        raise InputError(
            f"the environment's reset returned {checks.brief(outcome)}, not (observation, info), "
            + _OLD_GYM
        )
    return outcome[0]


def bad_step(outcome: Any) -> InputError:
    is_old = isinstance(outcome, tuple | list) and len(outcome) == 4
    return InputError(
        "the environment's step must return five values (observation, reward, terminated, "
        "truncated, info), but returned "
        + (f"four, {_OLD_GYM}" if is_old else checks.brief(outcome))
    )


def has_table(env: Any) -> bool:
    return hasattr(getattr(env, "unwrapped", env), "P")


def overrides(env: Any) -> list[str]:
    """The wrappers, options and subclasses that may make an environment differ from its table."""
    found, core = [], getattr(env, "unwrapped", env)
    while env is not core and hasattr(env, "env"):
        owners = {_definer(env, method) for method in ("step", "reset")}
        if not all(_is_gymnasiums(owner) and owner.__name__ in _BYSTANDERS for owner in owners):
            found.append(f"the wrapper {type(env).__name__}")
        env = env.env
    if getattr(core, "fickle_passenger", False):
        found.append("the option fickle_passenger")
    is_toy = any(kind.__module__.startswith("gymnasium.envs.") for kind in type(core).__mro__)
    if is_toy and not _is_gymnasiums(_definer(core, "step")):
        found.append(f"the step method of {type(core).__name__}")
    return found


def _definer(env: Any, method: str) -> type:
    """The class whose method the environment uses; `object` if the instance has its own."""
    owners = (kind for kind in type(env).__mro__ if method in vars(kind))
    return object if method in vars(env) else next(owners, object)


def _is_gymnasiums(kind: type) -> bool:
    return kind.__module__.startswith("gymnasium.")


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
