"""Summed steps against single ones: exactly where they can share their draws, and else in law."""

import copy
import dataclasses
import functools

import numpy as np
import pytest
from scipy import stats

import fastpac as fp
from fastpac.core.progress import Progress
from fastpac.learners.problems.observed import Observed
from fastpac.learners.running import leaps
from fastpac_kernels.core.categorical import build_categories
from fastpac_kernels.learners import leaps as kernels
from fastpac_kernels.learners.stacks import COUNTS, TOTAL, new_stacks, next_batch, pop
from tests.twins.streams import seeded

NEVER, RUNS, SCALE = 2**62, 120, 30


def ladder(n_actions, *, ends=False):
    """It climbs and slips. From the lowest rungs the top is too far to be worth exploring."""
    moves = np.zeros((7, n_actions, 7))
    for state, action in np.ndindex(7, n_actions):
        up = 0.75 - 0.15 * action if state < 5 else 0.3
        moves[state, action, min(state + 1, 6)] += up
        moves[state, action, max(state - 1 - action, 0)] += 0.9 - up
        moves[state, action, state] += 0.1
    rewards = np.arange(7 * n_actions).reshape(7, n_actions) % 5 / 4
    if not ends:
        return fp.MDP(moves, rewards)
    rewards[4] = 0
    return fp.MDP(moves, rewards, terminal=[4], start=[0.5, 0.2, 0, 0, 0.1, 0.1, 0.1])


def rare_trap(n_actions):
    """Two states swap. One step in 2,000 falls into a third, which nothing leaves."""
    moves = np.array([[0.3, 0.7, 0], [0.5995, 0.4, 0.0005], [0, 0, 1]])
    return fp.MDP(np.repeat(moves[:, None], n_actions, 1), np.eye(3, n_actions))


def sticky(n_actions):
    moves = 0.97 * np.eye(3) + 0.03 * np.array([[0, 0.5, 0.5], [1, 0, 0], [0.2, 0.8, 0]])
    return fp.MDP(np.repeat(moves[:, None], n_actions, 1), np.eye(3, n_actions))


def brief(n_actions):
    """Its one state is known after a fifth as many episodes as its start needs."""
    return fp.MDP(
        np.tile([[[0.9, 0.1]], [[0, 1]]], (1, n_actions, 1)),
        [[1] * n_actions, [0] * n_actions],
        terminal=[1],
    )


def detour(n_actions):
    """States 0 and 1 are soon known. An attempt that ends in 1, far from the rest, halts."""
    moves = np.array([[0.6, 0.2, 0.2, 0], [0.3, 0.7, 0, 0], [0.8, 0, 0.1, 0.1], [1, 0, 0, 0]])
    return fp.MDP(np.repeat(moves[:, None], n_actions, 1), np.eye(4, n_actions))


CASES = {
    "continuing": (fp.E3(gamma=0.9, m_known=400), ladder, None),
    "halts by its clock": (fp.E3(gamma=0.8, epsilon=2.2, m_known=1500), detour, None),
    "sticky": (fp.E3(gamma=0.9, m_known=1500), sticky, None),
    "trapped": (fp.E3(gamma=0.9, m_known=1500), rare_trap, None),
    "episodes": (fp.E3(gamma=0.6, epsilon=0.3, m_known=400), lambda k: ladder(k, ends=True), None),
    "only starts": (fp.E3(gamma=0.9, m_known=400), brief, None),
    "budget": (fp.E3(gamma=0.9, m_known=400), ladder, 5001),
    "target": (fp.E3(gamma=0.9, m_known=400, optimal_return=4), ladder, None),
    "average": (fp.AverageE3(mixing_time=4, epsilon=0.5, m_known=300), ladder, 15_001),
    "stages": (fp.AverageE3(epsilon=0.06, m_known=100), ladder, 20_001),
    "state": (fp.AverageE3(mixing_time=3, epsilon=0.4, m_known=300, until="state"), ladder, None),
    "r-max": (fp.RMax(gamma=0.9, m_known=300), ladder, 10_001),
    "r-max episodes": (fp.RMax(gamma=0.9, m_known=300), lambda k: ladder(k, ends=True), 8001),
}


