"""Laying out the sums of a factored model's backups, so that actions share what they can."""

import collections
import math
from collections.abc import Sequence

import numpy as np

from fastpac.core.arrays import Floats
from fastpac.core.workers import Team
from fastpac.mdps.dynamics import UNIT_ROUNDOFF
from fastpac.mdps.factors import MAX_WIDTH, Factors
from fastpac_kernels.core.records import new_records
from fastpac_kernels.planning.factored import Chances, Lane, Program, Sum, take_sums

Path = tuple[tuple[int, int], ...]
"""An action's sums, in order. Each is a variable, and the first action with the same chances."""
Axes = Sequence[tuple[int, int, int]]
"""Of a table that is written: each one's size, and its strides in the source and in the chances."""

_WORK_A_CALL, _WORK_A_BLOCK = 10**7, 10**6
_LEAST_SHARE = 10**6
"""Handing a thread less work than this costs more than it saves."""
_BLOCK, _SHORTEST_RUN = 1024, 8


def exactly(chances: Floats) -> Chances:
    size = len(chances)
    places = np.append(np.where(chances > 0, np.arange(size, dtype=np.uint32), size), size)
    following = np.minimum.accumulate(places[::-1])[::-1].astype(np.uint32)
    return Chances(0.0, chances, chances, following)


def at_best(lows: Floats, highs: Floats) -> Chances:
    return Chances(1.0, highs, lows, np.empty(0, np.uint32))


def at_worst(lows: Floats, highs: Floats) -> Chances:
    return Chances(-1.0, lows, highs, np.empty(0, np.uint32))


