"""Learning factored models: certificates against the true loss, and the checks on a structure."""

import json
import math

import numba
import numpy as np
import pytest
from scipy import stats

import fastpac as fp
from fastpac.learners.certificates.factored import FactoredProver
from fastpac.learners.problems.kinds import problem_of
from tests.twins import certificates as twin
from tests.twins.factored import flat_arrays, random_parts, simulator_of

GAMMA, DELTA = 0.8, 0.05
LEARNERS = {
    "certified": (fp.CertifiedLearner(gamma=GAMMA, epsilon=0.5), None),
    "policy": (fp.CertifiedLearner(gamma=GAMMA, epsilon=0.1, guarantee="policy"), None),
    "every state": (fp.CertifiedLearner(gamma=GAMMA, epsilon=0.5, every_state=True), None),
    "short": (fp.CertifiedLearner(gamma=GAMMA, epsilon=1e-3), 777),
    "online": (fp.CertifiedLearner(gamma=GAMMA, epsilon=3, online=True), 20_000),
    "e3": (fp.E3(gamma=GAMMA, m_known=100), 20_000),
    "e3, scheduled": (fp.E3(gamma=GAMMA, m_known=30, alpha_exponent=0.5), 3000),
    "r-max": (fp.RMax(gamma=GAMMA, m_known=30), 5000),
}


def assert_is_true(certificate, flat, policy, gamma=GAMMA):
    optimum, achieved = (
        fp.solve(flat, gamma, tolerance=1e-10).values,
        fp.evaluate(flat, policy, gamma),
    )
    misses = certificate.lower - achieved, optimum - certificate.upper
    assert np.max([*misses, optimum - achieved - certificate.loss]) < 1e-9


@pytest.mark.parametrize("name", LEARNERS)
def test_every_certificate_is_true_on_random_structures(name):
    learner, budget = LEARNERS[name]
    for seed in range(200, 212):
        parts = random_parts(seed, most_size=3)
        net, flat = fp.FactoredMDP(**parts), fp.MDP(*flat_arrays(parts))
        result = learner.run(net, seed=seed, max_samples=budget)
        assert_is_true(result.certificate, flat, result.policy)
        assert result.samples <= (budget or math.inf)
        assert result.certified or budget
        if learner is LEARNERS["every state"][0]:
            assert result.state is None
            assert result.certificate.epsilon.max() <= result.epsilon
        else:
            assert result.state == net.start.argmax()
            assert result.certified == (result.certificate.at_start <= result.epsilon)
    assert result == learner.run(net, seed=seed, max_samples=budget)
    assert json.loads(json.dumps(result.to_dict()))["states"] == [*map(list, net.states)]


def new_prover(net, gamma=GAMMA):
    problem = problem_of(net, None)
    return FactoredProver(problem.space, problem.new_counts(), gamma, 0, 0)


@pytest.mark.parametrize("seed", range(10))
def test_the_bounds_hold_on_samples_as_unlucky_as_the_intervals_allow(seed):
    """Every row leans all it may: towards high values, low ones, or against the best action."""
    parts, rng = random_parts(300 + seed, most_size=2 + seed % 2), np.random.default_rng(seed)
    net, flat = fp.FactoredMDP(**parts), fp.MDP(*flat_arrays(parts))
    prover, solution = new_prover(net), fp.solve(flat, GAMMA)
    factors, tally = net._factors, prover.counts.tally
    goal = math.log(max(1, sum(k if k > 2 else k - 1 for k in factors.row_sizes)) / DELTA)
    worth = solution.values.reshape(factors.sizes)
    against = 1 - 2 * (np.arange(net.n_actions) == np.bincount(solution.policy).argmax())
    for signs in (np.ones(net.n_actions), -np.ones(net.n_actions), against):
        n = rng.choice([30, 1000, 10**5])
        for axis, (counts, truth) in enumerate(
            zip(factors.split(tally.counts), net.chances.values(), strict=True)
        ):
            direction = np.moveaxis(worth, axis, 0).reshape(worth.shape[axis], -1).mean(axis=1)
            for row in np.ndindex(truth.shape[:-1]):
                surprise = 0.99 * (goal + twin.price_of(n))
                counts[row] = twin.unlucky_counts(
                    truth[row], signs[row[0]] * direction, n, surprise
                )
        tally.visits[:] = np.add.reduceat(tally.counts, factors.entries[:-1])
        for policy in (prover.guess(1e-6)[0], rng.integers(net.n_actions, size=net.n_states)):
            proof = prover.prove(DELTA, 1e-6, policy, solution.values, needs_loss=True)
            assert_is_true(proof.certificate(), flat, policy)


