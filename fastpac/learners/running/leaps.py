"""Summing a learner's steps on an MDP: its routine as a graph, and when to walk that in blocks."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastpac.core import checks, workers
from fastpac.core.arrays import Floats, Ints
from fastpac.core.errors import InputError
from fastpac.learners.problems.mdp import OutcomeTables
from fastpac.mdps.dynamics import owners_of
from fastpac_kernels.core.arrays import Words
from fastpac_kernels.core.records import new_records
from fastpac_kernels.core.streams import fill_words
from fastpac_kernels.learners.leaps import STARTING, UNSEEN, Leap, Move, Node, Walk, go_on
from fastpac_kernels.learners.stacks import copy_stacks, new_stacks
from fastpac_kernels.learners.tally import NONE, SUCCESSOR_BITS, has_room, note_steps, with_room
from fastpac_kernels.learners.trajectory import EXPLOITING, RESET, WANDERING, Status, Trajectory
from fastpac_kernels.learners.worlds import Outcomes, bank

FIRST_LEAP = 2**22
"""A run of no more steps takes them all singly, and so never compiles the kernel of leaps."""
MOST_NODES, MOST_ACTIONS = 2**20, 2**11
MOST_SINGLE_STEPS, MOST_SUMMED_STEPS = 10**12, 2**53
IN_TURN = -8
"""In place of a pair: the state's least tried one."""

Resume = Callable[[int, int], None]
"""Takes the layer that a leap ended in, and how many of its steps from layer 0 exploited."""

_LEAST_STRETCH, _STRETCH_PER_NODE, _BOLDNESS = 2**12, 4, 0.9
_NO_LIMIT = 2**62
_FAIR_TRIAL = 2**28
"""The work, in single steps, after which a leap's pace is taken to last."""


@dataclass(frozen=True, kw_only=True)
class Routine:
    """A learner that only counts. All else that it remembers is a layer, such as a clock.

    The first three arrays are by layer and state. Where it wanders, only layer 0 is read.
    """

    pairs: Ints
    """Or IN_TURN; or RESET; or PAUSE, where its own kernel must decide."""
    phases: Ints
    next_layers: Ints
    tries_left: Floats
    """For each state, the wandering steps that will teach it something; infinite if none will."""
    layer: int = 0
    start_layer: int = 0
    starts_left: float = math.inf
    """Likewise for the starts of episodes; 0 once they no longer go into its model."""
    tolls: Floats | float = 0.0
    """By layer and state. The leap ends once they add up to more than `toll_left`."""
    toll_left: float = math.inf
    toll_swing: float = 0.0
    """The most by which their sum can ever fall."""
    steps_needed: float = 0.0
    """For a run without a budget: about how many more it needs to end."""


def within_the_limit(budget: int | None) -> int | None:
    """Of a run that may spend all of it. Past the limit, counts would no longer be exact."""
    if budget is not None and budget > MOST_SUMMED_STEPS:
        raise InputError(f"max_samples must be at most 2**53, not {checks.big(budget)}")
    return budget


