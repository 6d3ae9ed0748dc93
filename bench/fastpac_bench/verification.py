"""Questions about a goal, against Storm's sound solver where stormpy is installed."""

import contextlib
import re
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fastpac as fp
from fastpac_bench import protocols
from fastpac_bench.comparison import ONE_THREAD, OURS, Comparison, Contest

STORM, GAMMA = "Storm", 0.99

_FILE_NAME = re.compile(r"(.+)\.(reach|total)-(max|min)\.umb")


def _storm(path: Path, formula: str) -> Callable[[], Any]:
    import stormpy

    model, question = stormpy.build_model_from_umb(path), stormpy.parse_property(formula)
    return partial(
        stormpy.model_checking, model, question, environment=stormpy.environments.sound()
    )


def _on_all_cores(kind: str) -> tuple[str, ...]:
    return (OURS,) if kind == "discounted" else ()


def _contest(path: Path, kind: str, aim: str) -> Contest:
    """Both read the same file, whose labels are "goal" and perhaps "avoid"."""
    mdp, minimize = fp.read_mdp(path), aim == "min"
    avoid = "avoid" if "avoid" in mdp.sets else None
    way = '!"avoid" U' if avoid else "F"
    questions: dict[str, tuple[Callable[..., fp.Solution], str]] = {
        "reach": (partial(fp.solve_reach, mdp, "goal", avoid), f'P{aim}=? [{way} "goal"]'),
        "total": (partial(fp.solve_to_goal, mdp, "goal"), f'R{aim}=? [F "goal"]'),
        "discounted": (partial(fp.solve, mdp, GAMMA), f"R{aim}=? [Cdiscount={GAMMA}]"),
    }
    ours, formula = questions[kind]
    contenders: dict[str, Callable[[], Any]] = {OURS: partial(ours, minimize=minimize)}
    if _on_all_cores(kind):
        contenders[ONE_THREAD] = partial(ours, minimize=minimize, workers=1)
    with contextlib.suppress(ImportError):
        contenders[STORM] = _storm(path, formula)

    def agree(solution: fp.Solution, theirs: Any) -> bool:
        slack = 2e-6 if kind == "discounted" else 0.0
        return np.allclose(theirs.get_value_vector(), solution.values, rtol=2e-6, atol=slack)

    return Contest(contenders, agree, is_right=lambda solution: bool(solution.converged))


def _generated(build: Callable[[bool], Any], kind: str, aim: str, quick: bool) -> Contest:
    mdp, goal = build(quick)
    with tempfile.TemporaryDirectory() as folder:
        mdp.to_umb(path := Path(folder, "model.umb"), sets={"goal": goal})
        return _contest(path, kind, aim)


def _from_file(path: Path, kind: str, aim: str, _quick: bool) -> Contest:
    return _contest(path, kind, aim)


def of_folder(folder: Path) -> list[Comparison]:
    """Each UMB file with the question that its name asks, and again with a discount."""
    comparisons = []
    for path in sorted(folder.resolve().glob("*.umb")):
        if not (named := _FILE_NAME.fullmatch(path.name)):
            raise fp.InputError(
                f"{path.name} does not say its question: name it NAME.reach-max.umb, "
                "NAME.reach-min.umb, NAME.total-max.umb or NAME.total-min.umb"
            )
        name, kind, aim = named.groups()
        for suffix, asked, target in (("", kind, 2), (f"-{GAMMA}", "discounted", None)):
            prepare, work = partial(_from_file, path, asked, aim), f"{asked}-{aim}"
            comparisons.append(
                Comparison(
                    f"{name}.{aim}{suffix}", work, prepare, {STORM: target}, _on_all_cores(asked)
                )
            )
    if not comparisons:
        raise fp.InputError(f"there is no .umb file in {folder}")
    return comparisons


def _coin(quick: bool) -> Any:
    return protocols.shared_coin(2, 4) if quick else protocols.shared_coin(4, 16)


def _channel(quick: bool) -> Any:
    return protocols.back_off(2, 2) if quick else protocols.back_off(7, 5)


_TARGETS = {"back-off-total": 1.5, "back-off-0.99": 1.2}
COMPARISONS = [
    Comparison(
        f"solve-{name}",
        work,
        partial(_generated, build, kind, aim),
        {STORM: _TARGETS.get(name, 1)},
        _on_all_cores(kind),
    )
    for name, work, build, kind, aim in [
        ("coin-reach", "A shared coin's greatest chance of a split", _coin, "reach", "max"),
        ("coin-0.99", "Its most steps, at gamma .99", _coin, "discounted", "max"),
        (
            "back-off-total",
            "The least time to send over a shared channel",
            _channel,
            "total",
            "min",
        ),
        ("back-off-0.99", "Likewise, at gamma .99", _channel, "discounted", "min"),
    ]
]
