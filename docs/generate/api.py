"""The index of public names, from their signatures and docstrings."""

import functools
import inspect
import re
from typing import Any

from pages import fill, table

import fastpac as fp
import fastpac.sklearn

SECTIONS = {
    "Selection": "Evaluation select_best Selection Answer Shortlist Bargain Comparison Leaderboard "
    "EvaluationError ImportanceBetting estimate_evaluations Estimate",
    "scikit-learn": "sklearn",
    "Arms": "Arms BernoulliArms GaussianArms CategoricalArms TableArms read_scores Reading "
    "CallableArms",
    "Bandit algorithms": "Naive KnownGapsElimination SuccessiveElimination MedianElimination "
    "PairedBetting KLLUCB TrackAndStop TopTwo LilUCB SuccessiveRejects "
    "SequentialHalving BanditAlgorithm BanditResult Race Pull",
    "Experiments": "replicate Study BanditStudy LearningStudy sweep tabulate",
    "Models": "MDP read_mdp FactoredMDP Simulator models",
    "Planning": "solve solve_average evaluate evaluate_average Solution AverageSolution "
    "solve_reach solve_to_goal GoalSolution mixing_time state_mixing_time stationary_distribution "
    "best_mixing_policy",
    "Learners": "CertifiedLearner PhasedQ BanditPhasedQ E3 AverageE3 RMax MBIE QLearning "
    "DelayedQ Agent "
    "certify LearningResult OnlineResult LogResult Shortage Curve Certificate Learner",
    "Your own algorithm": "compiled OnlineLearner blocks",
    "Theory": "theory",
    "Plots": "plot",
    "Errors": "FastpacError InputError InputTypeError ConvergenceWarning InputWarning",
}
HOMES = {"evaluation": "Selection", "bandits": "Bandit algorithms", "learners": "Learners"}
"""A name that is not listed above joins the section of its subpackage."""
NOT_BUILT_BY_USERS = ("Race", "Pull", "Agent", "Arms", "Learner")
METHODS = {
    "Evaluation": " ".join(
        name for name in vars(fp.Evaluation) if name[0] != "_" and name != "reading"
    ),
    "Answer": "to_frame to_csv to_markdown to_html",
    "BanditAlgorithm": "run start begin choose search",
    "OnlineLearner": "begin act observe policy",
    "Race": "ask tell fail close",
    "Study": "to_frame curves",
    "MDP": "from_action_matrices from_pairs from_function from_gymnasium to_frame to_csv to_umb",
    "FactoredMDP": "to_mdp",
    "Simulator": "from_start factored",
    "CertifiedLearner": "run start",
    "Agent": "act observe",
}


def generate() -> None:
    fill("api.md", "api", text())


def text() -> str:
    sections = {title: names.split() for title, names in SECTIONS.items()}
    for name in sorted({*fp.__all__} - {"__version__", *" ".join(SECTIONS.values()).split()}):
        sections[HOMES[getattr(fp, name).__module__.split(".")[1]]].append(name)
    return "\n\n".join(
        f"## {title}\n\n" + table(["Name", "What it is"], map(_row, _expanded(names)))
        for title, names in sections.items()
    )


def _expanded(names: list[str]) -> list[str]:
    paths = []
    for name in names:
        if inspect.ismodule(member := getattr(fp, name)):
            paths += [f"{name}.{inner}" for inner in member.__all__]
        else:
            paths += [name, *(f"{name}.{method}" for method in METHODS.get(name, "").split())]
    return paths


def _row(path: str) -> list[str]:
    member = functools.reduce(getattr, path.split("."), fp)
    summary = " ".join((inspect.getdoc(member) or "").split("\n\n")[0].split())
    is_returned = inspect.isclass(member) and (
        hasattr(member, "to_dict") or issubclass(member, Exception) or path in NOT_BUILT_BY_USERS
    )
    call = path if is_returned else f"{path}({_arguments(member)})"
    return [f"`{call}`", re.sub(r"([|*])", r"\\\1", summary)]


def _arguments(member: Any) -> str:
    words: list[str] = []
    for each in inspect.signature(member).parameters.values():
        if each.kind == each.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        word = f"**{each.name}" if each.kind == each.VAR_KEYWORD else each.name
        if each.default is not each.empty:
            word += f"={getattr(each.default, '__name__', repr(each.default))}"
        if word != "self":
            words.append(word)
    return ", ".join(words)
