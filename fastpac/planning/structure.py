"""What the graph of a model says, whatever its probabilities."""

import itertools
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fastpac.core import workers
from fastpac.core.arrays import Flags, Unsigned
from fastpac.mdps.dynamics import owners_of
from fastpac_kernels.planning import components, graph, peeling
from fastpac_kernels.planning.model import Model

_USUAL_PASSES = 4


class Structure:
    """Masks are of states or of pairs. A `choice` is changed in place."""

    def __init__(self, model: Model) -> None:
        self.model, self.n_states, self.n_pairs = model, len(model.pairs) - 1, len(model.rows) - 1

    @cached_property
    def owners(self) -> Unsigned:
        return owners_of(self.model.pairs)

    @cached_property
    def _reverse(self) -> graph.Reverse:
        return graph.reverse_graph(self.model, by_pair=True)

    @cached_property
    def moving(self) -> Flags:
        """The pairs that can enter another state than their own."""
        moving = np.empty(self.n_pairs, bool)
        graph.mark_moving_pairs(self.model, moving)
        return moving

    def pairs_of(self, states: Flags) -> Flags:
        graph.mark_pairs_of(self.owners, states, owned := np.empty(self.n_pairs, bool))
        return owned

    def pairs_into(self, states: Flags) -> Flags:
        entering = np.empty(self.n_pairs, bool)
        graph.mark_pairs_into(self.model, states, entering)
        return entering

    def attract(self, allowed: Flags, states: Flags, choice: Unsigned | None = None) -> Flags:
        """The states that may get to these by allowed pairs. `choice` becomes a way to."""
        workers.checkpoint()
        reached, (spare, queue) = states.copy(), np.empty((2, self.n_states), np.uint32)
        chosen = spare if choice is None else choice
        graph.attract(self._reverse, self.owners, allowed, reached, chosen, queue)
        return reached

    def trim(self, kept: Flags, havens: Flags | None = None) -> Flags:
        """Drop the pairs that can enter a state with none left, unless it is among the `havens`.

        Returns the states that have some left, and the havens.
        """
        workers.checkpoint()
        counts, queue = np.zeros((2, self.n_states), np.uint32)
        if havens is not None:
            counts[havens] = 1
        graph.trim(self._reverse, self.owners, kept, counts, queue)
        return counts > 0

    def _peel(self, kept: Flags, before: Flags, havens: Flags, passes: int) -> None:
        """Drop the pairs into small closed sets, near the pairs that the last pass dropped."""
        if passes < _USUAL_PASSES:
            return
        is_waiting, is_found = np.zeros((2, self.n_states), bool)
        is_waiting[self.owners[before & ~kept]] = True
        waiting = np.flatnonzero(is_waiting).astype(np.uint32)
        count, found = np.array([len(waiting)]), np.empty(4 * passes, np.uint32)
        waiting = np.append(waiting, np.empty(self.n_states - len(waiting), np.uint32))
        state = peeling.Peeling(count, waiting, is_waiting, found, is_found, havens)
        pacer = workers.Pacer(10**5)
        while count[0]:
            pacer.call(peeling.peel, self.model, self._reverse, self.owners, kept, state)

    def able_to_avoid(self, goal: Flags, ended: Flags, choice: Unsigned) -> Flags:
        """The states from which a policy can surely stay out of the goal, and `choice` does.

        The `ended` states are known to.
        """
        away = ~self.pairs_of(goal | ended)
        able = self.trim(away, ended)
        choice[self.owners[away]] = np.flatnonzero(away)
        return able

    def sure_to_arrive(self, allowed: Flags, goal: Flags, choice: Unsigned | None = None) -> Flags:
        """The states from which a policy reaches the goal with probability 1, and `choice` does."""
        safe, passes = allowed & self.moving, 0
        while True:
            before, passes = safe.copy(), passes + 1
            kept = self.trim(safe, goal)
            self._peel(safe, before, goal, passes)
            hopeful = self.attract(safe, goal, choice)
            if (hopeful == kept).all():
                return hopeful
            safe &= self.pairs_of(hopeful)

    def components(self, allowed: Flags) -> tuple[Unsigned, Unsigned]:
        """The states with an allowed pair, in the order of solving; and where components start."""
        workers.checkpoint()
        search, targets = components.new_search(self.n_states), np.empty_like(self.model.targets)
        components.prepare_search(self.model, allowed, search, targets)
        starts = search.starts[: components.sort_components(search, targets, 0, self.n_states) + 1]
        return search.order[: starts[-1]].copy(), starts.copy()

    def end_components(
        self, idle: Flags, order: Unsigned, starts: Unsigned
    ) -> NDArray[np.int32] | None:
        """The sets of two or more states in which `idle` pairs can keep one for ever.

        Returns a number for each state, shared within such a set, or None if there is no set. Only
        the pairs that stay in their set are left in `idle`. It starts from these components.
        """
        idle &= self.moving
        labels = np.empty(self.n_states, np.int32)
        for passes in itertools.count():
            labels[:], before = ~np.arange(self.n_states, dtype=np.int32), idle.copy()
            labels[order] = owners_of(starts)
            if not components.keep_within(self.model, labels, idle) and passes:
                break
            if not (idle.any() and self.trim(idle).any()):
                return None
            self._peel(idle, before, np.zeros(self.n_states, bool), passes)
            order, starts = self.components(idle)
        return labels
