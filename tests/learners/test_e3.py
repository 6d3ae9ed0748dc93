import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastpac as fp
from fastpac import theory
from fastpac.learners.e3_base import DiscountedPlanning
from fastpac.learners.running.arrays import new_estimates, new_plan
from fastpac_kernels.learners import plans
from fastpac_kernels.learners.tally import new_tally, note_steps
from tests.twins import e3 as twins
from tests.twins.mdps import random_dense
from tests.twins.streams import Stream, seeded

SEEDS = st.integers(0, 10**6)
RIVER, FOREST = fp.models.river_swim(), fp.models.forest()


def random_model(rng, size=5):
    return rng.dirichlet(np.full(size, 0.4), (size, 2)), rng.random((size, 2))


@given(SEEDS, st.sampled_from([0.001, 0.05]))
def test_the_simulation_lemma(seed, distance):
    rng = np.random.default_rng(seed)
    (transitions, rewards), (other, other_rewards) = random_model(rng), random_model(rng)
    near = [
        (1 - distance) * a + distance * b
        for a, b in ((transitions, other), (rewards, other_rewards))
    ]
    models, policy = (fp.MDP(transitions, rewards), fp.MDP(*near)), rng.integers(2, size=5)
    gap = np.subtract(*(fp.evaluate(model, policy, 0.9) for model in models))
    assert abs(gap).max() <= theory.simulation_bound(distance, gamma=0.9)
    gap = np.subtract(*(fp.evaluate(model, policy, 1, horizon=12)[0] / 12 for model in models))
    assert abs(gap).max() <= theory.simulation_bound(distance, horizon=12)


@given(SEEDS, st.sampled_from([(0.9, None), (1, 12)]))
def test_the_explore_or_exploit_lemma(seed, criterion):
    """What exploiting the known states misses is at most what escaping them is worth."""
    rng, (gamma, horizon) = np.random.default_rng(seed), criterion
    (transitions, rewards), known = random_model(rng), rng.random(5) < 0.7
    induced = np.where(known[:, None, None], transitions, np.eye(5)[:, None])
    best, exploit, explore = (
        np.atleast_2d(fp.solve(fp.MDP(*model), gamma, horizon=horizon).values)[0]
        for model in (
            (transitions, rewards),
            (induced, rewards * known[:, None]),
            (induced, 1.0 * ~known),
        )
    )
    assert (exploit <= best + 1e-5).all()
    assert (best <= exploit + explore + 1e-5).all()


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("average", [False, True])
def test_matches_its_twin_step_for_step(average, seed):
    rng = np.random.default_rng(seed)
    transitions, payoffs = random_model(rng)[0], rng.uniform(-1, 1, (5, 2, 5))
    available, stream = np.ones((5, 2), bool), Stream(seeded(seed, 0))
    # A number of tries that is a power of two keeps the exploration plan's ties exact.
    learner = (
        fp.AverageE3(epsilon=0.3, mixing_time=6, m_known=8)
        if average
        else fp.E3(gamma=0.8, epsilon=0.1, m_known=8)
    )
    agent = learner.start(5, 2, (-1, 1), episodic=False, seed=seed)
    twin, state = (twins.Average if average else twins.Discounted)(available, 8, stream), 0
    for _ in range(400):
        action = agent.act(state)
        if average:
            expected = twin.act(state, (-1, 1), 0.3, 6)
        else:
            expected = twin.act(state, action, 0.8, 10, 0.1, DiscountedPlanning(0.8, 0.01).horizon)
        assert (None if agent.done else action) == expected
        if agent.done:
            break
        successor = int(rng.choice(5, p=transitions[state, action]))
        agent.observe(payoffs[state, action, successor], successor)
        twin.observe(state, action, payoffs[state, action, successor], successor)
        state = successor
    assert set(np.flatnonzero(agent.result.known_at >= 0)) == twin.known
    assert agent.result.exploring + agent.result.exploiting > 0


