"""A classifier given an indicator matrix."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, average_precision_score, f1_score, get_scorer

from pystruct_distro import DistroClassifier, LikelihoodLearner, compare, load

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((120, 4))
Y = (X[:, :2] @ RANDOM.standard_normal((2, 5)) > 0.3).astype(int)


@pytest.mark.parametrize("loss", ["hinge", "log", "squared_hinge"])
@pytest.mark.parametrize("rank", [None, 3])
def test_it_learns_and_survives(loss, rank, tmp_path):
    model = DistroClassifier(rank, 1, loss=loss).fit(X, Y, X_dev=X, y_dev=Y)
    found = model.predict(X)
    assert (found == Y).mean() > 0.93 and model.score(X, Y) == accuracy_score(Y, found)
    assert max(model.dev_scores_) == pytest.approx(f1_score(Y, found, average="micro"))
    np.testing.assert_array_equal(model.label_counts_, Y.sum(axis=0))
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict(X), found)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, np.bool_, np.ndarray.tolist])
def test_every_form_of_y_gives_one_model(form):
    expected = DistroClassifier().fit(X, Y[:, :2]).decision_function(X)
    found = DistroClassifier().fit(sparse.csr_matrix(X), form(Y[:, :2])).decision_function(X)
    assert found.shape == (120, 2)
    np.testing.assert_array_equal(found, expected)


def test_each_label_is_a_logistic_regression():
    exact = LikelihoodLearner(None, tol=1e-9)
    model = DistroClassifier(C=1, learner=exact, fit_intercept=False, scale=False, calibrate=False)
    found = model.fit(X, Y).predict_proba(X)
    # A label scores s if on and -s if off, so its weights are half those of the peer.
    peer = LogisticRegression(C=4, fit_intercept=False, tol=1e-8).fit(X, Y[:, 3])
    np.testing.assert_allclose(found[:, 3], peer.predict_proba(X)[:, 1], atol=1e-3)


def test_labels_name_the_columns_and_batches_add_more():
    model = DistroClassifier(labels=["z", "a"]).fit(X, Y[:, :2])
    assert model.classes_.tolist() == ["z", "a"]
    for _ in range(10):
        model.partial_fit(X, Y[:, :3], classes=["z", "a", "new"])
    assert (model.predict(X) == Y[:, :3]).mean() > 0.9


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({}, Y + (np.arange(120) == 7)[:, None] * 2, "sample 7 has [23] in column 0"),
        ({}, Y[1:], "120 samples but y has 119"),
        ({"labels": ["a", "b"]}, Y, "each of the 5 columns"),
        ({"class_weight": "balanced"}, Y, "class_weight must be None"),
    ],
)
def test_bad_input(settings, y, message):
    with pytest.raises(ValueError, match=message):
        DistroClassifier(**settings).fit(X, y)


def test_two_named_columns_can_be_scored_by_their_ranking():
    model = DistroClassifier(labels=["z", "a"]).fit(X, Y[:, :2])
    expected = average_precision_score(Y[:, :2], model.decision_function(X))
    assert get_scorer("average_precision")(model, X, Y[:, :2]) == expected


def tagged_words(n, seed):
    """Rows of flags for words. Each of a sample's two labels shows in three of its twelve words."""
    random = np.random.default_rng(seed)
    X, Y = random.random((n, 800)) < 0.02, np.zeros((n, 40), dtype=int)
    for row, marks in zip(X, Y, strict=True):
        own = random.choice(40, 2, replace=False)
        marks[own], row[12 * own.repeat(3) + random.integers(12, size=6)] = 1, True
    return sparse.csr_matrix(X, dtype=float), Y


def test_labels_with_few_examples_are_still_given(tmp_path):
    train, more, (X, Y) = (tagged_words(150, seed) for seed in range(3))

    def f1(model):
        return f1_score(Y, model.predict(X), average="micro")

    model = DistroClassifier().fit(*train)
    found = f1(model)
    assert found == f1(DistroClassifier(C=model.C_).fit(*train))
    assert found > f1(DistroClassifier(calibrate=False).fit(*train)) + 0.15
    scores = X @ model.coef_.T + model.intercept_
    np.testing.assert_allclose(model.decision_function(X), scores, atol=1e-4)
    systems = compare(train, (X, Y), seeds=1, time_limit=0).scores["systems"]
    assert systems[0]["micro_f1"]["mean"] == pytest.approx(found)
    model.save(tmp_path / "model")
    assert f1(loaded := load(tmp_path / "model")) == found
    assert f1(loaded.partial_fit(*more)) > found