@pytest.fixture
def pace(monkeypatch):
    def set_pace(first, stretch=64, boldness=0.9):
        monkeypatch.setattr(leaps, "FIRST_LEAP", first)
        monkeypatch.setattr(leaps, "_LEAST_STRETCH", stretch)
        monkeypatch.setattr(leaps, "_STRETCH_PER_NODE", 0)
        monkeypatch.setattr(leaps, "_BOLDNESS", boldness)

    return set_pace


def ended(case, n_actions, seeds, scale=1):
    learner, model, budget = CASES[case]
    learner = dataclasses.replace(learner, m_known=learner.m_known * scale)
    runner = learner._runner(model(n_actions), budget and budget * scale, None, False)
    return [runner._ended(seed, 0, Progress.silent(), ()) for seed in seeds]


def figures(run):
    status, trajectory = run.status, run.trajectory
    found = {name: status[name] for name in ("steps", "total_reward", "episodes", "state", "phase")}
    found |= {f"phase {k}": steps for k, steps in enumerate(trajectory.phase_steps)}
    found |= {f"known {k}": step for k, step in enumerate(trajectory.known_at)}
    found |= {f"others {k}": visits for k, visits in enumerate(trajectory.others.visits)}
    if isinstance(run.learner, fp.AverageE3):
        found |= {"credit": run.state.progress[0].credit, "stage": run.params.first_step}
    return found


@pytest.mark.parametrize("case", CASES)
def test_the_graph_of_a_leap_is_the_learner_step_for_step(case, pace, monkeypatch):
    """With no ties to break and no blocks, both make the same draws."""
    n_actions, chart, steps = 2 if case.startswith("r-max") else 1, leaps._chart, []

    def without_blocks(*given):
        steps.append((leap := chart(*given)).hits)
        leap.walk[0].stretch = NEVER
        return leap

    stepped = ended(case, n_actions, range(8))
    pace(3, stretch=2)
    monkeypatch.setattr(leaps, "_chart", without_blocks)
    for plain, summed in zip(stepped, ended(case, n_actions, range(8)), strict=True):
        assert figures(summed) == pytest.approx(figures(plain), rel=1e-12)
        for tally in ("model", "others"):
            ours, theirs = (Observed.of(getattr(run.trajectory, tally)) for run in (summed, plain))
            assert ours.shares.tolist() == theirs.shares.tolist()
            assert ours.visits.tolist() == theirs.visits.tolist()
    assert sum(map(np.sum, steps)) > 0.5 * sum(run.status.steps for run in stepped)


def with_fixed_stacks(leap, depth, rng):
    """Each batch is one draw, so the order is settled and nothing is left to chance."""
    table, rows = leap.world.table, np.asarray(leap.moves)["row"]
    widths = np.diff(table.offsets)[rows]
    stacks = new_stacks(len(rows), int((COUNTS + widths).sum()) * depth + 10**5)
    for stack, width in enumerate(widths):
        batches = stacks.used[0] + (COUNTS + width) * np.arange(depth)
        stacks.cells[np.append(stack, batches[:-1])], stacks.cells[batches + TOTAL] = batches, 1
        stacks.cells[batches + COUNTS + rng.integers(width, size=depth)] = 1
        stacks.used[0] += (COUNTS + width) * depth
    return stacks


