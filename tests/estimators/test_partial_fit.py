"""Learning batch by batch."""

import copy
import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, load_iris

from pystruct_distro import (
    DistroClassifier,
    DistroTagger,
    DualCoordinateSSVM,
    load,
    read,
    span_f1_scorer,
)
from pystruct_distro.trained.decision import Decision
from pystruct_distro.training.online import descent, rehearsal

STARTS = [{}, {"label_vectors": "one-hot"}, {"rank": 3, "label_vectors": "random"}]


def passes(model, X, y, n_passes, size=12):
    for start in [*range(0, len(y), size)] * n_passes:
        model.partial_fit(X[start : start + size], y[start : start + size])
    return model


@pytest.mark.parametrize("loss", ["hinge", "log"])
@pytest.mark.parametrize("settings", STARTS)
def test_a_tagger_takes_new_labels_and_words_and_keeps_the_old(spans, loss, settings):
    X, y = spans
    tagger = passes(DistroTagger(C=1, loss=loss, **settings), X, y, 4)
    more = [["Ada", "likes", "Acme", "Inc"]] * 4, [["B-PER", "O", "B-FIRM", "I-FIRM"]] * 4
    passes(tagger, X + more[0], y + more[1], 6)
    assert tagger.predict(more[0]) == more[1] and tagger.score(X, y) > 0.97
    assert tagger.is_known("Acme") and tagger.trained_.bio
    assert dict(zip(tagger.classes_, tagger.label_counts_, strict=True))["I-FIRM"] == 24


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("settings", STARTS)
def test_growing_leaves_the_old_labels_scores_alone(spans, monkeypatch, order, settings):
    X, y = spans
    tagger = DistroTagger(order=order, bio=False, **settings).fit(X, y)
    old, before = list(tagger.classes_), tagger.predict_k_best(X[:2], 5)
    monkeypatch.setattr(descent, "PACE", 0.0)
    monkeypatch.setattr(rehearsal, "STEPS", 1)  # which is the start
    tagger.partial_fit([["Zed", "Zog"]], [["B-A", "I-A"]])
    after = tagger.predict_k_best(X[:2], 5, allowed=[[old] * len(words) for words in X[:2]])
    for ours, theirs in zip(after, before, strict=True):
        assert [s for _, s in ours] == pytest.approx([s for _, s in theirs], abs=1e-4)
        assert ours[0][0] == theirs[0][0]


