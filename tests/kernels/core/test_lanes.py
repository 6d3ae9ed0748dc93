import numba
import numpy as np
import pytest
from scipy import stats

import fastpac as fp
from fastpac.learners.problems.mdp import OutcomeTables
from fastpac_kernels.core import lanes as kernels
from fastpac_kernels.core.categorical import draw_outcome
from fastpac_kernels.core.lanes import CHANCES, COUNTS, GROUP, TRIALS, binomials
from fastpac_kernels.core.streams import fill_words
from fastpac_kernels.learners.guides import draw_step
from tests.twins.streams import Stream, seeded


def new(seed=0):
    lanes, stream = kernels.new_lanes(), seeded(seed)
    fill_words(lanes.states, stream)
    return lanes, stream


def test_each_lane_is_a_stream_of_its_own():
    lanes, _ = new()
    twins = [Stream(state) for state in lanes.states.reshape(4, -1).T]
    kernels.next_words(lanes.states, lanes.words, 70)
    expected = [[twins[place % len(twins)].word() for _ in range(2)] for place in range(70)]
    assert lanes.words.reshape(2, -1).T[:70].tolist() == expected


@numba.njit
def many(lanes, stream, out):
    for row in out:
        binomials(lanes, len(row), stream)
        row[:] = lanes.numbers[COUNTS : COUNTS + len(row)]


CASES = [
    (1100, 0.5),
    (1500, 0.7),
    (10**4, 0.3),
    (10**5, 0.8),
    (10**7, 0.4),
    (2**53, 1e-9),
    (2**53, 0.5),
]
CASES += [(40, 0.3), (10**6, 1e-5), (900, 0.93)]


def test_draws_side_by_side_have_their_own_binomial_laws():
    (lanes, stream), size, out = new(), 12 * len(CASES), np.empty((100_000, 12 * len(CASES)))
    trials, chances = np.tile(np.array(CASES).T, 12)
    lanes.numbers[TRIALS : TRIALS + size], lanes.numbers[CHANCES : CHANCES + size] = trials, chances
    many(lanes, stream, out)
    for place, (n, p) in enumerate(CASES):
        law = (
            stats.binom(n, p) if n * p < 1e12 else stats.norm(n * p - 0.5, (n * p * (1 - p)) ** 0.5)
        )
        cuts = np.unique(np.floor(n * p + law.std() * np.linspace(-4, 4, 60)).clip(0, n - 1))
        counts = np.bincount(
            np.searchsorted(cuts, out[:, place :: len(CASES)].ravel()), minlength=len(cuts) + 1
        )
        expected = np.diff(law.cdf(cuts), prepend=0, append=1) * counts.sum()
        assert stats.chisquare(counts, expected).pvalue > 1e-4
    assert abs(np.corrcoef(out.T) - np.eye(size)).max() < 0.02


@pytest.mark.parametrize(("n", "p", "count"), [(0, 0.5, 0), (10**6, 0, 0), (10**6, 1, 10**6)])
def test_sure_draws(n, p, count):
    lanes, stream = new()
    lanes.numbers[TRIALS : TRIALS + GROUP], lanes.numbers[CHANCES : CHANCES + GROUP] = n, p
    binomials(lanes, GROUP, stream)
    assert set(lanes.numbers[COUNTS:]) == {count}


@pytest.mark.parametrize("successors", [1, 3, 7])
def test_a_guided_step_is_the_very_draw_of_the_alias_table(successors):
    world = OutcomeTables(fp.models.random_sparse(9, 2, successors)).outcomes
    guided, plain = seeded(), seeded()
    assert len(world.guide)
    for pair in list(range(18)) * 200:
        outcome = draw_outcome(world.table, pair, plain)
        assert draw_step.__wrapped__(world, np.uint64(pair), guided) == (
            outcome,
            world.successors[outcome],
        )
