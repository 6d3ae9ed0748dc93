"""An online learner's trajectory through a simulator, from its start."""

import collections
from dataclasses import replace
from typing import Any

import numpy as np

from fastpac.core import seeds, workers
from fastpac.core.progress import Progress
from fastpac.learners.atlas import Atlas
from fastpac.learners.moving import move
from fastpac.learners.simulator import Calling, Sampling
from fastpac.learners.trajectory import OnlineRun
from fastpac.mdps.dynamics import offsets_of, owners_of

_STEPS_PER_REPORT = 64


def walk(run: OnlineRun, sampling: Sampling, bar: Progress) -> None:
    rng = seeds.generator(run.seed, run.number, seeds.SIMULATOR)
    calling, start = Calling(sampling, rng, run.layout), run.task.start
    assert start is not None
    seating = None if calling.atlas is None else _Seating(run, calling.atlas)
    place, stop = start, workers.stop_signal()
    while not run.done:
        for _ in range(_STEPS_PER_REPORT):
            if stop is not None and stop.is_set():
                break
            if run.decide(place if seating is None else seating.seats[place]) < 0:
                place = start
                if run.done:
                    break
                continue
            pair = int(run.status.pair)
            successor, reward = calling.once(pair if seating is None else seating.pair(place, pair))
            seat = successor if seating is None or successor is None else seating.seat(successor)
            ended = run.take_in(reward, seat, seat is None, False) == run.layout.n_states
            place = start if ended or successor is None else successor
        workers.checkpoint()
        bar.reach(int(run.status.steps))
    if seating is not None:
        seating.rearrange(with_spares=False)


class _Seating:
    """A learner's arrays have spare states, which nothing reaches until a new state takes one.

    When no spare has the right number of actions, the learner moves to arrays of twice the size.
    """

    def __init__(self, run: OnlineRun, atlas: Atlas) -> None:
        self._run, self._atlas, self.seats = run, atlas, [0]
        self._spares: dict[int, list[int]] = {}

    def pair(self, place: int, seated_pair: int) -> int:
        """As the atlas numbers it."""
        return (
            self._atlas.offsets[place]
            + seated_pair
            - int(self._run.layout.pairs[self.seats[place]])
        )

    def seat(self, place: int) -> int:
        if place == len(self.seats):
            offsets = self._atlas.offsets
            if spares := self._spares.get(offsets[place + 1] - offsets[place]):
                self.seats.append(spares.pop())
            else:
                self.rearrange(with_spares=True)
        return self.seats[place]

    def rearrange(self, *, with_spares: bool) -> None:
        layout: Any = self._atlas.layout()
        found = layout.n_states
        self._spares = collections.defaultdict(list)
        if with_spares:
            for place, size in enumerate(layout.sizes.tolist()):
                self._spares[size].append(found + place)
            pairs = offsets_of(np.tile(layout.sizes, 2))
            actions = np.arange(pairs[-1]) - pairs[owners_of(pairs)]
            layout = replace(layout, pairs=pairs, pair_actions=actions, labels=None)
        move(self._run, layout, np.array(self.seats))
        self.seats = list(range(found))
