"""From a study to its cells: each algorithm on each problem, at each value of what they take."""

import copy
import itertools
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastpac.bandits import catalog as bandits
from fastpac.bandits.algorithm import BanditAlgorithm
from fastpac.bandits.arms import Arms
from fastpac.core import checks
from fastpac.core.errors import InputError, InputTypeError, naming
from fastpac.experiments import catalog as learners
from fastpac.experiments.replicate import MAX_RUNS, Batch, prepare
from fastpac.learning.learner import Learner
from fastpac.learning.setting import is_environment
from fastpac.learning.simulator import Simulator
from fastpac.mdps.mdp import MDP
from fastpac.sweeps.entries import Entry, algorithm_entries, problem_entries

MAX_CELLS = 100_000

Grid = dict[str, list[Any]]

_ALGORITHM_OPTIONS, _PROBLEM_OPTIONS = ("runs", "max_samples"), ("means", "reward_bounds")
"""These go to `replicate`, unless the entry's maker takes them itself."""


@dataclass(frozen=True)
class Cell:
    """One call of `replicate`."""

    labels: dict[str, str]
    parameters: dict[str, Any]
    """The values here of the swept parameters that this algorithm and problem take."""
    algorithm: BanditAlgorithm | Learner
    problem: Any
    runs: int
    seed: int
    options: dict[str, Any]

    def prepare(self) -> Batch:
        # Cells may run at once, and an environment has a state.
        problem = copy.deepcopy(self.problem) if is_environment(self.problem) else self.problem
        return prepare(self.algorithm, problem, self.runs, self.seed, **self.options)

    def __str__(self) -> str:
        return _at(" on ".join(self.labels.values()), self.parameters)


def expand(
    algorithms: Any, problems: Any, parameters: Any, seed: int, folder: str, **options: Any
) -> list[Cell]:
    """Every cell, built and checked. `options` are the study's own `runs` and `max_samples`."""
    grids = _grids(parameters)
    swept = list(dict.fromkeys(itertools.chain(*grids)))
    builder = _Builder(seed, folder, options)
    sides = algorithm_entries(algorithms, swept, folder), problem_entries(problems, folder)
    pairs = [_Pair(algorithm, problem, swept) for problem in sides[1] for algorithm in sides[0]]
    _refuse_idle_parameters(swept, pairs)
    size = sum(math.prod(map(len, pair.cut(grid).values())) for pair in pairs for grid in grids)
    checks.whole("the number of cells", size, most=MAX_CELLS)

    cells, matched = [], set()
    for pair in pairs:
        for point in pair.points(grids):
            if (cell := builder.cell(pair, point)) is not None:
                cells.append(cell)
                matched |= {pair.algorithm.key, pair.problem.key}
    for entry in itertools.chain(*sides):
        if entry.key not in matched:
            raise InputError(
                f"{entry.key} has no partner: bandit algorithms run on arms, and learners on MDPs"
            )
    return cells


def _grids(parameters: Any) -> list[Grid]:
    listed = parameters if isinstance(parameters, list | tuple) else [parameters or {}]
    if not listed or not all(isinstance(grid, Mapping) for grid in listed):
        raise InputTypeError(
            f"parameters must map names to values, or list grids, not {checks.brief(parameters)}"
        )
    return [{name: _values(name, values) for name, values in grid.items()} for grid in listed]


def _values(name: str, given: Any) -> list[Any]:
    many = isinstance(given, Iterable) and not isinstance(given, str | Mapping | type)
    values = list(itertools.islice(given, MAX_CELLS + 1)) if many else [given]
    if not values:
        raise InputError(f"parameters.{name} has no values")
    return [value.item() if isinstance(value, np.generic) else value for value in values]


class _Pair:
    """An algorithm and a problem, and the keyword under which each takes a swept parameter."""

    def __init__(self, algorithm: Entry, problem: Entry, swept: list[str]) -> None:
        self.algorithm, self.problem = algorithm, problem
        ours = {name: name for name in (*algorithm.settings.names, *_ALGORITHM_OPTIONS)}
        theirs = {
            "problem_seed" if name == "seed" else name: name for name in problem.settings.names
        }
        self.offered = [*ours, *theirs]
        others = {name: name for name in swept if name not in self.offered}
        self.algorithm_keywords = ours | (others if algorithm.settings.open_ended else {})
        self.problem_keywords = theirs | (others if problem.settings.open_ended else {})
        self.pinned = {
            name: entry.fixed[words[name]]
            for entry, words in self._sides()
            for name in swept
            if words.get(name) in entry.fixed
        }
        """The swept parameters for which an entry has a value of its own."""

    def _sides(self) -> list[tuple[Entry, dict[str, str]]]:
        return [(self.algorithm, self.algorithm_keywords), (self.problem, self.problem_keywords)]

    def varies(self, name: str) -> bool:
        return any(
            name in words and words[name] not in entry.fixed for entry, words in self._sides()
        )

    def cut(self, grid: Grid) -> Grid:
        return {name: values for name, values in grid.items() if self.varies(name)}

    def points(self, grids: list[Grid]) -> Iterator[dict[str, Any]]:
        seen = set()
        for grid in map(self.cut, grids):
            for values in itertools.product(*grid.values()):
                point = dict(zip(grid, values, strict=True))
                if (mark := _mark(point)) not in seen:
                    seen.add(mark)
                    yield point

    def settings(self, point: dict[str, Any]) -> list[dict[str, Any]]:
        """Of the algorithm and of the problem. An entry's own settings come before swept ones."""
        return [
            {words[name]: value for name, value in point.items() if name in words} | entry.fixed
            for entry, words in self._sides()
        ]


