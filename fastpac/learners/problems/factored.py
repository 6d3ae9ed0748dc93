"""A factored model or simulator as a problem. Samples are counted by row, not by pair."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numba
import numpy as np
from numba.core.errors import TypingError
from numba.extending import is_jitted

from fastpac.core import checks, seeds, workers
from fastpac.core.arrays import Floats, Ints
from fastpac.core.errors import InputError, InputTypeError
from fastpac.core.freezing import as_it_stands
from fastpac.learners.problems.calls import PairLabels, failure
from fastpac.learners.problems.problem import Episodes, Problem, Resize, Starts, Step
from fastpac.learners.problems.row_counts import RowCounts
from fastpac.learners.problems.simulator import Simulator, SimulatorProblem
from fastpac.learners.problems.state_space import Interval, StateActionSpace, pair_name
from fastpac.mdps.factored import FactoredMDP
from fastpac.mdps.factors import Factors
from fastpac_kernels.core.categorical import build_categories
from fastpac_kernels.core.jit import compiled_form
from fastpac_kernels.learners import rows

SamplePairs = Callable[[Ints, Ints, Ints, Callable[[int], None]], None]
"""Adds so many samples of each state and action to some counts, and reports them as they come."""

_CALLS_AT_ONCE = 4096
_ENTRIES_AT_ONCE = 10**5


@dataclass(frozen=True, kw_only=True, eq=False)
class FactoredProblem(Problem, ABC):
    """Its states can be sampled at will, as well as followed."""

    @property
    def factors(self) -> Factors:
        assert self.space.factors is not None
        return self.space.factors

    @property
    def given_starts(self) -> Starts | None:
        return None if self.factors.start is None else super().given_starts

    def new_counts(self) -> RowCounts:
        return RowCounts(self.factors, is_checked=not self.has_tables)

    @abstractmethod
    def compile(self) -> bool:
        """Get ready to sample. True if that is all compiled."""

    @abstractmethod
    def sampler(self, counts: RowCounts, seed: int, number: int) -> SamplePairs: ...


@dataclass(frozen=True, kw_only=True, eq=False)
class FactoredModelProblem(FactoredProblem):
    chances: Floats
    has_tables = True

    @staticmethod
    def accepts(given: object) -> bool:
        return isinstance(given, FactoredMDP)

    @classmethod
    def of(cls, given: FactoredMDP, reward_bounds: Interval | None, markov: bool) -> Self:
        if reward_bounds is not None:
            raise InputError("a factored model's rewards are known, so it takes no reward_bounds")
        space, start = StateActionSpace.factored(given._factors), given._factors.start or 0
        return cls(space=space, chances=given._chances, start=start, can_reset=True)

    @staticmethod
    def model_behind(given: FactoredMDP) -> FactoredMDP:
        return given

    @functools.cached_property
    def tables(self) -> rows.RowTables:
        entries = np.flatnonzero(self.chances)
        offsets = np.searchsorted(entries, self.factors.entries)
        return rows.RowTables(build_categories(offsets, self.chances[entries]), entries)

    def compile(self) -> bool:
        compiled_form(rows.draw_counts)
        return self.tables is not None

    def sampler(self, counts: RowCounts, seed: int, number: int) -> SamplePairs:
        stream, step = seeds.stream(seed, number), 1 + _ENTRIES_AT_ONCE // sum(self.factors.sizes)

        def sample(states: Ints, actions: Ints, sizes: Ints, report: Callable[[int], None]) -> None:
            for first in range(0, len(sizes), step):
                workers.checkpoint()
                part = slice(first, first + step)
                asked = states[part], actions[part], sizes[part]
                rows.draw_counts(counts.graph, counts.tally, self.tables, *asked, stream)
                report(int(asked[2].sum(dtype=float)))

        return sample


@dataclass(frozen=True, kw_only=True, eq=False)
class FactoredSimulatorProblem(FactoredProblem):
    calls: SimulatorProblem
    """The same simulator, as if it had no structure."""

    @staticmethod
    def accepts(given: object) -> bool:
        return isinstance(given, Simulator) and given._space.factors is not None

    @classmethod
    def of(cls, given: Simulator, reward_bounds: Interval | None, markov: bool) -> Self:
        calls = SimulatorProblem.of(given, reward_bounds, markov)
        told = {name: getattr(calls, name) for name in ("space", "start", "episodic", "can_reset")}
        return cls(calls=calls, **told)

    def require_start(self) -> None:
        self.calls.require_start()

    def compile(self) -> bool:
        return _compiled(self.calls.simulator, self.factors) is not None

    def sampler(self, counts: RowCounts, seed: int, number: int) -> SamplePairs:
        caller = _Caller(self.calls.simulator, self.factors, seed, number)
        return functools.partial(caller.sample, counts)

    def episodes(self, seed: int, number: int, resize: Resize) -> Episodes:
        return _Caller(self.calls.simulator, self.factors, seed, number)


def _compiled(simulator: Simulator, factors: Factors) -> Callable[..., int] | None:
    if not is_jitted(simulator._sample):
        return None
    try:
        [action_type] = {numba.typeof(action) for action in factors.actions}
        sample = as_it_stands(simulator._sample, for_kernels=True)
        state_type = numba.typeof(factors.states[0])
        return rows.outcome_filler(sample, simulator._takes_rng, state_type, action_type)
    except (TypingError, TypeError, ValueError) as error:
        raise InputTypeError(
            "Numba could not compile sample(state, action, rng) as a function from a tuple of "
            "values, and actions all of one type, to a tuple, list or array of the next values"
        ) from error


class _Caller:
    """One run's calls of a simulator, with every outcome checked. It serves as `Episodes` too."""

    def __init__(self, simulator: Simulator, factors: Factors, seed: int, number: int) -> None:
        self._simulator, self._factors, self._state = simulator, factors, 0
        self._rng = seeds.generator(seed, number, seeds.SIMULATOR)
        self._sample = as_it_stands(simulator._sample, for_kernels=False)
        self._outcomes = np.empty((_CALLS_AT_ONCE, len(factors.sizes)))
        self._values: tuple[int, ...] = ()

    def sample(
        self,
        counts: RowCounts,
        states: Ints,
        actions: Ints,
        sizes: Ints,
        report: Callable[[int], None],
    ) -> None:
        factors, pacer = self._factors, workers.Pacer(1)
        fill = _compiled(self._simulator, factors)

        def call(state: int, action: int, wanted: list[int], work: int) -> int:
            pair, made = (factors.states[state], factors.actions[action]), min(work, *wanted)
            outcomes = self._outcomes[:made].ravel()
            if fill is None:
                self._call(pair, made)
            elif _guarded(pair, fill, *pair, self._rng, outcomes) < made:
                raise self._bad_shape(pair, "another number of values")
            bad = rows.count_outcomes(counts.graph, counts.tally, state, action, outcomes)
            if bad >= 0:
                raise self._bad_value(pair, bad % len(factors.sizes), outcomes[bad])
            wanted[0] -= made
            report(made)
            return work - made

        for state, action, size in np.column_stack([states, actions, sizes]).tolist():
            wanted = [size, _CALLS_AT_ONCE]
            while wanted[0]:
                pacer.call(call, state, action, wanted)

    def _call(self, pair: PairLabels, count: int) -> None:
        """Into the first of `_outcomes`."""
        given, names = (*pair, self._rng)[: 2 + self._simulator._takes_rng], self._factors.names
        for index in range(count):
            outcome = values = _guarded(pair, self._sample, *given)
            try:
                if isinstance(outcome, Mapping):
                    values = [outcome[name] for name in names]
                if len(outcome) != len(names) or isinstance(outcome, str):
                    raise ValueError
                self._outcomes[index] = values
            except (TypeError, ValueError, LookupError, OverflowError):
                raise self._bad_shape(pair, checks.brief(outcome)) from None

    def _bad_shape(self, pair: PairLabels, returned: str) -> InputTypeError:
        return InputTypeError(
            f"{pair_name(*pair)}: the simulator returned {returned}, not the next value of each of "
            f"the {len(self._factors.sizes)} variables, and nothing else"
        )

    def _bad_value(self, pair: PairLabels, variable: int, value: float) -> InputError:
        name, size = self._factors.names[variable], self._factors.sizes[variable]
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
        self._call(pair := (self._values, factors.actions[action]), 1)
        values = self._outcomes[0].tolist()
        for variable, (value, size) in enumerate(zip(values, factors.sizes, strict=True)):
            if not (0 <= value < size and value.is_integer()):
                raise self._bad_value(pair, variable, value)
            state = state * size + int(value)
        reward = factors.rewards[action % len(factors.rewards), self._state]
        self._state, self._values = state, tuple(map(int, values))
        return state, reward, False, False, None

    def finish(self) -> None:
        pass


def _guarded(pair: PairLabels, call: Callable[..., Any], *arguments: object) -> Any:
    try:
        return call(*arguments)
    except Exception as error:
        raise failure(pair, error) from error
