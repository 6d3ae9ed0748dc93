import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastpac_kernels
from fastpac_kernels.core.streams import uniform

PROGRAM = """
import logging, sys
import numpy as np
logging.basicConfig(stream=sys.stdout, format="%(message)s")
logging.getLogger("fastpac").setLevel("INFO")
from fastpac_kernels.core.normal import normal
print(normal(np.array([1, 2, 3, 2**60], np.uint64)))
"""


def test_the_cache_is_used_until_a_callee_in_another_file_changes(tmp_path):
    package = tmp_path / "fastpac_kernels"
    source = Path(fastpac_kernels.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))

    def run():
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, "-c", PROGRAM]
        return subprocess.check_output(command, cwd=tmp_path, env=environment).splitlines()

    cold, warm = run(), run()
    assert cold[0].startswith(b"compiling")
    assert warm == cold[-1:]
    callee = package / "core" / "streams.py"
    callee.write_text(callee.read_text().replace("mixed = s0 + s3", "mixed = s0 - s3"))
    assert run()[-1] != warm[-1]


def test_a_kernel_has_one_signature():
    with pytest.raises(TypeError, match="No matching definition"):
        uniform(np.ones(4, np.int32))


def run_with_cache(folder, opening=""):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder)}
    command = [sys.executable, "-B", "-c", opening + PROGRAM]
    return subprocess.check_output(command, env=environment, text=True).splitlines()


def test_a_damaged_cache_file_is_replaced(tmp_path):
    cold = run_with_cache(tmp_path)
    (file,) = tmp_path.rglob("*.kernel")
    for damage in (lambda _: b"", lambda whole: whole[:100], bytes.swapcase):
        file.write_bytes(damage(file.read_bytes()))
        assert run_with_cache(tmp_path) == cold
        assert run_with_cache(tmp_path) == cold[-1:]


@pytest.mark.parametrize("room", [0, 4096])
def test_a_cache_that_cannot_grow_costs_only_time(tmp_path, room):
    pytest.importorskip("resource")
    full = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    *said, answer = run_with_cache(tmp_path, full)
    assert sum("set NUMBA_CACHE_DIR" in line for line in said) == 1
    assert run_with_cache(tmp_path)[-1] == answer
    next(tmp_path.rglob("*.kernel")).write_bytes(b"")
    assert run_with_cache(tmp_path, full)[-1] == answer
