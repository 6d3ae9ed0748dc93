"""The samples of one run, from an MDP or a simulator, and the tally that they leave."""

import functools
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core.errors import TypingError
from numba.extending import is_jitted
from numpy.typing import NDArray

from fastpac.core import checks, seeds, workers
from fastpac.core.errors import FastpacError, InputError, InputTypeError
from fastpac.learners.certificate import Observed
from fastpac.learners.layout import Layout
from fastpac.learners.simulator import Simulator, bad_shape, checked_sample, sampling_of
from fastpac.mdps.gym import conversion_hint
from fastpac.mdps.mdp import MDP, dynamics_of, transitions_of
from fastpac_kernels.bandits.arms import Draw
from fastpac_kernels.bandits.driver import block_filler
from fastpac_kernels.bandits.run import Run
from fastpac_kernels.core.arrays import private_zeros
from fastpac_kernels.core.categorical import build_categories
from fastpac_kernels.core.records import new_records
from fastpac_kernels.learners import tally as tallies
from fastpac_kernels.learners import worlds
from fastpac_kernels.learners.batches import batch_sampler

_CALLS_AT_ONCE = 1024


class KnownMDP:
    """An MDP as tables to draw from."""

    def __init__(self, mdp: MDP) -> None:
        self.mdp, stored = mdp, transitions_of(mdp)
        successors = self.next_states = stored.successors
        if stored.ends is not None:
            successors = np.where(stored.ends, np.uint32(mdp.n_states), successors)
        table = build_categories(stored.rows.astype(np.int64), stored.chances)
        self.outcomes = worlds.Outcomes(table, successors, stored.outcome_rewards())

    @classmethod
    def of(cls, mdp: MDP) -> "KnownMDP":
        return _IN_USE.get(id(mdp)) or _IN_USE.setdefault(id(mdp), cls(mdp))

    @functools.cached_property
    def starts(self) -> worlds.Outcomes:
        mdp, states = self.mdp, np.flatnonzero(self.mdp.start)
        table = build_categories(np.array([0, len(states)], np.int64), mdp.start[states])
        successors = np.where(dynamics_of(mdp).acting[states], states, mdp.n_states)
        return worlds.Outcomes(table, successors.astype(np.uint32), np.empty(0))


_IN_USE = weakref.WeakValueDictionary[int, KnownMDP]()
"""So that all the cells of a sweep share one set of tables."""


@functools.lru_cache(maxsize=64)
def _compiled_draw(sample: Any, takes_rng: bool) -> Draw:
    draw = worlds.draw_by_calling(sample, takes_rng)
    try:
        batch_sampler(draw)
    except (TypingError, TypeError) as error:
        raise InputTypeError(
            "Numba could not compile sample(state, action, rng) as a function that returns "
            "(next_state, reward) or (next_state, reward, terminated)"
        ) from error
    return draw


class World:
    """A problem that can be sampled at any state and action. Runs share it."""

    def __init__(self, problem: MDP | Simulator, reward_bounds: Any = None) -> None:
        self.draw: Draw | None
        """The kernel that samples it; None where samples are Python calls."""
        self.simulator = sampling_of(problem) if isinstance(problem, Simulator) else None
        if isinstance(problem, MDP):
            self.layout, self.draw = Layout.of(problem, reward_bounds), worlds.draw_known
            self.known = KnownMDP.of(problem)
        elif self.simulator is not None:
            if reward_bounds is not None:
                raise InputError("a Simulator has its own reward_bounds")
            sample, takes_rng, self.layout = self.simulator
            self.draw = _compiled_draw(sample, takes_rng) if is_jitted(sample) else None
        else:
            hint = conversion_hint(problem)
            raise InputTypeError(
                f"this learner samples an fp.MDP or fp.Simulator, not {checks.brief(problem)}{hint}"
            )


