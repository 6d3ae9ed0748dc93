"""What goes wrong with real scorers, for every question and rule. `test_faults.py` runs it too.

    python -m tests.evaluation.faults [runs]       prints how often each fault misleads

The means are just past epsilon from turning
the answer, and each fault strikes where it helps a wrong one most.
"""

import itertools
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import fastpac as fp
from fastpac.evaluation import loop
from fastpac.evaluation.answer import NOTHING_HOLDS
from fastpac.evaluation.failures import CallTimeoutError
from tests.evaluation.test_questions import COSTS, JUST_PAST, QUESTIONS, ask, is_right

N_ITEMS = 100
RULES = {
    "paired": {"items": N_ITEMS},
    "importance": {"items": N_ITEMS, "algorithm": fp.ImportanceBetting},
    "successive": {"items": N_ITEMS, "algorithm": fp.SuccessiveElimination},
    "lucb": {"algorithm": fp.KLLUCB},
    "batches": {"items": N_ITEMS, "batch_size": 6},
    "groups": {"items": N_ITEMS, "groups": np.arange(N_ITEMS) // 2},
    "sigma": {"items": N_ITEMS, "sigma": 0.5},
    "population": {"items": 1000, "population": True},
    "sampled groups": {"items": 1000, "population": True, "groups": np.arange(1000) // 2},
    "no items": {},
}
CASES = [
    (question, rule)
    for question, rule in itertools.product(QUESTIONS, RULES)
    if question == "best" or "algorithm" not in RULES[rule]
]


class Trial:
    """Five candidates with exactly these expected scores."""

    def __init__(self, question, rule, seed, folder, delta, means=None):
        self.question, self.seed, self.delta, self.calls = question, seed, delta, 0
        self.means, self.rng = np.array(means or JUST_PAST[question]), np.random.default_rng(seed)
        self.options, self.journal = dict(RULES[rule]), Path(folder) / f"{seed}.db"
        self.algorithm = self.options.pop("algorithm", None)
        draws = self.rng.random((5, self.options.get("items", 1)))
        if not self.options.get("population"):
            draws = (draws.argsort(axis=1) + 0.5) / draws.shape[1]
        self.table = 1.0 * (draws < self.means[:, None])

    def sampled(self, arm, item=None):
        return float(self.rng.random() < self.means[arm])

    def fixed(self, arm, item=None):
        return self.sampled(arm) if item is None else self.table[arm, item]

    def is_telling(self, arm, score):
        return score == (self.means[arm] > 0.4)

    def run(self, score, max_samples=1000, **options):
        def evaluate(arm, items=None):
            is_batch = isinstance(items, list)
            self.calls += len(items) if is_batch else 1
            return [score(arm, item) for item in items] if is_batch else score(arm, items)

        job = fp.Evaluation(5, evaluate, costs=COSTS, progress=False, **self.options | options)
        chosen = {"algorithm": self.algorithm} if self.algorithm else {}
        terms = {"delta": self.delta, "seed": self.seed, "max_samples": max_samples}
        return ask(self.question, job, **terms, **chosen)

    def misled(self, result):
        if result.stop_reason in NOTHING_HOLDS:
            return False
        return not is_right(self.question, result, self.means)


def noise(trial):
    """Every call is a fresh sample."""
    return trial.run(trial.sampled)


def rare_noise(trial):
    """One call in twenty is a fresh sample."""
    return trial.run(lambda *cell: (trial.fixed, trial.sampled)[trial.rng.random() < 0.05](*cell))


def noise_in_one(trial):
    """Only one candidate is sampled."""
    return trial.run(lambda arm, item: (trial.sampled if arm == 3 else trial.fixed)(arm, item))


def remote_change(trial):
    """A journal is from a remote model for which good and poor candidates were swapped."""
    is_last_week = True

    def score(arm, item):
        if is_last_week:
            return float(trial.means[arm] < 0.4) * (0.9 + 0.1 * trial.fixed(arm, item))
        return trial.fixed(arm, item)

    trial.run(score, journal=trial.journal)
    is_last_week = False
    try:
        return trial.run(score, journal=trial.journal)
    except fp.InputError as error:
        if "reuse=False" not in str(error):
            raise
    return trial.run(score, journal=trial.journal, reuse=False)


def kills(trial):
    """A sampled scorer is killed eight times, each just before a telling score."""
    stops = 8

    def score(arm, item):
        value = trial.sampled(arm)
        if stops and trial.calls % 10 > 3 and trial.is_telling(arm, value):
            raise KeyboardInterrupt
        return value

    while (result := trial.run(score, journal=trial.journal)).stop_reason == "interrupted":
        stops -= 1
    return result


def _outage(trial, error, *, of_all):
    start = trial.rng.integers(1, 100)

    def score(arm, item):
        if start <= trial.calls < start + 60 and (of_all or trial.means[arm] > 0.4):
            raise error
        return trial.fixed(arm, item)

    return trial.run(score, failure_score=0, retries=0)


def outage(trial):
    """Sixty calls in a row lose their connection, with `failure_score=0`."""
    return _outage(trial, ConnectionError("down"), of_all=True)


def unexplained_outage(trial):
    """That, for the better candidates only, with an error that does not say why."""
    return _outage(trial, RuntimeError("exit status 1"), of_all=False)


def stalls(trial):
    """Two in five of a sampled scorer's telling calls run into the timeout."""

    def score(arm, item):
        value = trial.sampled(arm)
        if trial.is_telling(arm, value) and trial.rng.random() < 0.4:
            raise CallTimeoutError(1)
        return value

    return trial.run(score, retries=99, noisy=True, max_samples=600)


FAULTS = [noise, rare_noise, noise_in_one, remote_change, kills, outage, unexplained_outage, stalls]


def outcomes(fault, question, rule, seeds, delta):
    """For each run, whether it misled and whether it was certified."""
    with tempfile.TemporaryDirectory() as folder:
        trials = [Trial(question, rule, seed, folder, delta) for seed in seeds]
        results = list(map(fault, trials))
    return [(t.misled(result), result.certified) for t, result in zip(trials, results, strict=True)]


def _measured(fault, case, runs):
    loop.FIRST_WAIT = 0
    return np.sum(outcomes(fault, *case, range(runs), 0.05), axis=0)


HEADER = ["Fault", "Wrong", f"In the worst of {len(CASES)} questions and rules", "Certified"]


def rows(runs):
    with ProcessPoolExecutor() as pool:
        for fault in FAULTS:
            counts = np.array([*pool.map(partial(_measured, fault, runs=runs), CASES)])
            (wrong, certified), worst = counts.mean(axis=0) / runs, counts[:, 0].max()
            yield [fault.__doc__[:-1], f"{wrong:.1%}", f"{worst} of {runs}", f"{certified:.0%}"]


if __name__ == "__main__":
    for row in itertools.chain([HEADER], rows(int(sys.argv[1]) if sys.argv[1:] else 40)):
        print(*row, sep="\t", flush=True)
