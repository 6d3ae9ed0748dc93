import functools
import math

import numba
import numpy as np
import pytest
from scipy import stats

import fastpac as fp
from tests.twins import bandits, learners
from tests.twins.mdps import random_dense

FOREST = fp.models.forest()


def simulator(dense, sample):
    return fp.Simulator(sample, *dense.available.shape, (-2, 3), available=dense.available)


def uniform_race(dense):
    def race(pull, n_actions, accuracy, phases):
        count = math.ceil(math.log(2 * dense.available.sum() * phases / 0.05) / (2 * accuracy**2))
        means = [sum(pull(arm) for _ in range(count)) / count for arm in range(n_actions)]
        return int(np.argmax(means)), max(means)

    return race


def topped_up_elimination(dense):
    def race(pull, n_actions, accuracy, phases):
        delta, scores = 0.05 / (len(dense.available) * phases), [[] for _ in range(n_actions)]

        def recorded(arm):
            scores[arm].append(pull(arm))
            return scores[arm][-1]

        arm = (
            bandits.successive(recorded, n_actions, epsilon=accuracy, delta=delta)[0]
            if n_actions > 1
            else 0
        )
        while len(scores[arm]) < math.log(2 * n_actions / delta) / accuracy**2:
            recorded(arm)
        return arm, np.mean(scores[arm])

    return race


@pytest.mark.parametrize("guarantee", ["policy", "values"])
@pytest.mark.parametrize(
    ("learner", "race"),
    [
        (fp.PhasedQ, uniform_race),
        (
            functools.partial(fp.BanditPhasedQ, bandit=fp.SuccessiveElimination),
            topped_up_elimination,
        ),
    ],
)
def test_matches_its_twin_call_for_call(learner, race, guarantee):
    for seed in (0, 2, 5):
        dense = random_dense(seed, 4, ending=0.2, payoffs=np.linspace(-2, 3, 23))
        ours, theirs = learners.Tapes(dense, seed), learners.Tapes(dense, seed)
        result = learner(gamma=0.3, epsilon=1.6, guarantee=guarantee).run(simulator(dense, ours))
        monotone = guarantee == "policy"
        values, policy = learners.phased(
            theirs, dense.available, (-2, 3), 0.3, 1.6, monotone, race(dense)
        )
        assert result.samples == len(ours.log) == len(theirs.log)
        assert (result.values.tolist(), result.policy.tolist()) == (pytest.approx(values), policy)


def test_summed_draws_have_the_law_of_single_calls():
    chances, rewards = np.array([[0.2, 0.3, 0.5], [0.7, 0.1, 0.2]]), np.array([0, 1, 0.25])

    @numba.njit
    def sample(state, action, rng):
        successor = np.searchsorted(np.cumsum(chances[action]), rng.random())
        return successor, rewards[successor] * (state > 0)

    mdp = fp.MDP([chances] * 3, np.broadcast_to(rewards, (3, 2, 3)) * [[[0]], [[1]], [[1]]])
    for count in (4, 200):  # drawn singly, and as a multinomial
        learner = fp.PhasedQ(gamma=0.8, phases=3, samples_per_pair=count)
        summed, single = (
            [learner.run(problem, seed=seed).values[1].round(9) for seed in range(250)]
            for problem in (mdp, fp.Simulator(sample, 3, 2, (0, 1)))
        )
        assert stats.ks_2samp(summed, single, method="asymp").pvalue > 1e-3


def test_the_monotone_values_lie_below_the_policys():
    result = fp.PhasedQ(gamma=0.9, epsilon=1).run(FOREST, seed=0)
    assert (result.values <= fp.evaluate(FOREST, result.policy, 0.9)).all()


def test_the_printed_update_claims_values_only():
    learner = fp.PhasedQ(gamma=0.9, epsilon=0.1, guarantee="values")
    assert "the values are within 0.1" in str(learner.run(FOREST, seed=0))
    assert 0 < fp.replicate(learner, FOREST, 5, seed=0).errors.min() < 0.1


def test_sizes_of_your_own_are_not_certified():
    result = fp.PhasedQ(gamma=0.9, phases=60, samples_per_pair=1000).run(FOREST, seed=0)
    assert (result.samples, result.certified, result.stop_reason) == (360_000, False, "unproved")
    assert result.policy.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("gamma", "guarantee", "total"),
    [(0.9, "values", 2e10), (0.9, "policy", 9e10), (0.99, "policy", 2e16), (0.999, "policy", 3e21)],
)
def test_counts_of_the_theorem(gamma, guarantee, total):
    learner = fp.PhasedQ(gamma=gamma, epsilon=0.1, delta=0.1, guarantee=guarantee)
    assert float(f"{fp.theory.sample_bound(learner, (10, 2)).samples:.0e}") == total


def test_counts_past_two_to_the_63_are_exact():
    learner, mdp = fp.BanditPhasedQ(gamma=0.99, epsilon=0.05), fp.models.random_sparse(10, 2, 3)
    result = learner.run(mdp, seed=0)
    assert result.samples == fp.theory.sample_bound(learner, mdp).samples > 2**63
    assert result.certified
    assert fp.replicate(learner, mdp, 1, seed=0).samples[0] == result.samples


