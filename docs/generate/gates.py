"""What a gate costs, and how it fares with a troubled service and a faulty scorer."""

import sys

import numpy as np
from pages import DOCS, fill, table

import fastpac as fp
from fastpac_bench import service

RUNS = 400


def calls_to_pass(margin: float, seed: int) -> int:
    chances, rng = np.random.default_rng(0).beta(2, 0.7, 300), np.random.default_rng(seed + 1)
    job = fp.Evaluation(2, lambda arm, item: rng.random() < chances[item], items=len(chances))
    return job.compare(0, 1, margin, max_samples=10**5, seed=seed).evaluations


def generate() -> None:
    example = (DOCS / "examples" / "gate" / "test_prompt.py").read_text()
    fill("gates.md", "gate", f"```py\n{example}```")
    rows = []
    for margin in (0.1, 0.05):
        calls = [calls_to_pass(margin, seed) for seed in range(RUNS)]
        figures = np.median(calls), np.mean(calls), np.quantile(calls, 0.9)
        rows.append([margin, *(f"{round(each, -1):,.0f}" for each in figures)])
    fill(
        "gates.md",
        "equal",
        table(["Margin", f"Median of {RUNS} runs", "Mean", "Nine in ten"], rows),
    )
    header = ["Trouble", "Requests, mean of 5 runs", "Against none"]
    fill("running.md", "service", table(header, service.table()))


def generate_faults() -> None:
    sys.path.insert(0, str(DOCS.parent))
    from tests.evaluation import faults

    fill("gates.md", "faults", table(faults.HEADER, list(faults.rows(40))))
