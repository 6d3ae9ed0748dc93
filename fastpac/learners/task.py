"""What a learner is told about its environment."""

from dataclasses import dataclass
from typing import Any

from fastpac.core import checks
from fastpac.core.errors import InputError, InputTypeError, notify
from fastpac.learners.layout import Layout, require_closed
from fastpac.learners.simulator import Simulator, sampling_of
from fastpac.learners.spaces import Space
from fastpac.mdps.gym import has_table, overrides, read_table
from fastpac.mdps.mdp import MDP, dynamics_of, mdp_of


@dataclass(frozen=True)
class Task:
    layout: Layout
    states: Space
    actions: Space
    episodic: bool | None
    """None if that will show only when an episode ends."""
    can_reset: bool
    compiled: bool = False
    """Whether steps cost nanoseconds rather than microseconds."""
    start: int | None = None
    """Where every episode begins, if the learner is told."""

    @property
    def may_end(self) -> bool:
        return self.episodic is not False

    @classmethod
    def of(cls, problem: Any, reward_bounds: tuple[float, float] | None = None) -> "Task":
        """For an MDP, a simulator with a start, or a Gymnasium environment."""
        if isinstance(problem, MDP):
            layout = Layout.of(problem, reward_bounds)
            if problem.start[layout.sizes > 0].sum() < 1e-3:
                raise InputError("this MDP nearly always starts in a terminal state")
            spaces = Space.of("states", problem.n_states), Space.of("actions", problem.n_actions)
            return cls(layout, *spaces, dynamics_of(problem).leaks is not None, True, compiled=True)
        if isinstance(problem, Simulator):
            _, _, layout, start, _ = sampling_of(problem)
            if reward_bounds is not None:
                raise InputError("a Simulator has its own reward_bounds")
            if start is None:
                raise InputTypeError(
                    "this learner follows one trajectory, so the Simulator needs a start= state"
                )
            spaces = Space.of("states", layout.n_states), Space.of("actions", layout.n_actions)
            return cls(layout, *spaces, episodic=True, can_reset=True, start=start)
        if not is_environment(problem):
            raise InputTypeError(
                "expected an fp.MDP, an fp.Simulator or a Gymnasium environment, not "
                + checks.brief(problem)
            )
        states = Space.of("observation_space", problem.observation_space)
        actions = Space.of("action_space", problem.action_space)
        if reward_bounds is None and has_table(problem):
            reward_bounds = mdp_of(*read_table(problem)).reward_bounds
            if changes := overrides(problem):
                notify(
                    f"the range of the rewards is taken from the table P, which leaves out "
                    f"{' and '.join(changes)}; to be sure of it, pass reward_bounds=(low, high)"
                )
        return cls.declared(states, actions, reward_bounds, None, episodic=True, can_reset=True)

    @classmethod
    def declared(
        cls,
        states: Space,
        actions: Space,
        reward_bounds: Any,
        available: Any,
        *,
        episodic: bool | None,
        can_reset: bool,
    ) -> "Task":
        if reward_bounds is None:
            raise InputError("the range of the rewards is unknown; pass reward_bounds=(low, high)")
        layout = Layout.declared(states.size, actions.size, reward_bounds, available)
        return cls(layout, states, actions, episodic, can_reset)


def is_environment(problem: object) -> bool:
    return all(
        hasattr(problem, name) for name in ("observation_space", "action_space", "reset", "step")
    )


def task_of(problem: Any, bounds: tuple[float, float] | None) -> Task:
    """For counting samples. A size alone, or a simulator with no start, has no episodes."""
    if isinstance(problem, tuple) and len(problem) == 2:
        layout = Layout.declared(problem[0], problem[1], (0, 1) if bounds is None else bounds)
    elif isinstance(problem, Simulator) and sampling_of(problem).start is None:
        layout = sampling_of(problem).layout
    else:
        task = Task.of(problem, None if isinstance(problem, Simulator) else bounds)
        require_closed(task.layout, "a count of samples")
        return task
    spaces = Space.of("states", layout.n_states), Space.of("actions", layout.n_actions)
    return Task(layout, *spaces, episodic=False, can_reset=False)
