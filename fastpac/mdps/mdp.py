"""The MDP that users build, plan on and learn from."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastpac.core import checks
from fastpac.core.errors import InputTypeError, notify
from fastpac.mdps import arrays, files, gym, labels
from fastpac.mdps.dynamics import Dynamics, owners_of
from fastpac.mdps.transitions import Transitions

if TYPE_CHECKING:
    import pandas as pd


class MDP:
    """A finite Markov decision process, stored sparsely.

    Parameters
    ----------
    transitions
        An (S, A, S) array, or a SciPy sparse matrix of shape (S*A, S) with state s and action a in
        row s*A + a. Rows that miss 1 by rounding are renormalised.
    rewards
        Paid for acting in a state, (S,); for a pair, (S, A); or for a transition, (S, A, S) or
        sparse like `transitions`. A reward of -inf marks an action as unavailable.
    reward_probabilities
        Makes rewards random: `rewards` then has one more axis, of possible values, and these are
        their chances.
    available
        An (S, A) mask of the actions that can be taken. The rows of others are ignored.
    terminal
        States, as a list or a mask, whose entry ends the episode: they have no actions, pay
        nothing and are worth 0. Or an (S, A, S) mask of the transitions that end it.
    start
        A state or a distribution; by default state 0.
    states, actions
        Labels. Wherever a state or action is asked for, an integer means its position.

    Examples
    --------
    >>> stay_or_switch = [[[1, 0], [0, 1]], [[0, 1], [1, 0]]]
    >>> mdp = fp.MDP(stay_or_switch, [0, 1], states=["poor", "rich"], actions=["stay", "switch"])
    >>> fp.solve(mdp, gamma=0.5).policy
    array([1, 0])
    """

    def __init__(
        self,
        transitions: Any,
        rewards: Any,
        *,
        reward_probabilities: ArrayLike | None = None,
        available: ArrayLike | None = None,
        terminal: Any = None,
        start: Any = None,
        states: Sequence[Any] | None = None,
        actions: Sequence[Any] | None = None,
    ) -> None:
        stored = arrays.from_arrays(
            transitions,
            rewards,
            reward_probabilities=reward_probabilities,
            available=available,
            terminal=terminal,
            states=states,
            actions=actions,
        )
        self._hold(stored, start)

    def _hold(self, stored: Transitions, start: Any) -> None:
        self._stored, self._dynamics = stored, stored.dynamics()
        self._start = labels.start_distribution(start, stored.states)

    @classmethod
    def from_action_matrices(cls, transitions: Any, rewards: Any, **options: Any) -> Self:
        """From an S by S matrix for each action, dense or sparse, as pymdptoolbox has them.

        `rewards` is (S,), (S, A), or a matrix for each action. Other options are those of `MDP`.
        """
        stacked = arrays.stack_actions("transitions", transitions)
        listed = isinstance(rewards, list | tuple | np.ndarray) and np.iterable(rewards)
        if listed and len(rewards) and (arrays.is_sparse(rewards[0]) or np.ndim(rewards[0]) == 2):
            rewards = arrays.stack_actions("rewards", rewards)
        return cls(stacked, rewards, **options)

    @classmethod
    def from_gymnasium(cls, env: Any) -> Self:
        """From the table of a Gymnasium environment, or of its id. Time limits are left out.

        So are wrappers; one that may change what happens gets an `InputWarning`.
        """
        env = gym.make(env) if isinstance(env, str) else env
        mdp = cls.__new__(cls)
        mdp._hold(*gym.read_table(env))
        if overrides := gym.overrides(env):
            notify(
                f"this is the table P of the bare environment, without {' and '.join(overrides)}; "
                "what is planned or proved on it may not hold in the environment as you have it"
            )
        return mdp

    @property
    def n_states(self) -> int:
        return len(self.states)

    @property
    def n_actions(self) -> int:
        return len(self.actions)

    @property
    def states(self) -> Sequence[Any]:
        """The label of each state: by default, its number."""
        return self._stored.states

    @property
    def actions(self) -> Sequence[Any]:
        return self._stored.actions

    @property
    def start(self) -> NDArray[np.float64]:
        """The chance of starting in each state."""
        return checks.read_only(self._start)

    @property
    def available(self) -> NDArray[np.bool_]:
        """The (S, A) mask of actions that can be taken."""
        return ~np.isnan(self.rewards)

    @property
    def rewards(self) -> NDArray[np.float64]:
        """The (S, A) expected rewards; NaN where an action is unavailable."""
        table = np.full((self.n_states, self.n_actions), np.nan)
        table[self._stored.pair_states, self._stored.pair_actions] = self._dynamics.model.rewards
        return table

    @property
    def reward_bounds(self) -> tuple[float, float]:
        """The least and greatest reward of any transition."""
        return float(self._stored.rewards.min()), float(self._stored.rewards.max())

    @property
    def transitions(self) -> Any:
        """The sparse (S*A, S) probabilities, terminating transitions included."""
        from scipy.sparse import csr_array

        stored = self._stored
        rows = stored.pair_states.astype(np.int64) * self.n_actions + stored.pair_actions
        entries = stored.chances, (rows[owners_of(stored.rows)], stored.successors)
        return csr_array(entries, shape=(self.n_states * self.n_actions, self.n_states))

    def to_frame(self) -> "pd.DataFrame":
        """A row for each transition: state, action, next_state, probability, reward and so on."""
        frame = files.transition_frame(self._stored, self.states, self.actions)
        files.add_start(frame, self._start[self._dynamics.acting])
        return frame

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write the transition list, which `read_mdp` reads back equal."""
        files.write(self._stored, self._start, path)

    def __eq__(self, other: object) -> bool:
        """Equal in every transition, in the start, and in the text of the labels."""
        return isinstance(other, MDP) and all(map(np.array_equal, self._parts(), other._parts()))

    def _parts(self) -> tuple[Any, ...]:
        return list(map(str, self.states)), list(map(str, self.actions)), *self.__fingerprint__()

    def __fingerprint__(self) -> tuple[Any, ...]:
        stored = self._stored
        return (
            *(stored.pair_states, stored.pair_actions, stored.rows, stored.successors),
            *(stored.chances, stored.outcome_rewards(), stored.ends, self._start),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return mdp_of, (self._stored, self._start)

    def __repr__(self) -> str:
        sizes = f"{self.n_states:,} states, {self.n_actions:,} actions"
        return f"<MDP: {sizes}, {len(self._stored.chances):,} transitions>"


def mdp_of(stored: Transitions, start: Any = None) -> MDP:
    """From transitions that have already been checked."""
    mdp = MDP.__new__(MDP)
    mdp._hold(stored, start)
    return mdp


_restore = mdp_of
"""The name under which earlier releases pickled an MDP."""


def transitions_of(mdp: MDP) -> Transitions:
    """Every outcome with its own reward, as sampling needs them."""
    return mdp._stored


def dynamics_of(mdp: MDP) -> Dynamics:
    """Expected rewards and merged successors, as planning needs them."""
    return mdp._dynamics


def read_mdp(path: Any, *, encoding: str | None = None) -> MDP:
    """Read a transition list from a file, "-" for standard input, or a DataFrame.

    The columns state, action, next_state, probability and reward (or idstatefrom, idaction and
    idstateto) may come in any order. The columns terminated and start are optional, and any other
    gets an `InputWarning`. Whole-number labels are sorted, and others keep the order in which they
    first appear. `encoding` is for a text file that is not UTF-8.

    Examples
    --------
    >>> mdp = fp.read_mdp(fp.models.forest().to_frame())
    >>> mdp.actions
    ('wait', 'cut')
    """
    return mdp_of(*files.read(path, encoding))


def require_mdp(mdp: object) -> MDP:
    if not isinstance(mdp, MDP):
        hint = gym.conversion_hint(mdp)
        raise InputTypeError(f"mdp must be an fp.MDP, not {checks.brief(mdp)}{hint}")
    return mdp
