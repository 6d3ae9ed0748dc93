"""fastpac select"""

import contextlib
import dataclasses
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click

from fastpac_cli import options, output, score_files
from fastpac_cli.output import say

_ROWS_SHOWN = 15
_HEADER = ["candidate", "standing", "mean", "scores"]


@click.command()
@click.argument("candidates", nargs=-1)
@click.option(
    "--command", help="Prints a score as its last line; has {candidate} and maybe {item}."
)
@click.option("--items", metavar="FILE", help="A test set, with an item on each line.")
@click.option("--population", is_flag=True, help="Certify the population behind the items.")
@score_files.score_options("Replay a finished table instead of running anything")
@options.epsilon
@options.delta
@options.bounds
@click.option("--minimize", is_flag=True, help="Lower scores are better.")
@click.option("--algorithm", metavar="NAME", help="By default, the betting rule that suits.")
@click.option("--batch-size", type=options.COUNT, help="Give one command so many items.")
@click.option("--workers", type=int, default=1, show_default=True, help="Commands at once.")
@click.option("--timeout", type=click.FloatRange(0, 1e9, min_open=True), help="Seconds for each.")
@click.option("--retries", type=int, default=2, show_default=True, help="For each evaluation.")
@click.option("--failure-score", type=float, help="Score what keeps failing so, rather than stop.")
@click.option("--journal", metavar="FILE", help="Keep every score here, and resume from it.")
@options.max_samples
@options.seed
@options.plot("the scores spent on each candidate")
@options.as_json
def select(
    candidates: tuple[str, ...],
    command: str | None,
    items: str | None,
    algorithm: str | None,
    timeout: float | None,
    plot: str | None,
    as_json: bool,
    **given: Any,
) -> int:
    """Pick the best of real candidates with few evaluations.

    \b
    Examples:
      fastpac select A B C --command './score {candidate}' --epsilon 0.02
      fastpac select A B C --command './score {candidate} {item}' --items tests.txt --journal a.db
      fastpac select --scores results.csv --epsilon 0.02
      fastpac select --scores runs/*.jsonl --item-column doc_id --score-column acc
    """
    table_options = score_files.take(given)
    if "scores" in table_options and all(map(os.path.isfile, candidates)):  # as from runs/*.csv
        table_options["scores"], candidates = table_options["scores"] + candidates, ()
    has_table = "scores" in table_options
    if (command is not None) == has_table or has_table == bool(candidates):
        raise click.UsageError("give either candidates and --command, or --scores")
    if has_table and (items or given["journal"] or timeout):
        raise click.UsageError("--scores takes no --items, --journal or --timeout")
    if len(set(candidates)) < len(candidates):
        raise click.UsageError("a candidate is named twice")

    import fastpac as fp
    from fastpac.selection import rules

    given |= {
        "bounds": given["bounds"] or (0, 1),
        "algorithm": algorithm and rules.find(algorithm),
    }
    reading, full = None, None
    if command is None:
        table = score_files.read(given["bounds"], **table_options)
        reading, full = table.reading, table.reading.n_scores
        result = _replay(table, **given)
    else:
        test_set = None if items is None else _read_items(items, table_options.get("encoding"))
        full = None if test_set is None else len(candidates) * len(test_set)
        result = _run(candidates, command, timeout, test_set, given)

    notices = list(map(output.respelled, result.notices))
    if as_json:
        report = result.to_dict() | {"notices": notices, "full_table": full}
        output.print_json(score_files.account(reading) | report)
    else:
        score_files.print_reading(reading)
        if reading is not None:
            say()
        output.print_table(_HEADER, _rows(result, given["minimize"]), left=2)
        say()
        say(f"{dataclasses.replace(result, notices=())}.")
        if full is not None:
            say(
                f"That is {output.percent(max(result.samples, result.evaluations) / full)} of "
                f"the table's {full:,}, by {result.rule}."
            )
        if command is not None:
            say(f"Evaluated now: {result.evaluations:,}; failed attempts: {result.failures:,}.")
        for notice in notices:
            say(f"Note: {notice}.")
    if result.stop_reason == "interrupted":
        return output.INTERRUPTED
    output.draw(plot, partial(fp.plot.pulls, result))
    return 0 if result.certified else output.INACCURATE


def _replay(table: Any, algorithm: Any, epsilon: float, delta: float, **given: Any) -> Any:
    from fastpac.selection.replay import replay
    from fastpac.selection.rules import with_settings

    names = ("population", "minimize", "seed", "max_samples", "batch_size")
    settings = {name: given[name] for name in names} | {"is_default": algorithm is None}
    with _live_table(given["minimize"]) as show:
        rule = with_settings(algorithm, epsilon=epsilon, delta=delta)
        return replay(table, rule, **settings, progress=show)


def _run(
    candidates: tuple[str, ...],
    command: str,
    timeout: float | None,
    items: list[str] | None,
    given: dict[str, Any],
) -> Any:
    import fastpac as fp
    from fastpac_cli.scorer import Command, termination_as_interrupt

    runner = Command(
        command, timeout, has_items=items is not None, in_batches=given["batch_size"] is not None
    )
    with contextlib.ExitStack() as stack:
        stack.callback(runner.stop)
        stack.enter_context(termination_as_interrupt())
        # The result has the same notices, and they are printed with it.
        stack.enter_context(warnings.catch_warnings(action="ignore", category=fp.InputWarning))
        show = stack.enter_context(_live_table(given["minimize"]))
        return fp.select_best(candidates, runner, items=items, **given, progress=show)


def _read_items(path: str, encoding: str | None) -> list[str]:
    try:
        lines = Path(path).read_text(encoding=encoding or "utf-8-sig").split("\n")
    except (OSError, UnicodeError, LookupError) as error:
        raise click.UsageError(
            f"cannot read {path} as {encoding or 'UTF-8'} text: {error}"
        ) from None
    return [line.strip() for line in lines if line.strip()]


def _rows(result: Any, minimize: bool) -> list[list[str]]:
    import numpy as np

    means, open_rivals = result.means, np.isin(np.arange(len(result.means)), result.rival_arms)
    order = np.lexsort(
        [means if minimize else -means, ~open_rivals, np.arange(len(means)) != result.arm]
    )
    rows = [
        [
            str(result.candidates[arm])[:60],
            "leader" if arm == result.arm else "rival" if open_rivals[arm] else "ruled out",
            f"{means[arm]:.4g}",
            f"{result.samples_per_arm[arm]:,}",
        ]
        for arm in order[:_ROWS_SHOWN]
    ]
    return rows + [[f"and {len(order) - _ROWS_SHOWN:,} more"]] * (len(order) > _ROWS_SHOWN)


@contextlib.contextmanager
def _live_table(minimize: bool) -> Iterator[Callable[[Any], None]]:
    if not sys.stderr.isatty():
        yield lambda race: None
        return
    from rich.console import Console
    from rich.live import Live

    due = 0.0
    with Live(
        console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False
    ) as live:

        def show(race: Any) -> None:
            nonlocal due
            if (started := time.monotonic()) >= due:
                result = race.result
                table = output.make_table(_HEADER, _rows(result, minimize), left=2)
                table.caption = f"{result.samples:,} scores; within {result.proved_epsilon:.3g}"
                live.update(table, refresh=True)
                due = started + max(0.25, 10 * (time.monotonic() - started))

        yield show
