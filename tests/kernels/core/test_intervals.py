import mpmath
import pytest

from fastpac_kernels.core.intervals import highest_mean, lowest_mean


def kl(q, p):
    q, p = mpmath.mpf(q), mpmath.mpf(p)
    return sum(a * mpmath.log(a / b) for a, b in ((q, p), (1 - q, 1 - p)) if a)


@pytest.mark.parametrize("radius", [1e-19, 1e-12, 1e-5, 0.1, 3, 800])
@pytest.mark.parametrize("mean", [0, 1e-17, 1e-9, 0.01, 0.5, 0.97, 1 - 1e-12, 1])
def test_ends_lie_outside_the_exact_interval_and_close_to_it(mean, radius):
    for end in (lowest_mean(mean, radius), highest_mean(mean, radius)):
        with mpmath.workdps(60):
            if 0 < end < 1:
                assert kl(mean, end) >= radius
            if abs(end - mean) > 1e-11:
                assert kl(mean, mean + 0.999 * (mpmath.mpf(end) - mean)) < radius
