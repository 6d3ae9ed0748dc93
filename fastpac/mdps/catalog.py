"""Models by the names that commands use."""

import ast
import inspect
import os
from typing import Any

from fastpac import models
from fastpac.core.errors import InputError
from fastpac.core.tables import key
from fastpac.mdps import gym
from fastpac.mdps.mdp import MDP, read_mdp


def load(spec: str) -> MDP:
    """A file, `NAME`, `NAME:option=value,...` or `gym:ID:option=value,...`."""
    if os.path.isfile(os.path.expanduser(spec)):
        return read_mdp(spec)
    if (env := environment(spec)) is not None:
        return MDP.from_gymnasium(env)
    name, _, settings = spec.partition(":")
    builders = {key(builder): getattr(models, builder) for builder in models.__all__}
    if key(name) not in builders:
        raise InputError(f"{spec!r} is not a file, gym:ID, or one of {', '.join(models.__all__)}")
    builder, options = builders[key(name)], _options(settings)
    known = inspect.signature(builder).parameters
    if unknown := [option for option in options if option not in known]:
        raise InputError(
            f"{name} has no option {unknown[0]!r}; it takes {', '.join(known) or 'none'}"
        )
    return builder(**options)


def environment(spec: str) -> Any:
    """The Gymnasium environment that a spec names, or None if it names something else."""
    if not spec.startswith("gym:"):
        return None
    name, _, settings = spec.removeprefix("gym:").partition(":")
    return gym.make(name, **_options(settings))


def _options(settings: str) -> dict[str, Any]:
    options = {}
    for setting in filter(None, settings.split(",")):
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not equals:
            raise InputError(f"write a model's options as name=value, not {setting!r}")
        try:
            value = ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
        except (ValueError, SyntaxError):
            value = text
        options[name.replace("-", "_")] = value
    return options
