"""The planning benchmarks' models that `fastpac.models` does not have."""

import numpy as np
from scipy import sparse, stats

import fastpac as fp


def shuffled(mdp: fp.MDP) -> fp.MDP:
    """The same model with its states renumbered at random."""
    order = np.random.default_rng(0).permutation(mdp.n_states)
    rows = (order[:, None] * mdp.n_actions + np.arange(mdp.n_actions)).ravel()
    return fp.MDP(mdp.transitions[rows][:, order], mdp.rewards[order])


def inventory(capacity: int, n_orders: int = 100) -> fp.MDP:
    """Order up to `n_orders` - 1 units, then meet Poisson demand; sales not met are lost."""
    demand = np.arange(61)
    chances = stats.poisson.pmf(demand, 20)
    chances /= chances.sum()
    levels = np.arange(capacity + 1)
    left = np.maximum(levels[:, None] - demand, 0)
    entries = np.tile(chances, len(levels)), (np.repeat(levels, len(demand)), left.ravel())
    after_demand = sparse.csr_array(entries, shape=(len(levels), len(levels)))
    profit = (8 * (levels[:, None] - left) - 0.1 * left) @ chances

    orders = np.arange(n_orders)
    stocked = np.minimum(levels[:, None] + orders, capacity)
    return fp.MDP(
        after_demand[stocked.ravel()],
        profit[stocked] - 5 * orders - 40 * (orders > 0),
        available=levels[:, None] + orders <= capacity,
    )
