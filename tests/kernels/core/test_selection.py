import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastpac_kernels.bandits.run import keep_largest
from fastpac_kernels.core.selection import kth_largest

SIZE = 1_000_000


def check(values, rank):
    before = values.copy()
    cut, larger = kth_largest(values, len(values), rank, np.empty(len(values)))
    assert cut == np.sort(before)[-rank]
    assert larger == (before > cut).sum()
    assert np.array_equal(values, before)


@given(st.lists(st.floats(allow_nan=False) | st.sampled_from([0, 1]), min_size=1), st.data())
def test_matches_sorting(values, data):
    check(np.array(values, float), data.draw(st.integers(1, len(values))))


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.ones(SIZE),
        lambda: np.arange(SIZE) % 2.0,
        lambda: np.arange(SIZE, 0, -1.0),
        lambda: -abs(np.arange(SIZE) - SIZE / 2),
        lambda: np.concatenate([2.0 ** np.arange(-1000, 1000), -(2.0 ** np.arange(1000, 0, -1))]),
    ],
    ids=["equal", "two values", "falling", "organ pipe", "every exponent"],
)
def test_inputs_that_defeat_plain_quickselect(make):
    values = make()
    for rank in (1, len(values) // 2, len(values)):
        check(values, rank)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=80), st.data())
def test_keeping_the_largest_is_stable(scores, data):
    size, keep = len(scores), data.draw(st.integers(1, len(scores)))
    arms, values = np.arange(size, dtype=np.int32), np.array(scores, float)
    keep_largest(arms, values, size, keep, np.empty(size))
    expected = sorted(sorted(range(size), key=lambda arm: -scores[arm])[:keep])
    assert arms[:keep].tolist() == expected
    assert values[:keep].tolist() == [scores[arm] for arm in expected]
