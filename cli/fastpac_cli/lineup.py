"""The arms and algorithms that `bandit` and `budget` are given on the command line."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

import click

from fastpac_cli import options, score_files
from fastpac_cli.output import respelled, say

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from fastpac import Arms, BanditAlgorithm

Found = TypeVar("Found")

BY_DEFAULT = (
    "naive",
    "known-gaps",
    "successive",
    "successive-doubling",
    "successive-survivors",
    "median",
)
"""The others pull one arm at a time and compile slowly, so they run only if named."""
_ADAPTIVE = ("paired-betting", "kl-lucb", "track-and-stop", "top-two", "lil-ucb")
NAMES = ", ".join([*BY_DEFAULT, *_ADAPTIVE, "successive-rejects", "sequential-halving"])
"""For --help, which must not wait for the library to be imported."""

arm_options = options.together(
    click.option("--means", type=options.NUMBERS, help="The means of Bernoulli arms."),
    click.option("--sigma", type=float, help="Make them Gaussian, with this deviation."),
    score_files.score_options("Arms that draw from a table of scores"),
    options.bounds,
)
algorithm_options = options.together(
    options.epsilon,
    options.delta,
    click.option(
        "--algorithm",
        "names",
        multiple=True,
        metavar="NAME",
        help=f"One of {NAMES}; or module:Class. Repeatable.  [default: the first six]",
    ),
    click.option("--tight", is_flag=True, help="Use the smaller proved constants."),
)


def build_arms(
    means: list[float] | None,
    sigma: float | None,
    bounds: tuple[float, float] | None,
    **given: object,
) -> "Arms":
    table_options = score_files.take(given)
    scores = table_options.get("scores")
    if (means is None) == (scores is None):
        raise click.UsageError("give the arms by either --means or --scores")
    if sigma is not None and (scores is not None or bounds is not None):
        raise click.UsageError("--sigma goes with --means, and with no --bounds")

    import fastpac as fp
    from fastpac.experiments import specs

    if means is None:
        return score_files.read_arms(bounds, **table_options)
    if sigma is not None:
        return fp.GaussianArms(means, sigma)
    return fp.BernoulliArms(means) if bounds is None else specs.two_point_arms(means, bounds)


def chosen_names(names: Sequence[str]) -> list[str]:
    listed = [name.strip() for given in names for name in given.split(",")]
    return list(dict.fromkeys(name if ":" in name else name.lower() for name in listed))


def try_each(
    action: "Callable[[BanditAlgorithm], Found]",
    names: Sequence[str],
    means: "NDArray[np.float64] | None",
    **settings: object,
) -> tuple[dict[str, Found], dict[str, str]]:
    """Apply `action` to the named algorithms, or to all that apply; and say why others do not."""
    from fastpac import InputError
    from fastpac.experiments import specs

    chosen, found, skipped = chosen_names(names), {}, {}
    for name in chosen or BY_DEFAULT:
        try:
            found[name] = action(specs.build_bandit(name, means, **settings))
        except InputError as error:
            if chosen:
                raise InputError(f"{name}: {error}") from None
            skipped[name] = str(error)
    if not found:
        raise InputError(skipped["successive"])
    return found, skipped


def print_skipped(skipped: dict[str, str]) -> None:
    for name, reason in skipped.items():
        say(f"Left out {name}: {respelled(reason)}.")
