"""`fastpac warm`."""

import click

from fastpac_cli import options, output

PARTS = ("evaluation", "planning", "bandits", "learners")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS, case_sensitive=False))
@click.option("--workers", type=int, help="Processes.  [default: one for each core, up to 8]")
@options.as_json
def warm(parts: tuple[str, ...], workers: int | None, as_json: bool) -> None:
    """Compile ahead of use, so that no later run waits.

    With no part named it compiles them all, which takes a few minutes. The cache can then be made
    read-only, as in an image. Your own compiled code joins it when that is first run.

    \b
    Examples:
      fastpac warm
      fastpac warm evaluation planning
    """
    from fastpac import warming

    chosen = list(dict.fromkeys(parts or PARTS))
    folder = warming.warm(chosen, workers)
    if as_json:
        output.print_json({"parts": chosen, "folder": str(folder)})
    else:
        output.say(f"The kernels for {', '.join(chosen)} are in {folder}.")