@pytest.mark.parametrize("loss", ["hinge", "log", "squared_hinge"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_classifier_takes_new_labels_and_columns(loss, fit_intercept):
    model, X = DistroClassifier(loss=loss, fit_intercept=fit_intercept), np.eye(3)
    for _ in range(5):
        model.partial_fit(X[1:, 1:], ["b", "c"])
    wider = sparse.csr_matrix(X[:, [1, 2, 0]])
    for _ in range(10):
        model.partial_fit(wider, ["a", "b", "c"])
    assert model.predict(wider).tolist() == ["a", "b", "c"] and model.n_features_in_ == 3
    with pytest.raises(ValueError, match="2 features"):
        model.partial_fit(X[:, :2], ["a", "b", "c"])


def test_new_named_columns_come_last():
    frame = pd.DataFrame(np.eye(3), columns=["a", "b", "c"])
    model = DistroClassifier().partial_fit(frame[["a", "b"]], [0, 1, 1])
    with pytest.raises(ValueError, match="after the old ones"):
        model.partial_fit(frame[["c", "a", "b"]], [0, 1, 1])
    assert list(model.partial_fit(frame, [0, 1, 1]).feature_names_in_) == ["a", "b", "c"]


@pytest.mark.parametrize("kind", ["tagger", "classifier"])
def test_it_resumes_after_load_exactly_and_does_not_grow(spans, blobs, tmp_path, kind):
    X, y = spans if kind == "tagger" else blobs
    model = (DistroTagger if kind == "tagger" else DistroClassifier)(3, loss="log")
    passes(model, X, y, 1, 24).save(tmp_path / "model")
    size, loaded = len(pickle.dumps(model)), load(tmp_path / "model")
    weights = [passes(each, X, y, 3, 24).trained_.weights for each in (model, loaded)]
    np.testing.assert_array_equal(weights[0]["emission"], weights[1]["emission"])
    assert len(pickle.dumps(model)) < 1.02 * size


def halves(X, y):
    order = np.random.default_rng(0).permutation(len(y))
    return [(X[part], y[part]) for part in np.array_split(order, 2)]


def without_state(model):
    """Return it as a file of an early release holds it."""
    return type(model).from_trained(replace(model.trained_, batch_state=None))


@pytest.mark.parametrize("loss", ["hinge", "log", "squared_hinge"])
@pytest.mark.parametrize(
    ("load_data", "units", "rank"), [(load_iris, [1e-4, 1, 1e4, 1], None), (load_digits, 1, 8)]
)
def test_a_classifier_goes_on_from_where_fit_ended(tmp_path, loss, load_data, units, rank):
    X, y = load_data(return_X_y=True)
    train, more = halves(X * units, y)
    fitted = DistroClassifier(rank, loss=loss, n_rounds=2).fit(*train)
    fitted.save(tmp_path / "model")
    before = fitted.score(*more)
    for model in (copy.deepcopy(fitted), load(tmp_path / "model")):
        for n in (1, 5, 20):
            assert model.partial_fit(more[0][:n], more[1][:n]).score(*more) > before - 0.003
        assert model.C_ == fitted.C_ and (model.label_vectors_ == fitted.label_vectors_).all()


@pytest.mark.parametrize("loss", ["hinge", "log", "squared_hinge"])
def test_a_fitted_classifier_learns_a_new_label_from_features_that_it_knows(loss):
    (X, y), more = halves(*load_digits(return_X_y=True))
    model = passes(DistroClassifier(loss=loss).fit(X[y < 9], y[y < 9]), *more, 3, 100)
    assert model.score(X[y == 9], y[y == 9]) > 0.8 and model.score(X, y) > 0.92


@pytest.mark.parametrize("loss", ["hinge", "log", "squared_hinge"])
def test_batches_alone_learn_weights_and_vectors(loss):
    X, y = halves(*load_digits(return_X_y=True))[0]
    frozen, learned, one_hot = (
        passes(DistroClassifier(C=1, loss=loss, **settings), X / 16, y, 8, 100).score(X / 16, y)
        for settings in (STARTS[2] | {"n_rounds": 0}, STARTS[2], {})
    )
    assert learned > frozen + 0.03 * (loss != "hinge") and one_hot > 0.94


@pytest.mark.parametrize("loss", ["hinge", "log"])
@pytest.mark.parametrize("change", [copy.copy, DistroTagger.compact, without_state])
def test_a_fitted_tagger_takes_a_correction_and_keeps_the_rest(spans, loss, change):
    tagger, fix = DistroTagger(loss=loss).fit(*spans), ([["Lima", "sings"]], [["B-PER", "O"]])
    first = tagger.trained_
    tagger = passes(change(tagger), *fix, 10)
    assert tagger.predict(fix[0]) == fix[1] and tagger.score(*spans) > 0.97
    assert first.predict(spans[0]) == spans[1]


def test_a_batch_copies_no_weights():
    X, y = sparse.eye(20, 400_000, format="csr"), np.arange(20)
    model = DistroClassifier().partial_fit(X, y)
    tracemalloc.start()
    model.partial_fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < model.n_weights_  # a quarter of their bytes


def test_a_file_with_a_damaged_state_is_refused(blobs, tmp_path):
    trained = DistroClassifier().fit(*blobs).partial_fit(*blobs).trained_
    arrays = trained.batch_state.arrays()
    for name, part in arrays.items():
        for bad in (np.r_[part, 1], part * np.nan):
            damaged = replace(trained, batch_state=arrays | {name: bad})
            DistroClassifier.from_trained(damaged).save(tmp_path / "model")
            with pytest.raises(ValueError, match="cannot load .*batch_"):
                load(tmp_path / "model")


@pytest.mark.parametrize("loss", ["hinge", "log"])
def test_more_entities_raise_span_f1(data_dir, loss):
    train, dev, test = (read(data_dir / f"wnut17-{s}.conll") for s in ("train", "dev", "test"))
    tagger = DistroTagger(loss=loss, calibrate=False).fit(*train)
    before = span_f1_scorer(tagger, *test)
    assert span_f1_scorer(tagger.partial_fit(*dev), *test) > before


def test_the_bias_that_a_dev_set_chose_is_kept(spans):
    trained = DistroTagger().fit(*spans).trained_
    trained.decision = Decision(bias=np.float32([0, 0, 0, 0, -1]))
    tagger = DistroTagger.from_trained(trained).partial_fit([["Zed"]], [["B-A"]])
    assert tagger.trained_.decision.bias.tolist() == [0, 0, 0, 0, 0, -1]


def test_a_first_batch_of_one_label_needs_the_classes(spans):
    tagger = DistroTagger()
    with pytest.raises(ValueError, match="name the others in classes"):
        tagger.partial_fit([["a"]], [["O"]])
    assert len(tagger.partial_fit([["a"]], [["O"]], classes=["B-X"]).classes_) == 2
    assert tagger.partial_fit([["b"]], [["O"]]).is_known("b")
    with pytest.raises(ValueError, match="leave learner as None"):
        DistroTagger(learner=DualCoordinateSSVM(None)).partial_fit(*spans)


TEXTS = ["red apple", "green apple", "fast car", "slow car"], ["fruit", "fruit", "car", "car"]


def test_the_decision_is_kept_but_for_the_bias_of_a_name_that_gets_examples():
    trained = DistroClassifier(labels=["boat", "plane"]).fit(*TEXTS).trained_
    trained.decision = Decision(np.float32([0.5, 0, 0, 0.5]), 0.3, noise=0.1, scope=(2.0, -1.0))
    model = DistroClassifier.from_trained(trained).partial_fit(["a sail"], ["boat"])
    assert model.trained_.decision.bias.tolist() == [0, 0, 0, 0.5]
    assert model.trained_.decision.numbers() == trained.decision.numbers()


def test_a_batch_trusts_a_new_labels_name_only_if_the_fit_trusted_the_others():
    trained = DistroClassifier().fit(*TEXTS).trained_
    for use_names in (True, False):
        trained.history.plan = replace(trained.history.plan, use_names=use_names)
        model = DistroClassifier.from_trained(trained).partial_fit(["a sail"], ["ship"])
        assert model.trained_.batch_state.n_nodes == trained.batch_state.n_nodes + 1 + use_names


@pytest.mark.parametrize("loss", ["hinge", "log", "squared_hinge"])
def test_batches_alone_give_true_probabilities(loss):
    (X, y), (X_new, y_new) = halves(*load_digits(return_X_y=True))
    model = passes(DistroClassifier(loss=loss), X, y, 2, 50)
    confidence = model.predict_proba(X_new).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(X_new, y_new), abs=0.04)


def test_a_tagger_of_batches_alone_has_marginals_under_the_hinge(spans):
    marginals = passes(DistroTagger(loss="hinge"), *spans, 4).predict_marginals(spans[0][:1])[0]
    assert np.asarray(marginals).max(axis=1).mean() > 0.7