def test_it_opens_a_lock_that_random_actions_do_not():
    lock = fp.models.combination_lock(30)
    result = fp.E3(gamma=0.99, m_known=3).run(lock, seed=0)
    assert fp.evaluate(lock, result.policy, 0.99)[0] == pytest.approx(100 * 0.99**30)
    opened = fp.evaluate(lock, np.full((31, 2), 0.5), 1, horizon=result.samples)[0, 0]
    assert opened < 0.01  # the steps that random actions expect to spend with it open


@pytest.mark.parametrize("seed", range(10))
def test_at_its_proved_constants_it_halts_within_its_bound(seed):
    dense = random_dense(seed, 5, ending=0.15 * (seed % 2))
    mdp = fp.MDP(dense.transitions, dense.payoffs, available=dense.available, terminal=dense.ends,
                 start=np.full(len(dense.available), 1 / len(dense.available)))  # fmt: skip
    learner = fp.E3(gamma=0.5, epsilon=0.8)
    result = learner.run(mdp, seed=seed)
    losses = dense.optimum(0.5) - dense.values(result.policy, 0.5)
    assert (result.certified, result.m_known) == (True, theory.known_threshold(learner, mdp))
    assert (result.state is None) == mdp.to_frame()["terminated"].any()
    assert (losses.mean() if result.state is None else losses[result.state]) <= 0.8
    assert result.samples <= theory.sample_bound(learner, mdp).samples


def test_a_dead_end_halts_it_there_and_few_samples_certify_nothing():
    trap = fp.MDP([[[0, 1, 0]] * 2, [[0, 1, 0]] * 2, [[0, 0, 1]] * 2], [0, 0, 1])
    proved = fp.E3(gamma=0.5, epsilon=0.5).run(trap, seed=0)
    assert (proved.certified, proved.state, proved.known_at[2]) == (True, 1, -1)
    practical = fp.E3(gamma=0.5, epsilon=0.5, m_known=5).run(trap, seed=0)
    assert (practical.stop_reason, practical.state) == ("dead_end", 0)


def test_given_the_optimal_return_it_stops_sooner():
    rich_at_home = fp.MDP([[[1, 0], [0, 1]], [[1, 0], [0.99, 0.01]]], [[1, 0], [0, 0]])
    optimum = fp.solve(rich_at_home, 0.5).values
    told = fp.E3(gamma=0.5, epsilon=0.2, optimal_return=optimum).run(rich_at_home, seed=0)
    assert (told.certified, told.policy[0], told.target) == (True, 0, optimum[0])
    assert told.samples < fp.E3(gamma=0.5, epsilon=0.2).run(rich_at_home, seed=0).samples
    overstated = fp.E3(gamma=0.5, epsilon=0.2, optimal_return=9)
    assert fp.replicate(overstated, rich_at_home, 3, seed=0).failure_rate == 0


def test_the_schedule_exploits_meanwhile():
    result = fp.E3(gamma=0.9, m_known=20, alpha_exponent=0.25).run(RIVER, seed=0, max_samples=10**7)
    assert result.exploiting > 10 * result.exploring > 0
    assert result.policy.tolist() == [1] * 6


def test_a_time_limit_that_blocks_exploration_ends_the_run():
    env = gymnasium.make("FrozenLake-v1", desc=["SFFFFFG"], is_slippery=False, max_episode_steps=2)
    result = fp.E3(gamma=0.9, epsilon=2, m_known=2).run(env, seed=0)
    assert (result.certified, result.stop_reason) == (False, "time_limit")
    assert "time limit" in str(result)


def test_unbounded_payoffs_with_a_known_variance():
    learner, rng = fp.E3(gamma=0, epsilon=0.9, reward_variance=0.1), np.random.default_rng(0)
    agent = learner.start(1, 2, (0, 1), episodic=False, seed=0)
    while not agent.done:
        action = agent.act(0)
        agent.observe(0.3 + 0.4 * action + 0.18 * rng.standard_t(3), 0)
    assert (agent.result.certified, agent.result.policy.tolist()) == (True, [1])
    assert agent.result.values[0] == pytest.approx(0.7, abs=0.05)
    assert agent.result.m_known > theory.known_threshold(fp.E3(gamma=0, epsilon=0.9), (1, 2))


