"""fastpac compare"""

import os
from typing import Any

import click

from fastpac_cli import answers, job


@click.command()
@click.argument("new")
@click.argument("old")
@click.option("--margin", type=float, default=0.0, help="How much worse NEW may be.  [default: 0]")
@job.job_options
def compare(new: str, old: str, margin: float, **given: Any) -> int:
    """Prove that NEW is no worse than OLD. The exit status is 0 pass, 4 fail or 3 undecided.

    NEW and OLD are candidates of --command or of --scores. With neither, they are two files of
    scores.

    \b
    Examples:
      fastpac compare v2 v1 --command './score {candidate} {item}' --items tests.txt --margin 0.01
      fastpac compare v2 v1 --command './score {candidate} {item}' --scores old.csv --margin 0.01
      fastpac compare v2 v1 --scores results.csv --population --margin 0.01
      fastpac compare new.jsonl old.jsonl --item-column doc_id --score-column acc
    """
    if given["command"] is None and not given["scores"]:
        if missing := [path for path in (new, old) if not os.path.exists(os.path.expanduser(path))]:
            raise click.UsageError(
                f"there is no file {missing[0]}; if it is a candidate, give --command or --scores"
            )
        given["scores"], new, old = (f"new={new}", f"old={old}"), "new", "old"

    is_run = given["command"] is not None

    def ask(evaluation: Any, **asking: Any) -> Any:
        names = (each if is_run else job.named(evaluation, each) for each in (new, old))
        return evaluation.compare(*names, margin, **asking)

    return answers.status_of(job.run((new, old) if is_run else (), ask, given))
