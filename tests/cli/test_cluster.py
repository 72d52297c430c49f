import os
import signal
from pathlib import Path

import pandas as pd
import pytest

import irtempo as irt

distributed = pytest.importorskip("distributed")


class KillBusyWorker(distributed.SchedulerPlugin):
    """Ends the process of the first worker that is given a task, as a failing machine would."""

    def __init__(self, cluster):
        self.scheduler, self.killed = cluster.scheduler, False
        self.pids = {nanny.worker_address: nanny.pid for nanny in cluster.workers.values()}

    def transition(self, key, start, finish, *_, **__):
        if finish == "processing" and not self.killed:
            self.killed = True
            os.kill(self.pids[self.scheduler.tasks[key].processing_on.address], signal.SIGKILL)


def test_a_cluster_that_loses_a_worker_gives_the_local_results(run, examples, monkeypatch):
    monkeypatch.setattr("irtempo.reporting.report", lambda *_, **__: None)  # made locally either way
    jobs = {
        "fit data/class.csv --sampler gibbs --draws 30 --tune 20 --seed 1 --out {}": 3,
        "fit data/class.csv --draws 30 --seed 1 --out {}/nuts": 3,
        "cat tune data/bank.json --length 5 --persons 40 --v 0.5,1 --w 0.5,1 --seed 1 --out {}": 0,
        "score data/bank.json data/exam.csv --out {}/scores.csv": 0,
        "score data/bank.json parts --out {}/parts.csv": 0,
    }
    exam = pd.read_csv("data/exam.csv")
    exam.assign(part=exam["id"].str[1]).to_parquet("parts", partition_cols=["part"])
    for job, code in jobs.items():
        run(job.format("local"), code)

    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, memory_limit=0
    ) as cluster:
        cluster.scheduler.add_plugin(failure := KillBusyWorker(cluster))
        for job, code in jobs.items():
            run(f"{job.format('cluster')} --scheduler {cluster.scheduler_address}", code)

    assert failure.killed
    for name in ("fit.nc", "nuts/fit.nc"):
        assert irt.load(f"cluster/{name}").idata.identical(irt.load(f"local/{name}").idata)
    for name in ("persons.csv", "cat_tuning.csv", "scores.csv", "parts.csv"):
        assert Path("cluster", name).read_text() == Path("local", name).read_text()
    parts, whole = (pd.read_csv(f"cluster/{name}.csv") for name in ("parts", "scores"))
    assert parts["source"].nunique() == 4
    pd.testing.assert_frame_equal(parts.drop(columns="source"), whole, atol=1e-5)


def test_work_that_the_cluster_gives_up_is_a_clear_error(run, examples):
    class Cancel(distributed.SchedulerPlugin):
        def update_graph(self, scheduler, *, client, keys, **_):
            scheduler.loop.add_callback(scheduler.stimulus_cancel, keys, client, True, "test", "cancelled")

    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        cluster.scheduler.add_plugin(Cancel())
        line = f"score data/bank.json data/exam.csv --out scores.csv --scheduler {cluster.scheduler_address}"
        assert "gave up the work" in run(line, code=1)

    assert not Path("scores.csv").exists()


def test_workers_and_a_scheduler_exclude_each_other(run, examples):
    line = "score data/bank.json data/exam.csv --out scores.csv --workers 2 --scheduler unused"

    assert "not both" in run(line, code=1)
