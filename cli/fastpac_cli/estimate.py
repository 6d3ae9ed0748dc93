"""fastpac budget, when it estimates by simulation."""

from functools import partial
from typing import Any

import click

from fastpac_cli import options, output, score_files
from fastpac_cli.output import count, say

_QUESTIONS = ("top", "above", "cheapest", "leaderboard", "compare")
_AS_IN_PYTHON = ("items", "batch_size", "population", "minimize", *_QUESTIONS[:-1])
OPTIONS = ("estimate", "mean_range", "costs", "compare", "margin", *_AS_IN_PYTHON)


def report(
    plot: str | None, as_json: bool, n_arms: int | None, epsilon: float, **given: Any
) -> None:
    table_options, bounds = score_files.take(given), given["bounds"] or (0, 1)
    if given["sigma"] is not None or given["names"] or given["tight"]:
        raise click.UsageError("an estimate takes no --sigma, --algorithm or --tight")
    guessed = n_arms is not None and given["mean_range"] is not None
    sources = ["scores" in table_options, given["means"] is not None, guessed]
    if sum(sources) != 1 or (not guessed and (n_arms or given["mean_range"])):
        raise click.UsageError(
            "for an estimate, give just one of these: a pilot table by --scores, "
            "--candidates N with --mean-range LOW HIGH, or --means"
        )
    if not sources[0] and given["items"] is None:
        raise click.UsageError("give the size of the test set by --items")
    if given["margin"] is not None and (not given["compare"] or options.was_given("epsilon")):
        raise click.UsageError("--margin goes with --compare, and with no --epsilon")

    import numpy as np

    import fastpac as fp

    reading, pilot = None, given["means"]
    if guessed:
        pilot = np.linspace(given["mean_range"][0], given["mean_range"][1], min(n_arms or 1, 10**6))
    elif sources[0]:
        table = score_files.read(bounds, **table_options)
        reading, pilot = (
            table.reading,
            fp.Evaluation.from_scores(table, bounds=bounds, minimize=False),
        )
    names = {str(name): name for name in (reading.candidates if reading else range(len(pilot)))}
    slack = epsilon if options.was_given("epsilon") else given["margin"]
    estimates = fp.estimate_evaluations(
        pilot,
        epsilons=None if slack is None else [slack],
        bounds=bounds,
        costs=score_files.costs(given["costs"], names.values()),
        compare=given["compare"] and tuple(names.get(text, text) for text in given["compare"]),
        **{name: given[name] for name in ("delta", *_AS_IN_PYTHON)},
    )
    n_arms, slack_is = (2, "margin") if given["compare"] else (len(names), "epsilon")
    whole = estimates[0].whole_table
    if as_json:
        rows = [each.to_dict() for each in estimates]
        output.print_json(
            score_files.account(reading) | {"delta": given["delta"], "estimates": rows}
        )
    else:
        score_files.print_reading(reading)
        say(f"Candidates: {n_arms:,}, items: {whole // n_arms:,}, delta {given['delta']:g}")
        say()
        header = [slack_is, "typical", "high", f"typical share of {whole:,}", "certified", "runs"]
        output.print_table(header, map(_row, estimates))
        say()
        question = next((name for name in _QUESTIONS if options.was_given(name)), "select")
        say(f"These are estimates of the evaluations that {question!r} needs, not bounds.")
        say("Typical is the median of simulated runs, and high their 90th percentile.")
        if min(each.certified for each in estimates) < 0.9:
            say("Where few runs are certified, the items are too few: that is the cost of trying.")
        if reading is None:
            say("They assume scores at the two bounds, on items that vary in difficulty.")
        elif whole > n_arms * reading.n_items:
            say("The pilot's items were resampled, so its own luck is in them.")
    output.draw(plot, partial(_draw, estimates, slack_is))


def _draw(estimates: list[Any], slack_is: str, *, ax: Any) -> None:
    from fastpac.plot import canvas

    rows, whole = range(len(estimates)), estimates[0].whole_table
    ax.barh(rows, [each.high for each in estimates], 0.5, color="C0", alpha=0.35, label="high")
    ax.barh(rows, [each.typical for each in estimates], 0.5, color="C0", label="typical")
    ax.axvline(whole, color=canvas.THEORY, linestyle="--", label="every cell")
    ax.set_yticks(rows, [f"{each.epsilon:g}" for each in estimates])
    ax.set(xlim=(0, 1.05 * whole), ylim=(len(estimates), -1))
    canvas.finish(ax, "estimated evaluations", slack_is)


def _row(estimate: Any) -> list[str]:
    shares = estimate.typical / estimate.whole_table, estimate.certified
    counts = count(estimate.typical), count(estimate.high)
    return [f"{estimate.epsilon:g}", *counts, *map(output.percent, shares), str(estimate.runs)]
