"""The evaluations that the adaptive algorithms need on standard problems."""

import contextlib
import io
import runpy
from typing import Any

import numpy as np
from pages import DOCS, fill, table
from scipy.optimize import brentq
from scipy.special import expit

import fastpac as fp

PROBLEMS = {
    "mu1: .5, .45, .43, .4": ([0.5, 0.45, 0.43, 0.4], 0),
    "mu2: .3, .21, .2, .19, .18": ([0.3, 0.21, 0.2, 0.19, 0.18], 0),
    "lin50: 50 from .6 to .8": (np.linspace(0.6, 0.8, 50), 0.02),
    "conv20: 20 from .02 to .05": (np.linspace(0.02, 0.05, 20), 0.005),
}
UNTUNED = {
    "2 at .9 and .85": ([0.9, 0.85], 0),
    "10, with one at .5 and the rest at .4": ([0.5] + [0.4] * 9, 0),
    "8 from .2 to .9": (np.linspace(0.2, 0.9, 8), 0),
    "6 that tie at .5": ([0.5] * 6, 0.05),
    "30 drawn from .05 to .95": (np.random.default_rng(0).uniform(0.05, 0.95, 30), 0.01),
}
RUNS = {
    fp.PairedBetting: 400,
    fp.TrackAndStop: 40,
    fp.TopTwo: 40,
    fp.KLLUCB: 40,
    fp.SuccessiveElimination: 400,
}
TABLES = 100
QUESTIONS: dict[str, Any] = {
    "`top(5)`": lambda job, seed: job.top(5, 0.02, seed=seed),
    "`above(0.7)`": lambda job, seed: job.above(0.7, 0.02, seed=seed),
    "`cheapest`, where better costs more": lambda job, seed: job.cheapest(0.02, seed=seed),
    "`leaderboard`, at ε = .05": lambda job, seed: job.leaderboard(0.05, seed=seed),
}
WAYS: dict[str, dict[str, Any]] = {
    "The default, `ImportanceBetting`": {},
    "That, in batches of 32": {"batch_size": 32},
    "`PairedBetting`": {"algorithm": fp.PairedBetting},
}


def make_table(seed: int) -> Any:
    """60 models of accuracies .3 to .8, on 400 items of varying difficulty."""
    rng = np.random.default_rng(seed)
    difficulty = rng.normal(0, 2, 400)
    skills = [
        brentq(lambda x, a=a: expit(x - difficulty).mean() - a, -9, 9)
        for a in np.linspace(0.3, 0.8, 60)
    ]
    return rng.random((60, 400)) < expit(np.array(skills)[:, None] - difficulty)


def share_of_a_table(seed: int, **options: Any) -> float:
    scores = make_table(seed)
    result = fp.select_best(
        60, lambda *cells: scores[cells], items=400, epsilon=0.02, seed=seed, **options
    )
    return result.evaluations / scores.size


def show_counts(place: str, problems: dict[str, Any]) -> None:
    rows = []
    for name, (means, epsilon) in problems.items():
        arms = fp.BernoulliArms(means)
        studies = [
            fp.replicate(kind(epsilon=epsilon), arms, runs, seed=1) for kind, runs in RUNS.items()
        ]
        rows.append([name, epsilon, *(f"{study.samples.mean():,.0f}" for study in studies)])
    header = [f"`{kind.__name__}`, {runs} runs" for kind, runs in RUNS.items()]
    fill("selection.md", place, table(["Bernoulli means", "ε", *header], rows))


def generate() -> None:
    show_counts("evaluations", PROBLEMS)
    show_counts("untuned", UNTUNED)

    shares = np.array(
        [[share_of_a_table(seed, **way) for seed in range(TABLES)] for way in WAYS.values()]
    )
    errors = shares.std(axis=1, ddof=1) / np.sqrt(TABLES)
    rows = [
        [name, f"{share:.1%} ± {error:.1%}"]
        for name, share, error in zip(WAYS, shares.mean(axis=1), errors, strict=True)
    ]
    fill("selection.md", "tables", table(["Rule", f"Mean of {TABLES} tables"], rows))
    headline = "- On 60 models and 400 test items, `select_best` certifies a winner from"
    fill("../README.md", "selection", f"{headline} {shares[0].mean():.0%} of the scores.")

    show_example("digits", "selection.md")
    show_questions()
    show_prompts()


def show_example(name: str, page: str) -> None:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        runpy.run_path(str(DOCS / "examples" / f"{name}.py"))
    fill(page, name, f"```text\n{printed.getvalue()}```")


def similar_prompts(seed: int) -> fp.Evaluation:
    rng = np.random.default_rng(seed)
    ease = np.where(rng.random((5, 5000)) < 0.05, rng.random((5, 5000)), rng.random(5000))
    scores = ease < np.c_[[0.70, 0.72, 0.76, 0.765, 0.77]]
    return fp.Evaluation(5, scores.item, items=5000, costs=range(1, 6))


def show_prompts() -> None:
    questions = {"`best`": ["best"], "`top(1)`": ["top", 1], "`top(3)`": ["top", 3]}
    questions["`cheapest`, where better costs more"] = ["cheapest"]
    rows = []
    for name, (method, *given) in questions.items():
        asks = (getattr(similar_prompts(seed), method) for seed in range(TABLES // 2))
        counts = [ask(*given, 0.02, seed=seed).samples for seed, ask in enumerate(asks)]
        rows.append([name, f"{np.mean(counts):,.0f}"])
    fill(
        "selection.md",
        "prompts",
        table(["Question", f"Scores, mean of {len(counts)} tables"], rows),
    )


def show_questions() -> None:
    tables, rows = list(map(make_table, range(TABLES // 5))), []
    for name, question in QUESTIONS.items():
        jobs = (fp.Evaluation(60, each.item, items=400, costs=range(60)) for each in tables)
        share = np.mean([question(job, seed).evaluations for seed, job in enumerate(jobs)]) / (
            60 * 400
        )
        rows.append([name, f"{share:.1%}"])
    fill("selection.md", "questions", table(["Question", f"Mean of {len(tables)} tables"], rows))