def test_on_one_coin_the_bounds_are_the_ends_of_its_interval():
    coin = fp.FactoredMDP({"x": 2}, 2, {"x": []}, {"x": [[0.5, 0.5]] * 2}, [("x", [[0, 1]] * 2)])
    prover = new_prover(coin, 0.5)
    prover.counts.tally.visits[:], prover.counts.tally.counts[:] = 1000, [700, 300] * 2
    proof = prover.prove(DELTA, 1e-9, *prover.guess(1e-9), needs_loss=False)
    for end in (proof.lower[0], proof.upper[0]):
        gain = 1000 * stats.entropy([0.7, 0.3], [1 - end, end])
        assert gain == pytest.approx(math.log(2 / DELTA) + twin.price_of(1000), rel=1e-3)


def test_clear_gaps_between_actions_make_the_policy_cheap():
    net = fp.FactoredMDP(
        {"x": 2}, 2, {"x": "x"}, {"x": np.full((2, 2, 2), 0.5)}, [("x", [[0, 1], [1, 2]])]
    )
    policy, both = (
        fp.CertifiedLearner(gamma=0.9, epsilon=1e-3, guarantee=each).run(net, seed=0)
        for each in ("policy", "both")
    )
    assert policy.certificate.loss.max() == 0
    assert policy.samples < both.samples / 1000


def test_samples_grow_with_the_rows_and_not_with_the_states():
    learner = fp.CertifiedLearner(gamma=0.95, epsilon=8)
    assert learner.run(fp.models.sysadmin(10), seed=0).samples < 10**7
    few, many = (fp.E3(gamma=0.95, m_known=50).run(fp.models.sysadmin(n), seed=0) for n in (5, 10))
    assert many.samples < 4 * few.samples
    assert (many.known_at >= 0).sum() > 1000


def test_e3_comes_near_the_optimum_of_a_ring():
    ring = fp.models.sysadmin(9)
    study = fp.replicate(fp.E3(gamma=0.95, epsilon=3, m_known=200), ring, 3, seed=0)
    assert study.errors.max() < 0.02 * fp.solve(ring, 0.95).values[-1]
    assert study.samples.max() < 10**5


@pytest.mark.parametrize("target", [None, 2.0])
def test_at_its_proved_constants_e3_halts_within_its_bound(target):
    parts = random_parts(5, most_variables=2, most_size=2, sparse=False)
    net, learner = fp.FactoredMDP(**parts), fp.E3(gamma=0.3, epsilon=1.5, optimal_return=target)
    result = learner.run(net, seed=0)
    assert (result.certified, result.m_known) == (True, fp.theory.known_threshold(learner, net))
    assert result.m_known <= result.samples <= fp.theory.sample_bound(learner, net).samples
    assert fp.replicate(learner, net, 2, seed=0).failure_rate == 0


def test_each_of_n_variables_must_be_known_n_times_as_closely():
    learner, ring = fp.E3(gamma=0.9, epsilon=1, delta=0.1), fp.models.sysadmin(4)
    distance = 1 / 40 / 4 * (1 - 0.9) / 4
    expected = (2 * math.log(2) + math.log(3 * 80 / 0.1)) / (2 * distance**2)
    assert fp.theory.known_threshold(learner, ring) == pytest.approx(expected, abs=1)
    with pytest.raises(fp.FastpacError, match="practical m_known"):
        fp.E3(gamma=0.95).run(fp.models.sysadmin(8))


