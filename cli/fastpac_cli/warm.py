"""`fastpac warm`."""

import click

from fastpac_cli.output import say

PARTS = ("evaluation", "planning", "bandits", "learners")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS, case_sensitive=False))
@click.option("--workers", type=int, help="Processes.  [default: one for each core, up to 8]")
def warm(parts: tuple[str, ...], workers: int | None) -> None:
    """Compile ahead of use, so that no later run waits.

    With no part named it compiles them all, which takes a few minutes. The cache can then be made
    read-only, as in an image. Your own compiled code joins it when that is first run.

    \b
    Examples:
      fastpac warm
      fastpac warm evaluation planning
    """
    from fastpac import warming

    folder = warming.warm(parts or PARTS, workers)
    say(f"The kernels for {', '.join(dict.fromkeys(parts or PARTS))} are in {folder}.")
