"""Each sampler against its exact distribution."""

import mpmath
import numba
import numpy as np
import pytest
from scipy import stats

from fastpac_kernels.core.binomial import MAX_TRIALS, binomial
from fastpac_kernels.core.binomial_mass import HATS, LEAST_SPREADS, log_mass_ratio, squeeze
from fastpac_kernels.core.categorical import build_categories, draw_sum
from fastpac_kernels.core.normal import normal
from fastpac_kernels.core.streams import next_word, uniform
from tests.twins.streams import Stream, seeded

LEVEL = 1e-4


@numba.njit
def binomials(stream, trials, p, size):
    return np.array([binomial(stream, trials, p) for _ in range(size)])


@numba.njit
def sums(stream, table, values, row, count, size):
    return np.array([draw_sum(table, values, row, count, stream)[0] for _ in range(size)])


def fit(draws, cdf):
    """The chi-square p-value of whole-number draws, in bins that reach into both tails."""
    levels = np.concatenate([[1e-4, 1e-3], np.linspace(0.01, 0.99, 60), [0.999, 0.9999]])
    edges = np.unique(np.quantile(draws, levels, method="lower"))
    edges = edges[edges < draws.max()]
    expected = np.diff(np.concatenate([[0], cdf(edges), [1]])) * len(draws)
    return stats.chisquare(np.bincount(np.searchsorted(edges, draws)), expected).pvalue


def binomial_cdf(trials, p):
    """Beyond SciPy's range, a limit whose error is far below what the test can see."""
    if trials <= 10**9:
        return stats.binom(trials, p).cdf
    if p < 1e-6 and trials * p < 1e7:
        return stats.poisson(trials * p).cdf
    return lambda k: stats.norm.cdf((k - trials * p + 0.5) / np.sqrt(trials * p * (1 - p)))


def test_stream_matches_its_twin_and_the_published_start():
    stream = seeded(5, 3)
    twin = Stream(stream)
    assert [next_word(stream) for _ in range(50)] == [twin.word() for _ in range(50)]
    assert uniform(stream) == twin.uniform()
    assert Stream([1, 2, 3, 4]).word() == 41943041


def test_streams_of_neighbouring_runs_are_unrelated():
    firsts = np.array([uniform(seeded(0, run)) for run in range(5000)])
    assert stats.kstest(firsts, "uniform").pvalue > LEVEL
    assert stats.pearsonr(firsts[1:], firsts[:-1]).pvalue > LEVEL


@pytest.mark.parametrize("p", [0.003, 0.16, 0.5, 0.9])
@pytest.mark.parametrize(
    "trials", [1, 2, 8, 9, 64, 65, 100, 3400, 10**6, 10**9, 10**12, 10**15, MAX_TRIALS]
)
def test_binomial_has_its_distribution(trials, p):
    draws = binomials(seeded(trials), trials, p, 400_000)
    assert draws.min() >= 0
    assert draws.max() <= trials
    assert fit(draws, binomial_cdf(trials, p)) > LEVEL


@pytest.mark.parametrize("mean", [0.01, 5, 9.99, 10, 100, 10**4])
@pytest.mark.parametrize("trials", [10**8, 10**14, 10**15, MAX_TRIALS])
def test_binomial_with_tiny_p(trials, mean):
    draws = binomials(seeded(1), trials, mean / trials, 10**6)
    assert fit(draws, binomial_cdf(trials, mean / trials)) > LEVEL
    assert draws.var() == pytest.approx(mean, rel=5 * np.sqrt((2 + 1 / mean) / len(draws)))


@pytest.mark.parametrize("trials", [10**15, MAX_TRIALS])
def test_huge_binomials_use_their_last_bits(trials):
    draws = binomials(seeded(), trials, 0.5, 200_000)
    assert stats.chisquare(np.bincount(draws % 8)).pvalue > LEVEL


@pytest.mark.parametrize("trials", [0, 1, 30, 1000, MAX_TRIALS])
def test_certain_binomials(trials):
    assert (binomial(seeded(), trials, 0.0), binomial(seeded(), trials, 1.0)) == (0, trials)


