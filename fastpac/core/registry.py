"""The one registry of the names that commands and study files use.

Each algorithm, family of arms and model registers itself where it is defined. A user's own is
named `module:Class` instead. Either is a maker: a class or function, called with settings.
"""

import functools
import importlib
import inspect
import operator
import os
import pkgutil
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from fastpac.core import checks
from fastpac.core.errors import InputError
from fastpac.core.names import key

Maker = Callable[..., Any]
AnyMaker = TypeVar("AnyMaker", bound=Maker)

BANDIT, LEARNER, ARMS, MODEL = "bandit", "learner", "arms", "model"

_HOMES = {BANDIT: "bandits", LEARNER: "learners", ARMS: "bandits.arms", MODEL: "models"}
_MAKERS: dict[str, tuple[str, Maker]] = {}


@functools.cache
def import_all(home: str) -> None:
    """A module of fastpac, or those of a package, so that what they define is known by name."""
    package = importlib.import_module(f"fastpac.{home}")
    for module in pkgutil.iter_modules(getattr(package, "__path__", [])):
        importlib.import_module(f"{package.__name__}.{module.name}")


def register(kind: str, name: str | None = None) -> Callable[[AnyMaker], AnyMaker]:
    """A decorator for a class or function. By default the name is its own."""

    def add(make: AnyMaker) -> AnyMaker:
        _MAKERS[name or make.__name__] = kind, make
        return make

    return add


def names(*kinds: str) -> list[str]:
    for kind in kinds:
        import_all(_HOMES[kind])
    return [name for kind in kinds for name in sorted(_MAKERS) if _MAKERS[name][0] == kind]


def name_of(make: Maker) -> str:
    """Its short name if it has one, and otherwise its Python one."""
    shorts = (short for short, (_, known) in _MAKERS.items() if known is make)
    return next(shorts, make.__name__)


def lookup(name: str, *kinds: str) -> Maker | None:
    """By its short name or its Python one, whatever the case and punctuation."""
    for short in names(*kinds):
        make = _MAKERS[short][1]
        if key(name) in (key(short), key(getattr(make, "__name__", short))):
            return make
    return None


def find_algorithm(name: str, *kinds: str, folder: str = ".") -> Maker:
    make = imported(name, folder) if is_import_path(name) else lookup(name, *kinds)
    if make is None:
        raise InputError(
            f"unknown algorithm {checks.brief(name)}; choose from {', '.join(names(*kinds))}, "
            "or give your own as module:Class"
        )
    return make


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
    defaults: dict[str, object]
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

    def check(self, name: str, given: Mapping[str, object]) -> None:
        if not self.open_ended and (extra := [each for each in given if each not in self.names]):
            raise InputError(
                f"{name} takes no {extra[0]}; it takes {', '.join(self.names) or 'nothing'}"
            )
        if missing := [
            each for each in self.names if each not in given and each not in self.defaults
        ]:
            raise InputError(f"{name} needs {missing[0]}")


def build(name: str, make: Maker, settings: Mapping[str, object]) -> Any:
    Keywords.of(make).check(name, settings)
    return make(**settings)
