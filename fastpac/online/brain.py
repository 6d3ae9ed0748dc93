"""An online algorithm's side of a run: its kernel, its state, and its part between kernel calls."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastpac.learning.certificate import Certificate, Observed, Prover
from fastpac.learning.layout import Layout
from fastpac.learning.setting import Setting
from fastpac.mdps.dynamics import owners_of
from fastpac.mdps.mdp import MDP
from fastpac.mdps.transitions import Transitions
from fastpac_kernels.core.arrays import private_zeros
from fastpac_kernels.core.streams import new_stream
from fastpac_kernels.learning.certificate import Evidence
from fastpac_kernels.learning.tally import NONE, SUCCESSOR_MASK, new_tally
from fastpac_kernels.online import agent as agents
from fastpac_kernels.online.driver import Decide

CURVE_ROWS = 1024
NO_LIMIT = 2**62


def new_plan(
    layout: Layout,
    unmodelled: float,
    *,
    paid: bool,
    absolute: float = 0,
    relative: float = 0,
    steps: int = 1,
) -> agents.Plan:
    """A plan for a model in which no pair is modelled yet."""
    status = private_zeros(1, agents.PLAN)
    status[0] = 0, 0, paid, unmodelled, relative, absolute
    queue, queued = np.zeros(layout.n_states, np.int32), np.zeros(layout.n_states, bool)
    choice = np.tile(layout.pairs[:-1], steps)
    return agents.Plan(status, layout.filled(unmodelled), layout.filled(0), choice, queue, queued)


class Brain(ABC):
    """Subclasses set `decide`, and their constants and plans on `agent`."""

    decide: Decide

    def __init__(
        self,
        setting: Setting,
        budget: int | None,
        explore: agents.Plan,
        exploit: agents.Plan | None = None,
        **constants: float,
    ) -> None:
        self.layout = layout = setting.layout
        status = private_zeros(1, agents.STATUS)
        common = {
            "budget": min(budget or NO_LIMIT, NO_LIMIT),
            "touched": NONE,
            "starting": 1,
            "episodic": bool(setting.episodic),
            "can_reset": setting.can_reset,
            "stride": 1,
            "next_mark": 1,
            "reward_low": layout.reward_bounds[0],
            "reward_width": layout.reward_width,
            "root_target": np.inf,
        }
        for name, value in (common | constants).items():
            status[name] = value
        self.agent = agents.AgentState(
            status=status,
            stream=new_stream(),
            pairs=layout.pairs,
            pair_states=layout.pair_states,
            pair_actions=layout.pair_actions,
            model=new_tally(layout.n_pairs + 1, layout.n_states),
            others=new_tally(layout.n_pairs + 1, layout.n_states),
            modelled=np.zeros(layout.n_pairs, bool),
            payoffs=np.zeros(layout.n_pairs),
            quotas=np.zeros(layout.n_pairs),
            groups=np.zeros((layout.n_pairs + 2) * int(status["n_groups"][0])),
            known_at=np.full(layout.n_states, NONE, np.int64),
            targets=np.empty(0),
            explore=explore,
            exploit=exploit or new_plan(layout, 0, paid=False),
            phase_steps=private_zeros(3, np.int64),
            curve=np.zeros(CURVE_ROWS * agents.CURVE_COLUMNS),
        )

    @property
    def status(self) -> Any:
        return self.agent.status[0]

    @property
    def seen(self) -> Observed:
        return Observed.of(self.agent.model, self.agent.others)

    @property
    def start(self) -> int | None:
        """Where the one trajectory began; None in episodes, or before it has."""
        entry = self.agent.model.first_from[-1]
        return (
            None
            if self.status["episodic"] or entry == NONE
            else int(self.agent.model.keys[entry] & SUCCESSOR_MASK)
        )

    def next_round(self) -> bool:
        """Answer the kernel's request for a new round. False if the run is complete instead."""
        raise NotImplementedError

    @abstractmethod
    def conclude(self, ending: str, with_certificate: bool) -> dict[str, Any]:
        """The result's policy, values, certificate, stop_reason and other fields of its own.

        `ending` is "halted", "running", "budget", "time_limit" or "dead_end".
        """

    def gap_at_start(self, prover: Prover, evidence: Evidence) -> float:
        if (start := self.start) is not None:
            return float(prover.gaps[start])
        return prover.mean_gap(evidence, self.layout.n_pairs)

    def certify(self, gamma: float, delta: float, choice: NDArray[np.uint32]) -> Certificate:
        prover = Prover(self.layout, gamma, delta, choice)
        return prover.certificate(self.gap_at_start(prover, prover.update(self.seen)))

    def learned_model(self, *, induced: bool = False) -> MDP:
        """The observed frequencies as an MDP; an untried pair loops at the least reward.

        With `induced`, it is the model that plans use: only known pairs count, as they were frozen.
        """
        layout, agent = self.layout, self.agent
        seen = Observed.of(agent.model) if induced else self.seen
        low, high = layout.reward_bounds
        trusted = agent.modelled if induced else seen.visits[:-1] > 0
        payoffs = agent.payoffs if induced else low + (high - low) * seen.unit_rewards[:-1]
        owners = owners_of(seen.rows)
        kept, looping = np.append(trusted, False)[owners], np.flatnonzero(~trusted)
        pairs = np.concatenate([owners[kept], looping])
        origins = layout.pair_states[pairs]
        successors = np.concatenate([seen.successors[kept], layout.pair_states[looping]])
        ends = successors == layout.n_states
        transitions = Transitions.from_list(
            range(layout.n_states),
            range(layout.n_actions),
            origins,
            layout.pair_actions[pairs],
            np.where(ends, origins, successors),
            np.concatenate([seen.shares[kept], np.ones(len(looping))]),
            np.where(trusted, payoffs, layout.reward_range[0])[pairs],
            ends,
        )
        return MDP._of(transitions.canonical(layout.sizes == 0), self._start_shares(seen))

    def _start_shares(self, seen: Observed) -> NDArray[np.float64] | None:
        starts = slice(seen.rows[-2], None)
        shares = np.bincount(seen.successors[starts], seen.shares[starts], self.layout.n_states)[
            : self.layout.n_states
        ]
        return shares / shares.sum() if shares.any() else None


def verdict(ending: str, certificate: Certificate, epsilon: float) -> str:
    """The stop reason of a run that only its certificate can vouch for."""
    assert certificate.at_start is not None
    return (
        "proved" if certificate.at_start <= epsilon else "loose" if ending == "halted" else ending
    )
