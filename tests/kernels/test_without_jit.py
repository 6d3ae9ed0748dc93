import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.kernels import small_runs


def test_the_kernels_give_the_same_results_as_plain_python():
    command = [sys.executable, "-W", "error", "-m", small_runs.__name__]
    environment, root = os.environ | {"NUMBA_DISABLE_JIT": "1"}, Path(__file__).parents[2]
    interpreted = json.loads(subprocess.check_output(command, env=environment, cwd=root))
    compiled = small_runs.results()
    assert interpreted == {name: pytest.approx(each, rel=1e-7) for name, each in compiled.items()}