class Oracle:
    """Pulls are backups of `values`, scaled to [0, 1]; arm 0 is the pair that `focus` names."""

    def __init__(self, world: World, gamma: float, seed: int, run: int) -> None:
        self._world, layout = world, world.layout
        value_low, value_high = layout.value_range(gamma)
        low, high = layout.reward_bounds
        self.focus = new_records(
            worlds.Focus,
            gamma=gamma,
            value_low=value_low,
            value_scale=1 / (value_high - value_low),
            reward_low=low,
            reward_high=high,
            reward_width=layout.reward_width,
        )
        self.values = layout.filled(value_low)
        self.tally = tallies.new_tally(layout.n_pairs, layout.n_states)
        self._stream = seeds.stream(seed, run)
        self._pacer = workers.Pacer(2**14 if world.simulator is None else 1)
        self._hits = private_zeros(
            0 if world.simulator else len(world.known.outcomes.rewards), np.float64
        )
        self._calls = None
        if world.simulator is not None:
            rng = seeds.generator(seed, run, seeds.SIMULATOR)
            self._calls = worlds.Calls(
                rng, layout.pair_states, layout.pair_actions, new_records(worlds.Call)
            )

    def seen(self) -> Observed:
        if self._calls is None:
            scale = self.focus[0].reward_low, self.focus[0].reward_width
            self.tally = worlds.bank(self.tally, self._world.known.outcomes, self._hits, *scale)
        return Observed.of(self.tally)

    def call(self, kernel: Callable[..., int], *arguments: object) -> None:
        """One short call of a kernel whose last arguments are a source, a stream and its work."""
        source: object
        if self._calls is None:
            source = worlds.KnownBackups(
                self._world.known.outcomes, self._hits, self.focus, self.values
            )
        else:
            source = worlds.CalledBackups(self._calls, self.tally, self.focus, self.values)
        try:
            self._pacer.call(kernel, *arguments, source, self._stream)
        except Exception as error:
            if self._calls is not None and self._calls.last_call[0].stage == worlds.IN_CALL:
                raise self._failure(int(self._calls.last_call[0].pair), error) from error
            raise
        if self._calls is not None and self._calls.last_call[0].stage == worlds.BAD_RETURN:
            call, layout = self._calls.last_call[0], self._world.layout
            checked_sample((float(call.successor), float(call.reward)), layout, int(call.pair))
            raise bad_shape("more than three values", layout, int(call.pair))
        self.tally = tallies.with_room(self.tally)

    def fill(self, race: Run) -> None:
        """Answer the open block of a race."""
        status, draw = race.status[0], self._world.draw
        while status.position < status.n_asked:
            if draw is not None:
                self.call(block_filler(draw), race)
                continue
            pair = int(self.focus[0].first_pair + race.arms[status.position])
            race.sums[status.position] = self._call_python(pair, int(status.count))
            status.position += 1

    def sample(self, counts: NDArray[np.int64], report: Callable[[int], None]) -> None:
        """Add so many samples of each pair to the tally, and report them as they come."""
        if self._world.draw is None:
            for pair in np.flatnonzero(counts).tolist():
                self._call_python(pair, int(counts[pair]))
                report(int(counts[pair]))
            return
        owed, cursor = counts.copy(), np.zeros(1, np.int64)
        while cursor[0] < len(owed):
            before = owed.sum(dtype=float)
            self.call(batch_sampler(self._world.draw), owed, cursor)
            report(int(before - owed.sum(dtype=float)))

    def _call_python(self, pair: int, count: int) -> float:
        simulator, layout = self._world.simulator, self._world.layout
        assert simulator is not None
        assert self._calls is not None
        given: tuple[Any, ...] = int(layout.pair_states[pair]), int(layout.pair_actions[pair])
        given += (self._calls.rng,) * simulator.takes_rng
        total, stop = 0.0, workers.stop_signal()
        for done in range(0, count, _CALLS_AT_ONCE):
            samples = []
            for _ in range(min(_CALLS_AT_ONCE, count - done)):
                if stop is not None and stop.is_set():
                    workers.checkpoint()
                try:
                    outcome = simulator.sample(*given)
                except Exception as error:
                    raise self._failure(pair, error) from error
                samples.append(checked_sample(outcome, layout, pair))
            successors, rewards = zip(*samples, strict=True)
            tallies.has_room(self.tally, len(samples))
            self.tally = tallies.with_room(self.tally)
            arrays = np.array(successors, np.int64), np.array(rewards, float)
            total += worlds.absorb(self.tally, self.focus, self.values, pair, *arrays)
        return total

    def _failure(self, pair: int, error: Exception) -> FastpacError:
        return FastpacError(f"{self._world.layout.name(pair)}: the simulator raised {error!r}")