class Leaper:
    """The leaps of one run. They begin at steps that the run decides, never the clock."""

    def __init__(self, stream: Words) -> None:
        self.stream, self.due, self.due_episode = stream, FIRST_LEAP, FIRST_LEAP
        self.leap: Leap | None = None
        self._pacer, self._wait, self._began = workers.Pacer(2**20), 0, 0
        self._stacks, self._needed = new_stacks(0, 0), 0.0

    def begin(self, trajectory: Trajectory, routine: Routine | None, tables: OutcomeTables) -> None:
        """A leap goes on to just before the learner learns something, or to its budget."""
        status = trajectory.status[0]
        self._began = _moves_of(status)
        if routine is None or routine.tries_left.min() < 1:  # the last step has yet to be seen to
            self._wait_for(status, max(2 * self._wait, _LEAST_STRETCH))
        else:
            self.leap = _chart(trajectory, routine, tables.with_starts, self.stream)
            self._stacks, self._needed = new_stacks(len(self.leap.moves), 0), routine.steps_needed

    def _wait_for(self, status: Status, wait: int) -> None:
        self._wait, self.due = wait, min(int(status.steps) + wait, _NO_LIMIT)
        self.due_episode = min(int(status.episodes) + wait, _NO_LIMIT)

    def go_on(self, *, must_land: bool) -> Walk:
        """For a short while. Unless it `must_land` on the budget, it pauses there."""
        assert self.leap is not None
        walk, old = self.leap.walk[0], self._stacks
        if old.used[0] + walk.room_wanted > len(old.cells) and not walk.block_moves:
            widths = np.diff(self.leap.world.table.offsets)[np.asarray(self.leap.moves)["row"]]
            self._stacks = new_stacks(len(widths), old.used[0] + 2 * walk.room_wanted)
            copy_stacks(old, self._stacks, widths)
        walk.must_land = must_land
        self._pacer.call(go_on, self.leap, self._stacks)
        made = _moves_of(self.leap.status[0]) - self._began
        if walk.work > _FAIR_TRIAL and self._needed * walk.work > MOST_SINGLE_STEPS * made:
            raise InputError(
                f"this run needs about {checks.big(int(self._needed))} more steps, and the model "
                "is too large or mixes too slowly for them to be summed; pass a practical m_known "
                "such as 100, a larger epsilon, or max_samples"
            )
        return walk

    def land(self, trajectory: Trajectory, resume: Resume) -> Trajectory:
        """Leave the learner as single steps would have."""
        assert self.leap is not None
        leap, self.leap, status = self.leap, None, trajectory.status[0]
        walk, moves, n_states = leap.walk[0], np.asarray(leap.moves), len(trajectory.known_at)
        status.episodes += moves["turns"][-1]
        # Drawing the graph costs about as much as 16 stretches.
        was_short = _moves_of(status) - self._began < 16 * walk.least_stretch
        self._wait_for(status, int(max(walk.least_stretch, 2 * self._wait * was_short)))
        if walk.move == NONE:
            return trajectory
        last = leap.moves[walk.move]
        status.state, status.at_start = leap.world.successors[walk.outcome], last.phase == STARTING
        status.starting = status.state == n_states and not status.at_start
        status.phase = status.phase if status.at_start else last.phase
        first = moves[: leap.nodes[n_states].first_move]
        resume(last.layer // (n_states + 1), first["turns"][first["phase"] == EXPLOITING].sum())
        return _with_samples(trajectory, leap)


def _moves_of(status: Status) -> int:
    return int(status.steps) + int(status.episodes)


def _with_samples(trajectory: Trajectory, leap: Leap) -> Trajectory:
    world, scale = leap.world, (trajectory.reward_low, trajectory.reward_width)
    for_others, for_model = leap.hits.astype(float).reshape(2, -1)
    steps = leap.first_seen[len(for_others) :]
    new = np.flatnonzero(steps > 0)[np.argsort(steps[steps > 0], kind="stable")]
    has_room(trajectory.model, len(new))
    model, pairs = with_room(trajectory.model), _pairs_of(world)[new]
    note_steps(model, pairs, world.successors[new].astype(np.int64), world.rewards[new], *scale)
    for_model[new] -= 1
    return trajectory._replace(
        model=bank(model, world, for_model, *scale),
        others=bank(trajectory.others, world, for_others, *scale),
    )


def _pairs_of(world: Outcomes) -> Ints:
    return owners_of(world.table.offsets).astype(np.int64)


def _chart(trajectory: Trajectory, routine: Routine, world: Outcomes, stream: Words) -> Leap:
    """The nodes are those of the routine, and then the root, whose move begins an episode."""
    (n_layers, n_states), root = routine.pairs.shape, routine.pairs.size
    places = np.arange(root).reshape(n_layers, n_states)
    wanders, first_pairs = routine.phases[0] == WANDERING, trajectory.pairs.astype(np.int64)
    landings = np.full((n_layers, n_states + 1), root, np.uint32)
    landings[:, :-1] = np.where(wanders, places[0], np.where(routine.pairs == RESET, root, places))

    pairs = np.append(routine.pairs, first_pairs[-1])
    in_turn, sizes = pairs[:n_states] == IN_TURN, (pairs >= 0).astype(np.int64)
    sizes[:n_states][in_turn] = np.diff(first_pairs)[in_turn]
    pairs[:n_states][in_turn] = first_pairs[:-1][in_turn]
    first_moves, owners = np.append(0, np.cumsum(sizes)), np.repeat(np.arange(root + 1), sizes)
    rows = pairs[owners] + np.arange(len(owners)) - first_moves[owners]
    tries = trajectory.model.visits[rows]
    is_ahead = tries * sizes[owners] > np.bincount(owners, tries)[owners]
    visits = np.bincount(owners, is_ahead, root + 2).astype(np.int64)

    left = np.full(root + 2, math.inf)
    left[:n_states], left[root] = routine.tries_left, routine.starts_left or math.inf
    left[:-1][sizes == 0] = 0
    phases = np.append(routine.phases, STARTING)[owners]
    for_model = np.append(phases[:-1] == WANDERING, routine.starts_left > 0)
    status, stretch = trajectory.status[0], _LEAST_STRETCH + _STRETCH_PER_NODE * root
    keys = np.zeros(len(rows), np.uint64)
    fill_words(keys[: first_moves[n_states] * in_turn.any()], trajectory.stream)
    seen = trajectory.model.keys[: trajectory.model.room[0].used]
    is_new = ~np.isin(_pairs_of(world) << SUCCESSOR_BITS | world.successors, seen)
    return Leap(
        new_records(
            Walk,
            node=landings[routine.layer, status.state],
            move=NONE,
            toll_left=routine.toll_left,
            toll_swing=routine.toll_swing,
            least_stretch=stretch,
            stretch=stretch,
            boldness=_BOLDNESS,
        ),
        new_records(
            Node,
            root + 2,
            first_move=first_moves,
            visits=visits,
            stride=1,
            most_visits=visits + np.clip(left - 1, 0, _NO_LIMIT).astype(np.int64),
        ),
        new_records(
            Move,
            len(rows),
            row=rows,
            layer=np.append(routine.next_layers, routine.start_layer)[owners] * (n_states + 1),
            bins=for_model * len(world.rewards),
            phase=phases,
            toll=np.append(np.broadcast_to(routine.tolls, places.shape), 0)[owners],
            is_ahead=is_ahead,
            key=keys.view(np.int64),
            turns=is_ahead,
        ),
        landings.ravel(),
        world,
        np.zeros(2 * len(is_new), np.int64),
        np.append(np.zeros(len(is_new), np.int64), UNSEEN * is_new),
        trajectory.status,
        trajectory.phase_steps,
        trajectory.curve,
        stream,
    )
