"""Importing, fitting and predicting leave the user's process as it was."""

import os
import subprocess
import sys

SCRIPT = """
import multiprocessing, pickle, random, signal, threading, warnings
from concurrent.futures import ThreadPoolExecutor

# What our dependencies do on import is their own affair.
import cvxopt.solvers, numba, numpy as np, pystruct.learners, pystruct.models, sklearn.linear_model
from threadpoolctl import threadpool_info


def state():
    try:
        layer = numba.threading_layer()
    except ValueError:
        layer = None
    return {
        "thread limits": {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()},
        "threads": threading.active_count(),
        "numba's threading layer": layer,
        "signal handlers": [signal.getsignal(number) for number in signal.valid_signals()],
        "start method": multiprocessing.get_start_method(allow_none=True),
        "random state": (random.getstate(), pickle.dumps(np.random.get_state())),
        "warning filters": list(warnings.filters),
        "floating-point errors": np.geterr(),
        "cvxopt's options": dict(cvxopt.solvers.options),
    }


before = state()
import pystruct_distro as distro

X, y = [["a", "b", "c"], ["c", "a"]], [["B-X", "I-X", "O"], ["O", "B-X"]]
stock = pystruct.learners.FrankWolfeSSVM(None, max_iter=2)
for settings in ({"learner": stock}, {"loss": "log"}, {"n_jobs": 2}, {"verbose": 1}):
    tagger = distro.DistroTagger(n_rounds=1, **settings).fit(X, y)
distro.DistroClassifier().fit(np.eye(3), [0, 1, 2]).predict(np.eye(3))
model = distro.DistroChainCRF(600, 3)
w = np.random.default_rng(0).normal(size=model.size_joint_feature)
with ThreadPoolExecutor(2) as pool:  # batches large enough for threads, from two threads at once
    list(pool.map(lambda _: model.batch_inference([100 * np.eye(3)] * 500, w), range(6)))
after = state()
changed = [name for name in before if before[name] != after[name]]
assert not changed, changed
multiprocessing.set_start_method("spawn")
"""


def test_the_process_is_left_as_it_was():
    threads = {"OPENBLAS_NUM_THREADS": "2", "OMP_NUM_THREADS": "2", "NUMBA_NUM_THREADS": "2"}
    run = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=os.environ | threads, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
