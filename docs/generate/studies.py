"""The figures and tables of the papers, measured."""

import os
import tempfile
import time
from pathlib import Path
from typing import Any

from pages import FIGURES, fill, report_of, table

import fastpac as fp
from fastpac.experiments.sweeps.study_file import EXAMPLES
from fastpac.plot import canvas
from fastpac.plot.styles import marking, styles_of

PAGE = "papers-measured.md"
RIVALS = {
    "naive": fp.Naive(epsilon=0.1, delta=0.1),
    "median": fp.MedianElimination(epsilon=0.1, delta=0.1),
}


def generate() -> None:
    cells, started = {}, time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        for name in sorted(path.stem for path in EXAMPLES.glob("*.toml")):
            files = "--out", f"{scratch}/{name}", "--plot", FIGURES / f"{name}.png"
            report = report_of("sweep", "--example", name, *files, NUMBA_CACHE_DIR=scratch)
            cells[name] = report["cells"]
        counts = Path(scratch, "sample-counts", "sample-counts.md").read_text(encoding="utf-8")
    seconds = time.perf_counter() - started
    total = sum(map(len, cells.values()))
    fill(
        PAGE,
        "time",
        f"Their {total} rows took {seconds:.0f} s on {os.cpu_count()} cores, compiling included.",
    )
    fill(PAGE, "failures", _failures(cells["failure-rate"]))
    fill(PAGE, "median", _median(cells["median-vs-naive"]))
    fill(PAGE, "counts", counts.strip())
    fill(PAGE, "stages", _stages())
    canvas.save(FIGURES / "median-limit.png", [_draw_limit])


def _stages() -> str:
    """The least budget, among powers of 2, at which the claim is proved for each mixing time."""
    learner, chain, first = fp.AverageE3(epsilon=0.4), fp.models.two_state_chain(), {}
    for power in range(14, 31):
        result = learner.run(chain, seed=0, max_samples=2**power, progress=False)
        if result.certified:
            first.setdefault(result.mixing_time, 2**power)
    rows = [[f"{steps:,}" for steps in first.values()], [f"{first[t] / t**2:,.0f}" for t in first]]
    return table(
        ["Mixing time T", *map(str, first)], [["Steps", *rows[0]], ["Steps / T²", *rows[1]]]
    )


def _exact_pulls(name: str, n_arms: int) -> int:
    return fp.theory.sample_bound(RIVALS[name], n_arms).samples or 0


def _draw_limit(ax: Any) -> None:
    sizes = [10**power for power in range(1, 101)]
    for name, style in zip(RIVALS, styles_of(list(RIVALS)), strict=True):
        pulls = [_exact_pulls(name, n) / n for n in sizes]
        ax.semilogx(list(map(float, sizes)), pulls, label=name, **style, **marking(len(sizes)))
    canvas.finish(ax, "arms", "samples per arm").set_title("Exact counts", fontsize="medium")


def _failures(cells: list[dict[str, Any]]) -> str:
    worst = max(cells, key=lambda cell: cell["failure_rate"] / cell["delta"])
    share = worst["failure_rate"] / worst["delta"]
    return f"The nearest that any came was {share:.2f} δ, by `{worst['algorithm']}`."


def _median(cells: list[dict[str, Any]]) -> str:
    pulls = {(cell["algorithm"], cell["n_arms"]): cell["samples"] for cell in cells}
    rows = []
    for power in (1, 3, 5, 7, 12, 30, 100):
        naive, median = (
            pulls.get((name, 10**power)) or _exact_pulls(name, 10**power) for name in RIVALS
        )
        source = "run" if ("naive", 10**power) in pulls else "exact count"
        per_arm = [f"{count / 10**power:,.0f}" for count in (naive, median)]
        rows.append([f"10<sup>{power}</sup>", *per_arm, f"{median / naive:.0f}", source])
    return table(["Arms", "Naive's pulls per arm", "Median Elimination's", "Ratio", "From"], rows)
