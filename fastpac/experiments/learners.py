"""The learners by the names that commands use."""

import dataclasses
from typing import Any

from fastpac.bandits import catalog as bandits
from fastpac.core.errors import InputError
from fastpac.learning.learner import Learner
from fastpac.learning.phased_q import BanditPhasedQ, PhasedQ
from fastpac.mdps import catalog as models
from fastpac.mdps.mdp import MDP
from fastpac.online.average import AverageE3
from fastpac.online.certified import CertifiedLearner
from fastpac.online.e3 import E3
from fastpac.online.learner import OnlineLearner
from fastpac.online.optimists import MBIE, RMax

LEARNERS: dict[str, type[Learner]] = {
    "certified": CertifiedLearner,
    "phased-q": PhasedQ,
    "bandit-phased-q": BanditPhasedQ,
    "e3": E3,
    "average-e3": AverageE3,
    "r-max": RMax,
    "mbie": MBIE,
}


def build(name: str, **settings: Any) -> Learner:
    """The named learner. A `bandit` may be given by name too."""
    if name not in LEARNERS:
        raise InputError(f"unknown algorithm {name!r}; choose from {', '.join(LEARNERS)}")
    fields = [field for field in dataclasses.fields(LEARNERS[name]) if field.init]
    if extra := settings.keys() - {field.name for field in fields}:
        raise InputError(f"{name} takes no {min(extra)}")
    if missing := [
        f.name for f in fields if f.default is dataclasses.MISSING and f.name not in settings
    ]:
        raise InputError(f"{name} needs {missing[0]}")
    if isinstance(settings.get("bandit"), str):
        settings["bandit"] = bandits.factory(settings["bandit"])
    return LEARNERS[name](**settings)


def problem_for(learner: Learner, spec: str) -> Any:
    """What a model's name means to this learner: along a trajectory, the real environment."""
    env = models.environment(spec)
    if env is None:
        return models.load(spec)
    has_table = hasattr(env.unwrapped, "P")
    return (
        env
        if getattr(learner, "online", isinstance(learner, OnlineLearner)) or not has_table
        else MDP.from_gymnasium(env)
    )
