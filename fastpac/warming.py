"""Compiling every kernel ahead of use."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from fastpac.core import registry
from fastpac.core.errors import FastpacError
from fastpac.core.freezing import names_in
from fastpac.core.progress import Progress
from fastpac.core.workers import count_workers
from fastpac.learners.running.greedy import GreedyRun, OptimisticRun
from fastpac_kernels.bandits import arms, bit_masks, checkpoints, driver, naive, search, successive
from fastpac_kernels.core import cache, helpers, jit
from fastpac_kernels.core.helpers import Job
from fastpac_kernels.learners import ahead, batches, factored, online, phased_q, replicas, worlds

PARTS = {
    "evaluation": ("core", "bandits", "evaluation"),
    "planning": ("core", "planning"),
    "bandits": ("core", "bandits"),
    "learners": ("core", "bandits", "planning", "learners"),
}
"""Each with the packages of kernels that it calls."""

_MOST_HELPERS = 8
"""Each takes about 600 MB."""


def warm(parts: Sequence[str], workers: int | None = None) -> Path:
    """Fill the cache for these `PARTS`, and return its folder."""
    if jit.DISABLED:
        raise FastpacError("nothing is compiled while NUMBA_DISABLE_JIT is set")
    if (folder := cache.writable_folder()) is None:
        raise FastpacError("no cache can be written; set NUMBA_CACHE_DIR to a folder that can")
    jobs = jobs_of(parts)
    count = min(count_workers(workers), workers or _MOST_HELPERS, len(jobs))
    crew: list[helpers.Helper] = []
    try:
        crew.extend(helpers.Helper(jobs[first::count]) for first in range(count))
        with Progress("kernels", len(jobs)) as bar:
            while wait([helper.ended for helper in crew], 0.1).not_done:
                bar.reach(sum(helper.jobs_done for helper in crew))
    finally:
        for helper in crew:
            helper.stop()
    if (left := len(jobs) - sum(helper.jobs_done for helper in crew)) > 0:
        raise FastpacError(
            f"{left:,} of {len(jobs):,} kernels were not compiled into {folder}; see that its disk "
            "has room, and if memory is short, use fewer workers"
        )
    return folder


def jobs_of(parts: Sequence[str]) -> list[Job]:
    packages = sorted({package for part in parts for package in PARTS[part]})
    jobs: list[Job] = [partial(jit.compiled_form, each) for each in _called_from_python(packages)]
    drivers = [*_bandit_drivers()] * ("bandits" in parts)
    drivers += [*_learner_drivers()] * ("learners" in parts)
    return [*(partial(make, *parts) for make, *parts in drivers), *jobs]


def _modules_of(package: str) -> list[ModuleType]:
    home = importlib.import_module(f"fastpac_kernels.{package}")
    names = [each.name for each in pkgutil.iter_modules(home.__path__)]
    return [importlib.import_module(f"{home.__name__}.{name}") for name in names]


def _called_from_python(packages: list[str]) -> Iterator[Callable[..., Any]]:
    """The kernels that plain Python names: in the facade, or among the kernels themselves."""
    sources = Path(__file__).parent.rglob("*.py")
    codes = [compile(path.read_bytes(), path, "exec") for path in sources]
    codes += [
        jit.plain_form(each).__code__ for each in (phased_q.back_up, checkpoints.note_due_answer)
    ]
    functions = [
        function
        for package in packages
        for module in _modules_of(package)
        for function in vars(module).values()
        if callable(function) and getattr(function, "__module__", None) == module.__name__
    ]
    plain = [inspect.unwrap(each) for each in functions if not jit.is_kernel(each)]
    codes += [each.__code__ for each in plain if inspect.isfunction(each)]
    named = {name for code in codes for name in names_in(code)}
    named -= {"decide", "learn"}  # named only to be built into a driver
    return (each for each in functions if jit.has_signature(each) and each.__name__ in named)


def _algorithms() -> list[ModuleType]:
    return [module for module in _modules_of("bandits") if hasattr(module, "advance")]


def _bandit_drivers() -> Iterator[tuple[Any, ...]]:
    draws = arms.draw_bernoulli, arms.draw_gaussian, arms.draw_scores
    for runner in (driver.batch_runner, checkpoints.curve_runner):
        yield runner, successive.advance, bit_masks.draw_masked, bit_masks.fill_from_masks
        for module in _algorithms():
            yield from ((runner, module.advance, draw, driver.fill) for draw in draws)
            if not hasattr(module, "absorb"):
                yield runner, module.advance, arms.draw_bernoulli, driver.fill_in_lanes
    for maker in (driver.block_filler, search.request_answerer):
        yield from ((maker, draw) for draw in draws)


def _learner_drivers() -> Iterator[tuple[Any, ...]]:
    for module in _modules_of("learners"):
        if hasattr(module, "decide"):
            makers = [online.stepper] + [online.mdp_runner] * (module is not factored)
            yield from ((maker, module) for maker in makers)
    registry.import_all("learners")
    for kind in GreedyRun.__subclasses__() + OptimisticRun.__subclasses__():
        if hasattr(kind, "kernels"):
            yield replicas.replica_runner, kind.kernels
    for module in _algorithms():
        yield phased_q.phase_runner, module.advance, worlds.draw_known
        yield phased_q.race_holder, module.advance
    yield phased_q.phase_runner, naive.advance, ahead.draw_ahead
    yield driver.block_filler, worlds.draw_known
    yield batches.batch_sampler, worlds.draw_known
