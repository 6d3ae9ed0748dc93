"""A user's own module, as study files name it."""

import os
from dataclasses import dataclass
from pathlib import Path

import fastpac as fp


@dataclass(frozen=True, kw_only=True)
class Fixed(fp.BanditAlgorithm):
    """Misbehaves at the pulls that the environment names, which no fingerprint sees."""

    pulls: int = 10

    def search(self, n_arms, rng):
        if log := os.getenv("LOG"):
            with Path(log).open("a") as file:
                file.write(f"{self.pulls}\n")
        if os.getenv("FAIL_AT") == str(self.pulls):
            raise OSError("the disk is on fire")
        if os.getenv("INTERRUPT_AT") == str(self.pulls):
            raise KeyboardInterrupt
        sums = yield range(n_arms), self.pulls
        return sums.argmax(), sums.max() / self.pulls


def pair(gap):
    return fp.BernoulliArms([0.5, 0.5 - gap])
