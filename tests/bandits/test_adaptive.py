import heapq

import numpy as np
import pytest

import fastpac as fp
from fastpac.bandits.paired_betting import mixture_of_bets
from tests.twins import bandits as twins

KINDS = [fp.PairedBetting, fp.KLLUCB, fp.TrackAndStop]
MU1, MU2 = [0.5, 0.45, 0.43, 0.4], [0.3, 0.21, 0.2, 0.19, 0.18]


def recorded(algorithm, n_arms, seed, **options):
    rng, scores = np.random.default_rng(seed), [[] for _ in range(n_arms)]
    race = algorithm.start(n_arms, seed=seed, noisy=False, **options)
    while not race.done:
        (pull,) = race.ask(1)
        scores[pull.arm].append(rng.beta(0.3 + pull.arm / n_arms, 0.5))
        race.tell(pull, scores[pull.arm][-1])
    return race.result, scores


@pytest.mark.parametrize("budget", [None, 150])
@pytest.mark.parametrize(("n_arms", "items"), [(3, None), (9, None), (4, 120)])
def test_betting_proves_just_what_its_twin_does(n_arms, items, budget):
    for seed in range(3):
        result, scores = recorded(
            fp.PairedBetting(epsilon=0.05), n_arms, seed, items=items, max_samples=budget
        )
        bets, rivals = (
            mixture_of_bets(0.05, shared=bool(items)),
            scores[: result.arm] + scores[result.arm + 1 :],
        )
        terms = 20 * (n_arms - 1), items or 0, 1 + (n_arms == 9)
        for epsilon in (
            result.proved_epsilon,
            0.01 if result.certified else 0.99 * result.proved_epsilon,
        ):
            wins = all(
                twins.betting_wins(scores[result.arm], rival, *bets, epsilon, *terms)
                for rival in rivals
            )
            assert wins == (epsilon == result.proved_epsilon < 1)
        assert bets[1].sum() <= 1
        assert bets[0].min() <= 0.05


@pytest.mark.parametrize("budget", [None, 200])
def test_the_kl_rules_stop_where_their_twins_do(budget):
    result, scores = recorded(fp.KLLUCB(epsilon=0.05), 3, 0, max_samples=budget)
    assert twins.lucb_gap(scores, result.arm, 0.05) == pytest.approx(
        result.proved_epsilon, abs=4e-3
    )
    result, scores = recorded(fp.TrackAndStop(epsilon=0.05), 3, 0, max_samples=budget)
    assert -1e-6 < twins.glr_margin(scores, result.arm, result.proved_epsilon, 0.05) < 0.5


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("arms", "epsilon"),
    [
        (fp.BernoulliArms([0.449] * 8 + [0.55]), 0.1),
        (fp.BernoulliArms([0.005, 0.005, 0.026]), 0.02),
        (fp.CategoricalArms([0, 0.02, 1], [[0, 1, 0], [0, 1, 0], [0.929, 0, 0.071]]), 0.05),
    ],
    ids=["just out of reach", "rare", "skewed"],
)
def test_failures_stay_under_delta_on_hard_cases(kind, arms, epsilon):
    study = fp.replicate(kind(epsilon=epsilon, delta=0.2), arms, 400, seed=0)
    assert (study.certified_rate, study.failure_interval[1] < 0.2) == (1, True)


@pytest.mark.parametrize("kind", KINDS)
def test_slow_bad_scores_do_not_fool_it(kind):
    """The worse arm's failures take so long that, by arrival, it looks perfect."""
    wrong = 0
    for seed in range(10):
        rng, race, flying, now = np.random.default_rng(seed), kind().start(2), [], 0
        while not race.done:
            for pull in race.ask(200 - len(flying)):
                score = rng.random() < (0.4, 0.7)[pull.arm]
                heapq.heappush(
                    flying, (now + (1000 if pull.arm == 0 and not score else 1), pull.id, score)
                )
            now, pull_id, score = heapq.heappop(flying)
            race.tell(pull_id, score)
        wrong += race.result.arm == 0
    assert wrong <= 1


@pytest.mark.parametrize("kind", KINDS)
def test_it_keeps_32_workers_busy_on_both_arms(kind):
    race = kind().start(2)
    for _ in range(5):
        pulls = race.ask(32)
        assert 8 <= sum(pull.arm for pull in pulls) <= len(pulls) - 8 == 24
        for index, pull in enumerate(pulls):
            race.tell(pull, index // 2 % 2)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mean", [0, 0.5, 1])
def test_identical_arms_end(kind, mean):
    assert kind(epsilon=0.05).run(fp.BernoulliArms([mean] * 4), seed=0).certified


def test_ties_at_epsilon_zero_end_at_the_default_budget():
    result = fp.PairedBetting().run(fp.BernoulliArms([0.5, 0.5]), seed=0)
    assert (result.stop_reason, result.samples) == ("budget", 2 * 10**6)
    assert 0 < result.proved_epsilon < 0.01


@pytest.mark.parametrize(("means", "most"), [(MU1, 5700), (MU2, 2100)])
def test_betting_needs_few_pulls(means, most):
    assert (
        fp.replicate(fp.PairedBetting(), fp.BernoulliArms(means), 1500, seed=0).samples.mean()
        < most
    )


@pytest.mark.parametrize(("means", "published", "time"), [(MU1, 4052, 989.79), (MU2, 1406, 326.64)])
def test_the_published_track_and_stop(means, published, time):
    arms = fp.BernoulliArms(means)
    study = fp.replicate(fp.TrackAndStop(delta=0.1, threshold="heuristic"), arms, 2000, seed=0)
    assert (study.samples.mean(), study.certified_rate) == (pytest.approx(published, rel=0.05), 0)
    assert fp.theory.optimal_allocation(arms)[0] == pytest.approx(time, abs=0.01)


def test_tracking_starves_no_arm_where_the_optimal_weights_leave_one_out():
    arms = fp.BernoulliArms([0.01, 0.005, 0.001])
    assert (
        fp.replicate(fp.TrackAndStop(epsilon=0.1, delta=0.1), arms, 100, seed=0).samples.max()
        < 1000
    )


@pytest.mark.parametrize("kind", KINDS)
def test_inside_phased_q_given_a_budget(kind):
    learner, mdp = fp.BanditPhasedQ(gamma=0.3, epsilon=2, bandit=kind), fp.models.forest()
    with pytest.raises(ValueError, match="max_samples"):
        learner.run(mdp)
    result = learner.run(mdp, seed=0, max_samples=10**7)
    assert result.certified
    assert result.values == pytest.approx(fp.solve(mdp, 0.3).values, abs=2)
