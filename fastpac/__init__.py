"""Find a near-best option or policy, and prove how sure you are."""

from fastpac import models, plot, theory
from fastpac.bandits.adaptive import KLLUCB, PairedBetting, TrackAndStop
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
from fastpac.core.errors import ConvergenceWarning, FastpacError, InputWarning
from fastpac.experiments.replicate import replicate
from fastpac.experiments.study import Study
from fastpac.learning.certificate import Certificate
from fastpac.learning.phased_q import BanditPhasedQ, PhasedQ
from fastpac.learning.result import LearningResult
from fastpac.learning.simulator import Simulator
from fastpac.mdps.mdp import MDP, read_mdp
from fastpac.online.agent import Agent
from fastpac.online.average import AverageE3
from fastpac.online.certified import CertifiedLearner
from fastpac.online.e3 import E3
from fastpac.online.optimists import MBIE, RMax
from fastpac.online.result import OnlineResult
from fastpac.planning.goal import solve_to_goal
from fastpac.planning.mixing import (
    best_mixing_policy,
    mixing_time,
    state_mixing_time,
    stationary_distribution,
)
from fastpac.planning.solution import AverageSolution, GoalSolution, Solution
from fastpac.planning.solve import evaluate, evaluate_average, solve, solve_average
from fastpac.selection.select import EvaluationError, Selection, select_best
from fastpac.sweeps.sweep import sweep
from fastpac.version import __version__

__all__ = [
    "E3",
    "KLLUCB",
    "MBIE",
    "MDP",
    "Agent",
    "AverageE3",
    "AverageSolution",
    "BanditAlgorithm",
    "BanditPhasedQ",
    "BanditResult",
    "BernoulliArms",
    "CallableArms",
    "CategoricalArms",
    "Certificate",
    "CertifiedLearner",
    "ConvergenceWarning",
    "EvaluationError",
    "FastpacError",
    "GaussianArms",
    "GoalSolution",
    "InputWarning",
    "KnownGapsElimination",
    "LearningResult",
    "MedianElimination",
    "Naive",
    "OnlineResult",
    "PairedBetting",
    "PhasedQ",
    "Pull",
    "RMax",
    "Race",
    "Selection",
    "Simulator",
    "Solution",
    "Study",
    "SuccessiveElimination",
    "TableArms",
    "TrackAndStop",
    "__version__",
    "best_mixing_policy",
    "evaluate",
    "evaluate_average",
    "mixing_time",
    "models",
    "plot",
    "read_mdp",
    "read_scores",
    "replicate",
    "select_best",
    "solve",
    "solve_average",
    "solve_to_goal",
    "state_mixing_time",
    "stationary_distribution",
    "sweep",
    "theory",
]


def __dir__() -> list[str]:
    return __all__
