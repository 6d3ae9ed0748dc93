"""The states of a simulator, numbered as they are found."""

import array
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastpac.core import checks
from fastpac.core.errors import InputError
from fastpac.learners.layout import Layout
from fastpac.mdps.exploration import distinct_actions

DEFAULT_MAX_STATES, MAX_STATES = 10**5, 10**7
MAX_PAIRS = 10**7


@dataclass(frozen=True)
class Rules:
    start: Any
    actions: Any
    """A tuple, or a function of the state."""
    reward_bounds: tuple[float, float]
    max_states: int


class Atlas:
    """One run's. A state's pairs are in the order in which their actions were first met."""

    def __init__(self, rules: Rules) -> None:
        self.rules, self.states, self.actions = rules, list[Any](), list[Any]()
        self.places: dict[Any, int] = {}
        self.offsets, self.pair_actions = array.array("I", [0]), array.array("q")
        self._moves: dict[Any, int] = {}
        self._layout: Layout | None = None
        self.add(rules.start)

    def add(self, state: Any) -> int:
        """The place of a state that is not yet in `places`."""
        rules = self.rules
        actions: Iterable[Any] = rules.actions
        if callable(actions):
            actions = distinct_actions(state, actions(state))
        for action in actions:
            if self._moves.setdefault(action, len(self.actions)) == len(self.actions):
                self.actions.append(action)
        self.pair_actions.extend(sorted(map(self._moves.__getitem__, actions)))
        if len(self.states) == rules.max_states or len(self.pair_actions) > MAX_PAIRS:
            limit = f"max_states={rules.max_states:,} states"
            if len(self.pair_actions) > MAX_PAIRS:
                limit = f"{MAX_PAIRS:,} pairs of a state and an action"
            raise InputError(
                f"the simulator has more than {limit}; the last found was {checks.brief(state)}. "
                "States must recur, so leave out clocks, running totals and unrounded numbers"
            )
        self.offsets.append(len(self.pair_actions))
        self.places[state], self._layout = len(self.states), None
        self.states.append(state)
        return len(self.states) - 1

    def layout(self) -> Layout:
        """The same object until another state is found."""
        actions = self.rules.actions
        self._layout = self._layout or Layout(
            np.array(self.offsets, np.uint32),
            np.array(self.pair_actions, np.int64),
            len(self.actions),
            self.rules.reward_bounds,
            labels=(tuple(self.states), tuple(self.actions)),
            is_open=True,
            one_action=not callable(actions) and len(actions) == 1,
        )
        return self._layout