def test_e3_explores_for_rows_that_wandering_would_not_reach():
    """A lock of 12 steps beside a coin. Random actions would take 3^12 steps to open it."""
    turn = np.zeros((3, 13, 13))
    turn[:, :, 0] = 1
    for place in range(13):
        turn[place % 3, place] = np.eye(13)[min(place + 1, 12)]
    chances = {"lock": turn, "coin": np.full((3, 2), 0.5)}
    rewards = [("lock", [np.eye(13)[12]] * 3)]
    net = fp.FactoredMDP({"lock": 13, "coin": 2}, 3, {"lock": "lock", "coin": []}, chances, rewards)
    for learner, budget in (
        (fp.E3(gamma=0.95, m_known=3), None),
        (fp.RMax(gamma=0.95, m_known=3), 2000),
    ):
        result = learner.run(net, seed=0, max_samples=budget)
        assert result.policy.tolist() == (np.arange(26) // 2 % 3).tolist()
        assert result.samples <= 2000
        assert result.model.chances["lock"] == pytest.approx(turn)


def test_a_look_at_a_run_does_not_change_it():
    learner, ring = fp.RMax(gamma=0.9, epsilon=1), fp.models.sysadmin(4)
    job = {"seed": 0, "max_samples": 3000}
    looked = fp.replicate(learner, ring, 3, checkpoints=[10, 500, 3000], **job)
    assert (
        looked.total_rewards.tolist()
        == fp.replicate(learner, ring, 3, **job).total_rewards.tolist()
    )
    early = fp.replicate(learner, ring, 3, seed=0, max_samples=500)
    assert looked.by_checkpoint["error"][:, 1] == pytest.approx(early.errors)
    assert np.isfinite(looked.by_checkpoint["regret"]).all()


def test_chosen_samples_cover_what_the_rows_lack_with_little_waste():
    net = fp.models.sysadmin(9)
    problem, prover = problem_of(net, None), new_prover(net)
    lacks, visits = np.full(net._factors.n_rows, 10_000.0), prover.counts.tally.visits
    owed = prover.cover(lacks).astype(np.int64)
    problem.sampler(prover.counts, 0, 0)(owed, lambda count: None)
    assert (visits >= lacks).all()
    assert visits.sum() == 9 * owed[:, 2].sum() < 1.6 * lacks.sum()
    assert prover.counts.shares() == pytest.approx(net._chances, abs=0.02)


@pytest.mark.parametrize("name", ["short", "online", "e3", "r-max"])
def test_simulators_have_true_certificates_and_raise_no_false_alarm(name):
    learner, budget = LEARNERS[name]
    for seed in range(400, 404):
        parts = random_parts(seed, most_size=3)
        result = learner.run(simulator_of(parts), seed=seed, max_samples=min(budget, 3000))
        assert result.contradiction is None
        assert_is_true(result.certificate, fp.MDP(*flat_arrays(parts)), result.policy)


def two_coins(sample, **changes):
    told = {"variables": {"a": 2, "b": 2}, "actions": ["stay", "push"], "start": (0, 0)}
    told |= {"parents": {"a": [], "b": ["b"]}, "rewards": [(["a", "b"], [np.eye(2)] * 2)]}
    return fp.Simulator.factored(sample, **told | changes)


def honest(state, action, rng):
    return rng.random() < (0.8 if action == "push" else 0.3), int(rng.random() < 0.2 + state[1] / 2)


def test_a_compiled_simulator_and_one_that_returns_a_dict_give_the_plain_ones_run():
    def by_name(state, action, rng):
        return dict(reversed([*zip("ab", honest(state, action, rng), strict=True)]))

    samples = honest, by_name, numba.njit(honest)
    for learner in (
        fp.CertifiedLearner(gamma=0.5, epsilon=0.1),
        fp.E3(gamma=0.5, epsilon=1, m_known=300),
    ):
        plain, *others = (learner.run(two_coins(each), seed=0) for each in samples)
        assert (
            str(plain).count("certified: the policy") == str(plain).count("structure is right") == 1
        )
        assert others == [plain] * 2


def test_a_simulator_that_cannot_be_compiled_is_told_why():
    @numba.njit
    def one_ended(state, action, rng):
        return rng.integers(2), 0

    with pytest.raises(fp.FastpacError, match=r"line \d+ .*integers needs both ends"):
        fp.CertifiedLearner(gamma=0.5).run(two_coins(one_ended))
    with pytest.raises(fp.FastpacError, match="returns none, but must return the next values"):
        fp.CertifiedLearner(gamma=0.5).run(two_coins(numba.njit(lambda state, action: None)))


def leaning(state, action, rng):
    return rng.random() < 0.3 + 0.3 * state[1], rng.random() < 0.5


def together(state, action, rng):
    draw = rng.random()
    return draw < 0.5, draw < 0.4


@pytest.mark.parametrize("name", ["certified", "online", "e3", "r-max"])
@pytest.mark.parametrize(
    ("sample", "message"),
    [(leaning, "'a' depends on 'b', which is not among"), (together, "depend on each other")],
)
def test_a_wrong_structure_is_found_and_nothing_is_certified(name, sample, message):
    learner = {
        "certified": fp.CertifiedLearner(gamma=0.5, epsilon=0.05),
        "online": fp.CertifiedLearner(gamma=0.5, epsilon=0.05, online=True),
        "e3": fp.E3(gamma=0.5, epsilon=1, m_known=1000),
        "r-max": fp.RMax(gamma=0.5, epsilon=1, m_known=1000),
    }[name]
    result = learner.run(two_coins(sample), seed=0, max_samples=8000)
    assert (result.certified, result.stop_reason) == (False, "contradicted")
    assert message in str(result)
    assert result.certificate.loss == pytest.approx(2)


def stocked(sample, size):
    variables, parents = {"stock": size, "ok": 2}, {"stock": ["stock"], "ok": []}
    simulator = fp.Simulator.factored(sample, variables, 2, parents, [("ok", [[0, 1]] * 2)], (0, 0))
    return fp.CertifiedLearner(gamma=0.9, epsilon=0.5), simulator


@pytest.mark.parametrize(("size", "level"), [(8, 1), (20, 3), (16, 8)])
def test_a_missing_parent_that_acts_through_a_level_is_found(size, level):
    def sample(state, action, rng):
        return state[0], rng.random() < (0.5 if action else state[0] >= level)

    learner, simulator = stocked(sample, size)
    for seed in range(8):
        assert "'ok' depends on 'stock'" in learner.run(simulator, seed=seed).contradiction


def test_a_shared_draw_that_makes_two_stocks_high_or_low_is_found():
    def sample(state, action, rng):
        return 8 * (rng.random() < 0.5) + rng.integers(0, 8, 2)

    rewards = [(["x", "y"], [np.eye(16)])]
    simulator = fp.Simulator.factored(sample, {"x": 16, "y": 16}, 1, {"x": [], "y": []}, rewards)
    result = fp.CertifiedLearner(gamma=0.9, epsilon=5).run(simulator, seed=0)
    assert "depend on each other" in result.contradiction


def test_e3_ends_when_epsilon_is_below_rounding():
    learner = fp.E3(gamma=0.9, epsilon=1e-13, m_known=5)
    assert learner.run(fp.models.sysadmin(3), seed=0, max_samples=10**5).samples < 1000


def test_along_a_trajectory_it_gives_up_in_a_dead_end():
    fall = fp.FactoredMDP({"x": 2}, 1, {"x": "x"}, {"x": [[[0.5, 0.5], [0, 1]]]}, [("x", [[1, 0]])])
    result = fp.CertifiedLearner(gamma=0.9, epsilon=0.1, online=True).run(fall, seed=0)
    assert (result.stop_reason, result.known_at[1] < 1000) == ("dead_end", True)
    assert "led back from state (1,)" in str(result)


@pytest.mark.parametrize("learner", [fp.CertifiedLearner(gamma=0.5), fp.E3(gamma=0.5, m_known=5)])
@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (lambda state, action: (0, 2), "the next value of 'b' is 2, not one of 0 to 1"),
        (lambda state, action: (0.5, 0), "the next value of 'a' is 0.5"),
        (lambda state, action: (math.nan, 0), "the next value of 'a' is nan"),
        (lambda state, action: ((0, 1), 1.0), r"returned \(\(0, 1\), 1.0\), but must return"),
        (lambda state, action: 1, "returned 1, but"),
        (lambda state, action: {"a": 1, "c": 0}, "the next values of the 2 variables"),
        (lambda state, action: 1 / 0, r"state \(., .\), action '.*': the simulator raised Zero"),
    ],
)
def test_a_bad_outcome_names_its_cause(learner, sample, message):
    with pytest.raises(fp.FastpacError, match=message):
        learner.run(two_coins(sample), seed=0)