@pytest.mark.parametrize("case", ["continuing", "sticky", "episodes", "budget", "stages", "r-max"])
def test_blocks_read_what_single_steps_read(case, pace, monkeypatch):
    charts, chart = [], leaps._chart
    pace(50, boldness=3)
    monkeypatch.setattr(
        leaps, "_chart", lambda *given: charts.append(copy.deepcopy(leap := chart(*given))) or leap
    )
    ended(case, 3, [0])
    blocks = 0
    for leap in charts[:: 1 + len(charts) // 5]:
        stacks, ends = with_fixed_stacks(leap, 21_000, np.random.default_rng(0)), []
        passed = {NEVER: set(), 8: set()}
        for stretch in (NEVER, 8):
            twin, unread = copy.deepcopy((leap, stacks))
            walk = twin.walk[0]
            walk.must_land, walk.least_stretch = True, 1
            twin.status[0].steps += 10**9  # or else the curve would keep blocks short
            twin.status[0].budget += 10**9
            while not walk.has_ended:
                walk.stretch, walk.moves_each = stretch, 1000  # for patience with small blocks
                before = twin.status[0].steps
                kernels.go_on(twin, unread, 1)
                passed[stretch].add((walk.node, hash(twin.hits.tobytes())))
                blocks += twin.status[0].steps > before + 1
            turns = np.asarray(twin.moves)["turns"].tolist()
            ends.append((twin.hits.tolist(), turns, twin.phase_steps.tolist(), walk.move))
        assert ends[0] == ends[1]
        assert passed[8] <= passed[NEVER]
    assert blocks >= 2


@functools.cache
def stepped_figures(case):
    return [figures(run) for run in ended(case, 2, range(RUNS), SCALE)]


@pytest.mark.parametrize(
    ("case", "boldness"), [*((case, 8) for case in CASES), *((case, 0.9) for case in [*CASES][::3])]
)
def test_runs_have_the_law_of_single_steps(case, boldness, pace, monkeypatch):
    """A boldness of 8 aims every block far past the nearest limit."""
    stepped, blocks, go_on = stepped_figures(case), [], leaps.go_on

    def counting(leap, stacks, work):
        while work > 0 and not leap.walk[0].has_ended:
            before, is_block = leap.status[0].steps, leap.walk[0].walkers > 0
            spent = (given := 1 if is_block else 500) - go_on(leap, stacks, given)
            blocks.append((leap.status[0].steps - before) * is_block)
            work -= spent or work
        return 0

    pace(2000, stretch=256, boldness=boldness)
    summed = [figures(run) for run in ended(case, 2, range(RUNS, 2 * RUNS), SCALE)]
    monkeypatch.setattr(leaps, "go_on", counting)
    steps = sum(run.status.steps for run in ended(case, 2, range(3), SCALE))
    assert sum(blocks) > 0.3 * steps
    for name in stepped[0]:
        ours, theirs = ([each[name] for each in runs] for runs in (summed, stepped))
        assert stats.ks_2samp(ours, theirs, method="asymp").pvalue > 1e-4, name


def test_the_front_of_a_batch_is_hypergeometric():
    table, stream = build_categories(np.array([0, 3]), np.full(3, 1 / 3)), seeded(0)
    for counts, front in (([3, 5, 4], 5), ([30, 0, 900], 1), ([400, 300, 200], 890)):
        firsts, tops = [], []
        for _ in range(2000):
            stacks = new_stacks(1, 30)
            stacks.cells[:6], stacks.used[0] = [1, 0, sum(counts), *counts], 6
            batch = next_batch(stacks, 0, table, 0, front, stream)
            taken = stacks.cells[batch + COUNTS :][:3]
            assert (taken.sum(), (taken + stacks.cells[3:6]).tolist()) == (front, counts)
            firsts.append(taken[0])
            tops.append(pop(stacks.cells, 0, stream) == 0)
        law = stats.hypergeom(sum(counts), counts[0], front)
        assert abs(np.mean(firsts) - law.mean()) < 4 * law.std() / 2000**0.5
        assert np.var(firsts) == pytest.approx(law.var(), rel=0.4 if front == 1 else 0.12)
        assert stats.binomtest(sum(tops), 2000, counts[0] / sum(counts)).pvalue > 1e-4


def test_the_front_of_a_vast_batch_has_the_right_spread():
    table, stream, scores = build_categories(np.array([0, 2]), np.full(2, 0.5)), seeded(1), []
    for _ in range(3000):
        stacks = new_stacks(1, 30)
        stacks.cells[:5], stacks.used[0] = [1, 0, 2**52, 2**50, 3 * 2**50], 5
        first = stacks.cells[next_batch(stacks, 0, table, 0, 2**51, stream) + COUNTS]
        scores.append((first - 2**49) / (2**51 * 3 / 16 / 2) ** 0.5)
    assert stats.kstest(scores, "norm").pvalue > 1e-3


@pytest.mark.parametrize("case", ["budget", "stages", "r-max", "r-max episodes"])
def test_a_look_is_the_run_with_that_budget_and_changes_nothing(case, pace):
    pace(100)
    learner, model, budget = CASES[case]
    learner, budget = dataclasses.replace(learner, m_known=10**5), 500 * budget
    stops, mdp = [50, 100, 101, 777, 300_000, 300_001, 2_000_000], model(2)
    whole, looks = learner._runner(mdp, budget, None, False).trace(0, 0, stops)
    assert whole.curve == learner.run(mdp, seed=0, max_samples=budget).curve
    for stop, look in zip(stops, looks, strict=False):
        cut = learner.run(mdp, seed=0, max_samples=stop)
        assert (look.steps, look.total_reward) == (stop, cut.total_reward)
        assert look.policy.tolist() == cut.policy.tolist()


def test_pauses_change_nothing(pace, monkeypatch):
    pace(100)
    (unbroken,) = ended("continuing", 2, [0], SCALE)
    monkeypatch.setattr("fastpac.core.workers.Pacer.call", lambda _, call, *given: call(*given, 7))
    assert figures(*ended("continuing", 2, [0], SCALE)) == figures(unbroken)


def test_river_swim_at_the_proved_m():
    result = fp.E3(gamma=0.9, epsilon=10).run(fp.models.river_swim(), seed=0)
    assert (result.stop_reason, result.wandering) == ("proved", 12 * result.m_known)
    assert result.samples == pytest.approx(33 * result.m_known, rel=1e-3)
    assert abs(result.model.transitions - fp.models.river_swim().transitions).max() < 1e-5
    assert np.diff(result.curve.steps).min() > 0
    assert (np.diff(result.curve.steps) / result.curve.steps[1:])[9:].max() < 0.2


def test_a_rare_trap_ends_a_vast_run_after_a_geometric_time():
    moves = np.array([[[0.5, 0.5, 0]], [[1 - 3e-10, 0, 3e-10]], [[0, 0, 1]]])
    mdp, learner = fp.MDP(moves, [[1], [1], [0]]), fp.RMax(gamma=0.9, m_known=1)
    study = [learner.run(mdp, seed=seed, max_samples=10**13) for seed in range(25)]
    assert {result.samples for result in study} == {10**13}
    assert stats.kstest([each.total_reward / 1e10 for each in study], "expon").pvalue > 1e-3


def test_a_model_that_mixes_too_slowly_is_refused_without_a_budget(monkeypatch):
    """Two pairs of states, with a passage that is taken once in a million steps."""
    moves = np.kron([[1 - 1e-6, 1e-6], [1e-6, 1 - 1e-6]], [[0.0, 1.0], [1.0, 0.0]])
    mdp, learner = fp.MDP(moves[:, None], np.eye(4, 1)), fp.E3(gamma=0.9, m_known=10**15)
    monkeypatch.setattr(leaps, "_FAIR_TRIAL", 2**22)
    with pytest.raises(fp.InputError, match="mixes too slowly"):
        learner.run(mdp, seed=0)
    assert learner.run(mdp, seed=0, max_samples=2 * 10**7).stop_reason == "budget"


def test_starts_are_summed_even_when_no_step_is_left():
    result = fp.E3(gamma=0.9, epsilon=0.001).run(brief(2), seed=0)
    assert result.certified
    assert (result.episodes, result.samples) == (result.m_known, 2 * result.m_known)


@pytest.mark.parametrize(
    "learner",
    [fp.RMax(gamma=0.9), fp.AverageE3(), fp.AverageE3(epsilon=1e-7, mixing_time=4, until="state")],
)
def test_a_budget_past_exact_counts_is_refused(learner):
    with pytest.raises(fp.InputError, match=r"at most 2\*\*53"):
        learner.run(ladder(2), max_samples=2**53 + 1)


def test_replicate_makes_the_same_long_runs():
    learner, river = fp.RMax(gamma=0.9), fp.models.river_swim()
    study = fp.replicate(learner, river, 2, seed=0, max_samples=10**9, checkpoints=[10**8])
    assert study.total_rewards[0] == learner.run(river, seed=0, max_samples=10**9).total_reward
