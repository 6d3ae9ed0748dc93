"""fastpac solve"""

from typing import Any

import click

from fastpac_cli import options, output, states
from fastpac_cli.output import say


@click.command()
@states.model_argument
@click.option("--gamma", type=float, help="The discount; 1 for the total of an episode.")
@click.option("--horizon", type=options.COUNT, help="Plan for so many steps (gamma 1 by default).")
@click.option("--average", is_flag=True, help="Maximise the long-run reward per step.")
@click.option("--tolerance", type=float, help="The error allowed.  [default: 1e-6]")
@click.option("--max-iterations", type=options.COUNT, help="Give up after so many sweeps.")
@options.encoding
@states.out_option
@options.workers
@options.plot("the values and the policy")
@options.as_json
def solve(
    model: str,
    gamma: float | None,
    average: bool,
    encoding: str | None,
    out: str | None,
    plot: str | None,
    as_json: bool,
    **given: Any,
) -> int:
    """Find the optimal policy and values of a known MDP.

    MODEL is a table of transitions (- is standard input), gym:ID, or one of river_swim, six_arms,
    forest, combination_lock, grid_world, random_sparse and two_state_chain. Options follow a
    colon.

    \b
    Examples:
      fastpac solve river_swim --gamma 0.95
      fastpac solve grid_world:rows=50,slip=0.1 --horizon 200 --out policy.csv
      fastpac solve gym:CliffWalking-v1 --gamma 1
    """
    given = options.without_none(given)
    if average and (gamma is not None or given.keys() & {"horizon", "tolerance"}):
        raise click.UsageError("--average takes no --gamma, --horizon or --tolerance")
    if not average and gamma is None and "horizon" not in given:
        raise click.UsageError("give --gamma, --horizon or --average")
    states.protect_model(model, out)

    import fastpac as fp
    from fastpac.experiments import specs

    mdp, gamma = specs.build_mdp(model, encoding), 1.0 if gamma is None else gamma
    solution: Any
    if average:
        solution = fp.solve_average(mdp, **given)
        columns = {"gain": solution.gain, "bias": solution.bias}
    else:
        solution = fp.solve(mdp, gamma, **given)
        columns = {"value": solution.values}
    if out is not None:
        states.write_states(mdp, solution.policy, columns, out)

    policy = solution.policy
    if policy.ndim == 2:
        policy, columns = policy[0], {"value": solution.values[0]}
    name, column = next(iter(columns.items()))
    at_start = float(mdp.start @ column)
    if as_json:
        labels = {"states": mdp.states, "actions": mdp.actions, f"start_{name}": at_start}
        output.print_json(labels | solution.to_dict())
    else:
        criterion = "average reward" if average else f"gamma {gamma}"
        if "horizon" in given:
            criterion += f", the first of {given['horizon']:,} steps"
        say(f"States: {mdp.n_states:,}, actions: {mdp.n_actions:,}, {criterion}")
        say()
        states.print_states(mdp, policy, columns)
        say(f"The {name} at the start is {output.value(at_start)}.")
        if not average:
            say(f"Values and policy are within {solution.error_bound:.2g} of optimal.")
    output.draw(plot, states.panel(mdp, solution))
    return 0 if solution.converged else output.INACCURATE
