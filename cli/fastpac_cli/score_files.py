"""The options for reading tables of scores, and the account of how one was read."""

import os
import warnings
from typing import TYPE_CHECKING, Any

import click

from fastpac_cli import options, output

if TYPE_CHECKING:
    from fastpac import Reading, TableArms
    from fastpac.io.scores.read import ScoreTable

_COLUMNS = ("candidate_column", "item_column", "score_column", "count_column", "columns")
NAMES = ("layout", *_COLUMNS, "values", "where", "header")
"""The options that only make sense with --scores."""
_GRADES = "--values must give each grade one number, as in C=1,I=0"


def score_options(purpose: str) -> options.Decorator:
    return options.together(
        click.option(
            "--scores",
            metavar="FILE",
            multiple=True,
            help=f"{purpose}; - is standard input. Repeat it, as FILE or NAME=FILE, for a file "
            "for each candidate.",
        ),
        click.option(
            "--layout",
            type=click.Choice(["long", "wide", "rows"]),
            help="Whether a row of the table is a score, an item or a candidate.",
        ),
        click.option(
            "--candidate-column",
            metavar="NAME",
            multiple=True,
            help="The column of the candidates. Repeatable.",
        ),
        click.option(
            "--item-column",
            metavar="NAME",
            multiple=True,
            help="The column of the items. Repeatable.",
        ),
        click.option("--score-column", metavar="NAME", help="In a long table, that of the scores."),
        click.option(
            "--count-column", metavar="NAME", help="How many items a row's score sums up."
        ),
        click.option(
            "--columns",
            metavar="PATTERN",
            multiple=True,
            help="The columns of scores, by name or as in 'split*'. Repeatable.",
        ),
        click.option("--values", metavar="GRADE=X,...", help="Numbers for grades, as in C=1,I=0."),
        click.option(
            "--where",
            metavar="COLUMN=VALUE",
            multiple=True,
            help="Keep only these rows. Repeatable.",
        ),
        click.option(
            "--header/--no-header", default=None, help="With none, columns are numbered from 1."
        ),
        options.encoding,
    )


def take(given: dict[str, Any]) -> dict[str, Any]:
    """Remove these options from a command's, and return those that were given."""
    taken = {name: given.pop(name) for name in ("scores", *NAMES, "encoding")}
    taken = {name: value for name, value in taken.items() if value not in (None, ())}
    if "scores" not in taken and (stray := [name for name in taken if name in NAMES]):
        raise click.UsageError(f"--{stray[0].replace('_', '-')} goes with --scores")
    return taken


def read_arms(
    bounds: tuple[float, float] | None, scores: tuple[str, ...], **given: Any
) -> "TableArms":
    import fastpac as fp

    settings = _settings(bounds, **given)
    # The arms' reading has the same notices, and they are printed with it.
    with warnings.catch_warnings(action="ignore", category=fp.InputWarning):
        return fp.read_scores(_source(scores), **settings)


def read(bounds: tuple[float, float] | None, scores: tuple[str, ...], **given: Any) -> "ScoreTable":
    from fastpac.io.scores.options import ScoreOptions
    from fastpac.io.scores.read import read_score_table

    settings = ScoreOptions(**_settings(bounds, **given))
    return read_score_table(_source(scores), settings)


def _settings(
    bounds: tuple[float, float] | None,
    values: str | None = None,
    where: tuple[str, ...] = (),
    **others: object,
) -> dict[str, Any]:
    """As `read_scores` takes them."""
    grades = None if values is None else numbers_by_name(values, _GRADES)
    wanted: dict[str, list[str]] = {}
    for name, equals, value in (each.partition("=") for each in where):
        if not equals:
            raise click.UsageError(f"--where must be like filter=strict, not {name!r}")
        wanted.setdefault(name, []).append(value)
    return {"bounds": bounds or (0, 1), "values": grades, "where": wanted, **others}


def _source(specs: tuple[str, ...]) -> str | list[str] | dict[str, str]:
    from fastpac.io.formats import split_name

    def is_named(spec: str) -> bool:
        name, _, path = spec.partition("=")
        exists = [os.path.exists(os.path.expanduser(each)) for each in (spec, path)]
        return bool(name and path) and not exists[0] and (exists[1] or path == "-")

    if not any(map(is_named, specs)):
        return specs[0] if len(specs) == 1 else list(specs)
    files = {}
    for spec in specs:
        name, path = spec.split("=", 1) if is_named(spec) else [split_name(spec)[0], spec]
        files[name] = path
    if len(files) < len(specs):
        raise click.UsageError("--scores names a candidate twice")
    return files


def numbers_by_name(text: str, rule: str) -> dict[str, float]:
    from fastpac.io.cells import to_number

    grades = {}
    for setting in text.split(","):
        grade, equals, value = setting.rpartition("=")
        number = to_number(value)
        if not (equals and value.strip()) or number is None or grade.strip() in grades:
            raise click.UsageError(f"{rule}, but has {setting!r}")
        grades[grade.strip()] = number
    return grades


def costs(text: str | None, candidates: Any) -> Any:
    if text is None:
        return None
    if "=" not in text:
        return options.NUMBERS.convert(text, None, None)
    prices = numbers_by_name(text, "--costs must give each candidate one number, as in A=1,B=2.5")
    return {name: prices[str(name)] for name in candidates if str(name) in prices}


def print_reading(reading: "Reading | None") -> None:
    if reading is not None:
        output.say(f"{reading}.")
        for notice in reading.notices:
            output.say(f"Note: {output.respelled(notice)}.")


def account(reading: "Reading | None") -> dict[str, object]:
    """For a command's JSON."""
    if reading is None:
        return {}
    notices = list(map(output.respelled, reading.notices))
    return {"reading": reading.to_dict() | {"notices": notices}}