def _mark(settings: dict[str, Any]) -> frozenset[tuple[str, Any]]:
    return frozenset(
        (name, value if isinstance(value, str | int | float) else (id(value),))
        for name, value in settings.items()
    )


def _refuse_idle_parameters(swept: list[str], pairs: list[_Pair]) -> None:
    for name in swept:
        if not any(pair.varies(name) for pair in pairs):
            offered = dict.fromkeys(each for pair in pairs for each in pair.offered)
            raise InputError(
                f"parameters.{name}: every entry that takes it sets its own"
                if name in offered
                else f"parameters.{name}: nothing here takes it; they take {', '.join(offered)}"
            )


class _Builder:
    def __init__(self, seed: int, folder: str, options: dict[str, Any]) -> None:
        self._seed, self._folder, self._options = seed, folder, options
        self._problems: dict[object, Any] = {}

    def cell(self, pair: _Pair, point: dict[str, Any]) -> Cell | None:
        """None where a bandit algorithm meets an MDP, or a learner arms."""
        ours, theirs = pair.settings(point)
        options = self._options | _take(ours, _ALGORITHM_OPTIONS, pair.algorithm)
        options |= _take(theirs, _PROBLEM_OPTIONS, pair.problem)
        with naming(_at(pair.problem.key, point)):
            problem = self._problem(pair.problem, theirs)
        with naming(_at(pair.algorithm.key, point)):
            algorithm = self._algorithm(pair.algorithm, ours, problem)
        if algorithm is None or isinstance(algorithm, Learner) == isinstance(problem, Arms):
            return None
        with naming(_at(f"{pair.algorithm.key} on {pair.problem.key}", point)):
            if isinstance(algorithm, Learner):
                problem = learners.problem_for(algorithm, problem)
            cell = Cell(
                labels={"algorithm": pair.algorithm.label, "problem": pair.problem.label},
                parameters=pair.pinned | point,
                algorithm=algorithm,
                problem=problem,
                runs=checks.whole("runs", options.pop("runs"), most=MAX_RUNS),
                seed=self._seed,
                options={name: value for name, value in options.items() if value is not None},
            )
            cell.prepare()
        return cell

    def _problem(self, entry: Entry, settings: dict[str, Any]) -> Any:
        if (mark := (entry.key, _mark(settings))) not in self._problems:
            entry.settings.check(entry.name, settings)
            if isinstance(path := settings.get("path"), str):
                settings["path"] = os.path.join(self._folder, os.path.expanduser(path))
            problem = entry.make(**settings)
            if not (isinstance(problem, Arms | MDP | Simulator) or is_environment(problem)):
                raise InputTypeError(
                    f"{checks.brief(problem)} is not arms, an MDP, a simulator or an environment"
                )
            self._problems[mark] = problem
        return self._problems[mark]

    def _algorithm(self, entry: Entry, settings: dict[str, Any], problem: Any) -> Any:
        if "gaps" in entry.settings.required and "gaps" not in settings:
            if not isinstance(problem, Arms):
                return None
            settings = settings | bandits.told(entry.make, problem.means)
        entry.settings.check(entry.name, settings)
        algorithm = entry.make(**learners.with_bandit(settings, self._folder))
        if not isinstance(algorithm, BanditAlgorithm | Learner):
            raise InputTypeError(
                f"{checks.brief(algorithm)} is not a bandit algorithm or a learner"
            )
        return algorithm


def _take(settings: dict[str, Any], names: tuple[str, ...], entry: Entry) -> dict[str, Any]:
    return {
        name: settings.pop(name)
        for name in names
        if name in settings and name not in entry.settings.names
    }


def _at(place: str, point: dict[str, Any]) -> str:
    values = ", ".join(f"{name}={checks.brief(value)}" for name, value in point.items())
    return f"{place} at {values}" if values else place
