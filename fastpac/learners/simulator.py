"""A user's generative model."""

import bisect
import inspect
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from fastpac.core import checks, workers
from fastpac.core.errors import FastpacError, InputError, InputTypeError
from fastpac.learners.atlas import DEFAULT_MAX_STATES, MAX_STATES, Atlas, Rules
from fastpac.learners.layout import Layout, checked_bounds
from fastpac.mdps.exploration import fixed_actions
from fastpac.mdps.transitions import MAX_REWARD

_NUMBERS: Any = (float, int, numbers.Real, np.bool_)


class Sampling(NamedTuple):
    """What a learner needs to call a simulator."""

    sample: Callable[..., Any]
    takes_rng: bool
    layout: Layout
    """If states are found on the way, it has only the start."""
    start: int | None
    rules: Rules | None


class Simulator:
    """An MDP known only through `sample(state, action, rng)`, plain Python or `@njit`.

    `sample` returns `(next_state, reward)` or `(next_state, reward, terminated)`, independently
    on each call. States and actions count from 0. `rng` is a NumPy Generator that belongs to the
    run; a function that takes only `(state, action)` works too, but is not covered by `seed`.
    `available` is an (S, A) mask; a state with no action is terminal. With a `start` state,
    learners that follow a trajectory can use it too. `from_start` needs no numbers at all.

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
        start: int | None = None,
    ) -> None:
        self._sample, self._takes_rng = sample, _takes_rng(sample)
        self._layout = Layout.declared(n_states, n_actions, reward_bounds, available)
        self._rules: Rules | None = None
        if start is not None:
            start = checks.whole("start", start, least=0, most=self._layout.n_states - 1)
        self._begin_at(start)

    @classmethod
    def from_start(
        cls,
        sample: Callable[..., Any],
        start: Any,
        actions: Any,
        reward_bounds: tuple[float, float],
        *,
        max_states: int = DEFAULT_MAX_STATES,
    ) -> Self:
        """With states and actions that are any hashable values. States are found as a run goes.

        `actions` is a list, or a function from a state to its actions; a state with none is
        terminal. Guarantees hold at the `start`, and allow for states that have not been found. A
        result's `states` are in the order found. A run that finds over `max_states` is an error.

        Examples
        --------
        >>> def sample(room, action, rng):
        ...     return ("garden" if action == "go" else room), float(room == "garden")
        >>> house = fp.Simulator.from_start(sample, "hall", ["stay", "go"], reward_bounds=(0, 1))
        >>> learner = fp.CertifiedLearner(gamma=0.5, epsilon=0.1, guarantee="policy")
        >>> learner.run(house, seed=0).named_policy["hall"]
        'go'
        """
        simulator, fixed = cls.__new__(cls), fixed_actions(start, actions)
        simulator._sample, simulator._takes_rng = sample, _takes_rng(sample)
        max_states = checks.whole("max_states", max_states, most=MAX_STATES)
        listed = actions if fixed is None else fixed
        simulator._rules = Rules(start, listed, checked_bounds(reward_bounds), max_states)
        simulator._layout = Atlas(simulator._rules).layout()
        simulator._begin_at(0)
        return simulator

    def _begin_at(self, start: int | None) -> None:
        if start in self._layout.terminal_states:
            raise InputError("the start has no actions, so there is nothing to decide")
        self._start = start

    @property
    def n_states(self) -> int:
        """Those known before a run: from `from_start`, only the start."""
        return self._layout.n_states

    @property
    def n_actions(self) -> int:
        return self._layout.n_actions

    @property
    def reward_bounds(self) -> tuple[float, float]:
        return self._layout.reward_bounds

    def __fingerprint__(self) -> tuple[Any, ...]:
        if (rules := self._rules) is not None:
            return self._sample, rules.start, rules.actions, rules.reward_bounds
        start = () if self._start is None else (self._start,)
        return (
            self._sample,
            self._layout.pairs,
            self._layout.pair_actions,
            self.reward_bounds,
            *start,
        )

    def __repr__(self) -> str:
        if self._rules is not None:
            return f"<Simulator: from the start {checks.brief(self._rules.start)}>"
        return f"<Simulator: {self.n_states:,} states, {self.n_actions:,} actions>"


def sampling_of(simulator: Simulator) -> Sampling:
    return Sampling(
        simulator._sample,
        simulator._takes_rng,
        simulator._layout,
        simulator._start,
        simulator._rules,
    )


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


class Calling:
    """One run's calls of a simulator from Python, with every outcome checked."""

    def __init__(self, sampling: Sampling, rng: np.random.Generator, layout: Layout) -> None:
        self._sample, self._rng, self._layout = sampling.sample, (rng,) * sampling.takes_rng, layout
        self.atlas = None if sampling.rules is None else Atlas(sampling.rules)

    @property
    def layout(self) -> Layout:
        return self._layout if self.atlas is None else self.atlas.layout()

    def once(self, pair: int) -> tuple[int | None, float]:
        return self.many(pair, 1)[0]

    def many(self, pair: int, count: int) -> list[tuple[int | None, float]]:
        """Successors, which are None on termination, with their rewards."""
        given, sample, samples = (*self._named(pair), *self._rng), self._sample, []
        stop = workers.stop_signal()
        for _ in range(count):
            if stop is not None and stop.is_set():
                workers.checkpoint()
            try:
                outcome = sample(*given)
            except Exception as error:
                raise self.failure(pair, error) from error
            samples.append(self.checked(outcome, pair))
        return samples

    def _named(self, pair: int) -> tuple[Any, Any]:
        if (atlas := self.atlas) is None:
            return int(self._layout.pair_states[pair]), int(self._layout.pair_actions[pair])
        place = bisect.bisect_right(atlas.offsets, pair) - 1
        return atlas.states[place], atlas.actions[atlas.pair_actions[pair]]

    def checked(self, outcome: Any, pair: int) -> tuple[int | None, float]:
        if not isinstance(outcome, (tuple, list)) or len(outcome) not in (2, 3):
            raise self.bad_shape(checks.brief(outcome), pair)
        successor, reward, layout = outcome[0], outcome[1], self._layout
        if not is_reward(reward, layout):
            raise bad_reward(reward, self.layout, pair)
        if len(outcome) == 3 and outcome[2]:
            return None, reward
        if self.atlas is not None:
            try:
                place = self.atlas.places.get(successor)
            except TypeError:
                raise InputTypeError(
                    f"{self.layout.name(pair)}: the next state {checks.brief(successor)} must be "
                    "hashable, as a tuple is"
                ) from None
            return self.atlas.add(successor) if place is None else place, reward
        is_number = isinstance(successor, _NUMBERS)
        if not (is_number and 0 <= successor < layout.n_states and successor == int(successor)):
            raise InputError(
                f"{layout.name(pair)}: the next state {checks.brief(successor)} is not one of 0 to "
                f"{layout.n_states - 1}"
            )
        return int(successor), reward

    def bad_shape(self, returned: str, pair: int) -> InputTypeError:
        return InputTypeError(
            f"{self.layout.name(pair)}: the simulator returned {returned}, not "
            "(next_state, reward) or (next_state, reward, terminated)"
        )

    def failure(self, pair: int, error: Exception) -> FastpacError:
        return FastpacError(f"{self.layout.name(pair)}: the simulator raised {error!r}")