def test_a_compiled_simulators_outcome_is_checked_too():
    sample = numba.njit(lambda state, action: np.full(2 + action, 5))
    for actions, message in (
        ([0], "the next value of 'a' is 5"),
        ([1], "returned 3 values"),
    ):
        with pytest.raises(fp.FastpacError, match=message):
            fp.CertifiedLearner(gamma=0.5).run(
                two_coins(sample, actions=actions, rewards=[("a", [[0, 1]])])
            )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda net: fp.QLearning(gamma=0.5).run(net, max_samples=9), "QLearning cannot use a fac"),
        (lambda net: fp.PhasedQ(gamma=0.5).run(net), "cannot use a factored structure"),
        (lambda net: fp.CertifiedLearner(gamma=1, horizon=3).run(net), "horizon is not for a fac"),
        (lambda net: fp.E3(gamma=0.5, reward_variance=1).run(net), "no reward_variance"),
        (lambda net: fp.E3(gamma=0.5).run(net, reward_bounds=(0, 9)), "no reward_bounds"),
        (lambda net: fp.E3(gamma=0.5).start(net), "for a factored model, use run"),
        (lambda net: fp.E3(gamma=0.5).run(two_coins(honest, start=None)), "needs a start"),
    ],
)
def test_what_does_not_suit_a_factored_problem_is_refused(call, message):
    with pytest.raises(fp.FastpacError, match=message):
        call(fp.models.sysadmin(3))


def test_the_commands_take_a_factored_model(cli, cli_json, tmp_path):
    ring = "sysadmin:n_machines=4"
    report = cli_json("solve", ring, "--gamma", 0.95, "--plot", tmp_path / "values.png")
    assert report["start_value"] == pytest.approx(73.982755)
    assert report["states"][-1] == [1] * 4
    assert cli_json("solve", ring, "--average")["converged"]
    status, out, _ = cli("learn", ring, "--gamma", 0.95, "--epsilon", 8, "--seed", 0)
    assert status == 0
    assert "within 8 of optimal from state (1, 1, 1, 1)" in out
