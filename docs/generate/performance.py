"""The performance page: the output of `fastpac bench`, and single runs at scale."""

import contextlib
import importlib.metadata
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from pages import DOCS, FASTPAC, fill, report_of, table
from readme import COMMANDS

from fastpac_cli import output

PAGE = "performance.md"

_MANY = "fp.BernoulliArms(np.append(rng.uniform(0.1, 0.6, n - 1), 0.9))"
_AT_SCALE = {
    "Naive, ε = .1": (_MANY, "fp.Naive(epsilon=0.1).run(it)"),
    "Median Elimination, ε = .1": (_MANY, "fp.MedianElimination(epsilon=0.1).run(it)"),
    "Known gaps, all given as .3": (
        _MANY,
        "fp.KnownGapsElimination(gaps=np.full(n - 1, 0.3)).run(it)",
    ),
    "Successive Elimination, ε = .1, doubling": (
        _MANY,
        "fp.SuccessiveElimination(epsilon=0.1, doubling=True).run(it)",
    ),
    "Successive Elimination, ε = .2": (_MANY, "fp.SuccessiveElimination(epsilon=0.2).run(it)"),
}
_OTHERS = {
    "`solve` on `random_sparse(10**6, 4, 10)`, gamma .99": (
        10**6,
        "fp.models.random_sparse(n, 4, 10)",
        "fp.solve(it, 0.99)",
    ),
    "`solve` on a factored ring of 20 machines, 1,048,576 states, gamma .95": (
        20,
        "fp.models.sysadmin(3 if n == 100 else n)",
        "fp.solve(it, 0.95)",
    ),
    "`select_best` among 10,000 candidates, for 50,000 instant scores": (
        10**4,
        "rng.uniform(0.1, 0.9, n)",
        "fp.select_best(n, lambda arm: rng.random() < it[arm], max_samples=5 * n)",
    ),
}
_SCRIPT = """
import time, numpy as np, fastpac as fp
rng = np.random.default_rng(0)
for n in (100, {size}):
    it = {build}
    started = time.perf_counter()
    {call}
print(time.perf_counter() - started)
"""


def generate() -> None:
    benchmarks = report_of("bench")["benchmarks"]
    fill(PAGE, "machine", _machine())
    fill(PAGE, "benchmarks", benchmark_table(benchmarks))
    fill("../README.md", "speed", headlines(benchmarks))
    fill(PAGE, "scale", _scale())
    fill(PAGE, "commands", _commands())


def benchmark_table(benchmarks: list[dict[str, Any]]) -> str:
    rows = []
    for benchmark in benchmarks:
        about = [f"`{benchmark['name']}`", benchmark["work"], _time(benchmark["seconds"])]
        threads = benchmark["threads"]
        if size := benchmark["bytes_read"]:
            about[2] += f", {size / benchmark['seconds'] / 1e9:.0f} GB/s"
        absent = [[name, "", "not installed", ""] for name in benchmark["not_installed"]]
        for cells in [
            *(_comparison(each, threads) for each in benchmark["baselines"]),
            *absent,
        ] or [["", threads, "", ""]]:
            rows.append([*about, *cells])
            about = ["", "", ""]
    return table(["Benchmark", "Work", "Time", "Baseline", "Threads", "Speed-up", "Target"], rows)


def _comparison(baseline: dict[str, Any], threads: int) -> list[str]:
    ratio, alone = baseline["ratio"], baseline["ratio_on_one_thread"]
    goals = (ratio, baseline["target"], ""), (alone, baseline["target_on_one_thread"], " on one")
    verdict = "; ".join(
        _times(target) + where + ("" if reached >= target else ", **missed**")
        for reached, target, where in goals
        if target is not None and reached is not None
    )
    speed_up = _times(ratio) + ("" if alone is None else f" ({_times(alone)} on one)")
    return [baseline["name"], f"{threads} against {baseline['threads']}", speed_up, verdict]


