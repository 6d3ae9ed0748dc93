"""What every bandit algorithm owes its users, through every driver."""

import dataclasses
import json
import math
import pickle
import random

import numba
import numpy as np
import pytest
from scipy import special, stats

import fastpac as fp
from fastpac.core import registry
from fastpac.experiments import specs
from tests.twins.streams import shuffled


class Uniform(fp.BanditAlgorithm):
    proof = "Hoeffding's inequality and a union bound"
    sub_gaussian = True

    def search(self, n_arms, rng):
        count = math.ceil(2 * (math.log(2 * n_arms) - math.log(self.delta)) / self.epsilon**2)
        sums = yield range(n_arms), count
        return sums.argmax(), sums.max() / count


MEANS = np.array([0.2, 0.9, 0.35, 0.1, 0.3])


@pytest.fixture(params=[*registry.names(registry.BANDIT), "user"])
def make(request):
    def build(means=MEANS, epsilon=0.4, **settings):
        if request.param == "user":
            settings.pop("tight", None)
            return Uniform(epsilon=epsilon, **settings)
        settings |= {"epsilon": epsilon, "budget": 600}
        return specs.build_bandit(request.param, np.asarray(means), **settings)

    return build


@pytest.fixture
def make_proved(make):
    if not make().proof:
        pytest.skip("it promises no delta; test_baselines.py checks it")
    return make


def flip(arm, rng):
    return rng.random() < MEANS[arm]


ARMS = {
    "bernoulli": fp.BernoulliArms(MEANS),
    "gaussian": fp.GaussianArms(MEANS, 0.5),
    "categorical": fp.CategoricalArms([0, 1], np.column_stack([1 - MEANS, MEANS])),
    "table": fp.TableArms(MEANS + np.linspace(-0.1, 0.1, 50)[:, None]),
    "python": fp.CallableArms(flip, 5, means=MEANS),
    "compiled": fp.CallableArms(numba.njit(flip), 5, means=MEANS),
}


@pytest.mark.parametrize("kind", ARMS)
def test_finds_a_clear_best_on_every_kind_of_arm(make, kind):
    algorithm, arms = make(), ARMS[kind]
    result = algorithm.run(arms, seed=1)
    assert (result.arm, result.certified, result.stop_reason) == (
        (1, True, "proved") if algorithm.proof else (1, False, "unproved")
    )
    assert result.value == pytest.approx(0.9, abs=0.3)
    assert type(result.samples) is int
    assert result.samples == result.samples_per_arm.sum()
    study = fp.replicate(algorithm, arms, runs=3, seed=1)
    assert (study.arms[0], study.values[0], study.samples[0]) == (1, result.value, result.samples)
    assert study == fp.replicate(algorithm, arms, runs=3, seed=1, workers=3)


@pytest.mark.parametrize("tight", [False, True])
def test_fails_less_than_delta_with_rivals_just_out_of_reach(make_proved, tight):
    means = np.array([0.449] * 5 + [0.55])
    algorithm = make_proved(means, epsilon=0.1, delta=0.2, tight=tight)
    study = fp.replicate(algorithm, fp.BernoulliArms(means), runs=1000, seed=0)
    assert study.certified_rate == 1
    assert study.failure_interval[1] < 0.2


def test_it_gathers_the_evidence_that_any_valid_rule_needs(make_proved):
    """Failures are too rare to count at a tiny delta, but the pulls show a threshold that is low.

    Take any other means under which the answer would be wrong. The pulls' expected log-likelihood
    ratio against those must reach ln(1 / 2.4 delta) (Kaufmann, Cappe and Garivier 2016, Lemma 1).
    The tight rules pass by less than a factor of two.
    """
    means, delta = np.array([0.55, 0.45]), 1e-150
    algorithm = make_proved(means, epsilon=0.02, delta=delta, tight=True)
    runs = [algorithm.run(fp.BernoulliArms(means), seed=seed) for seed in range(12)]
    assert all(run.certified and run.arm == 0 for run in runs)
    pulls = np.mean([run.samples_per_arm for run in runs], axis=0)
    lowered = np.linspace(0.4, 0.6, 201)[:, None]
    others = np.hstack([lowered, lowered + algorithm.epsilon])
    divergences = special.rel_entr(means, others) + special.rel_entr(1 - means, 1 - others)
    assert (divergences @ pulls).min() > 0.9 * -math.log(2.4 * delta)


def test_pulls_obey_the_stated_count(make):
    algorithm, arms = make(epsilon=0.05), ARMS["bernoulli"]
    bound = fp.theory.sample_bound(algorithm, arms)
    samples = fp.replicate(algorithm, arms, runs=200, seed=0).samples
    assert samples.mean() > fp.theory.instance_lower_bound(arms, epsilon=algorithm.epsilon)
    if bound.kind == "exact":
        assert (samples == bound.samples).all()
    elif bound.kind != "unknown":
        assert bound.samples / 5 < samples.max() <= bound.samples


