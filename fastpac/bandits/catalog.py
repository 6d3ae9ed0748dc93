"""The bandit algorithms by the names that commands use."""

import dataclasses
import functools
from typing import Any

from fastpac.bandits.adaptive import KLLUCB, PairedBetting, TrackAndStop
from fastpac.bandits.algorithm import BanditAlgorithm
from fastpac.bandits.known_gaps import KnownGapsElimination
from fastpac.bandits.median import MedianElimination
from fastpac.bandits.naive import Naive
from fastpac.bandits.successive import SuccessiveElimination
from fastpac.core.errors import InputError

ALGORITHMS: dict[str, tuple[type[BanditAlgorithm], dict[str, Any]]] = {
    "naive": (Naive, {}),
    "known-gaps": (KnownGapsElimination, {}),
    "successive": (SuccessiveElimination, {}),
    "successive-doubling": (SuccessiveElimination, {"doubling": True}),
    "successive-survivors": (SuccessiveElimination, {"stop_rule": "survivors"}),
    "median": (MedianElimination, {}),
    "paired-betting": (PairedBetting, {}),
    "kl-lucb": (KLLUCB, {}),
    "track-and-stop": (TrackAndStop, {}),
}
BY_REQUEST = ("paired-betting", "kl-lucb", "track-and-stop")
"""These pull one arm at a time and compile slowly, so the default comparison leaves them out."""


def factory(name: str) -> "functools.partial[BanditAlgorithm]":
    if name not in ALGORITHMS:
        raise InputError(f"unknown algorithm {name!r}; choose from {', '.join(ALGORITHMS)}")
    return functools.partial(ALGORITHMS[name][0], **ALGORITHMS[name][1])


def build(name: str, means: Any, **offered: Any) -> BanditAlgorithm:
    """The named algorithm, with those of the offered settings that it takes.

    The true `means`, if any, supply the gaps of the one algorithm that is told them.
    """
    make, kind = factory(name), ALGORITHMS[name][0]
    if kind is KnownGapsElimination:
        if means is None:
            raise InputError("it needs the arms' means")
        offered["gaps"] = means.max() - means
    taken = {field.name for field in dataclasses.fields(kind) if field.init}
    return make(**{name: value for name, value in offered.items() if name in taken})
