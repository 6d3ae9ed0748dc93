"""Find a near-best option or policy, and prove how sure you are."""

from fastpac import models, plot, theory
from fastpac.bandits.algorithm import BanditAlgorithm
from fastpac.bandits.arms.base import Arms
from fastpac.bandits.arms.called import CallableArms
from fastpac.bandits.arms.finite import CategoricalArms, TableArms, read_scores
from fastpac.bandits.arms.parametric import BernoulliArms, GaussianArms
from fastpac.bandits.kl_lucb import KLLUCB
from fastpac.bandits.known_gaps import KnownGapsElimination
from fastpac.bandits.lil_ucb import LilUCB
from fastpac.bandits.median import MedianElimination
from fastpac.bandits.naive import Naive
from fastpac.bandits.paired_betting import PairedBetting
from fastpac.bandits.result import BanditResult
from fastpac.bandits.sequential_halving import SequentialHalving
from fastpac.bandits.successive import SuccessiveElimination
from fastpac.bandits.successive_rejects import SuccessiveRejects
from fastpac.bandits.top_two import TopTwo
from fastpac.bandits.track_and_stop import TrackAndStop
from fastpac.core.errors import (
    ConvergenceWarning,
    FastpacError,
    InputError,
    InputTypeError,
    InputWarning,
)
from fastpac.core.user_methods import compiled
from fastpac.evaluation.answer import Answer
from fastpac.evaluation.estimate import Estimate, estimate_evaluations
from fastpac.evaluation.evaluation import Evaluation, select_best
from fastpac.evaluation.loop import EvaluationError
from fastpac.evaluation.questions.best import Selection
from fastpac.evaluation.questions.cheapest import Bargain
from fastpac.evaluation.questions.compare import Comparison
from fastpac.evaluation.questions.leaderboard import Leaderboard
from fastpac.evaluation.questions.top import Shortlist
from fastpac.evaluation.race import Race
from fastpac.evaluation.rules.importance import ImportanceBetting
from fastpac.evaluation.rules.rule import Pull
from fastpac.experiments.replicate import replicate
from fastpac.experiments.study import BanditStudy, LearningStudy, Study
from fastpac.experiments.sweeps.sweep import sweep
from fastpac.experiments.sweeps.tabulate import tabulate
from fastpac.io.scores.read import Reading
from fastpac.learners.average_e3 import AverageE3
from fastpac.learners.certificates.logs import LogResult, Shortage, certify
from fastpac.learners.certified import CertifiedLearner
from fastpac.learners.delayed_q import DelayedQ
from fastpac.learners.e3 import E3
from fastpac.learners.learner import Learner
from fastpac.learners.mbie import MBIE
from fastpac.learners.online import OnlineLearner
from fastpac.learners.phased_q import BanditPhasedQ, PhasedQ
from fastpac.learners.problems.simulator import Simulator
from fastpac.learners.q_learning import QLearning
from fastpac.learners.r_max import RMax
from fastpac.learners.results import Certificate, Curve, LearningResult, OnlineResult
from fastpac.learners.running.rollout import Agent
from fastpac.mdps.mdp import MDP, read_mdp
from fastpac.planning.goal import solve_reach, solve_to_goal
from fastpac.planning.mixing import (
    best_mixing_policy,
    mixing_time,
    state_mixing_time,
    stationary_distribution,
)
from fastpac.planning.solution import AverageSolution, GoalSolution, Solution
from fastpac.planning.solve import evaluate, evaluate_average, solve, solve_average
from fastpac.version import __version__

__all__ = [
    "E3",
    "KLLUCB",
    "MBIE",
    "MDP",
    "Agent",
    "Answer",
    "Arms",
    "AverageE3",
    "AverageSolution",
    "BanditAlgorithm",
    "BanditPhasedQ",
    "BanditResult",
    "BanditStudy",
    "Bargain",
    "BernoulliArms",
    "CallableArms",
    "CategoricalArms",
    "Certificate",
    "CertifiedLearner",
    "Comparison",
    "ConvergenceWarning",
    "Curve",
    "DelayedQ",
    "Estimate",
    "Evaluation",
    "EvaluationError",
    "FastpacError",
    "GaussianArms",
    "GoalSolution",
    "ImportanceBetting",
    "InputError",
    "InputTypeError",
    "InputWarning",
    "KnownGapsElimination",
    "Leaderboard",
    "Learner",
    "LearningResult",
    "LearningStudy",
    "LilUCB",
    "LogResult",
    "MedianElimination",
    "Naive",
    "OnlineLearner",
    "OnlineResult",
    "PairedBetting",
    "PhasedQ",
    "Pull",
    "QLearning",
    "RMax",
    "Race",
    "Reading",
    "Selection",
    "SequentialHalving",
    "Shortage",
    "Shortlist",
    "Simulator",
    "Solution",
    "Study",
    "SuccessiveElimination",
    "SuccessiveRejects",
    "TableArms",
    "TopTwo",
    "TrackAndStop",
    "__version__",
    "best_mixing_policy",
    "certify",
    "compiled",
    "estimate_evaluations",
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
    "solve_reach",
    "solve_to_goal",
    "state_mixing_time",
    "stationary_distribution",
    "sweep",
    "tabulate",
    "theory",
]


def __dir__() -> list[str]:
    return __all__
