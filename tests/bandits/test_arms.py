import numba
import numpy as np
import pandas as pd
import pytest

import fastpac as fp

NAN = float("nan")


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: fp.BernoulliArms([]), "no arms"),
        (lambda: fp.BernoulliArms([0.5, NAN]), r"means\[1\] is nan"),
        (lambda: fp.BernoulliArms([0.5, 1.1]), r"means\[1\] is 1.1"),
        (lambda: fp.BernoulliArms([[0.5]]), "flat list"),
        (lambda: fp.BernoulliArms(["a"]), "array of numbers"),
        (lambda: fp.GaussianArms([0, 1], 0), "sigma"),
        (lambda: fp.GaussianArms([0, 1], [1, -1]), "sigma"),
        (lambda: fp.GaussianArms([0, 1], [1, 1, 1]), "3 entries"),
        (lambda: fp.GaussianArms([-1e308, 1e308], 1), "proportion"),
        (lambda: fp.CategoricalArms([0, 1], [[0.5, 0.5], [0.5, 0.4]]), "arm 1 sum to 0.9"),
        (lambda: fp.CategoricalArms([0, 1], [[1.5, -0.5]]), "negative"),
        (lambda: fp.CategoricalArms([0, 1, 2], [[0.5, 0.5]]), "shape"),
        (lambda: fp.CategoricalArms([0, 2], [[0.5, 0.5]]), "outside bounds"),
        (lambda: fp.CategoricalArms([0, NAN], [[0.5, 0.5]]), "NaN"),
        (lambda: fp.TableArms({}), "no arms"),
        (lambda: fp.TableArms({"a": [1], "b": []}), "'b' are missing"),
        (lambda: fp.TableArms({"a": [1, NAN, 0]}), "NaN at item 1"),
        (lambda: fp.TableArms({"a": [3]}), "arm 'a' is 3.0, outside bounds"),
        (lambda: fp.TableArms([[1, 0], [1]]), "different lengths"),
        (lambda: fp.TableArms([[1]], bounds=(1, 1)), "low below high"),
        (lambda: fp.CallableArms(3, 3), "function"),
        (lambda: fp.CallableArms(max, 0), "no arms"),
        (lambda: fp.CallableArms(max, 10**12), "at most"),
        (lambda: fp.CallableArms(max, 2, means=[0.5]), "2 arms"),
        (lambda: fp.Naive(epsilon=0.1).run([0.5, 0.4]), "BernoulliArms"),
    ],
)
def test_bad_arms_name_the_cause(build, cause):
    with pytest.raises(fp.FastpacError, match=cause) as caught:
        build()
    assert isinstance(caught.value, ValueError | TypeError)


def test_columns_may_differ_in_length():
    padded = np.array([[1, 0.5], [0, NAN], [0.5, NAN]])
    for scores in (padded, pd.DataFrame(padded), {0: [1, 0, 0.5], 1: [0.5]}):
        assert fp.TableArms(scores).means == pytest.approx([0.5, 0.5])


def test_arms_keep_their_own_copy():
    means = np.array([0.1, 0.9])
    arms = fp.BernoulliArms(means)
    means[0] = 5
    assert arms.means[0] == 0.1


def test_gaussian_blocks_have_each_arms_spread_even_far_from_zero():
    arms = fp.GaussianArms([1e9, 1e9 - 50], [0.5, 2])
    study = fp.replicate(fp.Naive(epsilon=1), arms, runs=5000, seed=0)
    count = study.samples[0] / 2
    assert (study.values - 1e9).std() == pytest.approx(0.5 / count**0.5, rel=0.05)
    assert count == np.ceil(4 * np.log(80) * 4**2)


@pytest.mark.parametrize("wrap", [lambda pull: pull, numba.njit], ids=["plain", "compiled"])
def test_a_callables_faults_stop_the_run(wrap):
    @wrap
    def pull(arm, rng):
        if arm == 2:
            raise KeyError("broken")
        return 0.5 if arm == 0 else np.nan if rng.random() < 0.001 else 1.5

    algorithm = fp.Naive(epsilon=0.01)
    with pytest.raises(ValueError, match=r"arm 1 is 1.5, outside bounds=\(0, 1\)"):
        algorithm.run(fp.CallableArms(pull, 2), seed=0)
    with pytest.raises(ValueError, match="arm 1 is NaN"):
        fp.replicate(algorithm, fp.CallableArms(pull, 2, bounds=(0, 2)), 4, seed=0, workers=2)
    with pytest.raises(KeyError, match="broken"):
        fp.Naive(epsilon=2).run(fp.CallableArms(pull, 3, bounds=(0, 2)), seed=0)


@pytest.mark.parametrize("wrap", [lambda pull: pull, numba.njit], ids=["plain", "compiled"])
def test_a_callable_must_return_a_number(wrap):
    with pytest.raises(fp.FastpacError, match="number"):
        fp.Naive(epsilon=0.5).run(fp.CallableArms(wrap(lambda arm, rng: None), 2))


def test_a_compiled_pull_may_allocate():
    pull = numba.njit(lambda arm, rng: arm * rng.random(3).mean() * rng.integers(0, 2))
    assert fp.Naive(epsilon=0.2).run(fp.CallableArms(pull, 2), seed=0).arm == 1
