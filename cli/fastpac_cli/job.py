"""What the commands that ask a question share: the options of an evaluation, and running one."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from fastpac_cli import answers, options, score_files

job_options = options.together(
    click.option(
        "--command", help="Prints a score as its last line; has {candidate} and maybe {item}."
    ),
    click.option("--items", metavar="FILE", help="A test set, with an item on each line."),
    click.option(
        "--population/--no-population",
        default=None,
        help="Certify the population behind the items.  [default: for an A/B test]",
    ),
    click.option(
        "--groups",
        metavar="FILE|COLUMN",
        help="For items that are not independent: a label on each line, or a column of --scores.",
    ),
    score_files.score_options("A finished table or, with --command, the scores that are known"),
    options.delta,
    options.bounds,
    click.option("--sigma", type=float, help="For scores with no bounds: their spread."),
    click.option("--minimize/--maximize", default=None, help="Lower scores are better, or higher."),
    click.option("--costs", metavar="NAME=X,...", help="The price of each candidate's evaluation."),
    click.option("--batch-size", type=options.COUNT, help="Give one command so many items."),
    click.option("--workers", type=int, default=1, show_default=True, help="Commands at once."),
    click.option(
        "--timeout", type=click.FloatRange(0, 1e9, min_open=True), help="Seconds for each."
    ),
    click.option("--rate", type=float, help="The most commands to start in a second."),
    click.option("--retries", type=int, default=2, show_default=True, help="For each evaluation."),
    click.option(
        "--failure-score", type=float, help="The score of what keeps failing, or of an empty cell."
    ),
    click.option(
        "--missing",
        type=click.Choice(["shared", "own"]),
        help="For --scores with empty cells: use the items that all have, or each one's own.",
    ),
    click.option("--journal", metavar="FILE", help="Keep every score here, and resume from it."),
    click.option(
        "--reuse/--no-reuse",
        default=None,
        help="If the command has changed: keep the journal's scores, or score again.",
    ),
    click.option(
        "--noisy/--no-noisy",
        default=None,
        help="Whether a score may differ from call to call.  [default: find out]",
    ),
    options.max_samples,
    options.seed,
    answers.answer_options,
)

_OF_A_RUN = ("journal", "reuse", "noisy", "rate")
_OF_A_TABLE = (
    "population",
    "bounds",
    "sigma",
    "minimize",
    "costs",
    "batch_size",
    "missing",
    "failure_score",
)


def run(candidates: tuple[str, ...], ask: Callable[..., Any], given: dict[str, Any]) -> Any:
    """Print and return `ask(job, delta=, max_samples=, seed=)`."""
    table_options, showing = score_files.take(given), answers.take(given)
    command, items, timeout = (given.pop(name) for name in ("command", "items", "timeout"))
    asking = {name: given.pop(name) for name in ("delta", "max_samples", "seed")}
    has_table = "scores" in table_options and command is None
    if has_table and all(map(os.path.isfile, candidates)):  # as from runs/*.csv
        table_options["scores"], candidates = table_options["scores"] + candidates, ()
    if bool(candidates) == has_table or (command is None) != has_table:
        raise click.UsageError("give candidates and --command, or --scores, or all three")
    of_a_run = {"items": items, "timeout": timeout} | {name: given[name] for name in _OF_A_RUN}
    if has_table and (odd := [name for name, value in of_a_run.items() if value is not None]):
        raise click.UsageError(f"--scores alone takes no --{odd[0]}, which goes with --command")
    if given["missing"] and not has_table:
        raise click.UsageError("--missing goes with --scores alone")
    if has_table and given["groups"] and os.path.isfile(given["groups"]):
        raise click.UsageError("with --scores, --groups names a column; a file goes with --items")
    if len(set(candidates)) < len(candidates):
        raise click.UsageError("a candidate is named twice")

    import fastpac as fp
    from fastpac.evaluation.known import items_of
    from fastpac.evaluation.spec import score_bounds
    from fastpac_cli.scorer import Command, termination_as_interrupt

    given["bounds"] = given["bounds"] or (0, 1)
    table, names = None, list[object](candidates)
    if "scores" in table_options:
        limits = score_bounds(given["bounds"], given["sigma"])
        groups = given["groups"] if has_table else None
        table = score_files.read(limits, groups=groups, **table_options)
        names += table.reading.candidates
    given["costs"] = score_files.costs(given["costs"], names)
    with contextlib.ExitStack() as stack:
        if has_table and table is not None:
            show = stack.enter_context(answers.live_table())
            settings = {name: given[name] for name in _OF_A_TABLE}
            job = fp.Evaluation.from_scores(table, **settings, progress=show)
            full = {name: len(scores) for name, scores in table.by_candidate().items()}
        else:
            del given["missing"]
            terms = {name: given[name] for name in ("bounds", "sigma", "minimize")}
            known = table and fp.Evaluation.from_scores(table, population=False, **terms)
            given |= {name: bool(given[name]) for name in ("population", "minimize")}
            encoding = table_options.get("encoding")
            test_set = None if items is None else _lines(items, encoding)
            if test_set is None and table is not None:
                test_set = list(map(str, items_of(table)))
            given["groups"] = given["groups"] and _groups(given["groups"], encoding, test_set)
            has_items, full = test_set is not None, {}
            in_batches = given["batch_size"] is not None
            runner = Command(command, timeout, has_items=has_items, in_batches=in_batches)
            stack.callback(runner.stop)
            stack.enter_context(termination_as_interrupt())
            show = stack.enter_context(answers.live_table())
            job = fp.Evaluation(
                candidates, runner, items=test_set, known=known, **given, progress=show
            )
        result = ask(job, **asking)
    cells = sum(full.get(name, result.n_items or 0) for name in result.candidates) or None
    answers.report(result, job.reading, cells, was_run=not has_table, **showing)
    return result


def named(job: Any, text: str) -> Any:
    """A table's candidates may be numbers, and the command line has only text."""
    names = job.reading.candidates if job.reading else ()
    return next((name for name in names if str(name) == text), text)


def _lines(path: str, encoding: str | None) -> list[str]:
    try:
        lines = Path(path).read_text(encoding=encoding or "utf-8-sig").split("\n")
    except (OSError, UnicodeError, LookupError) as error:
        raise click.UsageError(
            f"cannot read {path} as {encoding or 'UTF-8'} text: {error}"
        ) from None
    return [line.strip() for line in lines if line.strip()]


def _groups(path: str, encoding: str | None, items: list[str] | None) -> list[str]:
    labels = _lines(path, encoding)
    if items is not None and (len(labels) != len(items) or len({*labels}) == len(labels) > 1):
        raise click.UsageError(
            f"{path} has {len(labels):,} lines with {len({*labels}):,} different labels. It must "
            f"have a line for each of the {len(items):,} items, with no header and nothing but "
            "the label that it shares with the rest of its group"
        )
    return labels
