"""Calling a user's factored simulator, plain or compiled, with every outcome checked."""

from collections.abc import Callable, Mapping
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from fastpac.core import checks, seeds, workers
from fastpac.core.arrays import Floats, Ints
from fastpac.core.compiling import explained
from fastpac.core.errors import FastpacError, InputError, InputTypeError
from fastpac.core.freezing import as_it_stands
from fastpac.learners.problems.calls import PairLabels, failure
from fastpac.learners.problems.problem import Step
from fastpac.learners.problems.row_counts import RowCounts
from fastpac.learners.problems.simulator import Simulator
from fastpac.learners.problems.state_space import pair_name
from fastpac.mdps.factors import Factors
from fastpac_kernels.learners import factored_calls, rows

_CALLS_AT_ONCE = 1024
_LONGEST_TUPLE = 1000
"""That Numba takes."""


class FactoredCaller:
    """One run's. From Python it serves as `Episodes` too."""

    def __init__(self, simulator: Simulator, factors: Factors, seed: int, number: int) -> None:
        self._simulator, self._factors, self._state = simulator, factors, 0
        self._rng = seeds.generator(seed, number, seeds.SIMULATOR)
        self._sample = as_it_stands(simulator._sample, for_kernels=False)
        self._outcomes = np.empty((_CALLS_AT_ONCE, len(factors.sizes)))
        self._values: tuple[int, ...] = ()
        self._pacer, self._last_call = workers.Pacer(1), np.zeros(2, np.int64)

    def _world(self) -> factored_calls.World:
        actions = self._factors.actions
        given = np.arange(len(actions)) if isinstance(actions, range) else actions
        return self._factors.states[0], given, self._rng, self._last_call

    def compiled(self, maker: Callable[..., Any]) -> Callable[..., int] | None:
        """One of the loops of `factored_calls`. None if the calls must be made from Python."""
        simulator, actions = self._simulator, self._factors.actions
        is_plain = {*map(type, actions)} in ({int}, {str}, {float}) and len(
            actions
        ) <= _LONGEST_TUPLE
        if not (is_jitted(simulator._sample) and (is_plain or isinstance(actions, range))):
            return None
        sample = as_it_stands(simulator._sample, for_kernels=True)
        try:
            return maker(sample, simulator._takes_rng, numba.typeof(self._world()))
        except Exception as error:
            raise self._not_compiled() from error

    def _not_compiled(self) -> InputTypeError:
        """The fault is in the function itself, if it does not compile alone."""
        given = self._factors.states[0], self._factors.actions[0], self._rng
        try:
            self._sample.compile(tuple(map(numba.typeof, given[: 2 + self._simulator._takes_rng])))
        except Exception as own:
            return InputTypeError(explained("the simulator", own, [self._sample.py_func]))
        returned = self._sample.nopython_signatures[-1].return_type
        return InputTypeError(f"the simulator returns {returned}, but {self._wanted()}")

    def call_compiled(
        self, loop: Callable[..., int], counts: RowCounts, outcome: Floats, *arguments: object
    ) -> int:
        """Compiled code cannot word an error. It returns -1, with the state at fault in hand."""
        try:
            left = loop(self._world(), *arguments)
        except Exception as error:
            raise failure(self._in_hand(counts), error) from error
        if left >= 0:
            return left
        if self._last_call[1] != len(outcome):
            raise self._bad_shape(self._in_hand(counts), f"{self._last_call[1]:,} values")
        raise self._bad_value(self._in_hand(counts), outcome)

    def _in_hand(self, counts: RowCounts) -> PairLabels:
        return tuple(counts.graph.values.tolist()), self._factors.actions[self._last_call[0]]

    def sample(self, counts: RowCounts, owed: Ints, report: Callable[[int], None]) -> None:
        """`owed` has a row of a state, an action and a count for each pair."""
        factors, outcome = self._factors, self._outcomes[0]
        if (loop := self.compiled(factored_calls.pair_sampler)) is not None:
            job = loop, counts, outcome, counts.graph, counts.tally, owed.ravel(), outcome
            while before := owed[:, 2].sum(dtype=float):
                self._pacer.call(self.call_compiled, *job)
                report(int(before - owed[:, 2].sum(dtype=float)))
            return
        for state, action, count in owed.tolist():
            pair = factors.states[state], factors.actions[action]
            for done in range(0, count, _CALLS_AT_ONCE):
                outcomes = self._call(pair, min(_CALLS_AT_ONCE, count - done))
                bad = rows.count_outcomes(
                    counts.graph, counts.tally, state, action, outcomes.ravel()
                )
                if bad >= 0:
                    raise self._bad_value(pair, outcomes[bad])
                report(len(outcomes))

    def _call(self, pair: PairLabels, count: int) -> Floats:
        given, names = (*pair, self._rng)[: 2 + self._simulator._takes_rng], self._factors.names
        for index in range(count):
            workers.checkpoint()
            try:
                outcome = values = self._sample(*given)
            except Exception as error:
                raise failure(pair, error) from error
            try:
                if isinstance(outcome, Mapping):
                    values = [outcome[name] for name in names]
                if len(outcome) != len(names) or isinstance(outcome, str):
                    raise ValueError
                self._outcomes[index] = values
            except (TypeError, ValueError, LookupError, OverflowError):
                raise self._bad_shape(pair, checks.brief(outcome)) from None
        return self._outcomes[:count]

    def _wanted(self) -> str:
        return (
            f"must return the next values of the {len(self._factors.sizes)} variables, and no "
            "reward"
        )

    def _bad_shape(self, pair: PairLabels, returned: str) -> FastpacError:
        return InputTypeError(
            f"{pair_name(*pair)}: the simulator returned {returned}, but {self._wanted()}"
        )

    def _bad_value(self, pair: PairLabels, outcome: Floats) -> FastpacError:
        name, size, value = next(
            each
            for each in zip(self._factors.names, self._factors.sizes, outcome.tolist(), strict=True)
            if not (0 <= each[2] < each[1] and each[2].is_integer())
        )
        return InputError(
            f"{pair_name(*pair)}: the next value of {name!r} is {value:g}, not one of 0 to "
            f"{size - 1}"
        )

    def reset(self) -> tuple[int, None]:
        assert self._factors.start is not None
        self._state, self._values = self._factors.start, self._factors.states[self._factors.start]
        return self._state, None

    def step(self, action: int) -> Step:
        factors, state = self._factors, 0
        [outcome] = self._call(pair := (self._values, factors.actions[action]), 1)
        for value, size in zip(values := outcome.tolist(), factors.sizes, strict=True):
            if not (0 <= value < size and value.is_integer()):
                raise self._bad_value(pair, outcome)
            state = state * size + int(value)
        reward = factors.rewards[action % len(factors.rewards), self._state]
        self._state, self._values = state, tuple(map(int, values))
        return state, reward, False, False, None

    def finish(self) -> None:
        pass
