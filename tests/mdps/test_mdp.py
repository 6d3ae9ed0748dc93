import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

import fastpac as fp

P = np.array([[[0.5, 0.5], [1, 0]], [[0, 1], [0.25, 0.75]]])
R = np.array([[1.0, -2], [0, 4]])


def changed(array, index, value):
    copy = array.copy()
    copy[index] = value
    return copy


def test_every_form_gives_the_same_model():
    mdp, by_action = fp.MDP(P, R), P.transpose(1, 0, 2)
    by_transition = np.repeat(R[:, :, None], 2, axis=2)
    halves = np.tile(P.ravel() / 2, 2), np.tile(np.indices((4, 2)).reshape(2, -1), 2)
    for same in [
        fp.MDP(P.tolist(), by_transition),
        fp.MDP(sparse.csc_matrix(P.reshape(4, 2)), sparse.csr_matrix(by_transition.reshape(4, 2))),
        fp.MDP(sparse.coo_array((halves[0], tuple(halves[1]))), R),
        fp.MDP.from_action_matrices(by_action, R),
        fp.MDP.from_action_matrices(
            list(map(sparse.csr_array, by_action)), by_transition.swapaxes(0, 1)
        ),
        fp.read_mdp(mdp.to_frame().iloc[::-1]),
        pickle.loads(pickle.dumps(mdp)),
    ]:
        assert same == mdp
    assert mdp != fp.MDP(P, R, start=1)
    assert fp.MDP(P, [3, 5]).rewards.tolist() == [[3, 3], [5, 5]]


def test_sparse_input_stays_sparse():
    mdp = fp.MDP(sparse.eye_array(300_000), np.ones(300_000))
    assert fp.solve(mdp, 0.5).values == pytest.approx(np.full(300_000, 2))


def test_rounding_is_renormalised():
    mdp = fp.MDP(np.full((3, 1, 3), 0.3333333), np.ones(3))
    assert fp.solve(mdp, 0.999).values == pytest.approx([1000] * 3, abs=1e-6)


def test_random_rewards():
    mdp = fp.MDP(P, [[-1, 3], [0, 8]], reward_probabilities=[0.75, 0.25])
    assert (mdp.rewards.tolist(), mdp.reward_bounds) == ([[0, 0], [2, 2]], (-1, 8))
    assert mdp.transitions.toarray() == pytest.approx(P.reshape(4, 2))


def test_unavailable_actions_may_hold_anything():
    usable = [[True, True], [True, False]]
    mdp = fp.MDP(changed(P, (1, 1), np.nan), changed(R, (1, 1), -np.inf), available=usable)
    assert mdp.available.tolist() == usable
    assert fp.solve(mdp, 0.9).policy.tolist() == [0, 0]


@pytest.mark.parametrize("terminal", [[1], 1, ["b"], [False, True]])
def test_terminal_states(terminal):
    with pytest.warns(fp.InputWarning, match=r"terminal states \('b'\) are never paid.*enter"):
        solution = fp.solve(fp.MDP(P, R, terminal=terminal, states=["a", "b"]), 1)
    assert (solution.values.tolist(), solution.policy.tolist()) == ([2, 0], [0, -1])


def environment(table):
    space = SimpleNamespace(n=len(table))
    return SimpleNamespace(P=table, observation_space=space, action_space=SimpleNamespace(n=1))


def test_repeated_successors_add_up_and_keep_their_rewards_and_endings():
    outcomes = [(0.25, 0, 1, False), (0.25, 0, 1, False), (0.25, 0, -2, False), (0.25, 0, 8, True)]
    mdp = fp.MDP.from_gymnasium(environment({0: {0: outcomes}}))
    rows = mdp.to_frame()[["probability", "reward", "terminated"]].to_numpy().tolist()
    assert rows == [[0.25, -2, False], [0.5, 1, False], [0.25, 8, True]]
    assert fp.solve(mdp, 1).values.tolist() == [8]


def test_random_models_have_distinct_successors():
    for successors in (3, 15):
        mdp = fp.models.random_sparse(20, 50, successors)
        assert (np.diff(mdp.transitions.indptr) == successors).all()
        assert mdp == fp.models.random_sparse(20, 50, successors)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: fp.MDP(changed(P, (1, 0, 1), 0.9), R), "state 1, action 0: .* sum to 0.9"),
        (lambda: fp.MDP(changed(P, (1, 0), 0), R, states=["a", "b"]), "state 'b'.*available="),
        (lambda: fp.MDP(changed(P, (0, 1), [1.5, -0.5]), R), "action 1: .* negative"),
        (lambda: fp.MDP(changed(P, (0, 1, 1), np.nan), R), "probability is NaN"),
        (lambda: fp.MDP(P, changed(R, (1, 1), np.inf)), "state 1, action 1: a reward is inf"),
        (lambda: fp.MDP(P, R, available=[[1, 1], [0, 0]]), "state 1 has no action"),
        (lambda: fp.MDP(P, R, terminal=[0, 1]), "every state is terminal"),
        (lambda: fp.MDP(P, R, terminal=[2]), "terminal must be at most 1"),
        (lambda: fp.MDP(P, [1, 2, 3]), r"rewards has shape \(3,\)"),
        (lambda: fp.MDP(np.ones((1, 2, 2)) / 2, R), "from_action_matrices"),
        (lambda: fp.MDP(sparse.eye_array(3, 2), R), r"\(S\*A, S\)"),
        (lambda: fp.MDP([], []), "shape"),
        (lambda: fp.MDP(P, R, available=[True, True]), "available must"),
        (lambda: fp.MDP(P, R, start=[0.5, 0.4]), "start must"),
        (lambda: fp.MDP(P, R, start="home"), "no label 'home'"),
        (lambda: fp.MDP(P, R, states=[1, "1"]), "must all differ"),
        (lambda: fp.MDP(P, R, actions=["a"]), "1 labels"),
        (lambda: fp.MDP(P, R, reward_probabilities=[0.5, 0.6]), "reward_probabilities must"),
        (lambda: fp.MDP.from_action_matrices([np.eye(2), np.eye(3)], R), "one size"),
        (lambda: fp.MDP.from_gymnasium(environment([[[(1, 5, 0, False)]]])), "5 is out of range"),
        (lambda: fp.MDP.from_gymnasium("CartPole-v1"), "no transition table"),
        (lambda: fp.models.grid_world(10**6), "at most"),
    ],
)
def test_bad_models_name_the_cause(build, cause):
    with pytest.raises(fp.FastpacError, match=cause):
        build()


def test_a_reward_for_entering_a_terminal_state_is_paid_without_a_warning():
    rewards = np.broadcast_to([0, 0, 8], (3, 1, 3))
    mdp = fp.MDP(np.eye(3)[[[1], [2], [2]]], rewards, terminal=[2])
    assert fp.solve(mdp, 0.5).values == pytest.approx([4, 8, 0])


@pytest.mark.parametrize("row", [[1, 0], [0, 0], [np.nan, 0]])
def test_a_reward_of_minus_infinity_marks_an_unavailable_action(row):
    mdp = fp.MDP([[[1, 0], [0, 1]], [[0, 1], row]], [[1, 0], [3, -np.inf]])
    assert mdp.available.tolist() == [[True, True], [True, False]]
    assert fp.solve(mdp, 0.5).values == pytest.approx([3, 6])


def test_a_state_needs_an_action_that_is_not_forbidden():
    with pytest.raises(ValueError, match="state 1 has no action"):
        fp.MDP([[[0, 1]], [[0, 1]]], [0, -np.inf])
