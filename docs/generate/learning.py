"""The samples that `CertifiedLearner` needs on standard problems."""

import time
from typing import Any

import numpy as np
from pages import fill, table

import fastpac as fp
from fastpac_bench.large import two_queues

SEEDS = range(5)


def queue(room: int = 30) -> fp.MDP:
    """A customer arrives with chance .3; service at .25, .35 or .45 costs 0, 2 or 6."""

    def outcomes(length: int, service: tuple[float, int]) -> Any:
        rate, cost = service
        for chance, change in ((0.3, 1), (rate, -1), (0.7 - rate, 0)):
            yield chance, min(max(length + change, 0), room), -length - cost

    return fp.MDP.from_function(outcomes, 0, [(0.25, 0), (0.35, 2), (0.45, 6)])


def problems() -> dict[str, tuple[list[fp.MDP], dict[str, Any]]]:
    lake, taxi = map(fp.MDP.from_gymnasium, ("FrozenLake-v1", "Taxi-v4"))
    short, long = {"gamma": 0.9, "epsilon": 0.1}, {"gamma": 0.99, "epsilon": 0.1}
    on_ice, by_road = long | {"epsilon": 0.05}, long | {"epsilon": 1}
    return {
        "`random_sparse(10, 2, 10)`": ([_random(10, 2, seed) for seed in SEEDS], short),
        "`random_sparse(12, 3, 10)`": ([_random(12, 3, seed) for seed in SEEDS], short),
        "`random_sparse(2000, 4, 10)`": ([_random(2000, 4, 0)], short),
        "RiverSwim": ([fp.models.river_swim()], {"gamma": 0.95, "epsilon": 100}),
        "A queue of up to 30, with three speeds": ([queue()], long | {"epsilon": 5}),
        "One state; actions pay .1 and .9": ([fp.MDP([[[1], [1]]], [[0.1, 0.9]])], long),
        "`random_sparse(10, 1, 10)`: no choice": ([_random(10, 1, 0)], long),
        "Taxi": ([taxi], by_road),
        "Taxi, `min_probability=1`": ([taxi], by_road | {"min_probability": 1}),
        "FrozenLake": ([lake], on_ice),
        "FrozenLake, `min_probability=.33`, `value_bounds=(0, 1)`": (
            [lake],
            on_ice | {"min_probability": 0.33, "value_bounds": (0, 1)},
        ),
    }


def _random(n_states: int, n_actions: int, seed: int) -> fp.MDP:
    return fp.models.random_sparse(n_states, n_actions, 10, seed=seed)


def _samples(mdps: list[fp.MDP], **options: Any) -> str:
    learner = fp.CertifiedLearner(**options)
    studies = [fp.replicate(learner, mdps[seed % len(mdps)], 1, seed=seed) for seed in SEEDS]
    if not all(study.certified[0] and not study.failed[0] for study in studies):
        raise AssertionError(f"{learner} failed")
    return _typical([study.samples[0] for study in studies])


def _typical(samples: list[int]) -> str:
    mean = np.prod(np.array(samples, float)) ** (1 / len(samples))
    return f"{float(f'{mean:.2g}'):,.0f}"


def _large(name: str, learner: fp.Learner, problem: Any, model: Any = None) -> list[str]:
    model, samples, losses, seconds = model or problem, [], [], []
    start, optimum = model.start.argmax(), fp.solve(model, 0.95).values
    for seed in SEEDS:
        started = time.perf_counter()
        result = learner.run(problem, seed=seed)
        seconds.append(time.perf_counter() - started)
        loss = optimum - fp.evaluate(model, result.policy, 0.95)
        if not (loss <= result.certificate.loss + 1e-6).all():
            raise AssertionError(f"{learner} failed")
        samples.append(result.samples)
        losses.append(max(loss[start], 0))
    proved = f"{learner.epsilon:g}" if result.certified else "not certified"
    counts = [_typical(samples), f"{float(f'{np.median(seconds):.2g}'):g} s"]
    return [name, f"{optimum[start]:.1f}", proved, f"{max(losses):.3f}", *counts]


def _large_models() -> str:
    def within(epsilon: float) -> fp.Learner:
        return fp.CertifiedLearner(gamma=0.95, epsilon=epsilon, guarantee="policy")

    ring = fp.models.sysadmin
    rows = [
        _large("`CertifiedLearner`, a ring of 10", within(8), ring(10)),
        _large("`CertifiedLearner`, a ring of 16", within(10), ring(16)),
        _large("`CertifiedLearner`, a star of 12", within(10), ring(12, "star")),
        _large("`E3(m_known=50)`, a ring of 12", fp.E3(gamma=0.95, m_known=50), ring(12)),
        _large("`E3(m_known=500)`, a ring of 12", fp.E3(gamma=0.95, m_known=500), ring(12)),
        _large(
            "Not factored: `CertifiedLearner`, two queues of 2,025 states", within(2), *two_queues()
        ),
    ]
    return table(
        ["Learner and problem", "Value", "Loss proved", "True loss", "Samples", "Time"], rows
    )


def generate() -> None:
    fill("factored.md", "large", _large_models())
    rows = [
        [name, "{gamma}, {epsilon}".format(**options)]
        + [_samples(mdps, guarantee=each, **options) for each in ("policy", "both")]
        for name, (mdps, options) in problems().items()
    ]
    fill(
        "learning.md",
        "samples",
        table(["Problem", "`gamma`, `epsilon`", '`"policy"`', '`"both"`'], rows),
    )
