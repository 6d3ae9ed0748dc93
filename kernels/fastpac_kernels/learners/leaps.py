"""A learner's steps on a known MDP, in exact blocks, for as long as it learns nothing new.

Until then the learner walks on a fixed graph. A node is a state and a point in an attempt. Its
moves take turns, and each move reads the outcomes of its pair from a stack of its own.

    repeat:
        take some single steps, and call the busiest node home
        put n walkers on home; move all those on one node at once, until all are back
        if that passed a limit: unread the stacks, and try again with half as many
        else: count the steps, and aim the next n just short of the nearest limit

The n walkers read just what one walker reads on n round trips, whatever the order in which they
move (Diaconis and Fulton, 1991). Nothing that was drawn is dropped before the leap ends, and it
ends at a step that the walk so far decides. So the steps have the law of single ones.

The budget steers nothing until a block would pass it. So runs with different budgets are the same
up to there, and the leap pauses there for Python to say whether to land on it.
"""

import math
from typing import NamedTuple

import numpy as np

from fastpac_kernels.core.arrays import Ints, Unsigned, Words
from fastpac_kernels.core.binomial import MAX_TRIALS
from fastpac_kernels.core.jit import inlined, kernel
from fastpac_kernels.core.records import Record, Records
from fastpac_kernels.core.streams import word_at
from fastpac_kernels.learners.guides import draw_step
from fastpac_kernels.learners.stacks import COUNTS, LINK, TOTAL, Stacks, next_batch, pop
from fastpac_kernels.learners.trajectory import CurveRow, Status, extend_curve
from fastpac_kernels.learners.worlds import Outcomes

STARTING = 3
"""The phase of the move that begins an episode, which is no step."""
UNSEEN = -1

_WORK_PER_CELL = 3  # the unit of work is a single step
_MOST_WORK = 2**25  # for one block, which Ctrl-C cannot interrupt


class Node(Record):
    first_move: int
    visits: int
    most_visits: int  # a walker that comes here after so many ends the leap
    extra: int  # visits in the block under way
    walkers: int
    stride: int
    seen: int  # in this stretch of single steps


class Move(Record):
    row: int
    layer: int  # where its successors begin in `landings`
    bins: int  # where its outcomes begin in `hits`
    phase: int
    toll: float
    is_ahead: bool  # it had had its turn when the leap began
    key: int  # random
    priority: int
    turns: int
    extra: int
    sent: int  # in its last read, which took the batches after `read_before` up to `last_read`
    read_before: int
    last_read: int


class Walk(Record):
    node: int
    move: int  # the last one, and ...
    outcome: int  # ... its outcome
    has_ended: bool
    at_budget: bool  # paused there, or before a block that would reach it
    must_land: bool
    block_work: int
    block_moves: (
        int  # of a block that has been drawn but not yet counted; its steps, and its starts
    )
    block_steps: int
    toll_left: float  # the leap ends when this is below 0
    toll_swing: float  # the most by which it can ever rise again
    room_wanted: int
    work: int

    least_stretch: int
    stretch: int  # the single steps that are worth taking before a block is tried
    stepped: int
    most_seen: int
    walkers: int  # for the next block; 0 while it takes single steps
    too_many: int  # so many walkers are known to pass a limit
    moves_each: float  # the forecast for a round trip
    boldness: float  # the share of the way to a limit that a block aims at, when in doubt


class Leap(NamedTuple):
    walk: Records[Walk]
    nodes: Records[Node]
    """And one more, for its `first_move`."""
    moves: Records[Move]
    landings: Unsigned
    world: Outcomes
    hits: Ints
    first_seen: Ints
    """For each of `hits`: UNSEEN, or the step or block of this leap that first saw it, or 0.

    A plan's updates follow that order, and may end elsewhere within their tolerance in another.
    """
    status: Records[Status]
    phase_steps: Ints
    curve: Records[CurveRow]
    stream: Words


@inlined
def _priority(move: Move, cycle: int) -> int:
    """In each cycle of turns a node's moves go in a uniformly random order: this one."""
    if cycle == 0 and move.is_ahead:
        return -1
    return int(np.int64(word_at(np.uint64(move.key), cycle) >> np.uint64(1)))


