"""A real cluster of two worker processes on loopback, which compile at the same time."""

import os

import pandas as pd
from distributed import LocalCluster

STUDY = """
algorithms = [
    "successive", "phased-q", "tests.own_algorithms:Thompson", "tests.own_algorithms:QLearning"
]
max_samples = 3000
problems = [{ name = "evenly-spaced", n_arms = 5 }, "forest"]
runs = 20
seed = 4
[parameters]
epsilon = [0.05, 0.1, 0.2, 0.4]
gamma = 0.5
"""


def test_a_cold_cluster_gives_the_local_results(cli_json, tmp_path):
    study, cache = tmp_path / "study.toml", tmp_path / "kernels"
    study.write_text(STUDY)
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path,
        env={"NUMBA_CACHE_DIR": os.fspath(cache)},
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
    cli_json("sweep", study, "--out", tmp_path / "near", "--per-run")
    assert len(busy) == 2
    assert list(cache.rglob("run_batch*.kernel"))
    far, near = (pd.read_csv(tmp_path / name / "runs.csv") for name in ("far", "near"))
    assert len(far) == 320
    pd.testing.assert_frame_equal(far, near, check_exact=True)