def test_one_wild_payoff_does_not_move_the_median_of_means():
    agent = fp.E3(gamma=0, m_known=200, reward_variance=1).start(1, 1, (0, 1))
    for step in range(201):
        agent.act(0)
        agent.observe(1e9 if step == 7 else 0.25, 0)
    assert agent.result.values.tolist() == [0.25]


@pytest.mark.parametrize("options", [{}, {"optimal_return": 2.0}, {"reward_variance": 0.1}])
def test_the_average_return_is_certified_within_its_bound(options):
    learner = fp.AverageE3(epsilon=1, mixing_time=4, **options)
    study = fp.replicate(learner, FOREST, 3, seed=0, max_samples=2 * 10**7)
    assert (study.certified_rate, study.errors.max()) == (1, 0)
    assert theory.sample_bound(learner, FOREST).samples > 2 * 10**7
    assert not learner.run(FOREST, seed=0, max_samples=10**5).certified


def test_an_unknown_mixing_time_grows():
    short, long = (
        fp.AverageE3(epsilon=2).run(FOREST, seed=0, max_samples=n) for n in (10**5, 3 * 10**7)
    )
    assert (long.certified, long.guarantee) == (True, "return")
    assert long.mixing_time > short.mixing_time
    assert (
        long.average_reward
        > fp.solve(FOREST, 1, horizon=long.mixing_time).values[0].min() / long.mixing_time - 2
    )


def test_both_multichain_forms():
    """The first step leads for good to a poor room or a rich one, each with a choice."""
    fork = np.zeros((3, 2, 3))
    fork[0, :, 1:], fork[1, :, 1], fork[2, :, 2] = 0.5, 1, 1
    mdp = fp.MDP(fork, [[0, 0], [0, 0.4], [1, 0.2]])
    worst_start = fp.replicate(
        fp.AverageE3(epsilon=0.2, mixing_time=3), mdp, 6, seed=0, max_samples=4 * 10**6
    )
    assert (worst_start.certified_rate, worst_start.failure_rate) == (1, 0)
    learner = fp.AverageE3(epsilon=0.2, mixing_time=3, until="state")
    results = [learner.run(mdp, seed=seed, max_samples=10**7) for seed in range(6)]
    assert {(r.certified, r.state, r.step_policy[0, r.state]) for r in results} == {
        (True, 1, 1),
        (True, 2, 0),
    }


def test_the_gain_certificate_holds_and_can_certify():
    result = fp.AverageE3(epsilon=1, mixing_time=20, m_known=20_000).run(
        FOREST, seed=0, max_samples=10**6
    )
    assert (result.certified, result.guarantee) == (True, "gain")
    assert result.certificate.lower[0] <= 3.24 <= result.certificate.upper[0]


def test_the_constants():
    learner = fp.E3(gamma=0.9, epsilon=0.1, delta=0.1)
    union = 10 * np.log(2) + np.log(600)
    assert theory.known_threshold(learner, (10, 2)) == pytest.approx(8e6 * union, abs=1)
    average = fp.AverageE3(epsilon=0.1, delta=0.1, mixing_time=9)
    assert theory.known_threshold(average, (10, 2)) == pytest.approx(8e4 * union, abs=1)
    assert 0.99 ** theory.horizon_time(0.99, 0.1) * 100 <= 0.1


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: fp.AverageE3().run(FOREST), "pass max_samples"),
        (lambda: fp.RMax(gamma=0.9).run(FOREST), "pass max_samples"),
        (lambda: fp.E3(gamma=0.999, epsilon=0.1).run(FOREST), "practical m_known"),
        (lambda: fp.E3(gamma=0.999, reward_variance=1).run(FOREST), "practical m_known"),
        (lambda: fp.E3(gamma=0.9).run(gymnasium.make("FrozenLake-v1")), "practical m_known"),
        (lambda: fp.E3(gamma=0.9, m_known=0), "m_known"),
        (lambda: fp.E3(gamma=0.9, m_known=5, optimal_return=[1, 2]).run(FOREST), "2 values"),
        (lambda: fp.AverageE3(until="state"), "mixing_time"),
        (
            lambda: fp.AverageE3().run(gymnasium.make("FrozenLake-v1"), max_samples=999),
            "without an end",
        ),
        (
            lambda: fp.E3(gamma=0.9).run(fp.Simulator(lambda s, a: (0, 0), 1, 1, (0, 1))),
            "needs a start",
        ),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(fp.FastpacError, match=cause):
        call()


