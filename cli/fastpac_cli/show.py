"""fastpac show"""

import time
from dataclasses import replace
from typing import Any

import click

from fastpac_cli import answers, options, output
from fastpac_cli.output import say


@click.command()
@click.argument("journal")
@click.option("--question", type=options.COUNT, metavar="N", help="[default: the newest]")
@click.option(
    "--export", metavar="FILE", callback=options.in_a_folder, help="Write every score as CSV."
)
@answers.answer_options
def show(journal: str, question: int | None, export: str | None, **showing: Any) -> None:
    """Print the standing of a finished or running job, without changing its journal.

    \b
    Examples:
      fastpac show prompts.db
      fastpac show prompts.db --export scores.csv
    """
    from fastpac.evaluation.snapshot import JournalSnapshot
    from fastpac.io.writing import as_text, write_csv

    copy = JournalSnapshot(journal)
    if not copy.races:
        raise click.UsageError(f"{journal} holds no question")
    number = len(copy.races) if question is None else question
    if not 1 <= number <= len(copy.races):
        raise click.UsageError(f"--question must be from 1 to {len(copy.races)}")
    result, scores = copy.standing(copy.races[number - 1]), copy.scores()
    if export is not None:
        write_csv(
            scores.assign(**{n: scores[n].map(as_text) for n in ("candidate", "item")}), export
        )
    if not showing["as_json"]:
        say(f"Question {number} of {len(copy.races)}; scores in the journal: {len(scores):,}.")
        say(f"Last written at {time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(copy.written))}.")
        say()
    if result is None:
        _without_a_proof(scores, showing["as_json"])
        return
    if result.stop_reason == "running":
        notices = (each.replace("left unfinished", "not yet finished") for each in result.notices)
        result = replace(result, stop_reason="unfinished", notices=tuple(notices))
    answers.report(result, None, None, was_run=False, **showing)


def _without_a_proof(scores: Any, as_json: bool) -> None:
    table = scores.groupby("candidate")["score"].agg(mean="mean", samples="size").reset_index()
    reason = (
        "This journal does not hold its list of items, or its algorithm is your own, so these are "
        "plain means of the scores taken. Run the job again to see what is proved."
    )
    if as_json:
        output.print_json({"certified": None, "notices": [reason]} | table.to_dict("list"))
        return
    rows = [(name, f"{mean:.4g}", f"{count:,}") for name, mean, count in table.to_numpy()]
    output.print_table(["candidate", "mean", "scores"], rows)
    say()
    say(reason)
