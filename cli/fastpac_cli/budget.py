"""fastpac budget"""

from typing import Any

import click

from fastpac_cli import estimate, lineup, options, output, score_files
from fastpac_cli.output import count, say

Report = dict[str, Any]

_BACK_ENDS = ("naive", "successive", "median")


@click.command()
@click.option(
    "--arms",
    "--candidates",
    "n_arms",
    type=options.COUNT,
    help="How many arms, if that is all you know.",
)
@click.option(
    "--estimate", is_flag=True, help="Simulate a question, from --scores or --mean-range."
)
@click.option("--items", type=options.COUNT, help="For an estimate: the size of the test set.")
@click.option(
    "--mean-range",
    nargs=2,
    type=float,
    metavar="LOW HIGH",
    help="For an estimate: a guess at the means.",
)
@click.option("--batch-size", type=options.COUNT, help="For an estimate: as for select.")
@click.option("--population", is_flag=True, help="For an estimate: as for select.")
@click.option("--minimize", is_flag=True, help="For an estimate: as for select.")
@click.option("--top", type=options.COUNT, metavar="K", help="Estimate for the best K.")
@click.option("--above", type=float, metavar="X", help="Estimate for all that pass X.")
@click.option("--cheapest", is_flag=True, help="Estimate for the cheapest good one, by --costs.")
@click.option("--costs", metavar="NAME=X,...", help="As for select, or a list in order.")
@click.option(
    "--compare", nargs=2, metavar="NEW OLD", help="Estimate for these two. Means count from 0."
)
@click.option("--margin", type=float, help="For --compare.  [default: three of them]")
@click.option("--leaderboard", "--rank", is_flag=True, help="Estimate for fastpac rank.")
@lineup.arm_options
@click.option("--model", help="An MDP, as for `fastpac solve`.")
@click.option("--states", type=options.COUNT, help="Or its size, with rewards within --bounds.")
@click.option("--actions", type=options.COUNT)
@click.option("--gamma", type=float, help="The discount, for an MDP.")
@options.guarantee
@lineup.algorithm_options
@options.plot("the counts")
@options.as_json
def budget(
    plot: str | None,
    as_json: bool,
    model: str | None,
    states: int | None,
    actions: int | None,
    gamma: float | None,
    guarantee: str | None,
    **given: Any,
) -> None:
    """Count the samples each method needs, before spending any.

    \b
    Examples:
      fastpac budget --candidates 40 --items 500 --mean-range 0.5 0.8
      fastpac budget --scores pilot.csv --items 2000
      fastpac budget --means 0.7,0.7 --items 2000 --compare 0 1 --margin 0.02
      fastpac budget --arms 50 --epsilon 0.02
      fastpac budget --means 0.5,0.45,0.43,0.4
      fastpac budget --states 10 --actions 2 --gamma 0.9 --epsilon 0.1
    """
    for_estimate = {name: given.pop(name) for name in estimate.OPTIONS}
    is_for_arms = all(option is None for option in (model, states, actions, gamma, guarantee))
    if any(value is not None and value is not False for value in for_estimate.values()):
        if not is_for_arms:
            raise click.UsageError("an estimate is for candidates and items, not for an MDP")
        estimate.report(plot, as_json, **for_estimate, **given)
        return
    if is_for_arms:
        title, report = _for_arms(**given)
    else:
        title, report = _for_mdp(model, (states, actions), gamma, guarantee or "policy", **given)
    reading = report.pop("reading", None)
    if as_json:
        output.print_json(score_files.account(reading) | report)
    else:
        score_files.print_reading(reading)
        _print(title, report)
        if is_for_arms:
            say("select usually needs far fewer on a test set: --items N estimates how many.")
    counts = {row["algorithm"]: row["samples"] or 0 for row in report["algorithms"]}
    marks = {f"lower bound, {name}": bound for name, bound in report["lower_bounds"].items()}
    output.draw(plot, output.bars(counts, "samples", marks))


def _print(title: str, report: Report) -> None:
    say(title)
    say()
    table = [
        [row["algorithm"], row["kind"], "" if row["samples"] is None else count(row["samples"])]
        for row in report["algorithms"]
    ]
    for name, bound in report["lower_bounds"].items():
        table.append([f"lower bound, {name}", "mean at least", count(bound)])
    output.print_table(["algorithm", "count", "samples"], table, left=2)
    if report["skipped"]:
        say()
    lineup.print_skipped(report["skipped"])


