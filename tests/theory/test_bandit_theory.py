from math import ceil, inf, log

import numpy as np
import pytest
from scipy import optimize

import fastpac as fp
from fastpac import theory


def kl(p, q):
    return p * log(p / q) + (1 - p) * log((1 - p) / (1 - q))


def test_counts_follow_the_formulas():
    assert theory.sample_bound(fp.Naive(epsilon=0.1), 7).samples == 7 * ceil(400 * log(280))
    wide = theory.sample_bound(fp.Naive(epsilon=0.2, tight=True), 7, bounds=(1, 3))
    assert wide.samples == 7 * ceil(100 * log(140))
    bound = theory.sample_bound(fp.SuccessiveElimination(epsilon=0.1), 7)
    assert (bound.samples, bound.kind) == (7 * ceil(100 * log(280)), "at most")
    assert theory.sample_bound(fp.MedianElimination(epsilon=1e-200), 7).samples > 10**400


def test_successive_elimination_is_bounded_by_its_gaps_unless_they_tie():
    algorithm = fp.SuccessiveElimination()
    rounds = next(t for t in range(1, 10**5) if 3 * (log(132 * t * t) / t) ** 0.5 <= 0.25)
    assert theory.sample_bound(algorithm, fp.BernoulliArms([0.5, 0.25])).samples == 2 * rounds
    assert theory.sample_bound(algorithm, fp.BernoulliArms([0.5, 0.5])).samples is None


def test_worst_case_bounds():
    information = 0.1 * log(1.1 / 0.9)
    expected = 50 * kl(1 / 50, 0.95) / information
    assert theory.worst_case_lower_bound(50, epsilon=0.1) == pytest.approx(expected)
    expected = 25 * (kl(0.12, 0.88) / information - 1)
    assert theory.reduction_lower_bound(50, epsilon=0.1) == pytest.approx(expected)
    assert theory.reduction_lower_bound(2, epsilon=0.1) == 0
    assert theory.worst_case_lower_bound(1, epsilon=0.1) == 0
    assert 0 < theory.worst_case_lower_bound(5, epsilon=0.1, delta=1e-18) < inf


def test_instance_bound_for_bernoulli_arms_in_any_form():
    means = np.array([0.3, 0.5, 0.2])
    expected = kl(0.05, 0.95) * (1 / kl(0.3, 0.55) + 1 / kl(0.2, 0.55) + 1 / kl(0.5, 0.25))
    as_categories = fp.CategoricalArms([0, 1], np.column_stack([1 - means, means]))
    for arms in (fp.BernoulliArms(means), as_categories):
        assert theory.instance_lower_bound(arms, epsilon=0.05) == pytest.approx(expected)


def test_instance_bound_with_several_good_arms():
    expected = kl(1 / 2, 0.95) / kl(0.48, 0.6) + kl(1 / 3, 0.95) / kl(0.45, 0.6)
    arms = fp.BernoulliArms([0.45, 0.5, 0.48])
    assert theory.instance_lower_bound(arms, epsilon=0.1) == pytest.approx(expected)


def test_instance_bound_sees_variance():
    low = np.array([0.3, 0.4, 0.5])

    def divergence(scores, target):
        def loss(bet):
            return -np.log1p(-bet * (scores - target)).mean()

        limits = (0, 1 / (1 - target))
        return -optimize.minimize_scalar(loss, bounds=limits, options={"xatol": 1e-10}).fun

    expected = kl(0.05, 0.95) * (1 / divergence(low, 0.5) + 1 / divergence(0.9 - low, 0.6))
    bound = theory.instance_lower_bound(fp.TableArms({"a": low, "b": low + 0.1}))
    assert bound == pytest.approx(expected, rel=1e-6)
    assert bound < theory.instance_lower_bound(fp.BernoulliArms([0.4, 0.5])) / 5
    gaussian = theory.instance_lower_bound(fp.GaussianArms([0, 1], [2, 3]))
    assert gaussian == pytest.approx(kl(0.05, 0.95) * (8 + 18))


def test_instance_bound_at_the_edges():
    assert theory.instance_lower_bound(fp.BernoulliArms([0.5, 0.5])) == inf
    assert theory.instance_lower_bound(fp.BernoulliArms([1, 0])) == 0
    assert theory.instance_lower_bound(fp.BernoulliArms([0.5])) == 0
    tiny = theory.instance_lower_bound(fp.BernoulliArms([0.5, 0.5]), epsilon=2.0**-50)
    assert tiny == pytest.approx(kl(0.5, 0.95) * 2.0**99, rel=1e-5)
    with pytest.raises(ValueError, match="distributions"):
        theory.instance_lower_bound(fp.CallableArms(max, 2))


@pytest.mark.parametrize("high", [False, True])
@pytest.mark.parametrize(
    "algorithm",
    [
        fp.Naive(epsilon=0.3),
        fp.MedianElimination(epsilon=0.3),
        fp.KnownGapsElimination(gaps=[0.4] * 19),
        fp.SuccessiveElimination(epsilon=0.3),
        fp.SuccessiveElimination(doubling=True),
    ],
)
def test_the_reduction_tells_the_coin(algorithm, high):
    coin = 0.7 if high else 0.3
    verdicts = [
        theory.coin_bias(algorithm, coin, epsilon=0.2, n_arms=20, seed=seed) for seed in range(150)
    ]
    assert all(verdict.certified for verdict in verdicts)
    assert np.mean([verdict.high != high for verdict in verdicts]) < verdicts[0].error_bound == 0.1
    on_equal_arms = fp.replicate(algorithm, fp.BernoulliArms([0.3] * 20), 50, seed=0).samples.mean()
    flips = np.mean([verdict.flips for verdict in verdicts])
    assert flips < 1.25 * (2 * on_equal_arms / 20 + 1)  # a mean of 150, so allow for noise


def test_the_reduction_flips_a_real_coin():
    flips = []

    def coin(rng):
        flips.append(rng.random() < 0.3)
        return flips[-1]

    verdict = theory.coin_bias(fp.Naive(epsilon=0.3), coin, epsilon=0.2, n_arms=200, seed=0)
    assert (verdict.high, verdict.flips) == (False, len(flips))
    with pytest.raises(ValueError, match="below twice"):
        theory.coin_bias(fp.Naive(epsilon=0.4), coin, epsilon=0.2, n_arms=20)


def test_remark_3():
    """One arm that sometimes pays among arms that never do: n ln(1/delta) / mean pulls."""
    arms = fp.BernoulliArms([0.001] + [0] * 99)
    expected = 99 * kl(1e-9, 1 - 1e-9) / 0.001
    assert theory.instance_lower_bound(arms, delta=1e-9) == pytest.approx(expected, rel=1e-3)
