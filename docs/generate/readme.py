"""The commands that open the README, with what they print."""

import contextlib
import io
import shlex

from pages import DOCS, fill

from fastpac_cli.main import main

COMMANDS = {
    "judging": "select --scores docs/examples/prompts.csv --epsilon 0.02 --seed 0",
    "experimenting": "bandit --means 0.5,0.45,0.43,0.4 --epsilon 0.01 --runs 1000 --seed 0",
    "learning": "learn river_swim --algorithm e3 --gamma 0.9 --epsilon 10 --seed 0",
}


def generate() -> None:
    for name, command in COMMANDS.items():
        with contextlib.chdir(DOCS.parent), contextlib.redirect_stdout(io.StringIO()) as printed:
            main(shlex.split(command))
        lines = "\n".join(line.rstrip() for line in printed.getvalue().strip().splitlines())
        fill("../README.md", name, f"```sh\nfastpac {command}\n```\n\n```text\n{lines}\n```")
