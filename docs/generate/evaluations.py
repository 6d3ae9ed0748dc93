"""The evaluations that the adaptive algorithms need on standard problems."""

import contextlib
import io
import runpy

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
RUNS = {fp.PairedBetting: 400, fp.TrackAndStop: 40, fp.KLLUCB: 40, fp.SuccessiveElimination: 400}
TABLES = 100


def share_of_a_table(seed: int) -> float:
    """60 models of accuracies .3 to .8, on 400 items of varying difficulty."""
    rng = np.random.default_rng(seed)
    difficulty = rng.normal(0, 2, 400)
    skills = [
        brentq(lambda x, a=a: expit(x - difficulty).mean() - a, -9, 9)
        for a in np.linspace(0.3, 0.8, 60)
    ]
    scores = rng.random((60, 400)) < expit(np.array(skills)[:, None] - difficulty)
    return fp.select_best(60, scores.item, items=400, epsilon=0.02, seed=seed).samples / scores.size


def generate() -> None:
    rows = []
    for name, (means, epsilon) in PROBLEMS.items():
        arms = fp.BernoulliArms(means)
        studies = [
            fp.replicate(kind(epsilon=epsilon), arms, runs, seed=1) for kind, runs in RUNS.items()
        ]
        rows.append([name, epsilon, *(f"{study.samples.mean():,.0f}" for study in studies)])
    header = [f"`{kind.__name__}`, {runs} runs" for kind, runs in RUNS.items()]
    fill("selection.md", "evaluations", table(["Bernoulli means", "ε", *header], rows))

    shares = np.array([share_of_a_table(seed) for seed in range(TABLES)])
    error = shares.std(ddof=1) / np.sqrt(TABLES)
    found = f"Over {TABLES} tables it evaluated {shares.mean():.1%} of the cells"
    fill("selection.md", "tables", f"{found}, with a standard error of {error:.1%}.")
    headline = "- On 60 models and 400 test items, `select_best` certifies a winner from"
    fill("../README.md", "selection", f"{headline} {shares.mean():.0%} of the scores.")

    with contextlib.redirect_stdout(io.StringIO()) as printed:
        runpy.run_path(str(DOCS / "examples" / "digits.py"))
    fill("selection.md", "digits", f"```text\n{printed.getvalue()}```")
