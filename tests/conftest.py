import gc
import json
import random
import signal
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
from hypothesis import settings
from xdist.scheduler import WorkStealingScheduling

from fastpac_cli.main import main

matplotlib.use("agg")
matplotlib.rcParams["figure.max_open_warning"] = 0
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
gc.set_threshold(100_000)  # the compiler leaves millions of objects for each pass to look at
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it


def pytest_xdist_make_scheduler(config, log):
    """Workers begin far apart in the suite, so that they seldom compile the same kernel at once."""
    return WorkStealingScheduling(config, log)


def pytest_collection_modifyitems(items):
    """Those that use kernels of every family go last, when most are in the cache."""
    last = ("test_without_jit.py", "test_bench.py", "test_pinned.py", "test_docs.py")
    items.sort(key=lambda item: item.path.name in last)


def pytest_addoption(parser):
    parser.addoption("--seed", default="", help="other luck for the runs that name no seed")


@pytest.fixture(autouse=True)
def repeatable(request, monkeypatch):
    """A run that names no seed gets one from the test's name, so that it repeats."""
    luck = random.Random(request.node.nodeid + request.config.getoption("seed"))
    monkeypatch.setattr("fastpac.core.seeds.secrets", SimpleNamespace(randbits=luck.getrandbits))
    random.seed(luck.getrandbits(32))
    np.random.seed(luck.getrandbits(32))


@pytest.fixture(autouse=True)
def no_compiling_ahead(monkeypatch):
    """The other cores have tests of their own. New processes still compile as a user's would."""
    monkeypatch.setattr("fastpac_kernels.core.helpers._can_start", lambda: False)


@pytest.fixture
def cli(capsys):
    """Run a command in this process: (status, stdout, stderr without the compile notice)."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return status, out, "".join(s for s in err.splitlines(True) if "Compiling" not in s)

    return run


@pytest.fixture
def cli_json(cli):
    def run(*arguments, status=0):
        actual, out, err = cli(*arguments, "--json")
        assert actual == status, err
        return json.loads(out, parse_constant=pytest.fail)

    return run


@pytest.fixture
def cli_error(cli):
    """The one line that bad input produces."""

    def run(*arguments):
        status, out, err = cli(*arguments)
        assert (status, out, err.count("\n")) == (2, "", 1), err
        return err

    return run


@pytest.fixture
def brief_waits(monkeypatch):
    """Between the tries of a failing evaluation."""
    monkeypatch.setattr("fastpac.evaluation.loop.FIRST_WAIT", 0.001)
