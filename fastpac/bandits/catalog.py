"""The bandit algorithms by the names that commands and study files use."""

from functools import partial
from typing import Any

from fastpac.bandits.adaptive import KLLUCB, PairedBetting, TrackAndStop
from fastpac.bandits.algorithm import BanditAlgorithm, require_algorithm
from fastpac.bandits.known_gaps import KnownGapsElimination
from fastpac.bandits.median import MedianElimination
from fastpac.bandits.naive import Naive
from fastpac.bandits.successive import SuccessiveElimination
from fastpac.core import makers
from fastpac.core.errors import InputError

ALGORITHMS: dict[str, makers.Maker] = {
    "naive": Naive,
    "known-gaps": KnownGapsElimination,
    "successive": SuccessiveElimination,
    "successive-doubling": partial(SuccessiveElimination, doubling=True),
    "successive-survivors": partial(SuccessiveElimination, stop_rule="survivors"),
    "median": MedianElimination,
    "paired-betting": PairedBetting,
    "kl-lucb": KLLUCB,
    "track-and-stop": TrackAndStop,
}
BY_REQUEST = ("paired-betting", "kl-lucb", "track-and-stop")
"""These pull one arm at a time and compile slowly, so the default comparison leaves them out."""


def factory(name: str, folder: str = ".") -> makers.Maker:
    return makers.find_algorithm(name, ALGORITHMS, folder)


def told(make: makers.Maker, means: Any) -> dict[str, Any]:
    """What the true means must supply: the gaps, to the one algorithm that is told them."""
    if make is not KnownGapsElimination:
        return {}
    if means is None:
        raise InputError("it needs the arms' means")
    return {"gaps": means.max() - means}


def build(name: str, means: Any, **offered: Any) -> BanditAlgorithm:
    """The named algorithm, with those of the offered settings that it takes."""
    make = factory(name)
    taken = {each: offered[each] for each in makers.Settings.of(make).names if each in offered}
    return require_algorithm(makers.build(name, make, taken | told(make, means)))
