"""What a finished table proves of the population that its items were drawn from."""

from dataclasses import replace

import numpy as np

from fastpac.core import seeds
from fastpac.core.errors import InputError
from fastpac.core.names import counted
from fastpac.evaluation.answer import Answer
from fastpac.evaluation.duels import DuelTest, can_duel
from fastpac.evaluation.evidence import rows_for
from fastpac.evaluation.finished.cells import Cells
from fastpac.evaluation.finished.replay import TableReplay, with_counts
from fastpac.evaluation.finished.samples import Sample, Samples
from fastpac.evaluation.live import Watcher
from fastpac.evaluation.rules.in_order import rule_in_order
from fastpac.evaluation.sequential_test import SequentialTest
from fastpac.evaluation.spec import EvaluationSpec
from fastpac.evaluation.start import Request


def of_population(
    cells: Cells,
    spec: EvaluationSpec,
    request: Request,
    rivals: int,
    batch_size: int | None,
    progress: Watcher,
    *,
    only_sums: bool,
) -> Answer:
    """A question that other answers may have suggested has `rivals`: all the table's candidates."""
    # The same table gives the same answer, so that nobody tries until it passes.
    asked, seed = request.question, seeds.resolve(0 if request.seed is None else request.seed)
    if request.algorithm is not None and cells.paired and not rivals:
        replay, means = TableReplay(cells, spec, batch_size, progress), cells.means
        result = replay.run(replace(request, seed=seed, arms=None))
        shown = with_counts(
            result._with_means(means), cells, replay.looked(range(len(means))), spec
        )
        return replace(shown, lows=result.lows, highs=result.highs, more_items=result.more_items)
    if request.algorithm is not None and not request.is_default:
        cause = "has answered another question, which may have suggested this one"
        raise InputError(
            f"this sample {cause if rivals else 'is not paired'}; leave out algorithm=, and the "
            "proof will allow for that"
        )
    question, notices, n_pairs = asked, tuple[str, ...](), rivals * (rivals - 1) // 2
    if asked.is_paired and rivals:
        question = replace(asked, delta=asked.delta / (2 * n_pairs))
        notices = (
            "this table has answered another question, which may have suggested this one, so "
            f"delta is shared among both verdicts on {counted(n_pairs, 'pair')}",
        )
    rng, budget = seeds.generator(seed, 0, seeds.ITEMS), request.max_samples or np.inf
    units, share = cells.units, min(1.0, budget / cells.sizes.sum())
    if cells.paired:
        order = rng.permutation(len(units[0]))
        sizes = (
            np.array(list(map(len, cells.members)))[order] if cells.members else np.ones_like(order)
        )
        order = order[: (sizes.cumsum() * len(units) <= budget).sum()]
        spec, scored = (
            spec.with_items(len(units[0])),
            np.full(len(units), sizes[: len(order)].sum()),
        )
        rows = rows_for(spec.scale(), [spec.unit(row[order]) for row in units])
        question = replace(question, by_duels=can_duel(question, spec))
        test = (
            DuelTest(question, spec, rows, came_first=not rivals)
            if question.by_duels
            else SequentialTest(question, spec, rows, came_first=asked.is_paired)
        )
    else:
        if share < 1:
            units = [rng.choice(row, max(1, int(share * len(row))), False) for row in units]
        scored = np.array(list(map(len, units)))
        spec = spec.with_items(int(scored.sum()))
        samples = [(each,) for each in Sample.of(list(map(spec.unit, units)), rng)]
        evidence = Samples(samples, only_sums=only_sums, bounded=spec.sigma is None)
        test = SequentialTest(question, spec, evidence, came_first=asked.is_paired or not rivals)
    result = test.answer(
        "items" if share == 1 else "budget",
        scored,
        seed=seed,
        rule=rule_in_order(question, spec) if cells.paired else "fixed-samples",
    )
    return with_counts(replace(result, delta=asked.delta, notices=notices), cells, scored, spec)
