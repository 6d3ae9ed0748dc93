"""The mean evaluations that each adaptive algorithm needs on standard problems, at delta = .05."""

import os

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

import fastpac as fp

PROBLEMS = {
    "mu1": ([0.5, 0.45, 0.43, 0.4], 0),
    "mu2": ([0.3, 0.21, 0.2, 0.19, 0.18], 0),
    "lin50": (np.linspace(0.6, 0.8, 50), 0.02),
    "conv20": (np.linspace(0.02, 0.05, 20), 0.005),
}


def share_of_a_table(seed):
    """60 models of accuracies .3 to .8, on 400 items of varying difficulty."""
    rng = np.random.default_rng(seed)
    difficulty = rng.normal(0, 2, 400)
    skills = [
        brentq(lambda x, a=a: expit(x - difficulty).mean() - a, -9, 9)
        for a in np.linspace(0.3, 0.8, 60)
    ]
    table = rng.random((60, 400)) < expit(np.array(skills)[:, None] - difficulty)
    return fp.select_best(60, table.item, items=400, epsilon=0.02, seed=seed).samples / table.size


if __name__ == "__main__":
    runs = int(os.environ.get("RUNS", 2))
    for name, (means, epsilon) in PROBLEMS.items():
        for kind in (fp.PairedBetting, fp.KLLUCB, fp.TrackAndStop):
            count = runs * (10 if kind is fp.PairedBetting else 1)
            study = fp.replicate(kind(epsilon=epsilon), fp.BernoulliArms(means), count, seed=1)
            print(f"{name:7}{kind.__name__:14}{study.samples.mean():10,.0f}")
    print(f"tables {np.mean([share_of_a_table(seed) for seed in range(max(1, runs // 2))]):.1%}")
