"""Hidden states under pystruct's latent learners, alone and inside the driver."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pystruct.learners import LatentSSVM, NSlackSSVM, OneSlackSSVM, SubgradientLatentSSVM

import oracles
from pystruct_distro import DistroSSVM, DualCoordinateSSVM
from structures import LATENT, random_weights

OWNERS = np.array([0, 0, 1, 2, 2])
LEARNERS = {
    "one-slack": lambda model: LatentSSVM(OneSlackSSVM(model, C=0.5, tol=0.01), latent_iter=3),
    "n-slack": lambda model: LatentSSVM(NSlackSSVM(model, C=0.5, max_iter=5), latent_iter=2),
    "dual": lambda model: LatentSSVM(DualCoordinateSSVM(model, C=0.5, tol=0.02), latent_iter=2),
    "subgradient": lambda model: SubgradientLatentSSVM(model, C=0.5, max_iter=10),
}


@pytest.mark.parametrize("method", ["max-product", "trws", "lp"])
def test_latent_finds_the_best_states_of_the_true_labels(method):
    model = LATENT.initialized(rank=3, inference_method=method)
    w = 1000 * random_weights(model)  # no penalty of a fixed size would hold these in
    for x, y in zip(*LATENT.data(2), strict=True):
        every, scores = oracles.enumerate_scores(LATENT, model.A, x, w)
        allowed = (OWNERS[every] == y).all(axis=1)
        assert_array_equal(model.latent(x, y, w), every[allowed][scores[allowed].argmax()])


@pytest.mark.parametrize("name", ["one-slack", "n-slack", "subgradient"])
def test_one_hot_learns_what_the_stock_model_does(name):
    (X, Y), fitted = LATENT.data(), []
    for model in (LATENT.model(), LATENT.stock()):
        np.random.seed(0)  # noqa: NPY002
        fitted.append(LEARNERS[name](model))
        fitted[-1].fit(X, Y)
    ours, theirs = fitted
    assert_allclose(ours.w, theirs.w, atol=1e-4)
    assert_array_equal(np.hstack(ours.predict(X)), np.hstack(theirs.predict(X)))
    assert ours.score(X, Y) == theirs.score(X, Y)


@pytest.mark.parametrize("name", LEARNERS)
def test_the_driver_learns_the_states_vectors(name):
    (X, Y), model = LATENT.data(6, sparse=True), LATENT.model(rank=2)
    base = LEARNERS[name](model)
    ssvm = DistroSSVM(base, n_rounds=2).fit(X, Y)
    assert base.model is model and model.A is None and not hasattr(base, "w")
    assert ssvm.A.shape == (2, 5)
    assert ssvm.objective_curve_[-1] < ssvm.objective_curve_[0]

    literal = ssvm.w @ ssvm.w / 2
    for x, y in zip(X, Y, strict=True):
        every, scores = oracles.enumerate_scores(LATENT, ssvm.A, x, ssvm.w)
        wrong = (OWNERS[every] != y).sum(axis=1)
        literal += 0.5 * ((scores + wrong).max() - scores[wrong == 0].max())
    assert_allclose(ssvm.objective_curve_[-1], literal)

    labels = np.hstack(ssvm.predict(X))
    assert_array_equal(labels, OWNERS[np.hstack(ssvm.predict_latent(X))])
    assert ssvm.score(X, Y) == np.mean(labels == np.hstack(Y))


def test_the_driver_judges_labels_and_resumes_from_its_states():
    X, Y = LATENT.data()
    ssvm = DistroSSVM(LEARNERS["one-slack"](LATENT.model(rank=2)), n_rounds=1)
    assert max(ssvm.fit(X, Y, X_dev=X, Y_dev=Y).dev_scores_) == ssvm.score(X, Y)
    reached = ssvm.fit(X, Y).objective_curve_[-1]
    assert ssvm.fit(X, Y, warm_start=True).objective_curve_[0] < 1.01 * reached


def test_states_given_as_labels_are_refused():
    X, Y = LATENT.data()
    Y[1] = Y[1] * 0 + 4
    for learner in LEARNERS["one-slack"], lambda model: DistroSSVM(LEARNERS["one-slack"](model)):
        with pytest.raises(ValueError, match="sample 1 has label 4"):
            learner(LATENT.model(n_labels=3)).fit(X, Y)
