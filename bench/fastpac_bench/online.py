"""E3's steps a second, against Gymnasium's own."""

import operator
from functools import partial
from typing import Any

import numpy as np

import fastpac as fp
from fastpac_bench.comparison import OURS, Comparison, Contest

_BARE, _LAKE = "a bare Gymnasium loop", "FrozenLake8x8-v1"


def _contest(quick: bool, *, compiled: bool) -> Contest:
    """Times are per step, of whole runs from no knowledge to a policy and certificate."""
    try:
        import gymnasium
    except ImportError:
        return Contest({}, operator.eq)
    env, bare_steps = gymnasium.make(_LAKE), 3000 if quick else 50_000
    actions = np.random.default_rng(0).integers(4, size=bare_steps).tolist()
    mdp = fp.MDP.from_gymnasium(env)
    m_known = (1000 if quick else 20_000) if compiled else (5 if quick else 100)
    learner = fp.E3(gamma=0.99, m_known=m_known)

    def ours() -> Any:
        return learner.run(mdp if compiled else env, seed=0, progress=False)

    def bare() -> set[int]:
        seen = {env.reset(seed=0)[0]}
        for action in actions:
            state, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                state = env.reset()[0]
            seen.add(state)
        return seen

    def agree(result: Any, seen: set[int]) -> bool:
        """Both walked the same lake: E3 knows nearly all that random steps find, and no hole."""
        known = set(np.flatnonzero(result.known_at >= 0).tolist())
        holes = set(np.flatnonzero(env.unwrapped.desc.ravel() == b"H").tolist())
        return len(seen - known) <= len(seen) // 10 and not (known | seen) & holes

    return Contest({OURS: ours, _BARE: bare}, agree, {OURS: ours().samples, _BARE: bare_steps})


def _large_grid(quick: bool) -> Contest:
    """The goal ends an episode. If it absorbed, E3 would rightly halt on falling into it."""
    grid, learner = fp.models.grid_world(15 if quick else 100), fp.E3(gamma=0.99, m_known=20)
    mdp = fp.MDP(grid.transitions, grid.rewards, terminal=[grid.n_states - 1])

    def is_right(result: Any) -> bool:
        """It has learned to reach the goal nearly as fast as the best policy does."""
        achieved, best = fp.evaluate(mdp, result.policy, 0.99), fp.solve(mdp, 0.99).values
        return bool(best[0] - achieved[0] <= 5 * result.epsilon)

    ours = partial(learner.run, mdp, seed=0, progress=False)
    return Contest({OURS: ours}, operator.eq, {OURS: ours().samples}, is_right=is_right)


COMPARISONS = [
    Comparison(
        "e3-step-on-mdp",
        "A step of E3 on FrozenLake 8x8 as an MDP, planning included",
        lambda quick: _contest(quick, compiled=True),
        {_BARE: 600},
    ),
    Comparison(
        "e3-step-on-gymnasium",
        "A step of E3 on the real FrozenLake 8x8",
        lambda quick: _contest(quick, compiled=False),
        {_BARE: 0.7},
    ),
    Comparison(
        "e3-step-on-large-grid",
        "A step of E3 on a grid of 10,000 states; gamma .99, m_known 20",
        _large_grid,
        {},
    ),
]
