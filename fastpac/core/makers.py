"""Classes and functions that commands and study files name, and the settings that they take."""

import importlib
import inspect
import operator
import os
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from fastpac.core import checks
from fastpac.core.errors import InputError

Maker = Callable[..., Any]


def is_import_path(name: str) -> bool:
    return re.fullmatch(r"(?!gym:)[^\W\d][\w.]*:[^\W\d][\w.]*", name) is not None


def imported(path: str, folder: str = ".") -> Any:
    """What `module:name` refers to. A module that is not installed is sought in `folder`."""
    module, _, name = path.partition(":")
    if (folder := os.path.abspath(folder)) not in sys.path:
        sys.path.append(folder)
    importlib.invalidate_caches()
    try:
        loaded = importlib.import_module(module)
        beside, source = os.path.join(folder, f"{module}.py"), getattr(loaded, "__file__", None)
        if os.path.isfile(beside) and not (source and os.path.samefile(beside, source)):
            raise ImportError(f"the name {module} is taken by {source or 'Python'}; rename yours")
        return operator.attrgetter(name)(loaded)
    except Exception as error:
        raise InputError(f"cannot import {path}: {type(error).__name__}: {error}") from error


@dataclass(frozen=True)
class Keywords:
    """The keywords of a maker. If `open_ended`, it takes any others too."""

    names: tuple[str, ...]
    defaults: dict[str, Any]
    open_ended: bool = False

    @classmethod
    def of(cls, make: Maker) -> "Keywords":
        try:
            parameters = inspect.signature(make).parameters.values()
        except (TypeError, ValueError):
            raise InputError(f"{checks.brief(make)} is not a Python class or function") from None
        bound = getattr(make, "keywords", ())
        named = [
            each
            for each in parameters
            if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
            and each.name not in bound
        ]
        return cls(
            tuple(each.name for each in named),
            {each.name: each.default for each in named if each.default is not each.empty},
            any(each.kind == each.VAR_KEYWORD for each in parameters),
        )

    def check(self, name: str, given: Mapping[str, Any]) -> None:
        if not self.open_ended and (extra := [each for each in given if each not in self.names]):
            raise InputError(
                f"{name} takes no {extra[0]}; it takes {', '.join(self.names) or 'nothing'}"
            )
        if missing := [
            each for each in self.names if each not in given and each not in self.defaults
        ]:
            raise InputError(f"{name} needs {missing[0]}")


def build(name: str, make: Maker, settings: Mapping[str, Any]) -> Any:
    Keywords.of(make).check(name, settings)
    return make(**settings)