def test_summed_draws_have_the_law_of_single_pulls(make):
    algorithm = make(epsilon=0.6, tight=True)
    single = fp.replicate(algorithm, ARMS["compiled"], runs=400, seed=1)
    for kind in ("bernoulli", "categorical"):
        summed = fp.replicate(algorithm, ARMS[kind], runs=400, seed=2)
        assert stats.ks_2samp(single.values, summed.values, method="asymp").pvalue > 1e-4
        assert stats.ks_2samp(single.samples, summed.samples, method="asymp").pvalue > 1e-4


def test_ask_and_tell_in_any_order_is_the_same_run(make):
    algorithm = make(epsilon=0.8, tight=True)
    tapes = np.random.default_rng(0).random((5, 20_000)) < MEANS[:, None]
    readers = [iter(tape) for tape in tapes]
    direct = algorithm.run(fp.CallableArms(lambda arm, rng: next(readers[arm]), 5), seed=0)
    # A simulation shows a built-in algorithm the arms in a random order, and a race in their own.
    names = np.arange(5) if isinstance(algorithm, Uniform) else shuffled(5, seed=0)
    tapes = tapes[names]

    race, readers, shuffle = algorithm.start(5, seed=0), [iter(t) for t in tapes], random.Random(0)
    in_flight = []
    while not race.done:
        in_flight += [(pull, next(readers[pull.arm])) for pull in race.ask(7 - len(in_flight))]
        race.tell(*in_flight.pop(shuffle.randrange(len(in_flight))))
    if isinstance(
        algorithm, fp.PairedBetting | fp.KLLUCB | fp.TrackAndStop | fp.TopTwo | fp.LilUCB
    ):
        # With pulls in flight these choose others; one at a time, they choose the same.
        assert race.result.certified == direct.certified
        race, readers = algorithm.start(5, seed=0), [iter(tape) for tape in tapes]
        while pulls := race.ask(1):
            race.tell(pulls[0], next(readers[pulls[0].arm]))
    arm, place = int(names[race.result.arm]), np.argsort(names)
    by_arm = {name: getattr(race.result, name)[place] for name in ("means", "samples_per_arm")}
    rivals = np.sort(names[race.result.rival_arms])
    assert (
        dataclasses.replace(race.result, arm=arm, candidate=arm, rival_arms=rivals, **by_arm)
        == direct
    )


@pytest.mark.parametrize("budget", [1, 5, 12, 23])
def test_a_spent_budget_is_not_certified(make, budget):
    result = make(epsilon=0.01).run(ARMS["bernoulli"], seed=0, max_samples=budget)
    assert (result.certified, result.stop_reason) == (False, "budget")
    assert budget - 5 < result.samples <= budget
    assert "not certified" in str(result)


def test_a_budget_that_just_suffices_changes_nothing(make):
    full = make().run(ARMS["bernoulli"], seed=0)
    for budget in (full.samples, 10**30):
        assert make().run(ARMS["bernoulli"], seed=0, max_samples=budget) == full
    short = make().run(ARMS["bernoulli"], seed=0, max_samples=full.samples - 1)
    assert (short.arm, short.certified) == (1, False)


def test_scores_keep_the_users_units(make):
    unit = make().run(ARMS["categorical"], seed=0)
    arms = fp.CategoricalArms([-8, 8], np.column_stack([1 - MEANS, MEANS]), bounds=(-8, 8))
    wide = make(16 * MEANS - 8, epsilon=6.4).run(arms, seed=0)
    assert (wide.arm, wide.samples, wide.certified) == (unit.arm, unit.samples, unit.certified)
    assert wide.value == pytest.approx(16 * unit.value - 8)


def test_one_arm(make):
    result = make([1.0]).run(fp.BernoulliArms([1.0]), seed=0)
    assert (result.arm, result.value, result.certified) == (0, 1.0, bool(make().proof))


@pytest.mark.parametrize("delta", [1e-18, 1e-280])
def test_tiny_delta(make_proved, delta):
    assert make_proved(delta=delta).run(ARMS["bernoulli"], seed=0).certified


def test_seeds(make):
    algorithm, arms = make(), ARMS["table"]
    for seed in (None, np.random.default_rng(0), np.random.SeedSequence(3).spawn(1)[0]):
        result = algorithm.run(arms, seed=seed)
        assert algorithm.run(arms, seed=result.seed) == result
    assert algorithm.run(arms, seed=np.random.SeedSequence(3)) == algorithm.run(arms, seed=3)
    assert algorithm.run(arms, seed=3).value != algorithm.run(arms, seed=4).value


def test_algorithms_and_results_are_frozen_values(make):
    algorithm = make()
    result = algorithm.run(ARMS["table"], seed=0)
    copies = pickle.loads(pickle.dumps((algorithm, ARMS["table"], result)))
    assert (copies[0], copies[2], hash(copies[0])) == (algorithm, result, hash(algorithm))
    assert copies[0].run(copies[1], seed=0) == result
    assert json.loads(json.dumps(result.to_dict()))["arm"] == 1
    for frozen in (algorithm, result):
        with pytest.raises(dataclasses.FrozenInstanceError):
            frozen.delta = 0.5
    with pytest.raises(ValueError, match="read-only"):
        result.samples_per_arm[0] = 0


@pytest.mark.parametrize("delta", [0, 1, -0.1, math.nan, "0.1", True])
def test_bad_delta(make, delta):
    with pytest.raises(fp.FastpacError, match="delta"):
        make(delta=delta)
