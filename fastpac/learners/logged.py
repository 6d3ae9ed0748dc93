"""A log's states, actions and counts in the form that proofs take."""

import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks, workers
from fastpac.core.errors import InputError, InputTypeError
from fastpac.io.transition_log import TransitionLog
from fastpac.learners.atlas import MAX_PAIRS
from fastpac.learners.layout import Layout
from fastpac.learners.proofs.observed import Observed
from fastpac.mdps.dynamics import offsets_of
from fastpac.mdps.exploration import distinct_actions
from fastpac.planning.structure import Choice
from fastpac_kernels.learners import tally as tallies

_ROWS_AT_ONCE = 2**18
_MISSING = object()


def _text(label: Any) -> str:
    """A file holds text, so labels are matched as text: 3, 3.0 and "3" are one."""
    if isinstance(label, tuple):
        return str(tuple(each.item() if isinstance(each, np.generic) else each for each in label))
    is_whole = isinstance(label, numbers.Real) and not isinstance(label, bool) and label % 1 == 0
    return str(int(label) if is_whole else label).removesuffix(".0")


def _lookup(name: str, given: Any) -> Callable[[Any], Any]:
    """From a function, a dict, a Series or an array by number. It may return _MISSING."""
    if callable(given):
        return given
    if hasattr(given, "items"):
        entries = given.items()
    elif isinstance(given, Sequence | np.ndarray) and not isinstance(given, str):
        entries = enumerate(given)
    else:
        raise InputTypeError(f"{name} must be a dict or a function, not {checks.brief(given)}")
    by_text = {_text(state): entry for state, entry in entries}
    return lambda state: by_text.get(_text(state), _MISSING)


class Logged:
    """`actions` is as `certify` takes it."""

    def __init__(
        self, log: TransitionLog, reward_bounds: tuple[float, float], actions: Any
    ) -> None:
        self._log, self._actions = log, list(log.actions)
        self._moves = {_text(action): move for move, action in enumerate(log.actions)}
        self._acted = np.bincount(log.origins, minlength=len(log.states)) > 0
        self._keys = keys = self._available(actions)
        owners, moves = np.divmod(keys, MAX_PAIRS)
        pairs = offsets_of(np.bincount(owners, minlength=len(log.states)))
        labels = log.states, tuple(self._actions)
        self.layout = Layout(
            pairs, moves, len(self._actions), reward_bounds, labels=labels, is_open=True
        )
        self._taken, is_there = self._pairs_of(log.origins, log.moves)
        if (row := checks.first(~is_there)) is not None:
            state, action = log.states[log.origins[row]], log.actions[log.moves[row]]
            raise log.table.error(
                f"row {log.table.rows[row]} takes action {checks.brief(action)} in state "
                f"{checks.brief(state)}, which actions= does not allow"
            )

    def _move(self, action: Any) -> int:
        if self._moves.setdefault(_text(action), len(self._actions)) == len(self._actions):
            self._actions.append(action)
        return self._moves[_text(action)]

    def _available(self, actions: Any) -> NDArray[np.int64]:
        """A key for each pair, in order. A state that nothing is known of has every action."""
        log, keys, is_free = self._log, list[int](), np.ones(len(self._log.states), bool)
        moves: Iterable[int] = range(len(self._actions))
        if isinstance(actions, str):
            keys, is_free = np.unique(log.origins * MAX_PAIRS + log.moves).tolist(), ~self._acted
        elif callable(actions) or isinstance(actions, Mapping):
            actions_of = _lookup("actions", actions)
            for place, state in enumerate(log.states):
                if (listed := actions_of(state)) is _MISSING:
                    raise InputError(f"actions has nothing for state {checks.brief(state)}")
                keys += [place * MAX_PAIRS + self._move(a) for a in distinct_actions(state, listed)]
                checks.whole("the number of state-action pairs", len(keys), least=0, most=MAX_PAIRS)
            is_free[:] = False
        elif actions is not None:
            moves = list(map(self._move, distinct_actions(log.states[0], actions)))
        every = np.array(moves, np.int64)
        size = len(keys) + int(is_free.sum()) * len(every)
        checks.whole("the number of state-action pairs", size, most=MAX_PAIRS)
        free = np.flatnonzero(is_free)[:, None] * MAX_PAIRS + every
        return np.unique(np.append(np.array(keys, np.int64), free))

    def _pairs_of(self, states: Any, moves: Any) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        wanted = states * MAX_PAIRS + moves
        pairs = np.searchsorted(self._keys, wanted)
        return pairs, self._keys.take(pairs, mode="clip") == wanted

    def place(self, name: str, state: Any) -> int:
        texts = list(map(_text, self._log.states))
        if _text(state) not in texts:
            raise InputError(f"{name}: the log has no state {checks.brief(state)}")
        return texts.index(_text(state))

    def observed(self, *, by_reward: bool) -> Observed:
        log, layout = self._log, self.layout
        tally = tallies.new_tally(layout.n_pairs, layout.n_states, by_reward=by_reward)
        successors = np.where(log.successors < 0, layout.n_states, log.successors)
        rewards, scale = np.array(log.rewards), (layout.reward_bounds[0], 1.0 * layout.reward_width)
        for first in range(0, len(successors), _ROWS_AT_ONCE):
            workers.checkpoint()
            part = slice(first, first + _ROWS_AT_ONCE)
            tallies.has_room(tally, len(rewards[part]))
            tally = tallies.with_room(tally)
            tallies.note_steps(tally, self._taken[part], successors[part], rewards[part], *scale)
        return Observed.of(tally)

    def choice(self, policies: list[Any]) -> Choice:
        """The pairs of a policy for each step. It may leave out states with no rows."""
        layout = self.layout
        chosen = {key: self._pairs_in(each) for key, each in {id(p): p for p in policies}.items()}
        steps = [chosen[id(each)] + step * layout.n_pairs for step, each in enumerate(policies)]
        return np.concatenate(steps).astype(np.uint32)

    def _pairs_in(self, policy: Any) -> NDArray[np.int64]:
        layout, action_of = self.layout, _lookup("policy", policy)
        acting = np.flatnonzero(layout.sizes)
        actions = [action_of(layout.states[place]) for place in acting.tolist()]
        moves = np.array([self._moves.get(_text(action), -1) for action in actions])
        pairs, is_there = self._pairs_of(acting, moves)
        is_left_out = np.array([action is _MISSING for action in actions])
        if (bad := checks.first(~is_there & (self._acted[acting] | ~is_left_out))) is not None:
            state = checks.brief(layout.states[acting[bad]])
            if is_left_out[bad]:
                raise InputError(f"the policy has no action for state {state}")
            raise InputError(
                f"the policy takes action {checks.brief(actions[bad])} in state {state}, which is "
                "not among that state's actions"
            )
        choice = layout.pairs[:-1].astype(np.int64)
        choice[acting[is_there]] = pairs[is_there]
        return choice