@inlined
def _next_in_turn(moves: Records[Move], first: int, last: int) -> int:
    chosen, cycle = first, moves[first].turns
    if last > first + 1:
        priority = _priority(moves[first], cycle)
        for index in range(first + 1, last):
            turns = moves[index].turns
            rival = _priority(moves[index], turns)
            if (turns < cycle) | ((turns == cycle) & (rival < priority)):
                chosen, cycle, priority = index, turns, rival
    return chosen


@inlined
def _turns_after(moves: Records[Move], first: int, last: int, index: int, visits: int) -> int:
    """The turns that a move has had after so many visits. Ask for the moves in order."""
    if last == first + 1:
        return visits
    cycle, over = divmod(visits, last - first)
    if index == first:
        for other in range(first, last):
            moves[other].priority = _priority(moves[other], cycle)
    rank = 0
    for other in range(first, last):
        rank += moves[other].priority < moves[index].priority + (other < index)
    return cycle + (rank < over)


@inlined
def _count(leap: Leap, place: np.uint64, count: int) -> None:
    leap.hits[place] += count
    if leap.first_seen[place] == UNSEEN and count > 0:
        leap.first_seen[place] = leap.status[0].steps


@inlined
def _note_curve(leap: Leap) -> None:
    if leap.status[0].steps >= leap.status[0].next_row_at:
        extend_curve(leap.curve, leap.status, leap.phase_steps)


@inlined
def _take_single_steps(leap: Leap, cells: Ints, work_left: int) -> int:
    walk, status, world, nodes = leap.walk[0], leap.status[0], leap.world, leap.nodes
    while work_left > 0:
        here = np.uint64(walk.node)
        node = nodes[here]
        if status.steps >= status.budget:
            walk.has_ended, walk.at_budget = walk.must_land, True
            break
        if node.visits >= node.most_visits or walk.toll_left < 0:
            walk.has_ended = True
            break
        if walk.stepped >= walk.stretch and node.seen == walk.most_seen:
            walk.walkers, walk.moves_each = 4 * node.seen, walk.stepped / node.seen
            walk.stretch, walk.too_many = 2 * walk.stretch, MAX_TRIALS
            walk.stepped = walk.most_seen = 0
            for index in range(len(nodes)):
                nodes[index].seen = 0
            break
        walk.move = _next_in_turn(leap.moves, node.first_move, nodes[walk.node + 1].first_move)
        move = leap.moves[np.uint64(walk.move)]
        if cells[np.uint64(walk.move)] == 0:
            outcome, successor = draw_step(world, np.uint64(move.row), leap.stream)
        else:
            outcome = np.uint64(world.table.offsets[move.row] + pop(cells, walk.move, leap.stream))
            successor = np.uint64(world.successors[outcome])
        walk.node, walk.outcome = leap.landings[np.uint64(move.layer) + successor], int(outcome)
        _count(leap, np.uint64(move.bins) + outcome, 1)
        node.visits, node.seen, move.turns = node.visits + 1, node.seen + 1, move.turns + 1
        walk.stepped, walk.most_seen = walk.stepped + 1, max(walk.most_seen, node.seen)
        walk.toll_left -= move.toll
        work_left -= 1 + (nodes[here + np.uint64(1)].first_move - node.first_move) // 8
        if move.phase != STARTING:
            status.steps += 1
            status.total_reward += world.rewards[outcome]
            leap.phase_steps[np.uint64(move.phase)] += 1
            _note_curve(leap)
    return work_left


@inlined
def _deliver(leap: Leap, cells: Ints, move: Move, sign: int) -> tuple[int, int]:
    """Add or take back the walkers of a move's last read. Returns the work and the last node."""
    first, last = leap.world.table.offsets[move.row], leap.world.table.offsets[move.row + 1]
    batch, work, furthest = move.read_before, 0, 0
    while batch != move.last_read:
        batch, work = cells[batch + LINK], work + _WORK_PER_CELL * (COUNTS + last - first)
        for outcome in range(first, last):
            count = cells[batch + COUNTS + outcome - first]
            if count > 0:
                reached = leap.landings[move.layer + leap.world.successors[outcome]]
                leap.nodes[reached].walkers += sign * count
                furthest = max(furthest, int(np.int64(reached)))
    return work, furthest


