"""fastpac rank"""

from typing import Any

import click

from fastpac_cli import answers, job


@click.command()
@click.argument("candidates", nargs=-1)
@click.option(
    "--epsilon",
    type=float,
    help="Half the width of an interval.  [default: 5% of the range; for --scores, the least]",
)
@job.job_options
def rank(candidates: tuple[str, ...], epsilon: float | None, **given: Any) -> int:
    """Make a leaderboard, with intervals for the means and the ranks that hold all together.

    \b
    Examples:
      fastpac rank A B C --command './score {candidate} {item}' --items tests.txt --epsilon 0.05
      fastpac rank --scores results.csv --population --plot board.png
    """

    def ask(evaluation: Any, **asking: Any) -> Any:
        return evaluation.leaderboard(epsilon, **asking)

    return answers.status_of(job.run(candidates, ask, given))
