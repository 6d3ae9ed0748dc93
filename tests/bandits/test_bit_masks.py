"""Successive Elimination on many Bernoulli arms, against the same bits read round by round."""

import numpy as np
import pytest
from scipy import stats

import fastpac as fp
from fastpac.bandits.running import simulation
from fastpac_kernels.bandits import bit_masks
from fastpac_kernels.core.binomial import trials_as_bits
from tests.twins.streams import seeded

SPREAD = np.random.default_rng(0).uniform(0.1, 0.6, 300)
ARMS = {
    "one ahead": np.append(SPREAD, 0.9),
    "close": SPREAD,
    "sure": np.append(np.zeros(60), [1, 0.5]),
    "high": 1 - SPREAD[:40],
}
OPTIONS = [
    {"epsilon": 0.2},
    {"epsilon": 0.1, "tight": True, "delta": 0.9},
    {"epsilon": 0.15, "stop_rule": "survivors"},
]


@pytest.mark.parametrize("budget", [None, 700, 20_011, 61_000])
@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("name", ARMS)
def test_skipping_rounds_changes_nothing(name, options, budget, monkeypatch):
    algorithm, arms = fp.SuccessiveElimination(**options), fp.BernoulliArms(ARMS[name])
    skipping = [algorithm.run(arms, seed=seed, max_samples=budget) for seed in range(6)]
    monkeypatch.setattr(
        simulation, "masked", lambda *given, may_skip: bit_masks.masked(*given, may_skip=False)
    )
    monkeypatch.setattr("fastpac.core.workers.Pacer.call", lambda _, call, *given: call(*given, 99))
    assert skipping == [algorithm.run(arms, seed=seed, max_samples=budget) for seed in range(6)]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_the_pulls_have_the_law_of_arms_without_masks(options):
    algorithm, means = fp.SuccessiveElimination(**options), ARMS["one ahead"][-60:]
    plain = fp.CategoricalArms([0, 1], np.column_stack([1 - means, means]))
    ours, theirs = (
        fp.replicate(algorithm, arms, 1500, seed=0) for arms in (fp.BernoulliArms(means), plain)
    )
    assert stats.ks_2samp(ours.samples, theirs.samples).pvalue > 1e-3
    assert stats.ks_2samp(ours.values, theirs.values).pvalue > 1e-3


def test_a_look_is_the_run_with_that_budget():
    algorithm, arms = fp.SuccessiveElimination(epsilon=0.1), fp.BernoulliArms(SPREAD)
    budgets = [650, 3000, 3001, 19_300, 40_000, 90_000]
    study = fp.replicate(algorithm, arms, 30, seed=0, checkpoints=budgets)
    assert study.samples.tolist() == fp.replicate(algorithm, arms, 30, seed=0).samples.tolist()
    for budget, looks in study.curves().groupby("checkpoint"):
        cut = fp.replicate(algorithm, arms, 30, seed=0, max_samples=budget)
        assert looks["arm"].tolist() == cut.arms.tolist()


@pytest.mark.parametrize("p", [0, 1e-3, 0.3, 0.5, 0.8, 1])
def test_every_bit_is_a_trial_of_its_own(p):
    stream = seeded(0)
    words = np.array([trials_as_bits(stream, 64, p) for _ in range(20_000)], np.uint64)
    bits = np.unpackbits(words.view(np.uint8)).reshape(-1, 64)
    assert abs(bits.mean(axis=0) - p).max() <= 4.5 * (p * (1 - p) / len(bits)) ** 0.5
    assert bits.sum(axis=1).var() == pytest.approx(64 * p * (1 - p), rel=0.1)
