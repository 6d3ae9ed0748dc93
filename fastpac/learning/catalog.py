"""The learners by the names that commands use."""

import dataclasses
from typing import Any

from fastpac.bandits import catalog as bandits
from fastpac.core.errors import InputError
from fastpac.learning.certified import CertifiedLearner
from fastpac.learning.learner import Learner
from fastpac.learning.phased_q import BanditPhasedQ, PhasedQ

LEARNERS: dict[str, type[Learner]] = {
    "certified": CertifiedLearner,
    "phased-q": PhasedQ,
    "bandit-phased-q": BanditPhasedQ,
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
