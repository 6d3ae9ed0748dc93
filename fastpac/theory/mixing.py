"""Kearns and Singh's Lemma 1."""

import math
from typing import Any

from fastpac.core import checks
from fastpac.mdps.mdp import MDP, require_mdp
from fastpac.planning.mixing import state_mixing_time


def mixing_time_bound(mdp: MDP, policy: Any, epsilon: float) -> int:
    """Lemma 1's bound on the epsilon-return mixing time: 3 T R / epsilon.

    T is the ordinary mixing time at epsilon / (N R), for N states and rewards that span R with 0.

    Examples
    --------
    >>> fp.theory.mixing_time_bound(fp.models.two_state_chain(escape=0.5), [0, 0], epsilon=0.01)
    2400
    """
    low, high = require_mdp(mdp).reward_bounds
    span, epsilon = max(high, 0) - min(low, 0), checks.positive("epsilon", epsilon)
    steps = state_mixing_time(mdp, policy, epsilon / (mdp.n_states * span) if span else 1)
    return max(1, math.ceil(3 * steps * span / epsilon))
