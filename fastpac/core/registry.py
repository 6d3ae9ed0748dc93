"""The one registry of the names that commands and study files use.

Each algorithm, family of arms and model registers itself where it is defined. A user's own is
named `module:Class` instead.
"""

from collections.abc import Callable
from typing import TypeVar

from fastpac.core import checks
from fastpac.core.errors import InputError
from fastpac.core.makers import Maker, imported, is_import_path
from fastpac.core.names import key

AnyMaker = TypeVar("AnyMaker", bound=Maker)

BANDIT, LEARNER, ARMS, MODEL = "bandit", "learner", "arms", "model"

_MAKERS: dict[str, tuple[str, Maker]] = {}


def register(kind: str, name: str | None = None) -> Callable[[AnyMaker], AnyMaker]:
    """A decorator for a class or function. By default the name is its own."""

    def add(make: AnyMaker) -> AnyMaker:
        _MAKERS[name or make.__name__] = kind, make
        return make

    return add


def names(*kinds: str) -> list[str]:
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
