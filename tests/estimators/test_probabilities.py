"""The estimators' probabilities, against enumeration and logistic regression."""

import numpy as np
import pytest
from pystruct.learners import OneSlackSSVM
from sklearn.linear_model import LogisticRegression

from pystruct_distro import DistroClassifier, DistroTagger, LikelihoodLearner, load


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("allowed", [None, [[None, {"O", "B-LOC"}, None]]])
def test_a_taggers_probabilities_are_those_of_its_scores(spans, order, allowed):
    tagger, X = DistroTagger(loss="log", order=order).fit(*spans), [["Ada", "Port", "likes"]]
    every, scores = zip(*tagger.predict_k_best(X, 1000, allowed=allowed)[0], strict=True)
    chances = np.exp(scores) / np.exp(scores).sum()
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


def test_the_hinge_has_none(spans, blobs):
    names = ("predict_marginals", "sequence_probability", "predict_proba")
    fitted = DistroTagger().fit(*spans), DistroClassifier(loss="squared_hinge").fit(*blobs)
    for model in (DistroTagger(), DistroClassifier(), *(m.set_params(loss="log") for m in fitted)):
        assert not any(hasattr(model, name) for name in names)
    assert hasattr(DistroClassifier(loss="log"), "predict_proba")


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
