"""fastpac budget"""

from typing import Any

import click

from fastpac_cli import lineup, options, output
from fastpac_cli.output import count, say


@click.command()
@click.option(
    "--arms", "n_arms", type=options.COUNT, help="How many arms, if that is all you know."
)
@lineup.arm_options
@lineup.algorithm_options
@options.as_json
def budget(
    n_arms: int | None,
    epsilon: float,
    delta: float,
    names: tuple[str, ...],
    tight: bool,
    as_json: bool,
    **arm_options: Any,
) -> None:
    """Count the samples each method needs, before spending any.

    \b
    Examples:
      fastpac budget --arms 50 --epsilon 0.02
      fastpac budget --means 0.5,0.45,0.43,0.4
    """
    described = any(arm_options[name] is not None for name in ("means", "sigma", "scores"))
    if described == (n_arms is not None):
        raise click.UsageError("give one of --arms, --means or --scores")
    if n_arms is not None and epsilon == 0:
        raise click.UsageError(
            "--arms needs an --epsilon above 0; at 0 the cost depends on the means"
        )

    import fastpac as fp

    lower: dict[str, float] = {}
    if n_arms is None:
        arms = lineup.build_arms(**arm_options)
        problem: dict[str, Any] = {"problem": arms}
        n_arms, means = arms.n_arms, arms.means
        lower["these arms"] = fp.theory.instance_lower_bound(arms, epsilon=epsilon, delta=delta)
    else:
        bounds, means = arm_options["bounds"] or (0, 1), None
        problem = {"problem": n_arms, "bounds": bounds}
        setting: dict[str, Any] = {"epsilon": epsilon, "delta": delta, "bounds": bounds}
        lower["worst case"] = fp.theory.worst_case_lower_bound(n_arms, **setting)
        lower["Theorem 5"] = fp.theory.reduction_lower_bound(n_arms, **setting)
    upper, skipped = lineup.try_each(
        lambda algorithm: fp.theory.sample_bound(algorithm, **problem),
        names,
        means,
        epsilon=epsilon,
        delta=delta,
        tight=tight,
    )

    if as_json:
        rows = [{"algorithm": name, **bound.to_dict()} for name, bound in upper.items()]
        given = {"n_arms": n_arms, "epsilon": epsilon, "delta": delta, "tight": tight}
        output.print_json({**given, "algorithms": rows, "lower_bounds": lower, "skipped": skipped})
        return
    say(f"Arms: {n_arms:,}, epsilon {epsilon:g}, delta {delta:g}")
    say()
    table = [
        [name, bound.kind, "" if bound.samples is None else count(bound.samples)]
        for name, bound in upper.items()
    ]
    table += [
        [f"lower bound, {name}", "mean at least", count(bound)] for name, bound in lower.items()
    ]
    output.print_table(["algorithm", "count", "pulls"], table, left=2)
    if skipped:
        say()
    lineup.print_skipped(skipped)
