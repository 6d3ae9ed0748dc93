"""A guarantee at the start, and the bound from action gaps on models too large for a matrix."""

import pickle

import numpy as np
import pytest

import fastpac as fp
from fastpac.learners.certificates import sensitivity
from fastpac.learners.certificates.assumptions import Assumptions
from fastpac.learners.certificates.proof import prove
from fastpac.learners.problems.kinds import problem_of
from fastpac_kernels.learners.sensitivity import OwnErrors

POLICY = {"gamma": 0.9, "epsilon": 0.1, "guarantee": "policy"}
APART = [[[1, 0]] * 2, [[0, 1]] * 2], [[0.1, 0.9], [0.89, 0.9]]
"""Two states that never meet."""


def queues(room):
    def outcomes(state, action):
        x, y = state
        served = [(max(x - 1, 0), y), (x, max(y - 1, 0))][action]
        moves = (min(x + 1, room), y), (x, min(y + 1, room)), served, state
        for chance, move in zip(
            (0.2, 0.2, 0.5 - action / 10, (1 + action) / 10), moves, strict=True
        ):
            yield chance, move, -x - 2 * y

    return fp.MDP.from_function(outcomes, (0, 0), [0, 1])


def test_a_numbered_simulator_is_judged_and_sampled_where_it_starts():
    calls = [0] * 300

    def sample(state, action, rng):
        calls[state] += 1
        return state, float(rng.random() < APART[1][state > 0][action])

    result = fp.CertifiedLearner(**POLICY).run(
        fp.Simulator(sample, 300, 2, (0, 1), start=0), seed=0
    )
    assert "certified: the policy is within 0.1 of optimal from state 0" in str(result)
    assert result.certificate.at_start <= 0.1 < result.certificate.loss[1]
    assert sum(calls[1:]) < calls[0] / 2


@pytest.mark.parametrize(
    ("start", "options", "where"),
    [
        (None, {}, "at every state"),
        (0, {}, "from state 0"),
        ([0.9, 0.1], {}, "on average over starts"),
        (0, {"every_state": True}, "at every state"),
        (1, {"horizon": 3}, "over 3 steps from state 1"),
    ],
)
def test_the_result_says_what_it_covers(start, options, where):
    mdp, learner = fp.MDP(*APART, start=start), fp.CertifiedLearner(**POLICY, **options)
    result = learner.run(mdp, seed=0)
    assert f"within 0.1 of optimal {where}," in str(result)
    loss = np.atleast_2d(result.certificate.loss)[0]
    if where == "at every state":
        assert (result.certificate.at_start, loss.max() <= 0.1) == (None, True)
    else:
        assert result.certificate.at_start == pytest.approx(mdp.start @ loss)


@pytest.mark.parametrize("start", [None, 0])
def test_a_copy_of_a_model_knows_whether_its_start_was_given(start, tmp_path):
    mdp = fp.MDP(*APART, start=start)
    mdp.to_csv(tmp_path / "model.csv")
    mdp.to_umb(tmp_path / "model.umb")
    for copy in (
        pickle.loads(pickle.dumps(mdp)),
        *map(fp.read_mdp, (*tmp_path.iterdir(), mdp.to_frame())),
    ):
        assert fp.CertifiedLearner(**POLICY).run(copy, seed=0).state == start


def test_a_study_judges_at_the_start_and_a_sweep_keeps_the_two_apart(tmp_path):
    learner = fp.CertifiedLearner(gamma=0.9, epsilon=0.1)
    backwards = [APART[0], [[0.1, 0.9], [0.9, 0.1]]]
    assert (
        fp.replicate(learner, fp.MDP(*backwards, start=0), 8, seed=0, max_samples=20).errors.max()
        == 0
    )
    everywhere, at_start = (
        fp.sweep([learner], [fp.MDP(*APART, start=start)], runs=1, seed=0, out=tmp_path)["samples"][
            0
        ]
        for start in (None, 0)
    )
    assert at_start < everywhere


@pytest.mark.parametrize("guarantee", ["policy", "both"])
def test_certificates_at_the_start_are_true_on_random_models(guarantee):
    for seed in range(12):
        drawn, rng = fp.models.random_sparse(8, 3, 2, seed=seed), np.random.default_rng(seed)
        start = rng.dirichlet(np.full(8, 0.1)) if seed % 2 else int(rng.integers(8))
        mdp = fp.MDP(drawn.transitions, drawn.rewards, start=start)
        result = fp.CertifiedLearner(gamma=0.8, epsilon=0.1, guarantee=guarantee).run(
            mdp, seed=seed
        )
        optimum = fp.solve(mdp, 0.8, tolerance=1e-10).values
        loss = optimum - fp.evaluate(mdp, result.policy, 0.8)
        assert (loss <= result.certificate.loss + 1e-9).all()
        assert mdp.start @ loss - 1e-9 <= result.certificate.at_start <= 0.1
        assert guarantee == "policy" or mdp.start @ abs(result.values - optimum) <= 0.1


def test_two_queues_of_over_a_thousand_states_are_certified_from_their_action_gaps():
    mdp = queues(32)
    policy, both = (
        fp.CertifiedLearner(gamma=0.95, epsilon=2, guarantee=each).run(mdp, seed=0)
        for each in ("policy", "both")
    )
    loss = fp.solve(mdp, 0.95).values - fp.evaluate(mdp, policy.policy, 0.95)
    assert (loss <= policy.certificate.loss + 1e-6).all()
    assert policy.certificate.at_start <= 2 < policy.certificate.epsilon[0]
    assert policy.samples < 0.6 * both.samples


@pytest.mark.parametrize("effort", [np.inf, 10_000])
def test_the_sparse_bound_is_a_little_above_the_dense_one(effort, monkeypatch):
    monkeypatch.setattr(sensitivity, "_WORK_A_CALL", 500)
    problem, rng = problem_of(queues(9), None), np.random.default_rng(0)
    sampler = problem.sampler(0.0, 0, 0)
    sampler.sample(np.full(200, 10**5), lambda count: None)
    proof = prove(problem.space, sampler.seen(), Assumptions(0.9, 0.05))
    imdp, choice, (over, under) = proof.imdp, proof.guessed.choice, rng.random((2, 100))
    dense = sensitivity.Sensitivity(imdp, choice)
    least, most = dense.of_values(over, under)
    own, rivals = OwnErrors(choice, over, under, most, -least), np.flatnonzero(~proof.bounds.own)
    sparse = sensitivity.SparseSensitivity(imdp, own, np.ones(200), effort)
    bounds = sparse.of_advantages(rivals, np.full(200, -np.inf), all_or_none=False)[rivals]
    exact = dense.of_advantages(over, under)[rivals]
    assert (bounds >= exact - 1e-9).all()
    assert (bounds <= 1.2 * exact + 0.2).all() == (effort == np.inf)
    if effort == np.inf:
        weights = 1.0 * ~proof.bounds.own
        exposure = weights @ dense.leverage
        assert abs(sparse.exposure(weights) - exposure).sum() < 0.1 * exposure.sum()