class Sums:
    """With `chances`, it serves only those, and makes once what actions have in common."""

    def __init__(self, factors: Factors, threads: int, chances: Floats | None = None) -> None:
        self.factors, self.n_states = factors, len(factors.states)
        paths = [tuple((v, a) for v in factors.order) for a in range(len(factors.actions))]
        if chances is not None:
            paths = _shared_paths(factors, chances)
        self.work, self._width = _cost(factors, paths)
        self.n_lanes = min(threads, len(paths), self.work // _LEAST_SHARE, MAX_WIDTH // self._width)
        self.n_lanes = max(1, self.n_lanes)
        self._paths, self._end = paths, (1 + len(paths)) * self.n_states
        self._sums: list[tuple[int, ...]] = []
        self._layouts: dict[tuple[int, int | None], tuple[int, ...]] = {}
        self._offsets, self._n_offsets = [np.empty((2, 0), np.uint32)], 0
        lanes, alike = (
            new_records(Lane, self.n_lanes),
            sorted(range(len(paths)), key=paths.__getitem__),
        )
        for number, actions in enumerate(np.array_split(alike, self.n_lanes)):
            lanes[number].first = len(self._sums)
            self._add(actions.tolist(), 0, 0, [])
            lanes[number].last = len(self._sums)
        sums = new_records(Sum, len(self._sums))
        np.asarray(sums)[:] = self._sums
        reads, rows = np.concatenate(self._offsets, axis=1)
        self._program = Program(sums, lanes, reads.copy(), rows.copy(), np.empty(self._end))

    def backups(
        self, values: Floats, gamma: float, chances: Chances, rewards: Floats, team: Team
    ) -> Floats:
        """By action and state. The next call overwrites them."""
        tables, size, lanes = self._program.tables, self.n_states, np.asarray(self._program.lanes)
        np.multiply(values, gamma, out=tables[:size])
        lanes["sum"], lanes["block"] = lanes["first"], 0
        job = self._program, chances, rewards.ravel(), _WORK_A_CALL
        while not all(team.split(take_sums, range(self.n_lanes + 1), *job)):
            pass
        return tables[size : size * (1 + len(self._paths))].reshape(-1, size)

    def rounding(self, values: Floats, chances: Chances, reward_size: float) -> float:
        """The most that a backup of these values can be off, from the rewards' sum on."""
        factors, size = self.factors, max(float(values.max()), -float(values.min()))
        # Upper ends can add up to more than 1, but the best level keeps their products in range.
        share = 4 * (sum(factors.sizes) + len(factors.sizes)) * (1 + abs(chances.sign))
        terms = sum(float(abs(table).max()) for _, table in factors.terms) * len(factors.terms)
        return UNIT_ROUNDOFF * (share * size + terms + 4 * reward_size)

    def _add(self, actions: list[int], done: int, source: int, free: list[int]) -> None:
        """The rest of these actions' sums, from a table that they share.

        The largest group goes last, when that table can be given up, so that few are kept at once.
        """
        factors, depth, groups = self.factors, done.bit_count(), collections.defaultdict(list)
        if done == factors.tables.everything:
            for action in actions:
                target = (1 + action) * self.n_states
                self._sums.append((source, target, 0, *self._layout(done, None), action))
            free.append(source)
            return
        for action in actions:
            groups[self._paths[action][depth]].append(action)
        for place, (key, group) in enumerate(sorted(groups.items(), key=lambda item: len(item[1]))):
            if not free:
                free.append(self._end)
                self._end += self._width
            (variable, action), target = key, free.pop()
            first = factors.entries[factors.first_rows[variable]]
            first += action * math.prod(factors.shape(variable)[1:])
            self._sums.append((source, target, first, *self._layout(done, variable), -1))
            if done and place == len(groups) - 1:
                free.append(source)
            self._add(group, done | 1 << variable, target, free)

    def _axes(self, done: int) -> list[tuple[int, bool]]:
        """Of a table: each a variable, and whether it is its next value."""
        masks = self.factors.tables.present(done), ~done
        variables = range(len(self.factors.sizes))
        return [(v, bool(later)) for v in variables for later in (0, 1) if masks[later] >> v & 1]

    def _layout(self, done: int, variable: int | None) -> tuple[int, ...]:
        """The fields of a `Sum`, from `size` to `run`. Without a variable, to all the states."""
        if (done, variable) in self._layouts:
            return self._layouts[done, variable]
        sizes, strides, stride = self.factors.sizes, {}, 1
        for axis in reversed(self._axes(done)):
            strides[axis], stride = stride, stride * sizes[axis[0]]
        summed, rows = (1, 0), [0] * len(sizes)
        written = [(each, False) for each in range(len(sizes))]
        if variable is not None:
            summed = sizes[variable], strides[variable, True]
            rows = (self.factors.strides[variable] * sizes[variable]).tolist()
            written = self._axes(done | 1 << variable)
        axes = [
            (sizes[each], strides.get((each, later), 0), 0 if later else rows[each])
            for each, later in written
            if sizes[each] > 1
        ]
        run, outer, inner = _cut(axes, _WORK_A_BLOCK // summed[0])
        (outer_at, n_outer), (inner_at, n_inner) = self._listed(outer), self._listed(inner)
        layout = *summed, outer_at, inner_at, n_outer, n_inner, run
        return self._layouts.setdefault((done, variable), layout)

    def _listed(self, axes: Axes) -> tuple[int, int]:
        """Keep the offsets of every place along these axes. Returns the first and their number."""
        offsets = np.zeros((2, 1), np.int64)
        for size, *strides in reversed(axes):
            steps = np.multiply.outer(strides, np.arange(size))
            offsets = (steps[:, :, None] + offsets[:, None]).reshape(2, -1)
        self._offsets.append(offsets.astype(np.uint32))
        self._n_offsets += offsets.shape[1]
        return self._n_offsets - offsets.shape[1], offsets.shape[1]


def _cut(axes: Axes, longest: int) -> tuple[int, Axes, Axes]:
    """The length of a run, and the axes of the blocks and of the runs within one."""
    run, kept = 1, len(axes)
    while kept and axes[kept - 1][1:] == (run, 0) and run < _BLOCK:
        if run * axes[kept - 1][0] > longest:
            break
        run, kept = run * axes[kept - 1][0], kept - 1
    run, kept = (run, kept) if run >= _SHORTEST_RUN else (1, len(axes))
    outer, length = kept, run
    while outer and length * axes[outer - 1][0] <= min(longest, max(_BLOCK, axes[-1][0])):
        outer, length = outer - 1, length * axes[outer - 1][0]
    return run, axes[:outer], axes[outer:kept]


def _cost(factors: Factors, paths: list[Path]) -> tuple[int, int]:
    """The work of all the distinct sums, and their largest table."""
    work, width, seen = (
        len(paths) * len(factors.states),
        1,
        dict[tuple[int, tuple[int, int]], int](),
    )
    for path in paths:
        node = done = 0
        for step in path:
            done, count = done | 1 << step[0], len(seen)
            node = seen.setdefault((node, step), count + 1)
            if node > count:
                size = factors.tables.size(done)
                work, width = work + size * factors.sizes[step[0]], max(width, size)
    return work, width


def _shared_paths(factors: Factors, chances: Floats) -> list[Path]:
    """In the one good order, or with each action's own variables put off, if that costs less."""
    twins, usual = [], []
    for array in factors.split(chances):
        firsts: dict[bytes, int] = {}
        twins.append([firsts.setdefault(rows.tobytes(), a) for a, rows in enumerate(array)])
        usual.append(collections.Counter(twins[-1]).most_common(1)[0][0])
    plain, put_off = [], []
    for action in range(len(factors.actions)):
        own = {v for v in factors.order if twins[v][action] != usual[v]}
        plain.append(tuple((v, twins[v][action]) for v in factors.order))
        put_off.append(tuple((v, twins[v][action]) for v in _putting_off(factors.order, own)))
    (work, _), (other_work, width) = _cost(factors, plain), _cost(factors, put_off)
    return put_off if other_work < work and width <= MAX_WIDTH else plain


def _putting_off(order: tuple[int, ...], own: set[int]) -> tuple[int, ...]:
    """Close in on `own` by halves, from either end. So n actions share all but n log n sums."""
    left, right = order[: len(order) // 2], order[len(order) // 2 :]
    if left and own.isdisjoint(left):
        return left + _putting_off(right, own)
    if left and own.isdisjoint(right):
        return right[::-1] + _putting_off(left, own)
    return order
