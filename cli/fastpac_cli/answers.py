"""Printing, saving and drawing what a question proved."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from fastpac_cli import options, output, score_files
from fastpac_cli.output import say

if TYPE_CHECKING:
    import fastpac as fp


def _page_or_table(
    context: click.Context, parameter: click.Parameter, path: str | None
) -> str | None:
    if path is not None and path.lower().endswith((".pdf", ".png", ".svg", ".docx", ".xlsx")):
        raise click.BadParameter("it writes .html, .md or CSV; for a picture, use --plot")
    return options.in_a_folder(context, parameter, path)


answer_options = options.together(
    click.option(
        "--out",
        metavar="FILE",
        callback=_page_or_table,
        help="Write a page to forward, as .html or .md; or else the whole table as CSV.",
    ),
    options.plot("the intervals"),
    options.as_json,
)


def take(given: dict[str, Any]) -> dict[str, Any]:
    return {name: given.pop(name) for name in ("out", "plot", "as_json")}


def status_of(result: "fp.Answer") -> int:
    if result.stop_reason == "interrupted":
        return output.INTERRUPTED
    if getattr(result, "verdict", None) == "fail":
        return output.REJECTED
    return 0 if result.certified else output.INACCURATE


def report(
    result: "fp.Answer",
    reading: "fp.Reading | None",
    cells: int | None,
    *,
    was_run: bool,
    out: str | None,
    plot: str | None,
    as_json: bool,
) -> None:
    """`cells` is the size of the whole table, if there is one."""
    import fastpac as fp

    notices = list(map(output.respelled, result.notices))
    if as_json:
        more = {"notices": notices, "full_table": cells}
        output.print_json(score_files.account(reading) | result.to_dict() | more)
    else:
        score_files.print_reading(reading)
        if reading is not None:
            say()
        header, lines = result.table(result.rows_to_print)
        output.print_table(header, lines, left=1 + ("standing" in header))
        say()
        for sentence in (result.sentence, *result.details, *result.remarks):
            say(f"{sentence}.")
        is_share = not (result.exact_from or result.noisy or result.rule == "fixed-samples")
        used, cells = max(result.samples, result.evaluations), (cells or 0) - result.known
        if is_share and 0 < used <= cells:
            share = output.percent(used / cells)
            whole = "the unknown" if result.known else "all" if was_run else "the table's"
            say(f"That is {share} of {whole} {cells:,}, by {result.rule}.")
        if was_run:
            paid = f"{result.evaluations:,}" + f" (repeats: {result.repeats:,})" * bool(
                result.repeats
            )
            say(f"Evaluated now: {paid}; failed attempts: {result.failures:,}.")
        for notice in notices:
            say(f"Note: {notice}.")
    if out is not None:
        worded = replace(result, notices=tuple(notices))
        pages = {".html": worded.to_html, ".htm": worded.to_html, ".md": worded.to_markdown}
        pages.get(os.path.splitext(out)[1].lower(), result.to_csv)(out)
    if result.stop_reason != "interrupted":
        pulls = [partial(fp.plot.pulls, result)] if isinstance(result, fp.BanditResult) else []
        output.draw(plot, partial(fp.plot.intervals, result), *pulls)


@contextlib.contextmanager
def live_table() -> Iterator[Callable[["fp.Race"], None]]:
    if not sys.stderr.isatty():
        yield lambda race: None
        return
    from rich.console import Console
    from rich.live import Live

    due = 0.0
    with Live(
        console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False
    ) as live:

        def show(race: "fp.Race") -> None:
            nonlocal due
            if (started := time.monotonic()) >= due:
                result = race.answer()
                header, rows = result.table()
                table = output.make_table(header, rows, left=1 + ("standing" in header))
                table.caption = f"{result.samples:,} scores"
                table.caption += f"; within {result.epsilon:.3g}" * bool(result.epsilon)
                live.update(table, refresh=True)
                due = started + max(0.25, 10 * (time.monotonic() - started))

        yield show