def _report(
    upper: Report, lower: dict[str, float], skipped: dict[str, str], **given: Any
) -> Report:
    rows = [{"algorithm": name, **bound.to_dict()} for name, bound in upper.items()]
    return {**given, "algorithms": rows, "lower_bounds": lower, "skipped": skipped}


def _for_arms(
    n_arms: int | None,
    epsilon: float,
    delta: float,
    names: tuple[str, ...],
    tight: bool,
    **arm_options: Any,
) -> tuple[str, Report]:
    described = any(arm_options[name] not in (None, ()) for name in ("means", "sigma", "scores"))
    if described == (n_arms is not None):
        raise click.UsageError("give one of --arms, --means, --scores, --model or --states")
    if n_arms is not None and epsilon == 0:
        raise click.UsageError("--arms needs an --epsilon above 0; at 0 the means decide the cost")

    import fastpac as fp

    lower: dict[str, float] = {}
    setting: dict[str, Any] = {"epsilon": epsilon, "delta": delta}
    if n_arms is None:
        arms = lineup.build_arms(**arm_options)
        problem: dict[str, Any] = {"problem": arms}
        n_arms, means = arms.n_arms, arms.means
        lower["these arms"] = fp.theory.best_lower_bound(arms, **setting)
    else:
        score_files.take(arm_options)
        bounds, means = arm_options["bounds"] or (0, 1), None
        problem = {"problem": n_arms, "bounds": bounds}
        lower["worst case"] = fp.theory.worst_case_lower_bound(n_arms, bounds=bounds, **setting)
        lower["Theorem 5"] = fp.theory.reduction_lower_bound(n_arms, bounds=bounds, **setting)
    upper, skipped = lineup.try_each(
        lambda algorithm: fp.theory.sample_bound(algorithm, **problem),
        names,
        means,
        tight=tight,
        **setting,
    )
    title = f"Arms: {n_arms:,}, epsilon {epsilon:g}, delta {delta:g}"
    setting["reading"] = getattr(problem["problem"], "reading", None)
    return title, _report(upper, lower, skipped, n_arms=n_arms, tight=tight, **setting)


def _for_mdp(
    model: str | None,
    size: tuple[int | None, int | None],
    gamma: float | None,
    guarantee: str,
    epsilon: float,
    delta: float,
    bounds: tuple[float, float] | None,
    encoding: str | None,
    **for_arms: Any,
) -> tuple[str, Report]:
    if gamma is None or (None in size if model is None else size != (None, None)):
        raise click.UsageError("give --gamma, and either --model or both --states and --actions")
    if any(for_arms.values()):
        raise click.UsageError(
            "the options for arms, --algorithm and --tight do not go with an MDP"
        )

    import fastpac as fp
    from fastpac.experiments import specs
    from fastpac.learners.learner import epsilon_of
    from fastpac.learners.problems.kinds import problem_to_count

    problem = size if model is None else specs.build_mdp(model, encoding=encoding)
    layout = problem_to_count(problem, bounds).space
    setting = {"gamma": gamma, "epsilon": epsilon or None, "delta": delta}
    learners = {"phased-q": specs.build_learner("phased-q", guarantee=guarantee, **setting)}
    for bandit in _BACK_ENDS:
        learner = specs.build_learner(
            "bandit-phased-q", bandit=bandit, guarantee=guarantee, **setting
        )
        learners[f"bandit-phased-q, {bandit}"] = learner
    learners["e3"] = specs.build_learner("e3", **setting)
    setting["epsilon"] = epsilon_of(learner, layout)
    title = (
        f"States: {layout.n_states:,}, actions: {layout.n_actions:,}, gamma {gamma}, "
        f"epsilon {setting['epsilon']:g}, delta {delta:g}"
    )
    upper = {
        name: fp.theory.sample_bound(learner, problem, bounds=bounds)
        for name, learner in learners.items()
    }
    skipped = {"certified": "it stops by what it sees, and usually needs far fewer"}
    sizes = {"n_states": layout.n_states, "n_actions": layout.n_actions}
    return title, _report(upper, {}, skipped, guarantee=guarantee, **sizes, **setting)
