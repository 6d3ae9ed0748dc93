"""fastpac bandit"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from fastpac_cli import lineup, options, output, score_files
from fastpac_cli.output import count, percent, say

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fastpac import Arms, BanditStudy


@dataclass(frozen=True)
class _Summary:
    """One algorithm's runs, under the names that the JSON gives them."""

    epsilon: float
    arm: int
    candidate: object
    share: float
    mean_samples: float
    failure_rate: float
    failure_interval: tuple[float, float]
    certified_rate: float
    seconds: float
    has_proof: bool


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
    from fastpac_kernels.core.helpers import expecting

    seed = seeds.resolve(seed)

    def measure(algorithm: fp.BanditAlgorithm) -> _Summary:
        study = fp.replicate(
            algorithm, arms, runs, seed=seed, max_samples=max_samples, workers=workers
        )
        return _summarise(study, arms, has_proof=bool(algorithm.proof))

    settings = options.without_none(
        {"epsilon": epsilon, "delta": delta, "tight": tight, "budget": budget}
    )
    chosen = lineup.chosen_names(names) or lineup.BY_DEFAULT
    with expecting(lambda: specs.kernels_of(chosen, arms, **settings)):
        lower_bound = fp.theory.best_lower_bound(arms, epsilon=epsilon, delta=delta)
        rows, skipped = lineup.try_each(measure, names, arms.means, **settings)
    report = {
        "n_arms": arms.n_arms,
        **settings,
        "runs": runs,
        "seed": seed,
        "lower_bound": lower_bound,
        "algorithms": [{"algorithm": name, **vars(row)} for name, row in rows.items()],
        "skipped": skipped,
    }
    reading = getattr(arms, "reading", None)
    if as_json:
        output.print_json(score_files.account(reading) | report)
    else:
        score_files.print_reading(reading)
        say(
            f"Arms: {arms.n_arms:,}, epsilon {epsilon:g}, delta {delta:g}, "
            f"runs of each: {runs:,}, seed {seed}"
        )
        say()
        _print(rows, arms, epsilon, lower_bound)
        lineup.print_skipped(skipped)
    if plot is not None:
        name = "successive" if "successive" in rows else next(iter(rows))
        algorithm = specs.build_bandit(name, arms.means, **settings)

        def race(ax: "Axes") -> None:
            fp.plot.race(algorithm, arms, seed=seed, max_samples=max_samples, ax=ax)
            ax.set_title(f"one run of {name}", loc="left", fontsize="medium")

        means = {
            name if row.certified_rate == 1 else f"{name} (not certified)": row.mean_samples
            for name, row in rows.items()
        }
        output.draw(plot, output.bars(means, "mean pulls", {"lower bound": lower_bound}), race)


def _summarise(study: "BanditStudy", arms: "Arms", *, has_proof: bool) -> _Summary:
    import numpy as np

    # The means of simulated arms are known.
    assert study.failure_rate is not None
    assert study.failure_interval is not None
    wins = np.bincount(study.arms)
    arm = int(wins.argmax())
    return _Summary(
        epsilon=study.epsilon,
        arm=arm,
        candidate=arms.candidates[arm],
        share=wins[arm] / study.runs,
        mean_samples=study.samples.mean(),
        failure_rate=study.failure_rate,
        failure_interval=study.failure_interval,
        certified_rate=study.certified_rate,
        seconds=study.seconds,
        has_proof=has_proof,
    )


def _print(rows: dict[str, _Summary], arms: "Arms", epsilon: float, bound: float) -> None:
    table = [
        [
            name,
            f"{row.arm} ({percent(row.share)})",
            count(row.mean_samples),
            output.ratio(row.mean_samples / bound) if 0 < bound < float("inf") else "",
            f"{percent(row.failure_rate)} (<{percent(row.failure_interval[1])})",
            output.duration(row.seconds),
        ]
        for name, row in rows.items()
    ]
    header = ["algorithm", "chose arm", "mean pulls", "/ bound", "failure rate", "time"]
    output.print_table(header, [*table, ["lower bound", "", count(bound)]], left=2)
    say()
    assert arms.means is not None
    for arm in sorted({row.arm for row in rows.values()}):
        label = "" if isinstance(arms.candidates, range) else f": {arms.candidates[arm]}"
        say(f"Arm {arm} (true mean {arms.means[arm]:.5g}){label}")
    say("In brackets: the share of runs, and the top of an exact 95% interval.")
    for name, row in rows.items():
        if row.epsilon != epsilon:
            say(f"{name} is told the gaps, and must find the very best arm.")
        if row.certified_rate < 1:
            reason = "whose budget ran out" if row.has_proof else "which has no proof"
            if ":" in name:  # a user's own
                reason = "which has no proof or whose budget ran out"
            say(
                f"Not certified: {percent(1 - row.certified_rate)} of the runs of {name}, {reason}."
            )