def headlines(benchmarks: list[dict[str, Any]]) -> str:
    ratios = {row["name"]: row["baselines"][0]["ratio"] for row in benchmarks if row["baselines"]}
    planning = [
        (baseline["ratio"], baseline["ratio_on_one_thread"] or baseline["ratio"])
        for row in benchmarks
        for baseline in row["baselines"]
        if baseline["name"].startswith("QuantEcon")
    ]
    lines = [
        f"- On one thread, Successive Elimination is {_times(ratios['successive-mu1'])} as fast "
        f"as a NumPy loop, and {_times(ratios['successive-close-arms'])} as fast as a compiled one "
        "on close arms."
    ]
    if planning:
        cores, alone = (
            f"{_times(min(each))} to {_times(max(each))}" for each in zip(*planning, strict=True)
        )
        lines.append(
            f"- The planner is {cores} as fast as QuantEcon at its best on {os.cpu_count()} "
            f"threads, and {alone} on one."
        )
    seconds = {row["name"]: row["seconds"] for row in benchmarks}
    lines.append(
        f"- On one thread E³ makes 44 trillion steps on 20 states, at its proved "
        f"constants, in {_time(seconds['e3-proved-20-states'])}. On a grid of 10,000 states, where "
        f"it mostly plans, it makes {_millions(1 / seconds['e3-step-on-large-grid'])} a second."
    )
    return "\n".join(lines)


def _millions(count: float) -> str:
    return f"{float(f'{count / 1e6:.2g}'):g} million"


def _times(ratio: float) -> str:
    return f"{float(f'{ratio:.2g}'):,g}\N{MULTIPLICATION SIGN}"


def _time(seconds: float) -> str:
    return output.duration(seconds).replace("us", "µs")


def _machine() -> str:
    about = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", about.read_text()) if about.exists() else None
    versions = [f"Python {platform.python_version()}"]
    for package in ("Numba", "NumPy", "QuantEcon", "mdpsolver", "stormpy", "best-arm", "Gymnasium"):
        versions += [
            f"{package} {each.version}" for each in importlib.metadata.distributions(name=package)
        ]
    processor = named[1] if named else platform.processor()
    return f"{os.cpu_count()} cores of an {processor}; {', '.join(versions)}."


def _run(command: list[str], **environment: str) -> tuple[str, float, str]:
    """Its output, its wall-clock seconds and its peak memory."""
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as printed:
        process = subprocess.Popen(command, stdout=printed, env=os.environ | environment)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        printed.seek(0)
        megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
        return printed.read(), time.perf_counter() - started, f"{megabytes:,.0f} MB"


def _once(size: int, build: str, call: str) -> list[str]:
    script = _SCRIPT.format(size=size, build=build, call=call)
    printed, _, memory = _run([sys.executable, "-P", "-c", script])
    return [_time(float(printed)), memory]


def _scale() -> str:
    bandits = [
        [name, _once(10**6, *job)[0], *_once(10**7, *job)] for name, job in _AT_SCALE.items()
    ]
    others = [[name, *_once(*job)] for name, job in _OTHERS.items()]
    first = table(["One `run`", "10⁶ arms", "10⁷ arms", "Peak memory at 10⁷"], bandits)
    return f"{first}\n\n{table(['One call', 'Time', 'Peak memory'], others)}"


def _commands() -> str:
    rows = [["`fastpac --help`", "", _time(_run([*FASTPAC, "--help"])[1])]]
    for command in (COMMANDS["judging"], COMMANDS["learning"], "warm"):
        with tempfile.TemporaryDirectory() as cache, contextlib.chdir(DOCS.parent):
            seconds = [
                _run([*FASTPAC, *command.split()], NUMBA_CACHE_DIR=cache)[1] for _ in range(2)
            ]
        rows.append([f"`fastpac {command}`", *map(_time, seconds)])
    return table(["Command", "First run, which compiles", "Later runs"], rows)
