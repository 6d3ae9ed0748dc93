"""A learner's run on a factored problem: along a trajectory, or in rounds of chosen samples."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from fastpac.core import workers
from fastpac.core.arrays import Flags, Floats, Ints
from fastpac.core.progress import Progress
from fastpac.learners.certificates.allocation import AccuracyTarget
from fastpac.learners.certificates.factored import FactoredProof, FactoredProver
from fastpac.learners.certificates.proof import FINE
from fastpac.learners.learner import Findings, Learner, epsilon_of
from fastpac.learners.problems.factored import FactoredProblem
from fastpac.learners.problems.problem import Problem, Starts
from fastpac.learners.results import OnlineResult
from fastpac.learners.running.arrays import new_estimates, new_plan
from fastpac.learners.running.observations import verdict
from fastpac.learners.running.rounds import Rounds
from fastpac.learners.running.trajectory import NO_LIMIT, OnlineRun
from fastpac.mdps.factored import FactoredMDP, factored_of
from fastpac.planning.factored import Band
from fastpac.planning.factored_sums import exactly
from fastpac_kernels.core.records import new_records
from fastpac_kernels.learners import e3, factored, online
from fastpac_kernels.learners.known_states import Attempt, Knowledge, Rule
from fastpac_kernels.learners.plans import Plan
from fastpac_kernels.learners.tally import NONE, Tally, new_tally, note_steps

_CHECK, _LAST_CHECK, _LEAST_CHECK = 0.2, 0.1, 2000
"""The samples that check a simulator's structure: as a share of each round's; and at the end, as a
share of them all, and at least."""


def prove_best(
    prover: FactoredProver, aim: AccuracyTarget, delta: float, precision: float, reached: float
) -> FactoredProof:
    """Of the observed model's best policy. `reached` is the last round's bound."""
    tolerance = precision * (aim.epsilon if precision == FINE else max(aim.epsilon, reached))
    policy, values = prover.guess(tolerance)
    return prover.prove(delta, tolerance, policy, values, needs_loss=not aim.pins_values)


class FactoredRounds(Rounds):
    def __init__(
        self,
        learner: Learner,
        problem: FactoredProblem,
        aim: AccuracyTarget,
        starts: Starts | None,
        seed: int,
        number: int,
    ) -> None:
        super().__init__(aim, starts)
        counts, self._delta = problem.new_counts(), learner.delta
        self._prover = FactoredProver(problem.space, counts, learner.gamma, seed, number)
        self._sample_pairs, self._is_confirmed = problem.sampler(counts, seed, number), False

    def _prove(self, precision: float) -> FactoredProof:
        self._proof = prove_best(self._prover, self.aim, self._delta, precision, self.reached)
        return self._proof

    def _has_doubts(self, weights: Floats) -> bool:
        """A simulator's structure gets one more check, where the policy is about to be trusted."""
        return self._prover.counts.is_checked and not self._is_confirmed

    def _wanted(self, weights: Floats) -> Floats:
        prover, growth = self._prover, self.aim.growth_of_rows(self.reached)
        lacks = prover.wanted(self._proof, weights if weights.any() else weights + 1, growth)
        if self.reached <= self.aim.epsilon:
            self._owed = prover.probes(max(_LEAST_CHECK, _LAST_CHECK * self.samples))
            self._is_confirmed = True
        else:
            self._owed = prover.cover(lacks)
            if prover.counts.is_checked:
                self._owed = np.vstack([self._owed, prover.probes(_CHECK * self._owed[:, 2].sum())])
        return self._owed[:, 2]

    def _sample(self, counts: Ints, report: Callable[[int], None]) -> None:
        self._sample_pairs(np.column_stack([self._owed[:, :2].astype(np.int64), counts]), report)


