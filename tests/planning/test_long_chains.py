import gc
import subprocess
import sys
import threading
import time
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

import fastpac as fp
from fastpac.planning import linear
from fastpac.planning.linear import ChainFactors
from fastpac.planning.structure import Structure
from tests.twins.queues import birth_death, tandem

SIZE = 100_000


def heavy_queue(size=SIZE):
    return birth_death(size, [(0.49, 0.45), (0.49, 0.5)], lambda length, fast: -length - 0.0 * fast)


def test_a_long_river():
    assert fp.solve_average(fp.models.river_swim(10_000)).gain == pytest.approx(2000 / 3)


def test_a_long_line_whose_head_has_many_sources():
    """A ring of 1,000 falls back to a line of 5,000. One more state is slow to enter and leave."""
    line, ring, rare = np.arange(5000), 5000 + np.arange(1000), 1e-13
    sources = [*line, *ring, *ring, 5000, 6000, 6000]
    targets = [*line + 1, *0 * ring, *np.roll(ring, -1), 6000, 6000, 0]
    chances = [*[1] * 5000, *[0.01] * 1000, 0.99 - rare, *[0.99] * 999, rare, 1 - rare, rare]
    mdp = fp.MDP(sparse.csr_array((chances, (sources, targets))), np.arange(6001)[:, None] < 5000)
    assert fp.solve_average(mdp).gain == pytest.approx(5000 / 5101, rel=1e-6)


def test_a_heavily_loaded_queue_under_each_criterion():
    queue, load = heavy_queue(), 0.98
    assert fp.solve_average(queue).gain == pytest.approx(-load / (1 - load))
    assert fp.solve(queue, 0.99).converged
    # From one customer, the queue empties after 1 / (mu - lambda) steps of that mean length + 1.
    assert fp.solve_to_goal(queue, [0]).values[1] == pytest.approx(-100 / (1 - load))
    assert fp.solve_reach(queue, [0], [SIZE - 1]).values[-2] == pytest.approx(1 - load)


def test_the_threshold_of_an_overloaded_queue_does_not_creep():
    queue = birth_death(
        SIZE, [(0, 0.4), (0.6, 0.4)], lambda n, admit: 6.0 * admit * (n < SIZE - 1) - 1e-4 * n
    )
    best = max(
        np.average(
            6.0 * (np.arange(room + 1) < room) - 1e-4 * np.arange(room + 1),
            weights=1.5 ** np.arange(room + 1),
        )
        for room in range(100)
    )
    solution = fp.solve_average(queue)
    assert (solution.gain[0], solution.iterations < 5) == (pytest.approx(best), True)


def test_a_tandem_queue_has_its_product_form():
    solution = fp.solve_average(tandem(70, 0.2, [0.35]))
    assert solution.gain == pytest.approx(-3 * 0.2 / 0.15)


def test_a_wide_model_that_is_left_very_rarely():
    """Until the first queue is full, it is a birth-death chain, whatever the second does."""
    room, state = 70, np.arange(70 * 70)
    solution = fp.solve_reach(tandem(room, 0.1, [0.4]), state >= room * (room - 1), state < room)
    assert solution.converged
    assert solution.values[room] == pytest.approx(3 / (4.0 ** (room - 1) - 1), rel=1e-6, abs=0)


def test_large_discounted_values_keep_a_true_bound():
    gamma, cost = 0.999, 1e5
    solution = fp.solve(birth_death(100, [(0.25, 0.5)], lambda n, _: cost * (n == 0)), gamma)
    # Each value is a + b times the next, by elimination in fractions.
    g, a, b, steps = Fraction(gamma), Fraction(0), Fraction(1), []
    for length in range(100):
        up = g / 4 if length < 99 else 0
        own = 1 - g / 2 * b - (g / 4 if length < 99 else g / 2)
        a, b = (Fraction(cost) * (length == 0) + g / 2 * a) / own, up / own
        steps.append((a, b))
    exact = Fraction(0)
    for (a, b), value in zip(steps[::-1], solution.values[::-1].tolist(), strict=True):
        exact = a + b * exact
        assert abs(exact - Fraction(value)) <= solution.error_bound <= 1e-6


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_factors_against_a_dense_solve(seed, transposed):
    rng = np.random.default_rng(seed)
    moves = rng.random((150, 150)) * (rng.random((150, 150)) < [0.005, 0.02, 0.1, 1][seed])
    np.fill_diagonal(moves, 0)
    exits, right = rng.random((2, 150))
    matrix = np.diag(moves.sum(axis=1) + exits) - moves
    found = ChainFactors.of(sparse.csr_array(moves), exits, 1e9).solve(right, transposed)
    assert found == pytest.approx(np.linalg.solve(matrix.T if transposed else matrix, right))


def test_factors_are_freed_on_the_thread_that_made_them(monkeypatch):
    threads = []

    class Factors:
        def __init__(self, matrix):
            threads.append(threading.current_thread())

        def __del__(self):
            threads.append(threading.current_thread())

    monkeypatch.setattr("scipy.sparse.linalg.splu", Factors)
    linear._SparseFactors(sparse.eye_array(3))
    gc.collect()
    for _ in range(500):
        time.sleep(0.01 * (len(threads) < 2))
    assert threads == [threads[0]] * 2


def test_factors_that_are_alive_at_exit_leave_the_status_alone():
    script = (
        "import fastpac.planning.linear as f, scipy.sparse as s; kept = f._SparseFactors(s.eye(9))"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_running_out_of_memory_is_called_that(monkeypatch):
    def full(matrix):
        raise RuntimeError("SUPERLU_MALLOC fails for buf in intCalloc()")

    monkeypatch.setattr("scipy.sparse.linalg.splu", full)
    with pytest.raises(MemoryError, match="not enough memory"):
        fp.solve_average(heavy_queue(2000))


@pytest.mark.parametrize("modes", [2, 30])
def test_a_chain_of_end_components_takes_few_passes(monkeypatch, modes):
    """A walk on which changing mode is free, and only mode 0 can move."""
    passes, trim = [], Structure.trim
    monkeypatch.setattr(Structure, "trim", lambda *given: passes.append(1) or trim(*given))

    def walk(onward):
        def outcomes(state, action):
            place, mode = state
            if action == "move":
                return [(0.5, (later, 0), 1) for later in onward(place)]
            return [(1, (place, (mode + 1) % modes), 1)]

        def actions(state):
            return ["turn", "move"][: 1 + (state[1] == 0)] * (0 < state[0] < 500)

        return fp.MDP.from_function(outcomes, (499, 0), actions)

    fair = fp.solve_reach(walk(lambda place: (place - 1, place + 1)), [(0, 0)])
    risky = fp.solve_to_goal(walk(lambda place: (place - 1, 500)), [(500, 0)], minimize=True)
    assert (fair.values[0], risky.values[0]) == (pytest.approx(1 / 500), np.inf)
    assert len(passes) < 50
