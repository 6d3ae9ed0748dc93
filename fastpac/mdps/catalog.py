"""Models by the names that commands and study files use."""

import ast
import os
from functools import partial
from typing import Any

from fastpac import models
from fastpac.core import checks, makers
from fastpac.core.errors import InputError
from fastpac.mdps import gym
from fastpac.mdps.mdp import MDP, read_mdp

MODELS: dict[str, makers.Maker] = {name: getattr(models, name) for name in models.__all__}


def find(
    spec: str, known: dict[str, makers.Maker] = MODELS, folder: str = "."
) -> tuple[makers.Maker, dict[str, Any]]:
    """The maker and options of a file, `NAME:option=value,...`, `gym:ID:...` or `module:name`."""
    if spec == "-":
        return partial(read_mdp, spec), {}
    path = os.path.join(folder, os.path.expanduser(spec))
    if os.path.exists(path) and not os.path.isdir(path):
        return partial(read_mdp, os.path.normpath(path)), {}
    if spec.startswith("gym:"):
        name, _, options = spec.removeprefix("gym:").partition(":")
        return partial(gym.make, name), _options(options)
    name, _, options = spec.partition(":")
    if (make := makers.lookup(name, known)) is not None:
        return make, _options(options)
    if makers.is_import_path(spec):
        found = makers.imported(spec, folder)
        return (found if callable(found) else lambda: found), {}
    raise InputError(
        f"{checks.brief(spec)} is not a file, gym:ID, module:function, or one of {', '.join(known)}"
    )


def problem(spec: str, encoding: str | None = None) -> Any:
    """An MDP, or else the environment or simulator that the spec names."""
    make, options = find(spec)
    options |= {} if encoding is None else {"encoding": encoding}
    return makers.build(spec.partition(":")[0], make, options)


def load(spec: str, encoding: str | None = None) -> MDP:
    found = problem(spec, encoding)
    return found if isinstance(found, MDP) else MDP.from_gymnasium(found)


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
