"""fastpac learn"""

from typing import Any

import click

from fastpac_cli import options, output, states
from fastpac_cli.output import count, say


@click.command()
@states.model_argument
@click.option(
    "--algorithm",
    default="certified",
    show_default=True,
    metavar="NAME",
    help="certified, phased-q or bandit-phased-q.",
)
@click.option("--gamma", type=float, help="The discount.")
@click.option("--epsilon", type=float, help="The loss allowed.  [default: 1% of the values' range]")
@options.delta
@options.guarantee
@click.option("--bandit", metavar="NAME", help="For bandit-phased-q.  [default: median]")
@click.option("--phases", type=options.COUNT, help="For phased-q at sizes of your own.")
@click.option("--samples-per-pair", type=options.COUNT, help="Likewise; neither is certified.")
@options.max_samples
@options.seed
@states.out_option
@options.as_json
def learn(
    model: str,
    algorithm: str,
    max_samples: int | None,
    seed: int | None,
    out: str | None,
    as_json: bool,
    **given: Any,
) -> int:
    """Learn a policy from samples, and show what is proved and what is true.

    MODEL is as for `fastpac solve`. The learner sees samples only; the model's probabilities serve
    to work out the true loss afterwards.

    \b
    Examples:
      fastpac learn river_swim --gamma 0.9 --epsilon 100
      fastpac learn forest --algorithm bandit-phased-q --bandit successive --gamma 0.9
    """
    from fastpac.learning import catalog
    from fastpac.learning.judge import Judge
    from fastpac.mdps.catalog import load

    given = {name: value for name, value in given.items() if value is not None}
    learner, mdp = catalog.build(algorithm.lower(), **given), load(model)
    result = learner.run(mdp, seed=seed, max_samples=max_samples)
    assert result.certificate is not None
    losses = Judge(mdp, result.gamma).losses(result.policy)
    columns = {
        "value": result.values,
        "lower": result.certificate.lower,
        "upper": result.certificate.upper,
        "true loss": losses,
    }
    if out is not None:
        states.write_states(mdp, result.policy, columns, out)
    if as_json:
        labels = {"algorithm": algorithm, "states": mdp.states, "actions": mdp.actions}
        output.print_json(labels | result.to_dict() | {"true_loss": losses.max()})
    else:
        say(f"{algorithm}: {count(result.samples)} samples, seed {result.seed}")
        say()
        states.print_states(mdp, result.policy, columns)
        say(output.sentence(result._verdict()))
        say(output.sentence(f"certificate: {result.certificate}"))
        say(f"The true loss is at most {losses.max():.4g} over all states.")
    return output.INACCURATE if "epsilon" in given and not result.certified else 0