class FactoredRun(OnlineRun):
    """A subclass's `set_up` ends in `follow`. Its rounds make the plans that the kernel follows."""

    kernels = factored
    problem: FactoredProblem
    params: e3.Params
    state: factored.State

    @classmethod
    def compile(cls, learner: Learner, problem: Problem) -> bool:
        assert isinstance(problem, FactoredProblem)
        if not (is_compiled := problem.compile(for_steps=True)):
            online.stepper(factored)
        return is_compiled

    def _new_tally(self) -> Tally:
        return new_tally(self.space.n_pairs + 1, self.space.n_states, n_entries=1)

    def follow(self, params: e3.Params, knowledge: Knowledge, plans: dict[str, Plan]) -> None:
        """Each row's quota is the rule's `m_known`. Rounds renew the `plans` of this knowledge."""
        counts, self._plans = self.problem.new_counts(), plans
        self.prover = FactoredProver(self.space, counts, self.learner.gamma, self.seed, self.number)
        counts.tally.quotas[:] = params.rule.m_known
        outcome, latest_end = np.zeros(len(counts.factors.sizes)), np.array([NO_LIMIT])
        progress, self.params = new_records(e3.Progress), params
        self.state = factored.State(
            knowledge, progress, counts.graph, counts.tally, outcome, latest_end
        )
        # The one start is known from the outset.
        model, root = self.trajectory.model, np.array([self.space.n_pairs])
        note_steps(model, root, np.array([self.problem.start]), np.zeros(1), 0.0, 1.0)
        model.visits[-1] = model.counts[0] = params.rule.m_known

    def follow_one_plan(self, plan: Plan, m_known: float, threshold: float) -> None:
        """To exploit if the plan is paid; otherwise to explore, while it is worth `threshold`."""
        never = np.inf if plan.paid else 0.0  # as the exponent of the chance of exploring
        steps = int(1 / (1 - plan.gamma)) + 1
        rule = Rule(float(m_known), 0, steps, float(threshold), never, np.empty(0))
        unused = new_plan(self.space, plan.gamma, 0, paid=False)
        plans = (unused, plan) if plan.paid else (plan, unused)
        knowledge = Knowledge(new_records(Attempt), new_estimates(self.space), np.empty(0), *plans)
        self.follow(e3.Params(rule, np.inf, NO_LIMIT), knowledge, {"plan": plan})

    def plan(self, name: str, plan: Plan, known: Flags, tolerance: float) -> Band:
        """On the samples that were kept."""
        counts = self.prover.counts
        rewards = None if plan.paid else np.zeros(self.space.n_states)
        chances = exactly(counts.shares(counts.tally.kept))
        return self.prover.settle(
            name, chances, tolerance, rewards=rewards, known=known, otherwise=plan.unmodelled
        )

    def next_round(self) -> bool:
        """Exploring is valued from above, so that halting is safe; and exploiting from below."""
        known = self.prover.counts.known_states()
        for name, plan in self._plans.items():
            band = self.plan(name, plan, known, plan.absolute / (1 - plan.gamma))
            plan.values[:-1] = band.lower if plan.paid else band.upper
            if not plan.paid and known.all():
                plan.values[:] = 0
            elif not plan.paid and band.width > self.params.rule.threshold:
                self.ending = "precision"  # rounding alone would keep it exploring for ever
                return False
            plan.choice[:] = self.space.pairs[:-1] + self.prover.policy_of(band)
        self._note_known(known)
        self.state.progress[0].root_planned = False
        self.state.knowledge.attempt[0].steps_left = 0
        return True

    def _note_known(self, known: Flags) -> None:
        known_at = self.trajectory.known_at
        known_at[known & (known_at == NONE)] = self.status.steps

    def run_to_the_end(self, bar: Progress) -> None:
        problem, pacer = self.problem, workers.Pacer(1)
        take_steps = problem.step_runner(
            self.prover.counts, self.state.outcome, self.seed, self.number
        )
        world = problem.factors.rewards.ravel(), problem.start
        while not self.done:
            pacer.call(take_steps, self.trajectory, self.params, self.state, *world)
            self._serve(int(self.status.pair))
            bar.reach(int(self.status.steps))

    def result(self, *, with_certificate: bool) -> OnlineResult:
        self._note_known(self.prover.counts.known_states())
        return super().result(with_certificate=with_certificate)

    @abstractmethod
    def final_policy(self) -> tuple[Ints, Floats]:
        """With its values."""

    def policy_now(self) -> Ints:
        with self.prover.leaving_no_trace():
            return self.final_policy()[0]

    def observed_model(self) -> FactoredMDP:
        return factored_of(self.problem.factors, self.prover.counts.shares())

    def is_caught(self) -> bool:
        """Whether the observed model has no way from here back to the start."""
        if self.status.episodic:
            return False
        others, shares = (
            np.arange(self.space.n_states) != self.problem.start,
            self.prover.counts.shares(),
        )
        job = "return", exactly(shares), 1e-9
        band = self.prover.settle(*job, rewards=0.0 * others, known=others, otherwise=1.0)
        return bool(band.lower[self.status.state] <= 0)

    def _note_obstacles(self, model: object, found: Findings) -> None:
        if found.stop_reason == "dead_end":
            found.others["notices"] = (
                f"no action that it tried has led back from state "
                f"{self.space.states[self.status.state]}; leave online out, to sample any state",
            )

    def conclude(self, model: object, with_certificate: bool) -> Findings:
        """By its certificate alone."""
        policy, values = self.final_policy()
        epsilon, start = epsilon_of(self.learner, self.space), self.problem.start
        proof = self.prover.prove(
            self.learner.delta, FINE * epsilon, policy, values, needs_loss=True
        )
        certificate = proof.certificate(float(proof.loss[start]))
        reason = (
            "contradicted" if proof.contradiction else verdict(self.ending, certificate, epsilon)
        )
        others: dict[str, object] = {"contradiction": proof.contradiction}
        others["m_known"] = getattr(self.learner, "m_known", None)
        return Findings(policy, values, certificate, reason, start, others)