def test_an_episode_that_never_ends_does_not_hang_a_stepped_agent():
    agent, state = fp.E3(gamma=0.5, epsilon=1e-6, m_known=2).start(1, 2, (0, 1), episodic=True), 0
    while not agent.done:
        agent.act(state)
        agent.observe(0, state)
    assert agent.result.stop_reason == "dead_end"


@pytest.mark.parametrize(("margin", "explores"), [(0.9, True), (1.1, False)])
@pytest.mark.parametrize("average", [False, True])
def test_it_explores_exactly_while_escaping_is_worth_its_threshold(average, margin, explores):
    """State 0 becomes known after 100 tries, 10 of which led to the unknown state 1."""
    if average:  # the second of two steps pays 1 with chance .1
        epsilon = margin * 4 * 0.1 / 2
        learner = fp.AverageE3(epsilon=epsilon, mixing_time=2, m_known=100, until="state")
    else:
        learner = fp.E3(
            gamma=0.5, epsilon=margin * 2 * (0.5 * 0.1 * 2) / (1 - 0.5 * 0.9), m_known=100
        )
    agent, state = learner.start(2, 1, (0, 1), episodic=False), 0
    for successor in [1, 0] * 10 + [0] * 90:
        agent.act(state)
        agent.observe(0, state := successor)
    agent.act(state)
    assert agent.done != explores


def test_the_average_is_certified_only_once_the_waste_is_outweighed():
    loop, horizon, share, delta = fp.MDP([[[1]]], [1]), 3, 0.5, 0.01
    learner = fp.AverageE3(epsilon=share, delta=delta, mixing_time=horizon)
    waste = theory.known_threshold(learner, loop) + horizon * np.log(3 / delta) / share
    early, enough = (int((waste + spare) / (3 / 8 * share)) for spare in (-1, horizon + 1))
    assert [learner.run(loop, max_samples=n).certified for n in (early, enough)] == [False, True]


def test_the_stages_of_an_unknown_mixing_time_share_delta():
    loop = fp.MDP([[[1]]], [1])
    first_stage = fp.AverageE3(epsilon=0.5, delta=6 * 0.05 / np.pi**2, mixing_time=1)
    result = fp.AverageE3(epsilon=0.5, delta=0.05).run(loop, max_samples=10)
    assert result.m_known == theory.known_threshold(first_stage, loop)


def test_values_that_are_cut_by_distance_stay_above_the_true_ones_and_near_them():
    """On a long corridor, each state that becomes known lowers all the values behind it."""
    space = fp.E3(gamma=0.9)._runner(fp.models.river_swim(400), 1, None, False).problem.space
    tally, estimates = new_tally(space.n_pairs + 1, 400), new_estimates(space)
    pairs = np.arange(space.n_pairs)
    onward = np.clip(pairs // 2 + 2 * (pairs % 2) - 1, 0, 399)
    onward[pairs // 2 == 200] = 199  # so that the lower half cannot reach the unknown state
    note_steps(tally, pairs, onward, np.zeros(len(pairs)), 0.0, 1.0)
    estimates.modelled[:-2] = True
    plan = new_plan(space, 0.9999, 1, paid=False, absolute=1e-9)
    for state in range(400):
        plans.enqueue(plan, state)
    given = space.pairs, space.pair_states, *estimates, seeded(0)
    assert plans._work_off(plan, tally, *given, 10**6) > 0  # backups alone need 10^8
    true = np.where(np.arange(400) > 200, 0.9999 ** np.arange(399, -1, -1), 0)
    assert plan.values[:-1] == pytest.approx(true, abs=1e-6)
