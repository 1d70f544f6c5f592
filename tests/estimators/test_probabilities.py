"""The estimators' probabilities, against enumeration and logistic regression."""

from dataclasses import replace

import numpy as np
import pytest
from pystruct.learners import OneSlackSSVM
from scipy.special import softmax
from seqeval.metrics.sequence_labeling import get_entities
from sklearn.linear_model import LogisticRegression

from pystruct_distro import DistroClassifier, DistroTagger, LikelihoodLearner, load


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("loss", ["hinge", "log"])
@pytest.mark.parametrize("allowed", [None, [[None, {"O", "B-LOC"}, None]]])
def test_a_taggers_probabilities_are_those_of_its_scores(spans, order, loss, allowed):
    tagger, X = DistroTagger(loss=loss, order=order).fit(*spans), [["Ada", "Port", "likes"]]
    decision = replace(tagger.trained_.decision, bias=None, shift=0.3)
    tagger = DistroTagger.from_trained(replace(tagger.trained_, decision=decision))
    every, scores = zip(*tagger.predict_k_best(X, 1000, allowed=allowed)[0], strict=True)
    n_outside = np.array([labels.count("O") for labels in every])
    chances = softmax(np.array(scores) / decision.temperature + decision.shift * n_outside)
    found = tagger.sequence_probability(
        X * len(every), every, allowed=allowed and allowed * len(every)
    )
    np.testing.assert_allclose(found, chances, atol=1e-5)
    expected = np.einsum("k,ktq->tq", chances, np.array(every)[:, :, None] == tagger.classes_)
    np.testing.assert_allclose(tagger.predict_marginals(X, allowed=allowed)[0], expected, atol=1e-5)
    best = tagger.sequence_probability(X, log=True, allowed=allowed)
    assert best == pytest.approx(np.log(chances[:1]), abs=1e-4)


def test_impossible_and_empty_labellings(spans):
    tagger = DistroTagger(loss="log").fit(*spans)
    found = tagger.sequence_probability([["a"], ["a"], []], [["I-PER"], ["unknown"], []])
    assert found.tolist() == [0, 0, 1]
    assert [each.shape for each in tagger.predict_marginals([[], ["a"]])] == [(0, 5), (1, 5)]
    assert tagger.predict_marginals([]) == [] and not len(tagger.sequence_probability([]))


def test_a_classifiers_probabilities_are_logistic_regressions(blobs, tmp_path):
    X, y = blobs
    exact = LikelihoodLearner(None, tol=1e-9)
    plain = {"fit_intercept": False, "scale": False, "calibrate": False}
    DistroClassifier(C=1, learner=exact, **plain).fit(X, y).save(tmp_path / "model")
    peer = LogisticRegression(fit_intercept=False, tol=1e-8, max_iter=1000).fit(X, y)
    found = load(tmp_path / "model").predict_proba(X)
    np.testing.assert_allclose(found, peer.predict_proba(X), atol=1e-3)


def test_only_calibrate_false_leaves_a_margin_loss_without_probabilities(spans, blobs):
    cases = (DistroTagger, spans, "predict_marginals"), (DistroClassifier, blobs, "predict_proba")
    for make, data, name in cases:
        assert hasattr(make(), name) and hasattr(make(loss="log", calibrate=False), name)
        assert not hasattr(make(calibrate=False), name)
        assert not hasattr(make(calibrate=False).fit(*data).set_params(loss="log"), name)
    with pytest.raises(ValueError, match="Refit"):
        DistroTagger(calibrate=False).fit(*spans).predict_spans(["Ada"], confidence=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": "squared_hinge"}, "loss must be one of"),
        ({"l1": 1, "loss": "hinge"}, "l1 needs"),
        ({"loss": "hinge", "learner": LikelihoodLearner(None)}, "does not train loss=.hinge"),
        ({"scale": "yes"}, "scale must be"),
        ({"calibrate": 1}, "calibrate must be"),
        ({"loss": "log", "l1": -1}, "l1 must be"),
        ({"loss": "log", "learner": OneSlackSSVM(None)}, "OneSlackSSVM does not train"),
        ({"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_bad_settings(spans, settings, message):
    with pytest.raises(ValueError, match=message):
        DistroTagger(**settings).fit(*spans)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("bio", [False, True])
def test_a_spans_probability_is_that_of_the_labellings_with_it(spans, order, bio):
    tagger, words = DistroTagger(order=order, bio=bio).fit(*spans), spans[0][0][:4]
    every = [labels for labels, _ in tagger.predict_k_best([words], 1000)[0]]
    chances = tagger.sequence_probability([words] * len(every), every)
    assert chances.sum() == pytest.approx(1, abs=1e-4)
    [found] = tagger.predict_token_spans([words], confidence=True)
    assert found and [span[:3] for span in found] == tagger.predict_token_spans([words])[0]
    for start, stop, kind, probability in found:
        has_it = [(kind, start, stop - 1) in get_entities(labels) for labels in every]
        assert probability == pytest.approx(chances[has_it].sum(), abs=1e-4)
    assert tagger.predict_confidence([words]) == pytest.approx(chances[0], abs=1e-5)


def test_min_confidence_keeps_the_sure_spans_of_texts(spans):
    tagger = DistroTagger().fit(*spans)
    texts = ["", *map(" ".join, spans[0]), " "] * 200  # enough for several chunks and threads
    scored = tagger.predict_spans(texts, confidence=True)
    assert [[span[:3] for span in each] for each in scored] == tagger.predict_spans(texts)
    assert tagger.set_params(n_jobs=2).predict_spans(texts, confidence=True) == scored
    chances = sorted({span[3] for each in scored for span in each})
    least = chances[len(chances) // 2]
    sure = [[span[:3] for span in each if span[3] >= least] for each in scored]
    assert tagger.predict_spans(texts, min_confidence=least) == sure != tagger.predict_spans(texts)
    assert tagger.predict_spans([], confidence=True) == []
    assert tagger.predict_spans([""], min_confidence=1) == [[]]
    assert tagger.predict_confidence(texts[:2])[0] == 1


@pytest.mark.parametrize("least", [-0.1, 1.5, float("nan"), "0.5", True])
def test_a_confidence_out_of_range_is_refused(spans, least):
    with pytest.raises(ValueError, match="min_confidence must be a number from 0 to 1"):
        DistroTagger().fit(*spans).predict_spans(["Ada"], min_confidence=least)
