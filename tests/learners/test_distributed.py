"""Work sent to a Dask cluster on loopback gives the local result."""

import joblib
import numpy as np
import pytest
from pystruct.learners import OneSlackSSVM
from sklearn.model_selection import GridSearchCV

from pystruct_distro import DistroSSVM, DistroTagger
from structures import BY_NAME

distributed = pytest.importorskip("distributed")
CHAIN = BY_NAME["chain"]


@pytest.fixture(scope="module")
def client():
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


def tasks_done(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_grid_search(client):
    def search(n_jobs):
        grid = {"rank": [1, 2], "C": [0.1, 1.0]}
        return GridSearchCV(DistroTagger(), grid, cv=2, n_jobs=n_jobs).fit(*CHAIN.data(30))

    local, before = search(1), tasks_done(client)
    with joblib.parallel_config(backend="dask"):
        remote = search(2)
    assert tasks_done(client) > before
    np.testing.assert_array_equal(
        remote.cv_results_["mean_test_score"], local.cv_results_["mean_test_score"]
    )


def test_inference_pass_of_one_slack(client):
    def fit(n_jobs):
        base = OneSlackSSVM(CHAIN.model(rank=2), C=0.3, tol=0.2, n_jobs=n_jobs)
        return DistroSSVM(base, n_rounds=2).fit(*CHAIN.data(30, sparse=True))

    local, before = fit(1), tasks_done(client)
    with joblib.parallel_config(backend="dask"):
        remote = fit(3)
    assert tasks_done(client) > before + 10
    np.testing.assert_array_equal(remote.A, local.A)
    np.testing.assert_array_equal(remote.w, local.w)
