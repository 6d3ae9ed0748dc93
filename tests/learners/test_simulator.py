import numba
import numpy as np
import pytest

import fastpac as fp

LEARNER = fp.CertifiedLearner(gamma=0.5, epsilon=0.1)
FAULTS = [
    "next state 4",
    "next state -1",
    "next state 0.5",
    "next state nan",
    "reward nan",
    "reward 1.5",
    "KeyError",
]


def faulty(state, action):
    """Each odd state goes wrong in its own way, under action 1."""
    if action == 1 and state == 13:
        raise KeyError("broken")
    outcomes = np.array([40, 0, -1, 0, 0.5, 0, np.nan, 0, 0, np.nan, 0, 1.5]).reshape(6, 2)
    successor, reward = outcomes[state // 2] if action == 1 else np.zeros(2)
    return successor, reward


SAMPLERS = {"plain": faulty, "compiled": numba.njit(faulty)}


@pytest.mark.parametrize("kind", SAMPLERS)
@pytest.mark.parametrize(("index", "cause"), list(enumerate(FAULTS)))
def test_a_fault_names_the_state_and_action(kind, index, cause):
    available = np.tile([True, False], (14, 1))
    available[2 * index + 1] = True
    with pytest.raises(fp.FastpacError, match=f"state {2 * index + 1}, action 1: .*{cause}"):
        LEARNER.run(fp.Simulator(SAMPLERS[kind], 14, 2, (0, 1), available=available))


@pytest.mark.parametrize("wrap", [lambda sample: sample, numba.njit], ids=SAMPLERS)
def test_what_is_returned_must_be_a_pair_or_a_triple(wrap):
    for sample in (lambda state, action: 0.5, lambda state, action: (0, 0.5, False, False)):
        with pytest.raises(TypeError, match=r"\(next_state, reward\)"):
            LEARNER.run(fp.Simulator(wrap(sample), 1, 1, (0, 1)))


def test_the_tally_grows_with_the_transitions_seen():
    anywhere = numba.njit(lambda state, action, rng: (rng.integers(0, 60), state / 60))
    result = LEARNER.run(fp.Simulator(anywhere, 60, 1, (0, 1)), seed=0)
    exact = np.arange(60) / 60 + 59 / 120
    assert ((result.certificate.lower <= exact) & (exact <= result.certificate.upper)).all()
    assert result.certified


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((3, 1, 1, (0, 1)), "function"),
        ((lambda state: 0, 1, 1, (0, 1)), "function"),
        ((faulty, 0, 1, (0, 1)), "n_states"),
        ((faulty, 10**6, 10**6, (0, 1)), "pairs"),
        ((faulty, 1, 1, (1, 0)), "reward_bounds"),
    ],
)
def test_bad_simulators(arguments, cause):
    with pytest.raises(fp.FastpacError, match=cause):
        fp.Simulator(*arguments)


def test_an_option_of_the_simulator_is_not_given_the_generator():
    simulator = fp.Simulator(
        lambda state, action, flipped=False: (0, action != bool(flipped)), 1, 2, (0, 1)
    )
    assert LEARNER.run(simulator, seed=0).policy.tolist() == [1]
