"""A user's generative model."""

import inspect
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastpac.core import checks
from fastpac.core.errors import InputError, InputTypeError
from fastpac.learners.layout import Layout
from fastpac.mdps.transitions import MAX_REWARD

_NUMBERS: Any = (float, int, numbers.Real, np.bool_)


class Sampling(NamedTuple):
    """What a learner needs to call a simulator."""

    sample: Callable[..., Any]
    takes_rng: bool
    layout: Layout


class Simulator:
    """An MDP known only through `sample(state, action, rng)`, plain Python or `@njit`.

    `sample` returns `(next_state, reward)` or `(next_state, reward, terminated)`, independently
    on each call. States and actions count from 0. `rng` is a NumPy Generator that belongs to the
    run; a function that takes only `(state, action)` works too, but is not covered by `seed`.
    `available` is an (S, A) mask; a state with no action is terminal.

    Examples
    --------
    >>> def sample(state, action, rng):
    ...     return action, float(rng.random() < 0.2 + 0.6 * state)
    >>> simulator = fp.Simulator(sample, n_states=2, n_actions=2, reward_bounds=(0, 1))
    >>> fp.CertifiedLearner(gamma=0.5, epsilon=0.2).run(simulator, seed=0).policy
    array([1, 1])
    """

    def __init__(
        self,
        sample: Callable[..., Any],
        n_states: int,
        n_actions: int,
        reward_bounds: tuple[float, float],
        *,
        available: ArrayLike | None = None,
    ) -> None:
        self._sample, self._takes_rng = sample, _takes_rng(sample)
        self._layout = Layout.declared(n_states, n_actions, reward_bounds, available)

    @property
    def n_states(self) -> int:
        return self._layout.n_states

    @property
    def n_actions(self) -> int:
        return self._layout.n_actions

    @property
    def reward_bounds(self) -> tuple[float, float]:
        return self._layout.reward_bounds

    def __fingerprint__(self) -> tuple[Any, ...]:
        return self._sample, self._layout.pairs, self._layout.pair_actions, self.reward_bounds

    def __repr__(self) -> str:
        return f"<Simulator: {self.n_states:,} states, {self.n_actions:,} actions>"


def sampling_of(simulator: Simulator) -> Sampling:
    return Sampling(simulator._sample, simulator._takes_rng, simulator._layout)


def _takes_rng(sample: Any) -> bool:
    if callable(sample):
        signature = inspect.signature(getattr(sample, "py_func", sample))
        for count in (3, 2):
            try:
                signature.bind(*range(count))
            except TypeError:
                continue
            third = list(signature.parameters.values())[2:3]
            optional = count == 3 and third and third[0].default is not third[0].empty
            if not optional or third[0].name == "rng":  # some other option is not ours to set
                return count == 3
    raise InputTypeError(
        f"sample must be a function of (state, action, rng), not {checks.brief(sample)}"
    )


def is_reward(reward: Any, layout: Layout) -> bool:
    low, high = (-MAX_REWARD, MAX_REWARD) if layout.unbounded_payoffs else layout.reward_bounds
    return isinstance(reward, _NUMBERS) and low <= reward <= high


def bad_reward(reward: Any, layout: Layout, pair: int) -> InputError:
    low, high = layout.reward_bounds
    wanted = (
        "finite number"
        if layout.unbounded_payoffs
        else f"number within reward_bounds=({low:g}, {high:g})"
    )
    return InputError(f"{layout.name(pair)}: the reward {checks.brief(reward)} is not a {wanted}")


def bad_shape(returned: str, layout: Layout, pair: int) -> InputTypeError:
    return InputTypeError(
        f"{layout.name(pair)}: the simulator returned {returned}, not "
        "(next_state, reward) or (next_state, reward, terminated)"
    )


def checked_sample(outcome: Any, layout: Layout, pair: int) -> tuple[int, float]:
    """The successor, which is `n_states` on termination, and the reward."""
    if not isinstance(outcome, (tuple, list)) or len(outcome) not in (2, 3):
        raise bad_shape(checks.brief(outcome), layout, pair)
    successor, reward = outcome[0], outcome[1]
    if not is_reward(reward, layout):
        raise bad_reward(reward, layout, pair)
    if len(outcome) == 3 and outcome[2]:
        return layout.n_states, reward
    is_number = isinstance(successor, _NUMBERS)
    if not (is_number and 0 <= successor < layout.n_states and successor == int(successor)):
        raise InputError(
            f"{layout.name(pair)}: the next state {checks.brief(successor)} is not one of 0 to "
            f"{layout.n_states - 1}"
        )
    return int(successor), reward
