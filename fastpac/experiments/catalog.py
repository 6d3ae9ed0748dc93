"""The learners by the names that commands and study files use."""

from typing import Any

from fastpac.bandits import catalog as bandits
from fastpac.core import makers
from fastpac.core.errors import InputError
from fastpac.learning.learner import Learner
from fastpac.learning.phased_q import BanditPhasedQ, PhasedQ
from fastpac.mdps.gym import has_table, overrides
from fastpac.online.average import AverageE3
from fastpac.online.certified import CertifiedLearner
from fastpac.online.e3 import E3
from fastpac.online.learner import OnlineLearner
from fastpac.online.optimists import MBIE, RMax

LEARNERS: dict[str, makers.Maker] = {
    "certified": CertifiedLearner,
    "phased-q": PhasedQ,
    "bandit-phased-q": BanditPhasedQ,
    "e3": E3,
    "average-e3": AverageE3,
    "r-max": RMax,
    "mbie": MBIE,
}


def with_bandit(settings: dict[str, Any], folder: str = ".") -> dict[str, Any]:
    """The settings, with the algorithm in place of a `bandit` that is given by name."""
    if not isinstance(settings.get("bandit"), str):
        return settings
    return settings | {"bandit": bandits.factory(settings["bandit"], folder)}


def build(name: str, **settings: Any) -> Learner:
    learner = makers.build(name, makers.find_algorithm(name, LEARNERS), with_bandit(settings))
    if not isinstance(learner, Learner):
        raise InputError(f"{name} is not a learner; a bandit algorithm goes in bandit-phased-q")
    return learner


def needs_the_table(learner: Any, problem: Any) -> bool:
    """A learner that samples anywhere gets an environment's table instead of the environment."""
    online = getattr(learner, "online", isinstance(learner, OnlineLearner))
    if online or not has_table(problem):
        return False
    if changes := overrides(problem):
        raise InputError(
            f"this learner samples from the table P, which leaves out {' and '.join(changes)}; "
            "use an online learner"
        )
    return True
