"""fastpac bench"""

from pathlib import Path
from typing import Any

import click

from fastpac_cli import options, output
from fastpac_cli.output import say


@click.command()
@click.argument("pattern", metavar="[FILTER]", default="")
@click.option("--quick", is_flag=True, help="Smaller problems and fewer rounds.")
@click.option(
    "--models",
    metavar="FOLDER",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Race Storm on these UMB files instead.",
)
@click.option("--save", metavar="NAME", help="Keep the timings under this name.")
@click.option("--compare", metavar="NAME", help="Fail if slower than these saved timings.")
@click.option(
    "--tolerance",
    type=click.FloatRange(0, 100),
    default=0.3,
    show_default=True,
    help="The slowdown that counts as a regression.",
)
@click.option(
    "--storage",
    type=click.Path(file_okay=False, path_type=Path),
    default=".benchmarks",
    show_default=True,
    help="Where saved timings live.",
)
@options.plot("the speed-ups")
@options.as_json
def bench(
    pattern: str,
    quick: bool,
    models: Path | None,
    save: str | None,
    compare: str | None,
    tolerance: float,
    storage: Path,
    plot: str | None,
    as_json: bool,
) -> int:
    """Time fastpac against baselines that do the same work.

    FILTER picks the benchmarks whose names contain it. The exit status is 1 if a result differs
    from its baseline's or, with --compare, if a benchmark got slower or has vanished.

    \b
    Examples:
      fastpac bench --quick
      fastpac bench successive --save before
      fastpac bench successive --compare before
    """
    from fastpac_bench import history, runner

    destination = None if save is None else history.path_of(storage, save)
    earlier = None if compare is None else history.load(storage, compare, quick=quick)
    if not runner.select(pattern, models) and not (earlier and history.times(earlier, pattern)):
        names = ", ".join(comparison.name for comparison in runner.select("", models))
        raise click.UsageError(f"no benchmark matches {pattern!r}; there are {names}")

    timings = runner.run(pattern, quick=quick, models=models)
    benchmarks = runner.summarise(timings, quick=quick, models=models)
    report: dict[str, Any] = {"quick": quick, "benchmarks": benchmarks}
    if earlier is not None:
        report |= history.compare(earlier, timings, pattern, tolerance)
    if destination is not None:
        history.save(destination, timings, quick=quick)
    if as_json:
        output.print_json(report)
    else:
        _print(report, destination)
    ratios = {
        row["name"]: row["baselines"][0]["ratio"]
        for row in report["benchmarks"]
        if row["baselines"]
    }
    output.draw(plot, output.bars(ratios, "speed-up over the first baseline", {"as fast": 1}))
    return output.FAILED if report.get("regressions") or report.get("vanished") else 0


def _print(report: dict[str, Any], destination: Path | None) -> None:
    rows = []
    for benchmark in report["benchmarks"]:
        change = report.get("changes", {}).get(benchmark["name"])
        time = output.duration(benchmark["seconds"])
        time = time if change is None else f"{time} ({change:+.0%})"
        rows.append(
            [
                benchmark["name"],
                time,
                benchmark["threads"],
                "",
                "",
                _throughput(benchmark, benchmark),
            ]
        )
        for baseline in benchmark["baselines"]:
            ratio, alone = baseline["ratio"], baseline["ratio_on_one_thread"]
            goals = [
                _goal(ratio, baseline["target"]),
                _goal(alone, baseline["target_on_one_thread"], " on one"),
            ]
            rows.append(
                [
                    f"  vs {baseline['name']}",
                    output.duration(baseline["seconds"]),
                    baseline["threads"],
                    output.ratio(ratio),
                    "" if alone is None else output.ratio(alone),
                    "; ".join(filter(None, goals)) or _throughput(benchmark, baseline),
                ]
            )
    output.print_table(["benchmark", "best time", "threads", "speed-up", "on one", "target"], rows)
    say()
    if absent := {name for row in report["benchmarks"] for name in row["not_installed"]}:
        say(f"Left out: {', '.join(sorted(absent))}. The manual says how to install them.")
    if report["quick"]:
        say("Quick sizes: the targets apply to the full run.")
    for name in report.get("regressions", []):
        say(f"Regression: {name} takes {report['changes'][name]:.0%} longer.")
    for name in report.get("vanished", []):
        say(f"Vanished: {name} was saved but no longer runs.")
    if destination is not None:
        say(f"Saved to {destination}")


def _goal(ratio: float | None, target: float | None, where: str = "") -> str:
    if ratio is None or target is None:
        return ""
    return f"{output.ratio(target)}{where} {'met' if ratio >= target else 'MISSED'}"


def _throughput(benchmark: dict[str, Any], contender: dict[str, Any]) -> str:
    size = benchmark["bytes_read"]
    return "" if size is None else f"({size / contender['seconds'] / 1e9:.1f} GB/s)"
