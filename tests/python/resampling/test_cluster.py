"""A real Dask cluster on loopback."""

import os
from unittest import mock

import numpy as np
import pytest
import torch
from distributed import Client, LocalCluster, WorkerPlugin
from joblib import parallel_config

import fsdam
from fsdam.model import costs
from fsdam.resampling import batches
from fsdam.support import resources


@pytest.fixture(scope="module")
def cluster():
    with (
        mock.patch.dict(os.environ),  # Dask sets OMP_NUM_THREADS, which later tests' processes would inherit
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as running,
    ):
        yield running


def test_a_cluster_gives_the_local_result_even_if_a_worker_is_lost(cluster, data, model, monkeypatch, tmp_path):
    grave = tmp_path / "died"

    class DieOnce(WorkerPlugin):
        """Ends one worker's process as it takes up its second batch."""

        started = 0

        def transition(self, key, start, finish, **_):
            self.started += finish == "executing"
            if self.started == 2 and not grave.exists():
                grave.touch()
                os._exit(1)

    monkeypatch.setitem(batches.BATCH_BYTES, "cpu", 2**21)
    local = fsdam.bootstrap(model, data, 30, random_state=0)
    with Client(cluster) as client, parallel_config(backend="dask"):
        client.register_plugin(DieOnce())
        remote = fsdam.bootstrap(model, data, 30, random_state=0)
        client.wait_for_workers(2, timeout=60)  # the next tests must not meet one that is half started
    assert grave.exists()
    np.testing.assert_allclose(remote.scores, local.scores, atol=1e-8)


def test_workers_with_another_version_are_refused(cluster, data, model, monkeypatch):
    monkeypatch.setattr(batches, "__version__", "0.0")
    with Client(cluster), parallel_config(backend="dask"), pytest.raises(fsdam.InputError, match="these Dask workers"):
        fsdam.bootstrap(model, data)


def test_workers_choose_their_own_device(cluster, data, model, monkeypatch):
    """This process is made to see a GPU that is worth using, and the workers have none."""
    local = fsdam.stability(model, data, 20, random_state=0)
    monkeypatch.setattr(resources, "has_gpu", lambda *_: True)
    monkeypatch.setattr(resources, "gpu", lambda _: torch.device("cuda", 99))
    monkeypatch.setattr(costs, "cpu_seconds", lambda *_: 100)
    with Client(cluster), parallel_config(backend="dask"):
        remote = fsdam.stability(model, data, 20, random_state=0)
    np.testing.assert_allclose(remote.mse, local.mse)


def test_r_reaches_a_cluster_by_its_address(cluster, rscript):
    before = len(cluster.scheduler.transition_log)
    printed = rscript(
        f"""
        fit <- fsdam(iris[1:4], 2)
        remote <- fsdam_bootstrap(fit, 20, seed = 1, scheduler = "{cluster.scheduler_address}")
        cat(all.equal(remote$mse, fsdam_bootstrap(fit, 20, seed = 1)$mse))
        """
    )
    assert printed == "TRUE"
    assert len(cluster.scheduler.transition_log) > before
