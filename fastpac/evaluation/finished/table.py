"""Which of a finished table's scores a question is put to, and what its empty cells allow."""

import contextlib
from dataclasses import replace

import numpy as np

from fastpac.bandits.paired_betting import PairedBetting
from fastpac.core import checks
from fastpac.core.errors import InputError
from fastpac.evaluation.answer import Answer
from fastpac.evaluation.finished.cells import REMEDIES, Cells, evened, numbered, paired, unpaired
from fastpac.evaluation.finished.population import of_population
from fastpac.evaluation.finished.replay import TableReplay, signed_means
from fastpac.evaluation.live import Watcher
from fastpac.evaluation.spec import EvaluationSpec
from fastpac.evaluation.start import Request
from fastpac.io.scores import headers
from fastpac.io.scores.read import ScoreTable

_ASK_THE_DIRECTION = (
    "this takes higher for better, but Optuna minimises by default; say minimize=True, or else "
    "minimize=False"
)


class FinishedTable:
    def __init__(
        self,
        table: ScoreTable,
        spec: EvaluationSpec,
        *,
        labels: object,
        has_direction: bool,
        missing: str | None,
        failure_score: float | None,
        batch_size: int | None,
        progress: Watcher,
    ) -> None:
        """`labels` are the items' groups, if no column of the table has those."""
        if not has_direction and headers.names_a_loss(table.measure):
            raise InputError(
                f"{checks.brief(table.measure)} sounds as if lower is better; say "
                "minimize=True, or else minimize=False"
            )
        if missing is not None:
            checks.one_of("missing", missing, ("shared", "own"))
        if failure_score is not None:
            failure_score, (low, high) = checks.number("failure_score", failure_score), spec.bounds
            if missing is not None:
                raise InputError("give missing= or failure_score=, not both")
            if not low <= failure_score <= high:
                raise InputError(
                    f"failure_score={failure_score:g} is outside bounds=({low:g}, {high:g})"
                )
        if spec.population and missing == "own" and not table.is_unpaired:
            raise InputError('missing="own" is about these very items, so it takes no population=')
        table = numbered(evened(table, failure_score, skips_empty=missing is not None), labels)
        self._table, self.spec, self._missing, self._fill = table, spec, missing, failure_score
        n_items = 0 if table.items is None else np.count_nonzero(np.bincount(table.items))
        n_scores = np.count_nonzero(~np.isnan(table.scores))
        self._is_complete = n_scores == n_items * len(table.sizes)
        self._replaying = batch_size, progress
        self._replays: dict[tuple[int, ...], TableReplay] = {}
        self._first_question: str | None = None
        is_unsaid = table.reading.tool == "Optuna" and not headers.names_a_gain(table.measure)
        self._knows_direction = has_direction or not is_unsaid

    def require_terms_of(self, spec: EvaluationSpec) -> None:
        """As known scores, it gives a job nothing but the scores."""
        has_groups = self._table.groups is not None and not self._table.repeats
        lost = {
            "minimize": self.spec.minimize and not spec.minimize,
            "population": self.spec.population and not spec.population,
            "groups": has_groups and spec.members is None,
        }
        if names := [name for name, is_lost in lost.items() if is_lost]:
            raise InputError(f"the known scores have {names[0]}=, so the job itself needs it too")

    def ask(self, request: Request) -> Answer:
        everyone, question = list(range(len(self._table.sizes))), request.question
        arms, request = (
            request.arms or everyone,
            replace(request, max_samples=checks.budget(request.max_samples)),
        )
        if len(arms) == 1 and question.needs_rivals:
            raise InputError(
                f"{self._table.reading.source} was read as having one candidate, "
                f"{checks.brief(self.spec.candidates.names[0])}, so there is no best. If that is "
                "wrong, say where the candidates are with candidate_column= or layout="
            )
        asked = repr((question, request.algorithm, arms))
        self._first_question = self._first_question or asked
        rivals = len(everyone) * (self._first_question != asked)
        cells = self._cells(arms, self._fill, population=self.spec.population)
        if self.spec.population:
            result = self._of_population(cells, arms, request, rivals)
        else:
            result = self._of_items(cells, arms, request)
        notices = (*cells.notices, *result.notices)
        width = self.spec.widest_gap
        if not self._knows_direction:
            notices += (_ASK_THE_DIRECTION,)
            result = result.unproved("direction", width)
        elif result.certified and not self._stands(result, cells, arms, request, rivals):
            # An exact answer may still stand to within the epsilon that was asked for.
            has_slack = result.exact_from is not None and question.epsilon > result.epsilon
            result = replace(result, epsilon=question.epsilon)
            if not (has_slack and self._stands(result, cells, arms, request, rivals)):
                result, notices = result.unproved("missing", width), (*notices, REMEDIES)
        if result.certified and result.exact_from is not None and self._table.may_be_a_sample:
            with contextlib.suppress(InputError):  # the table is no sample of any population
                result = self._with_new_items(result, arms, request, rivals)
        n_items = len(cells.rows[0]) if cells.paired else None
        return replace(result._under(self.spec, n_items), notices=notices, _is_of_a_table=True)

    def _cells(self, arms: list[int], fill: float | None, *, population: bool) -> Cells:
        table = self._table
        by_group = population or not table.repeats
        are_samples = (
            table.is_unpaired and self._missing != "shared" and (population or table.is_experiment)
        )
        if are_samples or table.items is None or (self._missing == "own" and not self._is_complete):
            return unpaired(table, arms, fill, by_group=by_group, apart=population)
        return paired(table, arms, fill, by_group=by_group)

    def _of_items(self, cells: Cells, arms: list[int], request: Request) -> Answer:
        """The questions about a complete table share the scores that they look at."""
        if cells.paired and self._is_complete:
            arms = list(range(len(self._table.sizes)))
            cells = cells if request.arms is None else self._cells(arms, None, population=False)
        else:
            request = replace(request, arms=None)
        if tuple(arms) not in self._replays:
            self._replays[tuple(arms)] = TableReplay(cells, self.spec.among(arms), *self._replaying)
        return self._replays[tuple(arms)].answer(request)

    def _of_population(
        self, cells: Cells, arms: list[int], request: Request, rivals: int
    ) -> Answer:
        spec, only_sums = replace(self.spec.among(arms), population=True), self._table.is_pooled
        replaying = self._replaying if self.spec.population else (None, False)
        result = of_population(cells, spec, request, rivals, *replaying, only_sums=only_sums)
        notices = (
            "for the population, the repeats of one item are one draw",
        ) * self._table.repeats
        if not cells.paired:
            notices += (
                "each candidate is taken to have had its own random sample of one population",
            )
        spent = None if spec.costs is None else float(spec.costs @ result.samples_per_arm)
        return replace(
            result,
            noisy=None,
            evaluations=result.samples,
            spent=spent,
            notices=notices + result.notices,
        )

    def _stands(
        self, result: Answer, cells: Cells, arms: list[int], request: Request, rivals: int
    ) -> bool:
        """With every empty cell at its worst, if the user has not said what those mean."""
        if self._missing is not None or not cells.has_holes:
            return True
        population = result.scope == "population"
        worst = self._cells(arms, self.spec.bounds[self.spec.minimize], population=population)
        if population:
            if self.spec.sigma is not None:  # there is no worst score
                return False
            proof = self._of_population(worst, arms, replace(request, max_samples=None), rivals)
            if not (proof.certified and proof._implies(result)):
                return False
        rounding = signed_means(self.spec, cells.means)[1]
        return result._stands(signed_means(self.spec, worst.means)[0], rounding)

    def _with_new_items(
        self, result: Answer, arms: list[int], request: Request, rivals: int
    ) -> Answer:
        """What `population=True` would have said."""
        if self._missing == "own" and not (self._is_complete or self._table.is_unpaired):
            return result
        question, algorithm = request.question.for_new_items(), None
        if request.algorithm is not None and self.spec.sigma is None:
            algorithm = PairedBetting(epsilon=question.epsilon, delta=question.delta)
        request = Request(question, None, request.seed, algorithm, is_default=True)
        cells = self._cells(arms, self._fill, population=True)
        proof = self._of_population(cells, arms, request, rivals)
        is_same = proof.certified and proof._implies(result)
        if is_same and self._stands(proof, cells, arms, request, rivals):
            return replace(result, for_new_items=proof)
        return replace(result, more_items=proof.more_items if cells.sizes.min() > 1 else None)
