"""Factored models: what they accept, and their planner against the flat one."""

import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import optimize

import fastpac as fp
from fastpac.core.workers import Team
from fastpac.planning import factored_sums
from fastpac.planning.factored import best_gain, expected_reward
from fastpac.planning.factored_sums import Sums, at_best, at_worst, exactly
from tests.twins.factored import flat_arrays, random_parts


@pytest.mark.parametrize("seed", range(25))
def test_random_structures_agree_with_their_flat_models(seed):
    parts = random_parts(seed)
    net, flat = fp.FactoredMDP(**parts), fp.MDP(*flat_arrays(parts))
    written = net.to_mdp()
    assert written.transitions.toarray() == pytest.approx(flat.transitions.toarray(), abs=1e-14)
    assert written.rewards == pytest.approx(flat.rewards, abs=1e-14)
    assert written.states[written.start.argmax()] == tuple(parts["start"].values())

    rng, gamma = np.random.default_rng(seed), (0, 0.5, 0.95, 0.999)[seed % 4]
    for options in ({}, {"minimize": True}, {"horizon": 4}):
        ours = fp.solve(net, gamma, **options)
        truth = fp.solve(flat, gamma, **options, tolerance=1e-9)
        achieved = fp.evaluate(flat, ours.policy, gamma, horizon=options.get("horizon"))
        assert ours.converged
        for values in (ours.values, achieved):
            assert abs(values - truth.values).max() <= ours.error_bound + truth.error_bound
    mixed = rng.dirichlet(np.ones(net.n_actions), net.n_states)
    by_step = rng.integers(net.n_actions, size=(3, net.n_states))
    for policy, horizon in ((mixed, None), (mixed, 3), (by_step[0], None), (by_step, 3)):
        ours, truth = (fp.evaluate(each, policy, gamma, horizon=horizon) for each in (net, flat))
        assert ours == pytest.approx(truth, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_sums_on_threads_and_in_short_calls_are_those_of_one_call(seed, monkeypatch):
    net = fp.FactoredMDP(**random_parts(100 + seed, most_variables=7, most_size=5))
    whole = fp.solve(net, 0.9, workers=1)
    for name, value in {"_LEAST_SHARE": 1, "_WORK_A_CALL": 3000, "_BLOCK": 16}.items():
        monkeypatch.setattr(factored_sums, name, value)
    pieces = fp.solve(net, 0.9, workers=3)
    assert pieces.values == pytest.approx(whole.values, abs=1e-9)


@pytest.mark.parametrize(
    ("n_machines", "up", "down"),
    [(3, 56.370294, 48.864585), (8, 136.753645, 92.106496), (12, 181.992819, 101.032496)],
)
def test_the_ring_has_its_known_values(n_machines, up, down):
    values = fp.solve(fp.models.sysadmin(n_machines), 0.95).values
    assert values[[-1, 0]] == pytest.approx([up, down], abs=2e-6)


def test_in_a_star_every_machine_leans_on_the_first():
    star = fp.models.sysadmin(4, "star")
    assert list(star.parents.values()) == [["machine 0"]] + [
        ["machine 0", f"machine {k}"] for k in (1, 2, 3)
    ]
    assert star.chances["machine 0"][-1, :, 1].tolist() == [0.0475, 0.95]
    flat = fp.solve(fp.models.sysadmin(4, "star", flat=True), 0.9).values
    assert fp.solve(star, 0.9).values == pytest.approx(flat, abs=2e-6)


def ring(order):
    names = [str(k) for k in order]
    parents = {name: [name, str((int(name) - 1) % len(names))] for name in names}
    chances = dict.fromkeys(names, np.full((1, 2, 2, 2), 0.5))
    return fp.FactoredMDP(dict.fromkeys(names, 2), 1, parents, chances, [])


def test_the_order_of_the_sums_does_not_depend_on_that_of_the_variables():
    factors = ring(np.random.default_rng(0).permutation(18))._factors
    assert max(factors.tables.along(factors.order)) == 2**19
    assert max(factors.tables.along(range(18))) > 2**21


def test_actions_share_their_sums():
    net = fp.models.sysadmin(16)
    assert Sums(net._factors, 1, net._chances).work < Sums(net._factors, 1).work / 3


@pytest.mark.parametrize("size", [2, 3, 9])
def test_a_sum_within_intervals_is_the_linear_programs_optimum(size):
    rng = np.random.default_rng(size)
    chances = rng.dirichlet(np.ones(size), (1, size))
    net = fp.FactoredMDP({"x": size}, 1, {"x": ["x"]}, {"x": chances}, [])
    lows, highs = (chances[0] * rng.random(), (chances[0] + rng.random(size) / 3).clip(0, 1))
    if size == 2:  # whose two intervals are one
        lows[:, 0], highs[:, 0] = 1 - highs[:, 1], 1 - lows[:, 1]
    values = rng.integers(5, size=size) + np.arange(size) % 2 / 2
    for sign, within in ((1, at_best), (-1, at_worst)):
        bounded = within(lows.ravel(), highs.ravel())
        ours = Sums(net._factors, 1).backups(values, 1.0, bounded, np.zeros(size), Team(1))[0]
        programs = (
            optimize.linprog(
                -sign * values, A_eq=[[1] * size], b_eq=[1], bounds=[*zip(*ends, strict=True)]
            )
            for ends in zip(lows, highs, strict=True)
        )
        assert ours == pytest.approx([-sign * program.fun for program in programs])


def test_intervals_of_no_width_give_the_exact_sums():
    net = fp.FactoredMDP(**random_parts(104, most_variables=6, most_size=9))
    sums, values = Sums(net._factors, 1), np.random.default_rng(0).random(net.n_states)
    kinds = exactly(net._chances), at_best(net._chances, net._chances)
    exact, bounded = (sums.backups(values, 0.5, each, values, Team(1)).copy() for each in kinds)
    assert bounded == pytest.approx(exact, abs=1e-13)


@pytest.mark.parametrize(("scale", "shift"), [(1e-90, 0), (1e90, 0), (1, 1e7)])
def test_badly_scaled_rewards_keep_true_bounds(scale, shift):
    parts = random_parts(3)
    truth = fp.solve(fp.MDP(*flat_arrays(parts)), 0.9, tolerance=1e-11).values
    terms = [(own, table * scale) for own, table in parts["rewards"]]
    net = fp.FactoredMDP(**parts | {"rewards": [*terms, ([], [shift] * len(parts["actions"]))]})
    found = fp.solve(net, 0.9, tolerance=1e-5 * scale)
    assert abs(found.values - truth * scale - shift / (1 - 0.9)).max() <= found.error_bound


def test_a_variable_that_is_no_parent_costs_only_its_values():
    size = 30_000
    net = fp.FactoredMDP(
        {"x": size}, 1, {"x": []}, {"x": [[1 / size] * size]}, [("x", [range(size)])]
    )
    assert Sums(net._factors, 1).work == 2 * size
    assert fp.solve(net, 0.5).values[0] == pytest.approx((size - 1) / 2)


def counter(size):
    step = np.roll(np.eye(size), 1, axis=1)[None]
    return fp.FactoredMDP({"t": size}, 1, {"t": "t"}, {"t": step}, [("t", np.eye(size)[:1])])


def test_a_long_cycle_converges_and_a_short_limit_warns():
    assert fp.solve(counter(200), 0.99).values[0] == pytest.approx(1 / (1 - 0.99**200), abs=1e-6)
    with pytest.warns(fp.ConvergenceWarning, match="max_iterations=20"):
        cut = fp.solve(counter(200), 0.99, max_iterations=20)
    assert abs(cut.values[0] - 1 / (1 - 0.99**200)) <= cut.error_bound


def test_long_run_rewards_are_those_of_the_flat_model():
    net = fp.models.sysadmin(4)
    policy = fp.solve(net, 0.9).policy
    assert best_gain(net) == pytest.approx(fp.solve_average(net.to_mdp()).gain[0])
    assert best_gain(counter(5)) == pytest.approx(0.2)
    for steps in (1, 7, 2000):
        total = fp.evaluate(net.to_mdp(), policy, 1, horizon=steps)[0, 3]
        assert expected_reward(net, policy, 3, steps) == pytest.approx(total)


PUMP = {
    "variables": {"pump": 2, "tank": 3},
    "actions": ["wait", "fix"],
    "parents": {"pump": ["pump"], "tank": ["pump", "tank"]},
    "chances": {"pump": np.full((2, 2, 2), 1 / 2), "tank": np.full((2, 2, 3, 3), 1 / 3)},
    "rewards": [(["tank"], np.ones((2, 3)))],
}


def tank(place, row):
    array = PUMP["chances"]["tank"].copy()
    array[place] = row
    return {"chances": PUMP["chances"] | {"tank": array}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (tank((1, 0, 2), 0.3), r"\['tank'\].* sum to 0.9 for action 'fix', 'pump' = 0, 'tank' = 2"),
        (tank((0, 1, 0), [2, -1, 0]), r"\['tank'\] must be 0 or more"),
        (tank((0, 1, 0), np.nan), r"\['tank'\] must be 0 or more"),
        (
            {"parents": {"pump": "pump", "tank": ["tank", "pump"]}},
            r"\['tank'\] has shape.*\(2, 3, 2, 3\)",
        ),
        ({"parents": {"pump": ["pmp"], "tank": []}}, r"parents\['pump'\] names 'pmp', which is no"),
        ({"parents": {"pump": ["pump", "pump"], "tank": []}}, "names 'pump' twice"),
        ({"parents": {"pump": [], "tank": {"pump", "tank"}}}, r"parents\['tank'\] must be a list"),
        ({"parents": {"pump": ["pump"]}}, "parents has nothing for the variable 'tank'"),
        ({"chances": {"pump": 1, "tank": 1, "pipe": 1}}, "chances names 'pipe'"),
        ({"variables": {"pump": 2, "tank": 0}}, r"variables\['tank'\] must be at least 1"),
        ({"variables": ["pump", "tank"]}, "variables must be a dict"),
        ({"actions": []}, "number of actions must be at least 1"),
        ({"actions": ["fix", "fix"]}, "must all differ"),
        ({"rewards": [(["tank"], [0, 1, 2])]}, r"the term of 'tank', has shape \(3,\)"),
        ({"rewards": [([], [0, np.inf])]}, "must be finite"),
        ({"rewards": (["tank"], np.ones((2, 3)))}, "a list of terms"),
        ({"start": {"pump": 1}}, "start has nothing for the variable 'tank'"),
        ({"start": (1, 3)}, r"start\['tank'\] must be at most 2"),
    ],
)
def test_a_mistake_names_its_cause(change, message):
    with pytest.raises(fp.FastpacError, match=message):
        fp.FactoredMDP(**PUMP | change)


