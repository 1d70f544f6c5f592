import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from pystruct_distro import DistroClassifier, DistroTagger, evaluate
from pystruct_distro.evaluation import confidence, probabilities


def calibration_error(sure, right):
    sure, right = np.array(sure), np.array(right)
    bins = [(k / 15 <= sure) & ((sure < (k + 1) / 15) | (k == 14)) for k in range(15)]
    return sum(b.mean() * abs(sure[b].mean() - right[b].mean()) for b in bins if b.any())


@pytest.fixture
def noisy():
    rng = np.random.default_rng(0)
    y = rng.integers(6, size=400)
    return rng.normal(size=(400, 6)) + 1.5 * np.eye(6)[y], y


@pytest.mark.parametrize("estimator", [DistroClassifier, LogisticRegression])
def test_a_classifiers_figures_are_those_of_its_probabilities(noisy, estimator):
    model, X, y = estimator().fit(noisy[0][:200], noisy[1][:200]), noisy[0][200:], noisy[1][200:]
    scores, P = evaluate(model, X, y).scores, model.predict_proba(X)
    error = calibration_error(P.max(axis=1), P.argmax(axis=1) == y)
    assert scores["calibration"]["error"] == pytest.approx(error)
    found = {k: metrics.top_k_accuracy_score(y, P, k=k) for k in (1, 3, 5)}
    assert scores["at_k"] == [
        pytest.approx({"k": k, "precision": share / k, "recall": share})
        for k, share in found.items()
    ]


def test_each_row_of_the_coverage_is_what_min_confidence_gives(noisy):
    X, y = noisy
    model = DistroClassifier().fit(X[:200], y[:200])
    rows = evaluate(model, X, [None] * 200 + y[200:].tolist()).scores["by_confidence"]
    assert [row["answered"] for row in rows] == pytest.approx(
        [1, 0.9, 0.8, 0.7, 0.5, 0.25], abs=0.02
    )
    for row in rows:
        answers = model.predict(X[200:], min_confidence=row["min_confidence"])
        right = [a == b for a, b in zip(answers, y[200:], strict=True) if a is not None]
        assert (row["answered"], row["accuracy"]) == (len(right) / 200, np.mean(right))
    assert rows[-1]["accuracy"] > rows[0]["accuracy"]


def test_several_labels_lead_with_f1_and_have_recall_at_k(noisy):
    X, Y = noisy[0], noisy[0] + np.random.default_rng(1).normal(size=(400, 6)) > 1
    model = DistroClassifier().fit(X[:200], Y[:200])
    report = evaluate(model, X[200:], Y[200:])
    assert str(report).startswith("Micro F1")
    best = np.argsort(-model.predict_proba(X[200:]))[:, :3]
    hits = np.take_along_axis(Y[200:], best, axis=1).sum()
    assert report.scores["at_k"][1] == {
        "k": 3,
        "precision": hits / 600,
        "recall": hits / Y[200:].sum(),
    }


def test_spans_are_calibrated_by_span_and_other_tags_by_word(spans, monkeypatch):
    X, y = spans
    tagger = DistroTagger(loss="log").fit(X[:9], y[:9])
    everything = DistroTagger().fit(X, y)
    pairs = zip(
        tagger.predict_token_spans(X, confidence=True),
        everything.predict_token_spans(X),
        strict=True,
    )
    sure, right = zip(*((x[3], x[:3] in gold) for found, gold in pairs for x in found), strict=True)
    calibration = evaluate(tagger, X, y).scores["calibration"]
    assert (calibration["of"], calibration["count"]) == ("spans", len(sure))
    assert calibration["error"] == pytest.approx(calibration_error(sure, right))

    monkeypatch.setattr(probabilities, "_MOST_CELLS", 100)
    y = [[tag[-3:].lower() for tag in tags] for tags in y]
    tagger.fit(X[:9], y[:9])
    found, P = np.concatenate(list(tagger.predict(X))), np.concatenate(tagger.predict_marginals(X))
    sure = P[tagger.classes_ == found[:, None]]
    error = calibration_error(sure, found == np.concatenate(y))
    assert evaluate(tagger, X, y).scores["calibration"]["error"] == pytest.approx(error)

    monkeypatch.setattr(confidence, "_MOST_OPERATIONS", 0)
    monkeypatch.setattr(confidence, "_ENOUGH_WORDS", len(found) - 1)
    assert (
        evaluate(tagger, X, y).scores["calibration"]
        == evaluate(tagger, X[::2], y[::2]).scores["calibration"]
    )


def test_a_model_without_a_calibration_goes_without_those_figures(noisy):
    report = evaluate(DistroClassifier(loss="hinge", calibrate=False).fit(*noisy), *noisy)
    assert report.scores["calibration"] is report.scores["by_confidence"] is None
    assert "confidence" not in str(report)
