"""Plants one fault at a time in each certified rule, and checks that a test notices.

    python -m tests.mutants [part of a name]

It works on a copy of the source and takes about ten minutes, so it is not part of the suite.
`test_mutants.py` only checks that every fault can still be planted.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]


class Mutant(NamedTuple):
    name: str
    path: str
    right: str
    wrong: str
    tests: str


def in_file(path, tests, rule, **faults):
    return [Mutant(f"{rule}: {name}", path, *change, tests) for name, change in faults.items()]


BANDITS, LEARNERS = "fastpac/bandits/", "fastpac/learners/"
KERNELS = "kernels/fastpac_kernels/"
PAPER, ADAPTIVE = "tests/bandits/test_algorithms.py", "tests/bandits/test_adaptive.py"
PHASED, E3 = "tests/learners/test_phased.py", "tests/learners/test_e3.py"
PROOFS = "tests/learners/test_proofs.py"
EVIDENCE = "tests/evaluation/test_evidence.py"
DUELS = "tests/evaluation/test_duels.py"
IMPORTANCE = "tests/evaluation/test_importance.py"
FAULTS, NOISE = "tests/evaluation/test_faults.py", "tests/evaluation/test_noise.py"

MUTANTS = [
    *in_file(
        BANDITS + "naive.py",
        PAPER,
        "naive",
        halved=("hoeffding_count(numerator,", "hoeffding_count(numerator / 2,"),
        no_union=("log_ratio(2 * n_arms,", "log_ratio(2,"),
        no_tight_union=("max(2, n_arms)", "2"),
    ),
    *in_file(
        BANDITS + "known_gaps.py",
        PAPER,
        "known-gaps",
        halved=("targets *= numerator", "targets *= numerator / 2"),
        no_union=("log_ratio(n_arms,", "log_ratio(1,"),
        no_tight_union=("log_ratio(n_arms - 1,", "log_ratio(1,"),
    ),
    *in_file(
        BANDITS + "median.py",
        PAPER,
        "median",
        halved=("(2 if self.tight else 4)", "(1 if self.tight else 2)"),
        no_union=("(len(rounds) + 1) * math.log(2)", "math.log(2)"),
    ),
    *in_file(
        BANDITS + "successive.py",
        PAPER,
        "successive",
        halved=("events, self.delta),", "events, self.delta) / 2,"),
        no_union=("_UNION_CONSTANT * events", "_UNION_CONSTANT"),
        halved_horizon=("hoeffding_count(numerator,", "hoeffding_count(numerator / 2,"),
        no_horizon_union=("log_ratio(2 * scale.n_arms,", "log_ratio(2,"),
        no_union_of_pairs=("n_arms**2", "n_arms"),
    ),
    *in_file(
        KERNELS + "bandits/successive.py",
        PAPER,
        "successive",
        no_union_over_time=(" + 2.0 * math.log(test)", ""),
    ),
    *in_file(
        BANDITS + "paired_betting.py",
        ADAPTIVE,
        "paired-betting",
        halved=("threshold=threshold,", "threshold=threshold / 2,"),
        no_union=("max(1, scale.n_arms - 1)", "1"),
        doubled_weights=("* (1 - 1e-9)", "* 2"),
    ),
    *in_file(
        "fastpac/evaluation/rules/importance.py",
        IMPORTANCE,
        "importance-betting",
        halved=("1 / _UPPER_SHARE", "1 / 2"),
        no_union=("self._cohort_sizes / ((1", "1 / ((1"),
        no_union_of_dropped=("dropped * (dropped + 1) / _SPARE_SHARE", "1 + dropped"),
    ),
    *in_file(
        KERNELS + "evaluation/betting.py",
        IMPORTANCE,
        "importance-betting",
        unweighted=("bet.slope / odds.shares[grade]", "bet.slope * len(predictor.members)"),
        overdrawn=("odds.floors[grade] / stake", "1.01 * odds.floors[grade] / stake"),
        trusted_failures=("min(1.0, factor) if", "factor if"),
        lagging_limit=("(tally.limit - counted)", "(tally.limit - counted - x)"),
    ),
    *in_file(
        "fastpac/evaluation/race.py",
        "tests/evaluation/test_live_runs.py",
        "race",
        slow_scores_drawn_again=("is_harmless = self", "is_harmless = True or self"),
    ),
    *in_file(
        KERNELS + "bandits/duels.py",
        FAULTS,
        "paired-betting",
        trusted_failures=("min(0.0, excess) if", "excess if"),
    ),
    *in_file(
        KERNELS + "evaluation/sequence.py",
        FAULTS,
        "questions",
        trusted_failures=("if is_stand_in[turn]", "if False"),
    ),
    *in_file(
        "fastpac/bandits/paired_betting.py",
        NOISE,
        "paired-betting",
        unpaired_items=("and not scale.population and", "and"),
    ),
    *in_file(
        "fastpac/evaluation/repeats.py",
        NOISE,
        "race",
        no_last_repeats=("if at_the_end and scores", "if False"),
    ),
    *in_file(
        "fastpac/evaluation/evidence.py",
        EVIDENCE,
        "questions",
        doubled_weights=("(1 - 1e-9) / weights", "2 / weights"),
        halved_radius=("2 * math.log(threshold)", "math.log(threshold)"),
        independent_pairs=("1 + are_independent", "2"),
    ),
    *in_file(
        "fastpac/evaluation/sequential_test.py",
        EVIDENCE,
        "questions",
        no_union=("2 * n_arms / question.delta", "2 / question.delta"),
        no_union_of_questions=("if came_first and", "if True and"),
        one_sided=("sides * self._bounds", "self._bounds"),
    ),
    *in_file(
        "fastpac/evaluation/questions/top.py",
        EVIDENCE,
        "questions",
        no_union_of_the_top=("self.k / upper_share", "1 / upper_share"),
    ),
    *in_file(
        BANDITS + "kl_lucb.py",
        ADAPTIVE,
        "kl-lucb",
        halved=("scale.n_arms, self.delta)", "scale.n_arms, self.delta) / 2"),
        no_union=("log_ratio(scale.n_arms,", "log_ratio(1,"),
    ),
    *in_file(
        BANDITS + "thresholded.py",
        ADAPTIVE,
        "track-and-stop",
        halved=("n_arms - 1), algorithm.delta)", "n_arms - 1), algorithm.delta) / 2"),
        no_union=("max(1, scale.n_arms - 1)", "1"),
    ),
    *in_file(
        KERNELS + "bandits/divergence.py",
        ADAPTIVE,
        "mixtures",
        halved=("return best - mixture + math.log(math.pi)", "return (best - mixture + 1.145) / 2"),
    ),
    *in_file(
        LEARNERS + "phased_q.py",
        PHASED,
        "phased-q",
        halved=("confidence / 2", "confidence / 4"),
        no_union=("2 * space.n_pairs * self._phases(space)", "2 * space.n_pairs"),
        no_caution=("self._caution * self._accuracy(space)", "0 * self._accuracy(space)"),
        no_union_of_races=("np.count_nonzero(space.sizes) * self._phases(space)", "1"),
        halved_fresh_pulls=("2 * log_ratio(4, delta)", "log_ratio(4, delta)"),
    ),
    *in_file(
        LEARNERS + "e3_base.py",
        E3,
        "e3",
        halved=("union / 2", "union / 4"),
        no_union=("else 6) * n_pairs", "else 6)"),
        no_union_of_outcomes=("n_outcomes * math.log(2) + ", ""),
    ),
    *in_file(
        LEARNERS + "e3.py",
        E3,
        "e3",
        doubled_threshold=("threshold=(0.5 -", "threshold=(1 -"),
    ),
    *in_file(
        LEARNERS + "average_e3.py",
        E3,
        "average-e3",
        doubled_threshold=("threshold=epsilon / 4", "threshold=epsilon / 2"),
        doubled_waste=("return fixed, 3 / 8 * share", "return fixed, 3 / 4 * share"),
        halved_margin=("(stage)) / share", "(stage)) / share / 2"),
        no_union_of_stages=("6 * self.delta / (math.pi * stage) ** 2", "self.delta"),
    ),
    *in_file(
        LEARNERS + "certificates/assumptions.py",
        PROOFS,
        "certificate",
        no_union=("_CLAIMS_A_PAIR * parts", "_CLAIMS_A_PAIR"),
        no_union_of_found_pairs=("n_pairs * (n_pairs + 1.0) if", "n_pairs if"),
        no_union_of_outcomes=(" - math.log(least)", ""),
    ),
    *in_file(
        LEARNERS + "certificates/interval_mdp.py",
        PROOFS,
        "certificate",
        no_union_of_steps=(" + math.log(steps)", ""),
    ),
    *in_file(
        LEARNERS + "certificates/logs.py",
        "tests/learners/test_logs.py",
        "certificate",
        bet_on_a_chosen_optimum=("fixed_optimum=False", "fixed_optimum=True"),
    ),
    *in_file(
        KERNELS + "learners/evidence.py",
        PROOFS,
        "certificate",
        halved_rewards=("mixture_price(visits)) / visits", "mixture_price(visits)) / visits / 2"),
        no_union_of_successors=(" + math.log(visits / (count - 0.5))", ""),
        halved_unseen=("unseen = 2.0 * (", "unseen = 1.0 * ("),
    ),
    *in_file(
        "fastpac/evaluation/duels.py",
        DUELS,
        "duels",
        halved=("threshold = risks / question.delta", "threshold = risks / question.delta / 2"),
        no_union_for_later=("else n_arms * (n_arms - 1)", "else n_arms"),
        overdrawn=("params.bets / (1 - slack)", "params.bets"),
    ),
    *in_file(
        "fastpac/evaluation/questions/top.py",
        DUELS,
        "duels",
        too_few_for_top=("return self.k * (n_arms - self.k)", "return n_arms - self.k"),
    ),
    *in_file(
        "fastpac/evaluation/questions/cheapest.py",
        DUELS,
        "duels",
        too_few_for_cheapest=("return 2 * (n_arms - 1)", "return n_arms - 1"),
    ),
    *in_file(
        "fastpac/evaluation/known.py",
        "tests/evaluation/test_known.py",
        "known",
        free_choice=("question.delta / self._choices(request)", "question.delta"),
    ),
    *in_file(
        "fastpac/sklearn/folds.py",
        "tests/test_sklearn.py",
        "folds",
        raised_winner=(" and self.scores[proof._leader].min() >= floor", ""),
    ),
    *in_file(
        KERNELS + "learners/backup_errors.py",
        PROOFS,
        "certificate",
        narrowed_bet=("mixture_price(visits)) / visits", "mixture_price(visits)) / visits * 0.8"),
        bet_on_the_policy=("bet_under + gamma * more_loss", "bet_under"),
        known_variance=("gamma * math.sqrt(min(from_middle, from_usual))", "0.0"),
    ),
    *in_file(
        LEARNERS + "certificates/factored.py",
        "tests/learners/test_factored.py",
        "certificate",
        unshared_risk=("math.log(claims) - math.log(delta)", "-math.log(delta)"),
        hopeful_advantages=(
            "best(band.backups) - lower + slack",
            "best(band.backups) - band.upper",
        ),
    ),
    *in_file(
        KERNELS + "learners/sensitivity.py",
        PROOFS,
        "certificate",
        forgotten_rest=("max(left * above, -left * below)", "0.0"),
        halved_effect=("max(effect * over, -effect * under)", "max(effect * over, 0.0)"),
    ),
    *in_file(
        LEARNERS + "certificates/sensitivity.py",
        PROOFS,
        "certificate",
        halved_leverage=("self.leverage @ ((over + under) / 2)", "self.leverage @ (over / 2)"),
    ),
    *in_file(
        LEARNERS + "certificates/bounds.py",
        PROOFS,
        "certificate",
        doubled_cancelling=(
            "imdp.assumptions.gamma * common",
            "2 * imdp.assumptions.gamma * common",
        ),
    ),
    *in_file(
        "kernels/fastpac_kernels/learners/leaps.py",
        "tests/learners/test_leaps.py",
        "leaps",
        forgets_an_overshoot=(
            "        walk.walkers, walk.too_many = walk.walkers // 2, walk.walkers",
            "        walk.walkers, stacks.cells[: len(leap.moves)] = walk.walkers // 2, 0",
        ),
        strides_past_the_last_walker=("gone >= walkers", "gone > walkers"),
    ),
    *in_file(
        "fastpac/learners/e3.py",
        "tests/learners/test_leaps.py",
        "leaps",
        ignores_the_clock=("rule.horizon if ends[", "1 if ends["),
    ),
    *in_file(
        "kernels/fastpac_kernels/bandits/bit_masks.py",
        "tests/bandits/test_bit_masks.py",
        "masks",
        drops_a_round_late=("source.tops[round_] - margin,", "source.tops[round_] - margin - 1,"),
    ),
]


def is_noticed(mutant, copy):
    path = copy / mutant.path
    source = path.read_text("utf-8")
    path.write_text(source.replace(mutant.right, mutant.wrong), "utf-8")
    roots = os.pathsep.join(str(copy / root) for root in ("", "kernels", "cli", "bench"))
    environment = os.environ | {"PYTHONPATH": roots, "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-m", "pytest", "--exitfirst", "--quiet", "--tb=no", mutant.tests]
    done = subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True)
    path.write_text(source, "utf-8")
    failed = [line for line in done.stdout.splitlines() if line.startswith("FAILED")]
    print(f"{mutant.name}: {failed[0].split()[1] if failed else 'NOT NOTICED'}", flush=True)
    return bool(failed)


def main(part=""):
    with tempfile.TemporaryDirectory() as folder:
        left_out = shutil.ignore_patterns(".*", "__pycache__")
        copy = shutil.copytree(ROOT, Path(folder, "fastpac"), ignore=left_out)
        noticed = [is_noticed(mutant, copy) for mutant in MUTANTS if part in mutant.name]
    return int(not all(noticed))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
