"""E3's steps a second, against Gymnasium's own."""

import operator
from functools import partial
from typing import Any

import numpy as np

import fastpac as fp
from fastpac_bench.comparison import OURS, Comparison, Contest

_BARE, _LAKE = "a bare Gymnasium loop", "FrozenLake8x8-v1"
_SINGLE_STEPS = "fastpac's single steps"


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


def _proved_river(quick: bool) -> Contest:
    """Per step. The baseline is the same run at an `m_known` too small for steps to be summed."""
    river, learner = fp.models.river_swim(), partial(fp.E3, gamma=0.9, epsilon=1000)
    contenders: dict[str, Any] = {
        name: partial(learner(m_known=m_known).run, river, seed=0, progress=False)
        for name, m_known in ((OURS, None), (_SINGLE_STEPS, 100_000))
    }

    def agree(summed: Any, stepped: Any) -> bool:
        ratio = summed.samples / summed.m_known / (stepped.samples / stepped.m_known)
        return abs(ratio - 1) < 0.03 and np.array_equal(summed.policy, stepped.policy)

    return Contest(contenders, agree, {name: run().samples for name, run in contenders.items()})


def _proved(mdp: fp.MDP, epsilon: float) -> Contest:
    def is_right(result: Any) -> bool:
        losses = fp.solve(mdp, 0.9).values - fp.evaluate(mdp, result.policy, 0.9)
        return result.certified and result.samples > 10**12 and losses[result.state] <= epsilon

    ours = partial(fp.E3(gamma=0.9, epsilon=epsilon).run, mdp, seed=0, progress=False)
    return Contest({OURS: ours}, operator.eq, is_right=is_right)


def _sticky(n_states: int) -> fp.MDP:
    rng = np.random.default_rng(0)
    moves = 0.99 * np.eye(n_states)[:, None] + 0.01 * rng.dirichlet([1] * n_states, (n_states, 2))
    return fp.MDP(moves, rng.random((n_states, 2)))


COMPARISONS = [
    Comparison(
        "e3-proved-river-swim",
        "A step of E3 at its proved m_known on RiverSwim, of 2.8 billion",
        _proved_river,
        {_SINGLE_STEPS: 100},
    ),
    Comparison(
        "e3-proved-20-states",
        "E3 at its proved m_known on 20 states, 4 actions, 5 successors: 44 trillion steps",
        lambda quick: _proved(fp.models.random_sparse(6 if quick else 20, 4, 5), 0.002),
        {},
    ),
    Comparison(
        "e3-proved-sticky",
        "Likewise on 20 states that stay put 99 times in 100: over 10 trillion steps",
        lambda quick: _proved(_sticky(6 if quick else 20), 0.002),
        {},
    ),
    Comparison(
        "e3-step-on-mdp",
        "A step of E3 on FrozenLake 8x8 as an MDP, planning included; some are summed",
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