@pytest.mark.parametrize(
    "learner", [fp.PhasedQ, functools.partial(fp.BanditPhasedQ, bandit=fp.SuccessiveElimination)]
)
def test_hopeless_runs_are_refused_at_once(learner):
    with pytest.raises(ValueError, match=r"e\+\d+ samples in all.*2\^53.*raise epsilon"):
        learner(gamma=0.9999, epsilon=0.1).run(FOREST)
    never_called = fp.Simulator(lambda state, action: pytest.fail("called"), 10, 2, (0, 1))
    with pytest.raises(ValueError, match=r"calls of the simulator.*CertifiedLearner"):
        learner(gamma=0.9, epsilon=0.1).run(never_called)


class Mine(fp.BanditAlgorithm):
    def search(self, n_arms, rng):
        count = math.ceil(2 * math.log(2 * n_arms / self.delta) / self.epsilon**2)
        sums = yield range(n_arms), count
        return sums.argmax(), -5  # a black box's own value is never trusted


class Proved(Mine):
    proof = "Hoeffding"


def test_a_users_bandit_is_certified_only_by_its_proof():
    for bandit, certified in [
        (Mine, False),
        (Proved, True),
        (lambda epsilon, delta: fp.Naive(epsilon=3 * epsilon, delta=delta), False),
    ]:
        result = fp.BanditPhasedQ(gamma=0.5, epsilon=0.1, bandit=bandit).run(FOREST, seed=0)
        assert result.certified == certified
        assert result.values == pytest.approx(fp.solve(FOREST, 0.5).values, abs=0.1)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: fp.PhasedQ(gamma=0.9, phases=3), "both"),
        (lambda: fp.PhasedQ(gamma=0.9, guarantee="all"), "guarantee"),
        (lambda: fp.BanditPhasedQ(gamma=0.9, bandit=fp.Naive(epsilon=0.1)), "must make"),
        (lambda: fp.BanditPhasedQ(gamma=0.9, bandit=fp.KnownGapsElimination), "must make"),
        (lambda: fp.PhasedQ(gamma=0.9).run("forest"), "fp.MDP or fp.Simulator"),
    ],
)
def test_bad_input(build, cause):
    with pytest.raises(fp.FastpacError, match=cause):
        build()


def test_a_winner_without_a_proved_value_gets_hoeffdings_count_of_fresh_pulls():
    class Hasty(fp.BanditAlgorithm):
        def search(self, n_arms, rng):
            yield 0, 1
            return 0, 0.0

    learner = fp.BanditPhasedQ(gamma=0, epsilon=0.2, delta=0.1, bandit=Hasty, guarantee="values")
    accuracy = 0.2 / 2  # of the one backup; half of that, and half of delta, go to the estimate
    fresh = np.ceil(np.log(2 / 0.05) / (2 * (accuracy / 2) ** 2))
    assert learner.run(fp.MDP([[[1], [1]]], [[1, 0]]), seed=0).samples == 1 + fresh


def test_draws_in_lanes_have_the_law_of_draws_one_pair_at_a_time():
    mdp = fp.models.random_sparse(70, 3, 5)
    learner, total = fp.PhasedQ(gamma=0.9, phases=2, samples_per_pair=10**5), 2 * 210 * 10**5
    first = mdp.rewards.max(axis=1)
    rows = mdp.transitions.toarray().reshape(70, 3, 70)[
        np.arange(70), learner.run(mdp, seed=0).policy
    ]
    backups = (mdp.rewards + 0.9 * (mdp.transitions @ first).reshape(70, 3)).max(axis=1)
    deviations = 0.9 * np.sqrt((rows @ first**2 - (rows @ first) ** 2) / 1e5)
    results = [learner.run(mdp, seed=seed) for seed in range(15)]
    scores = np.ravel([(result.values - backups) / deviations for result in results])
    assert {result.samples for result in results} == {total}
    assert stats.kstest(scores, "norm").pvalue > 1e-3


@pytest.mark.parametrize(("guarantee", "lost"), [("policy", 2), ("values", 1)])
def test_the_tight_count_spends_all_of_epsilon_and_no_more(guarantee, lost):
    mdp = fp.MDP([[[1], [1]]], [[0, 1]])
    learner = fp.PhasedQ(gamma=0.9, epsilon=0.1, guarantee=guarantee, tight=True)
    result, loose = (
        learner.run(mdp, seed=0),
        fp.PhasedQ(gamma=0.9, epsilon=0.1, guarantee=guarantee),
    )
    phases = math.ceil(math.log(0.01 / (1 + 2 * math.log(2000))) / math.log(0.9))
    accuracy = 10 * math.sqrt(math.log(4 * phases / 0.05) / (result.samples / phases))
    assert 0.099 < lost * accuracy / 0.1 + 10 * 0.9**phases <= 0.1
    assert result.values[0] == pytest.approx(
        (1 - (lost - 1) * accuracy) * 10 * (1 - 0.9**phases), abs=1e-6
    )
    assert 2 * result.samples < fp.theory.sample_bound(loose, mdp).samples