def test_a_model_past_the_limits_is_refused_before_anything_is_allocated():
    names, rng = list(range(24)), np.random.default_rng(0)
    tangled = {name: rng.choice(24, 5, replace=False).tolist() for name in names}
    tracemalloc.start()
    for parents, message in (
        (tangled, "too interwoven"),
        (dict.fromkeys(names, names), "0 has most"),
    ):
        with pytest.raises(fp.FastpacError, match=message):
            fp.FactoredMDP(dict.fromkeys(names, 2), 1, parents, {}, [])
    for n_machines, message in ((23, "states times actions"), (25, "number of states")):
        with pytest.raises(fp.FastpacError, match=message):
            fp.models.sysadmin(n_machines)
    with pytest.raises(fp.FastpacError, match="flat model's number of transitions"):
        fp.models.sysadmin(13, flat=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7


def test_what_needs_the_matrix_says_how_to_get_it():
    net = fp.FactoredMDP(**PUMP)
    with pytest.raises(fp.FastpacError, match="to_mdp"):
        fp.solve_average(net)
    with pytest.raises(fp.FastpacError, match="needs a horizon"):
        fp.solve(net, 1)
    with pytest.raises(fp.FastpacError, match=r"action 2 in state \(0, 1\)"):
        fp.evaluate(net, [0, 2, 0, 0, 0, 0], 0.5)
    assert fp.evaluate(net, ["fix"] * 6, 0.5) == pytest.approx(2)


def test_it_holds_its_own_copy_and_pickles():
    parts = random_parts(1)
    net = fp.FactoredMDP(**parts)
    for array in parts["chances"].values():
        array[:] = 0
    assert pickle.loads(pickle.dumps(net)) == net == fp.FactoredMDP(**random_parts(1))
    assert net != fp.FactoredMDP(**random_parts(1) | {"rewards": []})
    assert [net.states.index(state) for state in net.states] == [*range(net.n_states)]
    assert net.states[-1] == tuple(size - 1 for size in net.variables.values())
