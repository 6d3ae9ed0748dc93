"""Whole programs, each in a new process, against the least that a Numba program takes."""

import json
import operator
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from fastpac_bench.comparison import OURS, Comparison, Contest

_MINIMAL, _PROGRAMS = "a minimal cached Numba program", Path(__file__).parent / "programs"
_MAIN = "from fastpac_cli.main import main; raise SystemExit(main())"
_FIRST_COMMAND = "bandit --means 0.45,0.5,0.43,0.4 --epsilon 0.01 --runs 1000 --workers 1 --json"


def _printed(*arguments: str, **environment: str) -> str:
    command = [sys.executable, "-P", *arguments]
    return subprocess.run(
        command, check=True, capture_output=True, text=True, env=os.environ | environment
    ).stdout


def _program(name: str) -> int:
    return int(_printed(str(_PROGRAMS / name)))


def _command(quick: bool, **environment: str) -> int:
    """The arm that its last algorithm chose."""
    words = _FIRST_COMMAND.split() + ["--algorithm", "naive"] * quick
    return json.loads(_printed("-c", _MAIN, *words, **environment))["algorithms"][-1]["arm"]


def _first_command(quick: bool) -> int:
    with tempfile.TemporaryDirectory() as cache:
        return _command(quick, NUMBA_CACHE_DIR=cache)


def _against_minimal(ours: "partial[int]") -> Contest:
    return Contest({OURS: ours, _MINIMAL: partial(_program, "minimal.py")}, operator.eq)


COMPARISONS = [
    Comparison(
        "start-first",
        "The README's `fastpac bandit`, with an empty cache",
        lambda quick: Contest(
            {OURS: partial(_first_command, quick)}, operator.eq, is_right=lambda arm: arm == 1
        ),
        {},
        threads=2,
    ),
    Comparison(
        "start-later",
        "Its later runs",
        lambda quick: _against_minimal(partial(_command, quick)),
        {_MINIMAL: 1 / 1.4},
    ),
    Comparison(
        "start-own-algorithm",
        "A script with a user's compiled algorithm, at its second start",
        lambda quick: _against_minimal(partial(_program, "own_algorithm.py")),
        {_MINIMAL: 1 / 1.5},
    ),
]