@inlined
def _move_on(leap: Leap, stacks: Stacks, here: int, walkers: int) -> tuple[int, int]:
    """Move the walkers that were taken off a node. Returns the work and the last node reached.

    Where most steps stay put, each walker takes `stride` of them at once. That is in order as long
    as one of them is still there to take the last. If none is, the steps are unread.
    """
    node, moves, cells = leap.nodes[here], leap.moves, stacks.cells
    first, last, is_home = (
        node.first_move,
        leap.nodes[here + 1].first_move,
        here == leap.walk[0].node,
    )
    reads = walkers if is_home else walkers * min(node.stride, MAX_TRIALS // walkers)
    work, furthest = (last - first) ** 2 // 8, 0
    for index in range(first, last):
        move = moves[index]
        turns = _turns_after(moves, first, last, index, node.visits + node.extra + reads)
        left = move.sent = turns - move.turns - move.extra
        batch = move.read_before = move.last_read if move.extra > 0 else index
        while left > 0:
            batch = next_batch(stacks, batch, leap.world.table, move.row, left, leap.stream)
            left -= cells[batch + TOTAL]
        move.last_read, move.extra = batch, move.extra + move.sent
        spent, reached = _deliver(leap, cells, move, 1)
        work, furthest = work + spent, max(furthest, reached)
    gone = reads - node.walkers
    if reads > walkers and gone >= walkers:
        for index in range(first, last):
            move = moves[index]
            _deliver(leap, cells, move, -1)
            move.last_read, move.extra = move.read_before, move.extra - move.sent
        node.walkers, node.stride = walkers, node.stride // 2
        return 2 * work, here
    node.extra += reads
    if not is_home:
        node.walkers = walkers - gone
        node.stride *= 2 if 5 * gone <= 2 * walkers and node.stride < 2**52 else 1
    return work, furthest


@inlined
def _make_round_trips(leap: Leap, stacks: Stacks, patience: int) -> tuple[int, int]:
    """The moves, if all the walkers came back short of every limit, or else 0; and the work.

    A single step must still be allowed after a block, since the leap has to know its last one.
    """
    walk, nodes = leap.walk[0], leap.nodes
    home, walkers, work, visits = walk.node, walk.walkers, len(nodes), 0
    here, furthest, furthest_before = home, 0, 0  # that any reached in this sweep, and in the last
    fewest, crowd = 1, 0
    while True:
        node, before = nodes[here], nodes[here].extra
        if node.visits + before + walkers >= node.most_visits:
            return 0, work
        spent, reached = _move_on(leap, stacks, here, walkers)
        work, furthest, visits = work + spent, max(furthest, reached), visits + node.extra - before
        if node.visits + node.extra >= node.most_visits or work > patience or visits > MAX_TRIALS:
            return 0, work
        if nodes[home].walkers == walk.walkers:
            break
        # Nodes are in the order of an attempt's steps, so a sweep gathers all who take one. Moving
        # a few costs as much as moving many, so those far short of the largest crowd wait for more.
        walkers = 0
        while walkers < fewest:
            here += 1
            if here > max(furthest, furthest_before):
                work, here, furthest, furthest_before = work + here // 8, 0, 0, furthest
                fewest, crowd = 1 + crowd // 16, 0
            walkers = nodes[here].walkers if here != home else 0
            crowd, furthest = max(crowd, walkers), max(furthest, here * (walkers > 0))
        nodes[here].walkers = 0
    steps, toll = 0, 0.0
    for index in range(len(leap.moves)):
        move = leap.moves[index]
        steps, toll = steps + move.extra * (move.phase != STARTING), toll + move.extra * move.toll
    walk.block_steps = steps
    return visits * (toll + walk.toll_swing <= walk.toll_left), work


@inlined
def _count_block(leap: Leap, cells: Ints) -> float:
    """Take what the walkers read off the stacks. Returns how many such blocks there is room for."""
    walk, status, world = leap.walk[0], leap.status[0], leap.world
    steps, toll = walk.block_steps, 0.0
    for index in range(len(leap.moves)):
        move, batch = leap.moves[index], index
        if move.extra == 0:
            continue
        first, last = world.table.offsets[move.row], world.table.offsets[move.row + 1]
        reward = 0.0
        while batch != move.last_read:
            batch = cells[batch + LINK]
            for outcome in range(first, last):
                count = cells[batch + COUNTS + outcome - first]
                _count(leap, np.uint64(move.bins + outcome), count)
                reward += count * world.rewards[outcome]
        cells[index] = cells[batch + LINK]
        move.turns, toll = move.turns + move.extra, toll + move.extra * move.toll
        if move.phase != STARTING:
            status.total_reward += reward
            leap.phase_steps[move.phase] += move.extra
    status.steps += steps
    walk.toll_left -= toll
    walk.moves_each = walk.block_moves / walk.walkers
    while status.curve_stride < status.steps // len(leap.curve):
        status.curve_stride *= 2
    _note_curve(leap)
    # Rows of the curve lie between blocks, so a block is a small part of the run, unless dear.
    room = status.steps * max(1 / 8, walk.block_work / 2**20) / steps if steps else math.inf
    room = min(room, MAX_TRIALS / 2 / walk.block_moves)
    if toll > 0.0:
        room = min(room, walk.toll_left / toll)
    for index in range(len(leap.nodes)):
        node = leap.nodes[index]
        if node.extra > 0:
            node.visits += node.extra
            room = min(room, (node.most_visits - node.visits) / node.extra)
    return room


@inlined
def _close_block(leap: Leap, stacks: Stacks, fits: bool) -> None:
    walk = leap.walk[0]
    if fits:
        # The longer this block was, next to the time that its walkers took, the surer its forecast.
        doubt = min(1.0, 30.0 * math.sqrt(walk.block_work / walk.block_moves))
        aim = 1.0 + doubt * (walk.boldness - 1.0)
        growth = min(256.0, aim * _count_block(leap, stacks.cells))
        walk.too_many -= walk.walkers if walk.too_many < MAX_TRIALS else 0
        walk.walkers = int(min(growth * walk.walkers, walk.too_many / 2))
        walk.stretch = max(walk.least_stretch, walk.block_work)
    else:
        walk.walkers, walk.too_many = walk.walkers // 2, walk.walkers
    if walk.walkers * walk.moves_each < 2 * walk.stretch:
        walk.walkers = 0
    for index in range(len(leap.nodes)):
        leap.nodes[index].extra = leap.nodes[index].walkers = 0
    is_empty = True
    for index in range(len(leap.moves)):
        leap.moves[index].extra = 0
        is_empty &= stacks.cells[index] == 0
    if is_empty:
        stacks.used[0] = len(leap.moves)
    walk.block_moves = walk.block_steps = 0


@kernel
def go_on(leap: Leap, stacks: Stacks, work_left: int) -> int:
    """Until the leap ends or pauses, the work is spent, or the stacks need `room_wanted` cells."""
    walk, status = leap.walk[0], leap.status[0]
    walk.at_budget, walk.work = False, walk.work + work_left
    while work_left > 0 and not (walk.has_ended or walk.at_budget):
        if walk.walkers == 0:
            work_left = _take_single_steps(leap, stacks.cells, work_left)
            continue
        if walk.block_moves == 0:
            # A block is given up once it has cost half of what stepping it would.
            patience = int(min(walk.walkers * walk.moves_each / 2, _MOST_WORK))
            walk.room_wanted = patience // _WORK_PER_CELL + 3 * len(leap.hits) + 2 * len(leap.moves)
            if stacks.used[0] + walk.room_wanted > len(stacks.cells):
                break
            walk.block_moves, walk.block_work = _make_round_trips(leap, stacks, patience)
            work_left -= walk.block_work
        is_within = walk.block_moves == 0 or status.steps + walk.block_steps < status.budget
        walk.at_budget = not (is_within or walk.must_land)
        if not walk.at_budget:
            _close_block(leap, stacks, is_within and walk.block_moves > 0)
    walk.work -= work_left
    return work_left
