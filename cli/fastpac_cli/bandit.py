"""fastpac bandit"""

from typing import TYPE_CHECKING, Any

import click

from fastpac_cli import lineup, options, output, score_files
from fastpac_cli.output import count, percent, say

if TYPE_CHECKING:
    from fastpac.bandits.arms.base import Arms
    from fastpac.experiments.study import BanditStudy


@click.command()
@lineup.arm_options
@lineup.algorithm_options
@click.option("--runs", type=options.COUNT, default=1000, show_default=True, help="Of each.")
@click.option("--budget", type=options.COUNT, help="For successive-rejects and sequential-halving.")
@options.max_samples
@options.seed
@options.workers
@options.plot("the mean pulls, and one run's race")
@options.as_json
def bandit(
    epsilon: float,
    delta: float,
    names: tuple[str, ...],
    tight: bool,
    runs: int,
    budget: int | None,
    max_samples: int | None,
    seed: int | None,
    workers: int | None,
    plot: str | None,
    as_json: bool,
    **arm_options: Any,
) -> None:
    """Compare PAC algorithms on simulated arms, beside the lower bound.

    \b
    Examples:
      fastpac bandit --means 0.5,0.45,0.43,0.4 --epsilon 0.01 --runs 1000
      fastpac bandit --means 0.5,0.45,0.43,0.4 --algorithm paired-betting,successive
      fastpac bandit --scores ratings.csv --bounds 1 3 --epsilon 0.02
    """
    arms = lineup.build_arms(**arm_options)

    import fastpac as fp
    from fastpac.core import seeds
    from fastpac.experiments import specs

    seed = seeds.resolve(seed)
    lower_bound = fp.theory.best_lower_bound(arms, epsilon=epsilon, delta=delta)

    def measure(algorithm: fp.BanditAlgorithm) -> dict[str, Any]:
        study = fp.replicate(
            algorithm, arms, runs, seed=seed, max_samples=max_samples, workers=workers
        )
        return _summarise(study, arms) | {"has_proof": bool(algorithm.proof)}

    settings = options.without_none(
        {"epsilon": epsilon, "delta": delta, "tight": tight, "budget": budget}
    )
    rows, skipped = lineup.try_each(measure, names, arms.means, **settings)
    report = {
        "n_arms": arms.n_arms,
        **settings,
        "runs": runs,
        "seed": seed,
        "lower_bound": lower_bound,
        "algorithms": [{"algorithm": name, **row} for name, row in rows.items()],
        "skipped": skipped,
    }
    reading = getattr(arms, "reading", None)
    if as_json:
        output.print_json(score_files.account(reading) | report)
    else:
        score_files.print_reading(reading)
        _print(report, arms)
    if plot is not None:
        name = "successive" if "successive" in rows else next(iter(rows))
        algorithm = specs.build_bandit(name, arms.means, **settings)

        def race(ax: Any) -> None:
            fp.plot.race(algorithm, arms, seed=seed, max_samples=max_samples, ax=ax)
            ax.set_title(f"one run of {name}", loc="left", fontsize="medium")

        means = {
            name if row["certified_rate"] == 1 else f"{name} (not certified)": row["mean_samples"]
            for name, row in rows.items()
        }
        output.draw(plot, output.bars(means, "mean pulls", {"lower bound": lower_bound}), race)


def _summarise(study: "BanditStudy", arms: "Arms") -> dict[str, Any]:
    import numpy as np

    wins = np.bincount(study.arms)
    arm = int(wins.argmax())
    return {
        "epsilon": study.epsilon,
        "arm": arm,
        "candidate": arms.candidates[arm],
        "share": wins[arm] / study.runs,
        "mean_samples": study.samples.mean(),
        "failure_rate": study.failure_rate,
        "failure_interval": study.failure_interval,
        "certified_rate": study.certified_rate,
        "seconds": study.seconds,
    }


def _print(report: dict[str, Any], arms: "Arms") -> None:
    bound, rows = report["lower_bound"], report["algorithms"]
    say(
        f"Arms: {arms.n_arms:,}, epsilon {report['epsilon']:g}, delta {report['delta']:g}, "
        f"runs of each: {report['runs']:,}, seed {report['seed']}"
    )
    say()
    table = [
        [
            row["algorithm"],
            f"{row['arm']} ({percent(row['share'])})",
            count(row["mean_samples"]),
            output.ratio(row["mean_samples"] / bound) if 0 < bound < float("inf") else "",
            f"{percent(row['failure_rate'])} (<{percent(row['failure_interval'][1])})",
            output.duration(row["seconds"]),
        ]
        for row in rows
    ]
    header = ["algorithm", "chose arm", "mean pulls", "/ bound", "failure rate", "time"]
    output.print_table(header, [*table, ["lower bound", "", count(bound)]], left=2)
    say()
    assert arms.means is not None
    for arm in sorted({row["arm"] for row in rows}):
        name = "" if isinstance(arms.candidates, range) else f": {arms.candidates[arm]}"
        say(f"Arm {arm} (true mean {arms.means[arm]:.5g}){name}")
    say("In brackets: the share of runs, and the top of an exact 95% interval.")
    for row in rows:
        if row["epsilon"] != report["epsilon"]:
            say(f"{row['algorithm']} is told the gaps, and must find the very best arm.")
        if row["certified_rate"] < 1:
            share = percent(1 - row["certified_rate"])
            cause = "which has no proof or whose" if ":" in row["algorithm"] else "whose"
            reason = (
                f"{cause} budget ran out"
                if row["has_proof"] or ":" in row["algorithm"]
                else "which has no proof"
            )
            say(f"Not certified: {share} of the runs of {row['algorithm']}, {reason}.")
    lineup.print_skipped(report["skipped"])
