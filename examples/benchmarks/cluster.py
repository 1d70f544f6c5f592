"""The overhead of running on a Dask cluster: two workers on this machine's loopback."""

import harness  # isort: skip

from functools import partial
from typing import Any

import corpora
import joblib
import numpy as np
from distributed import Client, LocalCluster
from pystruct.learners import OneSlackSSVM
from sklearn.model_selection import GridSearchCV
from systems import warm_up

from pystruct_distro import DistroChainCRF, DistroSSVM, DistroTagger


def grid_search(train: corpora.Split, n_jobs: int) -> np.ndarray:
    grid = {"rank": [10, 20], "C": [0.1, 0.3]}
    search = GridSearchCV(DistroTagger(features="basic"), grid, cv=2, n_jobs=n_jobs, refit=False)
    return search.fit(*train).cv_results_["mean_test_score"]


def cutting_planes(train: corpora.Split, n_jobs: int) -> np.ndarray:
    base = OneSlackSSVM(DistroChainCRF(rank=25), C=0.01, tol=2.0, n_jobs=n_jobs)
    return DistroSSVM(base, n_rounds=1).fit(*train).w


def on(backend: str, job: Any) -> np.ndarray:
    with joblib.parallel_config(backend=backend):
        return job(1 if backend == "sequential" else 2)


if __name__ == "__main__":
    options = harness.arguments(__doc__)
    jobs = {
        "GridSearchCV, 8 fits on eu-case": partial(
            grid_search, corpora.treebank("eu-case", options.data).train
        ),
        "OneSlackSSVM's inference on 6,173 OCR words": partial(
            cutting_planes, corpora.letters().test
        ),
    }
    warm_up()
    cluster = LocalCluster(
        2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    rows = []
    with cluster, Client(cluster):
        for name, job in jobs.items():
            calls = [partial(on, backend, job) for backend in ("sequential", "loky", "dask")]
            harness.race(1, *calls[1:])  # the workers import the package and load its kernels
            results = harness.race(options.seeds, *calls)
            same = all(np.array_equal(result, results[0][0]) for result, _ in results)
            rows.append(
                [name, *(f"{seconds:.1f}" for _, seconds in results), "yes" if same else "NO"]
            )
    header = ["Job", "One process (s)", "Two local (s)", "Two on Dask (s)", "Same result"]
    harness.table("Dask", header, rows)
