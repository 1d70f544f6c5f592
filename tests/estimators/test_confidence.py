"""How sure a classifier says it is."""

import io
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from pystruct_distro import DistroClassifier, load, read

TEXTS = [
    "my card is late",
    "no card came",
    "refund my order",
    "a refund please",
    "reset my pin",
] * 3
INTENTS = ["card", "card", "refund", "refund", "pin"] * 3


def drawn(n, seed, several=False):
    """Rows whose labels are drawn from known probabilities."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 8))
    odds = X @ np.random.default_rng(9).normal(size=(8, 6))
    if several:
        return X, (odds + random.logistic(size=odds.shape) > 1).astype(int)
    return X, (odds + random.gumbel(size=odds.shape)).argmax(axis=1), softmax(odds, axis=1)


def calibration_error(sure, right):
    return np.abs(np.bincount((10 * sure).astype(int).clip(max=9), sure - right)).sum() / len(sure)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "log"])
def test_probabilities_come_near_the_true_ones_under_every_loss(loss):
    (X, y, _), (X_test, y_test, truth) = drawn(1500, 0), drawn(3000, 1)
    model = DistroClassifier(loss=loss).fit(X, y)
    P = model.predict_proba(X_test)
    np.testing.assert_allclose(P.sum(axis=1), 1)
    np.testing.assert_array_equal(P.argmax(axis=1), model.predict(X_test))
    assert np.abs(P - truth).mean() < 0.04
    assert calibration_error(P.max(axis=1), P.argmax(axis=1) == y_test) < 0.06


def test_several_labels_have_a_probability_each_and_one_confidence():
    model, (X, Y) = DistroClassifier().fit(*drawn(1500, 0, True)), drawn(3000, 1, True)
    assert calibration_error(model.predict_proba(X).ravel(), Y.ravel()) < 0.03
    sure = model.predict_confidence(X)
    assert calibration_error(sure, (model.predict(X) == Y).all(axis=1)) < 0.05
    answers = model.predict(X, min_confidence=0.3)
    assert [answer is None for answer in answers] == (sure < 0.3).tolist()


@pytest.mark.parametrize("several", [False, True])
@pytest.mark.parametrize("k", [1, 3, 99])
def test_the_k_best_are_the_sorted_probabilities(several, k):
    X, y = drawn(200, 0, several)[:2]
    model = DistroClassifier().fit(X, y)
    expected = [sorted(enumerate(row), key=lambda pair: -pair[1]) for row in model.predict_proba(X)]
    assert model.predict_k_best(X, k) == [pairs[:k] for pairs in expected]


def test_it_abstains_below_a_confidence_and_is_not_sure_of_nothing():
    model, texts = DistroClassifier().fit(TEXTS, INTENTS), ["refund my order", "", "щщщ"]
    sure = model.predict_confidence(texts)
    assert sure[0] > 0.5 and sure[1:].tolist() == [0, 0]
    assert model.predict(texts, min_confidence=sure[0]).tolist() == ["refund", None, None]
    assert model.predict(texts, min_confidence=0).tolist() == model.predict(texts).tolist()


def test_requests_out_of_scope_are_told_apart(data_dir):
    model = DistroClassifier().fit(*read(data_dir / "clinc150-train10.csv"))
    X, y = read(data_dir / "clinc150-dev.csv")
    strays = (data_dir / "clinc150-oos-dev.txt").read_text("utf-8").splitlines()
    sure, P = model.predict_confidence(X + strays), model.predict_proba(X + strays).max(axis=1)
    assert roc_auc_score(np.arange(len(sure)) < len(X), sure) > 0.945
    assert (sure <= P).all() and calibration_error(P[: len(X)], model.predict(X) == y) < 0.04


def test_it_survives_a_file():
    X, y, _ = drawn(200, 0)
    (model := DistroClassifier().fit(X, y)).save(file := io.BytesIO())
    file.seek(0)
    np.testing.assert_array_equal(load(file).predict_confidence(X), model.predict_confidence(X))


def test_an_older_file_says_to_refit():
    model = load(Path(__file__).parents[1] / "trained/data/classifier-v1.npz")
    X = np.zeros((1, model.n_features_in_))
    for method in (model.predict_proba, model.predict_confidence):
        with pytest.raises(ValueError, match="[Rr]efit"):
            method(X)


@pytest.mark.parametrize("value", [-0.1, 1.5, float("nan"), "high", True])
def test_bad_arguments(value):
    model = DistroClassifier().fit(TEXTS, INTENTS)
    with pytest.raises(ValueError, match="min_confidence must be"):
        model.predict(TEXTS, min_confidence=value)
    with pytest.raises(ValueError, match="k must be"):
        model.predict_k_best(TEXTS, value)


@pytest.mark.parametrize("m", [8, 55])
def test_a_set_of_labels_is_not_sure_on_a_scrap_of_a_known_word(m):
    random = np.random.default_rng(0)
    words = ["".join(word) for word in random.choice(list("abcdefghijklmnop"), (m, 7))]
    y = [sorted({i % m, int(random.integers(m))}) for i in range(6 * m)]
    X = [" ".join(words[j] for j in labels) for labels in y]
    model = DistroClassifier().fit(X, y)
    assert model.predict_confidence([f"zzz xyx qrs {word[:3]}" for word in words]).mean() < 0.5
    assert model.predict_confidence(X).mean() > 0.7
