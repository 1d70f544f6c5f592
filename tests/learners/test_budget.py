"""The fast learner keeps to its budget under the driver, and tells its logger of each epoch."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from pystruct_distro import DistroMultiClass, DistroSSVM, DualCoordinateSSVM
from structures import each


@each(["multiclass", "chain", "graph-directed"])
@pytest.mark.parametrize("n_rounds", [0, 2])
@pytest.mark.parametrize("with_dev", [False, True])
def test_max_iter_bounds_the_epochs_under_each_A(case, n_rounds, with_dev):
    (X, Y), calls = case.data(12), []

    def logger(learner, iteration):
        calls.append((learner.model.A.tobytes(), iteration, learner.score(X, Y)))

    base = DualCoordinateSSVM(case.model(rank=2), C=10, max_iter=3, tol=1e-9, logger=logger)
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        dev = {"X_dev": X, "Y_dev": Y} if with_dev else {}
        driver = DistroSSVM(base, n_rounds).fit(X, Y, **dev)
    vectors, iterations, scores = zip(*calls, strict=True)
    assert iterations == (*range(len(calls) - 1), "final")
    assert max(map(vectors[:-1].count, vectors)) == 3
    assert scores[-1] == driver.score(X, Y) and not hasattr(base, "w")


@pytest.mark.parametrize("seed", range(4))
def test_a_model_of_rank_1_has_both_signs(seed):
    np.testing.assert_array_equal(DistroMultiClass(2, 2, rank=1, random_state=seed).A, [[1, -1]])
