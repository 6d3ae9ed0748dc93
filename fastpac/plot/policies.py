"""Plots of values and policies."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastpac.core import checks
from fastpac.core.arrays import Floats
from fastpac.core.errors import InputError, InputTypeError
from fastpac.learners.results import LearningResult
from fastpac.mdps.dynamics import owners_of
from fastpac.mdps.factored import FactoredMDP, require_model
from fastpac.mdps.mdp import MDP, require_mdp
from fastpac.planning.solution import AverageSolution, Solution
from fastpac.plot import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Result = Solution | AverageSolution | LearningResult
Indices = NDArray[np.integer]

_MOST_ARROWS, _MOST_ACTIONS, _MOST_LABELS = 30, 10, 20
_MOST_MARKERS = 5000


def grid_policy(
    mdp: MDP, result: Result, *, shape: tuple[int, int] | None = None, ax: "Axes | None" = None
) -> "Axes":
    """The values of a grid as colours, and the policy as arrows; with a horizon, the first step's.

    States count row by row. The `shape` (rows, columns) and the actions' directions are read from
    the transitions. A cell that cannot be left has no arrow.

    Examples
    --------
    >>> grid = fp.models.grid_world(4, 6)
    >>> fp.plot.grid_policy(grid, fp.solve(grid, gamma=0.95)).images[0].get_array().shape
    (4, 6)
    """
    name, heights, policy = _by_state(require_mdp(mdp), result)
    if shape is None and (shape := _grid_shape(mdp)) is None:
        raise InputError("this MDP does not move like a grid; pass shape=, or use plot.values")
    if (
        np.shape(shape) != (2,)
        or math.prod(checks.whole("shape", n) for n in shape) != mdp.n_states
    ):
        raise InputError(f"shape must be rows and columns that make {mdp.n_states:,} states")
    ax, (rows, columns) = canvas.axes(ax), map(int, shape)
    is_strip = max(rows, columns) > 6 * min(rows, columns)
    image = ax.imshow(
        heights.reshape(rows, columns), cmap="viridis", aspect="auto" if is_strip else "equal"
    )
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.035, 1)), label=name)

    origins, actions, successors, chances = _moves(mdp)
    row, column = np.divmod(np.arange(mdp.n_states), columns)
    steps = np.array([row[successors] - row[origins], column[successors] - column[origins]])
    local = chances * (abs(steps).max(axis=0) == 1)
    headings = np.array([np.bincount(actions, local * step, mdp.n_actions) for step in steps])
    # To the nearest of eight directions: walls and holes skew an action's mean a little.
    headings = np.round(headings / np.maximum(abs(headings).max(axis=0), 1e-300))
    headings /= np.maximum(np.hypot(*headings), 1)
    stride = math.ceil(max(rows, columns) / _MOST_ARROWS)
    drawn = np.isin(np.arange(mdp.n_states), origins) & (policy >= 0)
    drawn &= (row % stride == stride // 2 % rows) & (column % stride == stride // 2 % columns)
    down, right = 0.6 * stride * headings[:, policy[drawn]]
    colours = np.where(heights[drawn] > heights.min() + 0.6 * np.ptp(heights), "black", "white")
    if drawn.any():
        arrows = column[drawn], row[drawn], right, down
        in_cells: dict[str, Any] = dict.fromkeys(("angles", "scale_units", "units"), "xy")
        ax.quiver(*arrows, color=colours, scale=1, width=0.06 * stride, pivot="middle", **in_cells)
    ax.locator_params(integer=True, min_n_ticks=1)
    ax.set(xlabel="column", ylabel="row")
    return ax


def values(mdp: MDP | FactoredMDP, result: Result, *, ax: "Axes | None" = None) -> "Axes":
    """The value of each state, coloured by its action, within the bounds of any certificate.

    Examples
    --------
    >>> river = fp.models.river_swim()
    >>> fp.plot.values(river, fp.solve(river, gamma=0.95)).get_ylabel()
    'value'
    """
    name, heights, policy = _by_state(require_model(mdp), result)
    ax, states = canvas.axes(ax), np.arange(0, mdp.n_states, 1 + mdp.n_states // _MOST_MARKERS)
    few = mdp.n_states <= _MOST_LABELS
    if (proof := getattr(result, "certificate", None)) is not None:
        ends = (np.atleast_2d(end)[0, states] for end in (proof.lower, proof.upper))
        ax.vlines(states, *ends, color="0.8", linewidth=6 if few else 1.5, label="certified bounds")
    used = np.unique(policy)
    if len(used) <= _MOST_ACTIONS:
        for action in used:
            label = "(terminal)" if action < 0 else f"action {canvas.text(mdp.actions[action], 30)}"
            taking = states[policy[states] == action]
            ax.plot(taking, heights[taking], "o" if few else ".", label=label)
    else:
        dots = ax.scatter(states, heights[states], c=policy[states], s=12, zorder=2)
        ax.figure.colorbar(dots, ax=ax, label="action")
    if few:
        canvas.name_ticks(ax, canvas.names(mdp.states, 20))
    else:
        ax.locator_params(axis="x", integer=True)
    return canvas.finish(ax, "state", name)


def _grid_shape(mdp: MDP) -> tuple[int, int] | None:
    """The rows and columns under which most moves go to a neighbouring cell, if there are such."""
    origins, _, successors, chances = _moves(mdp)
    weights = np.bincount(abs(successors - origins), chances, 3)
    columns = 2 + int(weights[2:].argmax())
    across, along = weights[1], weights[columns]
    fits = min(across, along) > 0.1 * weights.sum() and across + along > 0.7 * weights.sum()
    return (mdp.n_states // columns, columns) if fits and mdp.n_states % columns == 0 else None


def _moves(mdp: MDP) -> tuple[Indices, Indices, Indices, Floats]:
    """The origin, action, successor and chance of each transition that changes the state."""
    stored = mdp._stored
    pairs = owners_of(stored.rows)
    origins, successors = stored.pair_states[pairs].astype(int), stored.successors.astype(int)
    moving = origins != successors
    actions = stored.pair_actions[pairs]
    return origins[moving], actions[moving], successors[moving], stored.chances[moving]


def _by_state(mdp: MDP | FactoredMDP, result: Result) -> tuple[str, Floats, Indices]:
    if not isinstance(result, Result):
        raise InputTypeError(
            f"result must come from solve or a learner, not be {checks.brief(result)}"
        )
    name, heights = (
        ("bias", result.bias) if isinstance(result, AverageSolution) else ("value", result.values)
    )
    is_random = result.policy.dtype.kind == "f"
    policy = result.policy.argmax(axis=-1) if is_random else np.asarray(result.policy, int)
    if heights.ndim == 2:
        heights, policy = heights[0], policy[0]
    if len(heights) != mdp.n_states or policy.max() >= mdp.n_actions:
        raise InputError(f"the result is not of this MDP, which has {mdp.n_states:,} states")
    return ("gain" if getattr(result, "mixing_time", None) else name), heights, policy