@pytest.mark.parametrize("n", [65, 300, 10**4, 10**9, 10**15, MAX_TRIALS])
@pytest.mark.parametrize("share", [0, 0.07, 0.5])
def test_the_acceptance_test_against_fifty_digits(n, share):
    p = max(share, 10.3 / n)
    mode, variance = int((n + 1) * p), n * p * (1 - p)

    def log_mass(k):
        odds = mpmath.mpf(p) / (1 - mpmath.mpf(p))
        return k * mpmath.log(odds) - mpmath.loggamma(k + 1) - mpmath.loggamma(n - k + 1)

    for shift in {*range(-12, 13), *(np.linspace(-8, 8, 33) * variance**0.5).astype(int).tolist()}:
        if 0 <= mode + shift <= n:
            with mpmath.workdps(50):
                exact = float(log_mass(mode + shift) - log_mass(mode))
            rounding = 1e-15 * abs(shift) + 1e-13
            assert log_mass_ratio(n, p, mode, mode + shift) == pytest.approx(exact, abs=rounding)
            lower, upper = squeeze(abs(shift), variance)
            assert lower - rounding <= exact <= upper + rounding


@pytest.mark.parametrize("p", [1e-9, 0.01, 0.3, 0.5])
@pytest.mark.parametrize("level", range(len(HATS)))
def test_each_hat_lies_over_the_mass_and_its_sure_part_under(level, p):
    starts, widths, sure, heights = HATS[level].T
    assert np.allclose(widths * heights, widths[0] * heights[0], rtol=1e-14)
    assert np.array_equal(starts[1:], (starts + widths)[:-1])
    places = starts + widths * np.linspace(0, 1, 9)[:, None]
    places[:, -1] = starts[-1] + widths[-1] * np.arange(9)
    hat = np.tile(heights, (9, 1))
    hat[:, -1] *= np.exp(-np.arange(9))
    for growth in (1, 1.001, 1.002, 1.003, 1.1, 3, 100):
        n = np.ceil(growth * LEAST_SPREADS[level] ** 2 / (p * (1 - p)))
        law, mode = stats.binom(n, p), np.floor((n + 1) * p)
        for sign in (-1, 1):
            mass = law.pmf(mode + sign * np.rint(law.std() * places)) / law.pmf(mode)
            assert (mass <= hat).all()
            assert (mass >= sure * hat).all()


@pytest.mark.parametrize(("trials", "p"), [(1024, 0.5), (25_900, 0.01), (10**4, 0.7), (10**5, 0.3)])
def test_every_value_of_a_wide_binomial_has_its_chance(trials, p):
    draws, law = binomials(seeded(2), trials, p, 10**7), stats.binom(trials, p)
    low, high = law.ppf([2e-6, 1 - 2e-6]).astype(int)
    expected = np.diff([0, *law.cdf(np.arange(low, high)), 1]) * len(draws)
    counts = np.bincount(draws.clip(low, high) - low, minlength=len(expected))
    assert stats.chisquare(counts, expected).pvalue > LEVEL


def test_normal_has_its_distribution_and_tails():
    draws = numba.njit(lambda s: np.array([normal(s) for _ in range(4_000_000)]))(seeded())
    edges = np.concatenate([[-np.inf], np.linspace(-4.25, 4.25, 69), [np.inf]])
    expected = np.diff(stats.norm.cdf(edges)) * len(draws)
    assert stats.chisquare(np.histogram(draws, edges)[0], expected).pvalue > LEVEL


@pytest.mark.parametrize("count", [1, 7, 19, 20, 1000, 10**9, 10**15, MAX_TRIALS])
def test_multinomial_marginals_are_binomial(count):
    chances = np.array([0.1, 0.6, 0.25, 0.04, 0.01])
    table = build_categories(np.array([0, 1, 6]), np.append(1.0, chances))
    for chosen in ([0], [1], [4], [0, 2], [1, 3, 4]):
        values = np.zeros(6)
        values[1:][chosen] = 1
        draws = sums(seeded(count), table, values, 1, count, 100_000)
        assert fit(draws, binomial_cdf(count, chances[chosen].sum())) > LEVEL
    assert (sums(seeded(), table, np.ones(6), 1, count, 100) == count).all()


@pytest.mark.parametrize("chances", [[1.0, 3e-17], [3e-17, 1.0]])
def test_multinomial_keeps_an_outcome_too_rare_to_change_the_total(chances):
    table = build_categories(np.array([0, 2]), np.array(chances))
    draws = sums(seeded(), table, 1.0 * (np.array(chances) < 1), 0, 10**15, 200_000)
    assert fit(draws, stats.poisson(0.03).cdf) > LEVEL
