"""A real cluster of two worker processes on loopback, which may compile at the same time."""

import os

import pandas as pd
import pytest
from distributed import LocalCluster

STUDY = """
algorithms = {algorithms}
max_samples = 3000
problems = [{{ name = "evenly-spaced", n_arms = 5 }}{more}]
runs = 20
seed = 4
[parameters]
epsilon = [0.05, 0.1, 0.2, 0.4]
{discount}
"""


@pytest.mark.parametrize("is_cold", [True, False])
def test_a_cluster_gives_the_local_results(is_cold, cli_json, tmp_path):
    """The cold one has only a bandit algorithm to compile, since a learner would take a minute."""
    study, cache = tmp_path / "study.toml", tmp_path / "kernels"
    own = ["tests.own_algorithms:Thompson", "tests.own_algorithms:QLearning"]
    algorithms = own[:1] if is_cold else ["successive", "phased-q", *own]
    more, discount = ("", "") if is_cold else (', "forest"', "gamma = 0.5")
    study.write_text(STUDY.format(algorithms=algorithms, more=more, discount=discount))
    cli_json("sweep", study, "--out", tmp_path / "near", "--per-run")
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path,
        env={"NUMBA_CACHE_DIR": os.fspath(cache)} if is_cold else {},
    ) as cluster:
        cluster.scheduler.get_task_stream()  # starts the record
        cli_json(
            "sweep",
            study,
            "--out",
            tmp_path / "far",
            "--per-run",
            "--scheduler",
            cluster.scheduler_address,
        )
        busy = {record["worker"] for record in cluster.scheduler.get_task_stream()}
    assert len(busy) == 2
    assert bool(list(cache.rglob("*.kernel"))) == is_cold
    far, near = (pd.read_csv(tmp_path / name / "runs.csv") for name in ("far", "near"))
    assert len(far) == 80 * len(algorithms)
    pd.testing.assert_frame_equal(far, near, check_exact=True)
