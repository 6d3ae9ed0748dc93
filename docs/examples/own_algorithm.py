"""Sequential halving on a fixed budget, beside Naive at the same cost."""

import math
from dataclasses import dataclass

import numpy as np

import fastpac as fp


@dataclass(frozen=True, kw_only=True)
class Halving(fp.BanditAlgorithm):
    pulls: int

    def search(self, n_arms, rng):
        alive, rounds = np.arange(n_arms), math.ceil(math.log2(n_arms))
        for _ in range(rounds):
            count = self.pulls // (rounds * len(alive))
            sums = yield alive, count
            alive = alive[np.argsort(-sums)[: (len(alive) + 1) // 2]]
        return alive[0], sums.max() / count


if __name__ == "__main__":
    arms, study = fp.BernoulliArms(np.linspace(0.3, 0.7, 16)), {"runs": 200, "seed": 0}
    print("halving:", fp.replicate(Halving(epsilon=0.01, pulls=8000), arms, **study))
    print("naive:  ", fp.replicate(fp.Naive(epsilon=0.01), arms, max_samples=8000, **study))
