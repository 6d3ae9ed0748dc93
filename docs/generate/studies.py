"""The figures and tables of the papers, measured."""

import tempfile
import time
from typing import Any

from pages import FIGURES, fill, report_of, table

import fastpac as fp
from fastpac.sweeps.study_file import EXAMPLES

PAGE = "papers-measured.md"


def generate() -> None:
    cells, times = {}, []
    for name in sorted(path.stem for path in EXAMPLES.glob("*.toml")):
        started = time.perf_counter()
        with tempfile.TemporaryDirectory() as folder:
            report = report_of(
                "sweep", "--example", name, "--out", folder, "--plot", FIGURES / f"{name}.png"
            )
        cells[name] = report["cells"]
        times.append(time.perf_counter() - started)
    total = sum(map(len, cells.values()))
    fill(
        PAGE,
        "time",
        f"Its {total} cells took {sum(times):.0f} s on two cores, compilation included.",
    )
    fill(PAGE, "failures", _failures(cells["failure-rate"]))
    fill(PAGE, "median", _median(cells["median-vs-naive"]))


def _failures(cells: list[dict[str, Any]]) -> str:
    worst = max(cells, key=lambda cell: cell["failure_rate"] / cell["delta"])
    share = worst["failure_rate"] / worst["delta"]
    return f"The nearest that any came was {share:.2f} δ, by `{worst['algorithm']}`."


def _median(cells: list[dict[str, Any]]) -> str:
    pulls = {(cell["algorithm"], cell["n_arms"]): cell["samples"] for cell in cells}
    setting = {name: cells[0][name] for name in ("epsilon", "delta")}
    rows = []
    for power in (1, 3, 5, 7, 12, 30, 100):
        naive, median = (
            pulls.get((name, 10**power))
            or fp.theory.sample_bound(kind(**setting), 10**power).samples
            for name, kind in (("naive", fp.Naive), ("median", fp.MedianElimination))
        )
        source = "run" if ("naive", 10**power) in pulls else "exact count"
        per_arm = [f"{count / 10**power:,.0f}" for count in (naive, median)]
        rows.append([f"10^{power}", *per_arm, f"{median / naive:.0f}", source])
    return table(["Arms", "Naive's pulls per arm", "Median Elimination's", "Ratio", "From"], rows)
