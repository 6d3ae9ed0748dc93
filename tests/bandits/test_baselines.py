"""The usual baselines against published figures and exact answers; ties; Gaussian arms."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

import fastpac as fp

MU1, MU2 = [0.5, 0.45, 0.43, 0.4], [0.3, 0.21, 0.2, 0.19, 0.18]


@pytest.mark.parametrize(
    ("algorithm", "published", "within"),
    [
        (fp.KLLUCB(delta=0.1, threshold="heuristic"), (8437, 2716), 0.15),  # Garivier and Kaufmann
        (fp.TopTwo(), (12_436, 3769), 0.2),  # another top-two rule, with this stopping rule
    ],
)
def test_mean_pulls_are_the_reference_ones(algorithm, published, within):
    for means, pulls in zip((MU1, MU2), published, strict=True):
        study = fp.replicate(algorithm, fp.BernoulliArms(means), 300, seed=0)
        assert study.samples.mean() == pytest.approx(pulls, rel=within)
        assert study.certified_rate == (algorithm.threshold == "proved")


@pytest.mark.parametrize("beta", [0.25, 0.5])
def test_top_two_gives_the_leader_its_share_and_the_rivals_equal_evidence(beta):
    gaps = np.array([0.1, 0.2, 0.3])
    arms = fp.GaussianArms([0, *-gaps], 0.5)
    pulls = fp.TopTwo(delta=1e-200, beta=beta).run(arms, seed=0)
    shares, gaps = pulls.samples_per_arm / pulls.samples, pulls.means[0] - pulls.means[1:]
    evidence = gaps**2 / (1 / shares[0] + 1 / shares[1:])
    assert shares[0] == pytest.approx(beta, rel=0.01)
    assert evidence == pytest.approx(evidence.mean(), rel=0.02)


@pytest.mark.parametrize(
    ("constants", "slack", "beta", "ratio", "risk"),
    [("heuristic", 0, 0.5, 6, 0.01), ("theory", 0.01, 1, 9, (5e-4 / 10.05) ** (1 / 1.01))],
)
def test_lil_ucb_on_scores_that_never_vary(constants, slack, beta, ratio, risk):
    def radius(pulls):
        surprise = math.log(math.log((1 + slack) * pulls + 2) / risk)
        return (1 + beta) * (1 + slack**0.5) * math.sqrt(2 * 0.25 * (1 + slack) * surprise / pulls)

    pulls = [1, 1]
    while max(pulls) < 1 + ratio * min(pulls):
        pulls[0.6 + radius(pulls[1]) > 0.4 + radius(pulls[0])] += 1
    arms = fp.CallableArms(lambda arm, rng: (0.4, 0.6)[arm], 2)
    assert fp.LilUCB(constants=constants).run(arms).samples_per_arm.tolist() == pulls


def exact_error(means, rounds, *, forgets):
    """Of three arms, over two rounds that each drop the worst. Ties go by one random order."""
    error, counts = 0.0, np.arange(rounds[1] + 1)
    for sums in itertools.product(range(rounds[0] + 1), repeat=3):
        chance = np.prod(stats.binom.pmf(sums, rounds[0], means)) / 6
        for rank in itertools.permutations(range(3)):
            dropped, lost = min(zip(sums, rank, range(3), strict=True))[2], 1.0
            if dropped:
                rival = 3 - dropped
                lead = np.subtract.outer(counts, counts) + (0 if forgets else sums[0] - sums[rival])
                laws = (stats.binom.pmf(counts, rounds[1], means[arm]) for arm in (0, rival))
                lost = np.outer(*laws)[lead < (rank[0] < rank[rival])].sum()
            error += chance * lost
    return error


@pytest.mark.parametrize(
    ("algorithm", "rounds", "pulls"),
    [(fp.SuccessiveRejects(budget=21), (5, 2), 19), (fp.SequentialHalving(budget=21), (3, 5), 19)],
)
def test_fixed_budgets_err_as_often_as_they_must(algorithm, rounds, pulls):
    means = [0.6, 0.5, 0.3]
    exact = exact_error(means, rounds, forgets=isinstance(algorithm, fp.SequentialHalving))
    for order in (means, means[::-1]):
        study = fp.replicate(algorithm, fp.BernoulliArms(order), 200_000, seed=0)
        assert study.failure_rate == pytest.approx(exact, abs=0.004)
        assert (set(study.samples), study.certified_rate) == ({pulls}, 0)


@pytest.mark.parametrize("make", [fp.SuccessiveRejects, fp.SequentialHalving])
@pytest.mark.parametrize("n_arms", [2, 3, 7, 64, 1000])
def test_a_fixed_budget_is_kept_and_a_tiny_one_refused(make, n_arms):
    arms = fp.BernoulliArms(np.linspace(0, 1, n_arms))
    for budget in (10 * n_arms, 10**4 + 1, 10**12):
        assert 0.7 * budget < make(budget=budget).run(arms, seed=0).samples <= budget
    with pytest.raises(ValueError, match=f"budget={n_arms - 1} is too small"):
        make(budget=n_arms - 1).run(arms)


class RoundRobin(fp.BanditAlgorithm):
    @fp.compiled
    def choose(self, memory, pulls, sums, rng):
        return pulls.argmin(), False


class Forever(fp.BanditAlgorithm):
    def search(self, n_arms, rng):
        yield range(n_arms), 10**6


@pytest.mark.parametrize(
    "algorithm",
    [
        *(fp.Naive(epsilon=0.01), fp.MedianElimination(epsilon=0.01), fp.SuccessiveElimination()),
        *(fp.PairedBetting(), fp.KLLUCB(), fp.TrackAndStop(), fp.TopTwo(), fp.LilUCB()),
        *(RoundRobin(), Forever()),
    ],
    ids=lambda each: type(each).__name__,
)
def test_where_the_best_arm_stands_does_not_matter(algorithm):
    runs = 1000 if isinstance(algorithm, Forever) else 10_000
    first, last = (
        fp.replicate(algorithm, fp.BernoulliArms(means), runs, seed=0, max_samples=8).failure_rate
        for means in ([0.6, 0.4, 0.4, 0.4], [0.4, 0.4, 0.4, 0.6])
    )
    assert first == pytest.approx(last, abs=2.5 / runs**0.5)


@pytest.mark.parametrize("make", [fp.PairedBetting, fp.KLLUCB, fp.TrackAndStop, fp.TopTwo])
def test_on_gaussian_arms_they_are_safe_and_gather_the_evidence_that_any_rule_needs(make):
    close = fp.GaussianArms([100, 100.21, 100], 2)
    study = fp.replicate(make(epsilon=0.2, delta=0.3), close, 500, seed=0)
    assert (study.certified_rate, study.failure_interval[1] < 0.3) == (1, True)
    arms, delta = fp.GaussianArms([-3, -2, -2.5], 2), 1e-150
    pulls = fp.replicate(make(delta=delta), arms, 20, seed=0).samples.mean()
    assert 0.95 < pulls / fp.theory.best_lower_bound(arms, delta=delta) < 3


def test_paired_betting_refuses_a_sigma_where_items_could_be_shared():
    with pytest.raises(ValueError, match="bounded scores"):
        fp.select_best(2, lambda arm: arm, sigma=1, algorithm=fp.PairedBetting)


def test_the_characteristic_time_of_two_gaussians():
    time, weights = fp.theory.optimal_allocation(fp.GaussianArms([3, 2.5], [1, 3]))
    assert (time, *weights) == pytest.approx((2 * (1 + 3) ** 2 / 0.5**2, 0.25, 0.75))


def test_the_best_lower_bound_is_the_joint_one_only_where_that_holds():
    arms = fp.BernoulliArms(MU1)
    assert fp.theory.best_lower_bound(arms) == pytest.approx(2623, abs=0.5)
    assert fp.sweep("kl-lucb", arms, {"delta": 0.1}, runs=1)["lower_bound"][0] == pytest.approx(
        1740, abs=0.5
    )
    for other, epsilon in ((arms, 0.06), (fp.CategoricalArms([0, 1], [[0.5, 0.5], [0.6, 0.4]]), 0)):
        plain = fp.theory.instance_lower_bound(other, epsilon=epsilon)
        assert fp.theory.best_lower_bound(other, epsilon=epsilon) == plain


@pytest.mark.parametrize("in_flight", [1, 8, 50])
def test_lil_ucb_does_not_count_pulls_that_were_chosen_blind(in_flight):
    race = fp.LilUCB().start(["weak", "strong"])
    while not race.done:
        for pull in race.ask(in_flight):
            race.tell(pull, pull.candidate == "strong")
    assert race.result.candidate == "strong"
