"""Find a near-best option or policy, and prove how sure you are."""

from fastpac import theory
from fastpac.bandits.algorithm import BanditAlgorithm
from fastpac.bandits.arms import BernoulliArms, GaussianArms
from fastpac.bandits.callable_arms import CallableArms
from fastpac.bandits.finite_arms import CategoricalArms, TableArms
from fastpac.bandits.known_gaps import KnownGapsElimination
from fastpac.bandits.median import MedianElimination
from fastpac.bandits.naive import Naive
from fastpac.bandits.race import Pull, Race
from fastpac.bandits.result import BanditResult
from fastpac.bandits.scores import read_scores
from fastpac.bandits.successive import SuccessiveElimination
from fastpac.core.errors import FastpacError
from fastpac.experiments.replicate import replicate
from fastpac.experiments.study import Study
from fastpac.version import __version__

__all__ = [
    "BanditAlgorithm",
    "BanditResult",
    "BernoulliArms",
    "CallableArms",
    "CategoricalArms",
    "FastpacError",
    "GaussianArms",
    "KnownGapsElimination",
    "MedianElimination",
    "Naive",
    "Pull",
    "Race",
    "Study",
    "SuccessiveElimination",
    "TableArms",
    "__version__",
    "read_scores",
    "replicate",
    "theory",
]
