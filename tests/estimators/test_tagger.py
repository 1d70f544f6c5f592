import numpy as np
import pandas as pd
import pytest
from pystruct.learners import OneSlackSSVM
from scipy import sparse
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_validate

from pystruct_distro import (
    DistroChainCRF,
    DistroSSVM,
    DistroTagger,
    DualCoordinateSSVM,
    read,
    sentence_accuracy_scorer,
    span_f1_scorer,
)
from pystruct_distro.features import sentences


def crfsuite_dicts(words):
    return [
        {"bias": 1.0, "word": word.lower(), "title": word.istitle(), "BOS": i == 0}
        for i, word in enumerate(words)
    ]


def crfsuite_lists(words):
    return [["bias", f"word={word}"] for word in words]


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


@pytest.mark.parametrize("convert", [list, tuple, np.array, crfsuite_dicts, crfsuite_lists])
def test_learns_from_words_and_from_crfsuite_features(spans, convert):
    X, y = [convert(words) for words in spans[0]], spans[1]
    tagger = DistroTagger(C=1).fit(X[::3], y[::3])
    assert tagger.score(X, y) == np.mean(np.hstack(y) == np.hstack(tagger.predict(X))) > 0.95
    assert not hasattr(tagger, "n_features_in_")


@pytest.mark.parametrize("order", [1, 2])
def test_equals_the_driver(chains, order):
    X, y = chains
    tagger = DistroTagger(label_vectors=(A := [[1, 0, -1], [0, 1, -1]]), order=order).fit(X, y)
    model = DistroChainCRF(label_vectors=A, order=order)
    ssvm = DistroSSVM(DualCoordinateSSVM(model, C=tagger.C_)).fit(X, y)
    np.testing.assert_array_equal(tagger.label_vectors_, ssvm.A)
    assert tagger.predict(X) == [labels.tolist() for labels in ssvm.predict(X)]
    assert tagger.n_weights_ == len(ssvm.w) == 2 * 5 + 4 + 8 * (order == 2)
    assert tagger.n_features_in_ == 5


@pytest.mark.parametrize(
    "convert",
    [
        sparse.csr_matrix,
        sparse.csc_array,
        np.float32,
        np.uint8,
        np.ndarray.tolist,
        pd.DataFrame,
        read_only,
    ],
)
def test_every_form_of_matrix_gives_the_same_model(chains, convert):
    X, y = chains
    other = [convert(x) for x in X]
    expected = DistroTagger().fit(X, y).predict_max_marginals(X)
    found = DistroTagger().fit(other, y).predict_max_marginals(other)
    np.testing.assert_allclose(np.vstack(found), np.vstack(expected), atol=1e-4)


def test_corpora_may_be_arrays_series_or_iterators(spans):
    X, y = spans
    expected = DistroTagger().fit(X, y).predict(X)
    assert DistroTagger().fit(pd.Series(X), pd.Series(y)).predict(pd.Series(X)) == expected
    assert DistroTagger().fit(map(iter, X), map(iter, y)).predict(iter(X)) == expected
    cube, labels = np.tile(np.eye(2), (4, 1, 1)), np.tile([5, 7], (4, 1))
    assert DistroTagger().fit(cube, labels).predict(cube) == labels.tolist()


def test_negative_values_beside_strings_are_kept():
    X = [[{"kind": "x", "value": value}] for value in (-2.0, -1.0, 1.0, 2.0)]
    tagger = DistroTagger(C=10).fit(X, [["low"], ["low"], ["high"], ["high"]])
    unseen = [[{"kind": "y", "value": value, "new": 9.0}] for value in (-0.5, 0.5)]
    assert tagger.predict(unseen) == [["low"], ["high"]]


@pytest.mark.parametrize("order", [1, 2])
def test_sentences_of_length_0_and_1(spans, chains, order):
    for X, y in (spans, chains):
        tagger = DistroTagger(order=order).fit([X[0][:0], *X], [[], *y])
        short = [X[0][:0], X[0][:1], []]
        assert list(map(len, tagger.predict(short))) == [0, 1, 0]
        assert list(map(len, tagger.predict_max_marginals(short))) == [0, 1, 0]
        assert tagger.predict_k_best([[]], 3) == [[([], 0.0)]]
        assert tagger.predict([[]]) == [[]]
        assert tagger.predict([]) == []


def test_unseen_words_are_tagged_and_unseen_labels_are_wrong(spans):
    tagger = DistroTagger().fit(*spans)
    X = [["Eve", "visits", "Lima", "\0"]]
    found = tagger.predict(X)[0]
    assert found[:3] == ["B-PER", "O", "B-LOC"]
    assert tagger.score(X, [found[:3] + ["B-DATE"]]) == 0.75
    assert tagger.score(X * 2, [found, ["?"] * 4], sample_weight=[1, 3]) == 0.25
    assert tagger.is_known("LIMA")
    assert not tagger.is_known("Eve")


def test_only_a_tagger_of_words_knows_words(chains):
    with pytest.raises(ValueError, match="trained on lists of words"):
        DistroTagger().fit(*chains).is_known("a")


def test_chunks_change_neither_results_nor_messages(spans, monkeypatch):
    X, y = spans
    tagger = DistroTagger().fit(X, y)
    allowed = [[None] * (len(x) - 1) + ["O"] if i % 3 else None for i, x in enumerate(X)]
    expected = tagger.predict(X, allowed=allowed)
    monkeypatch.setattr(sentences, "CHUNK_TOKENS", 10)
    assert tagger.predict(X + [[]], allowed=allowed + [None]) == expected + [[]]
    with pytest.raises(ValueError, match="sentence 48, token 1"):
        tagger.predict([*X, ["a", None]])
    with pytest.raises(ValueError, match="sentence 48: no labelling"):
        tagger.predict([*X, ["a"]], allowed=[*allowed, ["I-PER"]])


def test_weights_decide_between_conflicting_sentences():
    X, y = [["a"]] * 3, [["x"], ["x"], ["y"]]
    assert DistroTagger().fit(X, y).predict([["a"]]) == [["x"]]
    assert DistroTagger().fit(X, y, [1, 1, 5]).predict([["a"]]) == [["y"]]


@pytest.mark.parametrize("loss", ["hinge", "log"])
@pytest.mark.parametrize("around", [[], ["the"]])
@pytest.mark.parametrize(("weight", "expected"), [(100, "y"), (12, "y"), (7, "x")])
def test_a_class_weight_counts_as_repeating_a_token(loss, around, weight, expected):
    X, y = [[*around, "a", *around]] * 100, [[*around, t, *around] for t in "x" * 90 + "y" * 10]
    tagger = DistroTagger(loss=loss, class_weight={"y": weight}, features=["w"], C=1).fit(X, y)
    assert tagger.predict(X[:1]) == [[*around, expected, *around]]


def test_the_two_fits_for_span_tags_are_the_same_on_any_cores(spans):
    dev = {"X_dev": spans[0][:9], "y_dev": spans[1][:9]}
    one, two = (DistroTagger(n_jobs=n).fit(*spans, **dev).trained_.weights for n in (1, 2))
    np.testing.assert_array_equal(one["emission"], two["emission"])


def test_cross_val_predict_takes_ragged_sequences(spans):
    X, y = spans
    found = cross_val_predict(DistroTagger(), X, y, cv=KFold(3, shuffle=True, random_state=0))
    assert [list(tags) for tags in found] == y
    found = DistroTagger().fit(X, y).predict(X[:1] * 2)
    assert np.shape(found) == (2, 3) and np.concatenate(found).tolist() == y[0] * 2


def test_a_warm_start_counts_each_token_once(spans):
    tagger = DistroTagger(warm_start=True)
    first, second = (tagger.fit(*spans).trained_.featuriser.lexicon.arrays() for _ in range(2))
    np.testing.assert_equal(first, second)


@pytest.mark.parametrize("change", [{"features": "default"}, {"encoder": "no/such-model"}])
def test_going_on_refuses_other_features(spans, change):
    tagger = DistroTagger(features="basic").fit(*spans).set_params(warm_start=True, **change)
    for method in (tagger.fit, tagger.partial_fit):
        with pytest.raises(ValueError, match=f"but {next(iter(change))} has changed"):
            method(*spans)
    assert tagger.C_ == DistroTagger(features="basic").fit(*spans).C_


def test_sentences_of_weight_zero_are_not_counted():
    tagger = DistroTagger().fit([["a", "b"], ["a"]], [["x", "y"], ["x"]], [1, 0])
    assert tagger.label_counts_.tolist() == [1, 1]


def test_model_selection_on_ragged_sequences(spans):
    X, y = spans
    folds = KFold(3, shuffle=True, random_state=0)
    scoring = {"sentences": sentence_accuracy_scorer, "spans": span_f1_scorer}
    results = cross_validate(DistroTagger(), X, y, cv=folds, scoring=scoring, error_score="raise")
    assert min(results["test_sentences"].min(), results["test_spans"].min()) > 0.8
    search = GridSearchCV(DistroTagger(), {"rank": [1, 4]}, cv=3, error_score="raise").fit(X, y)
    assert search.best_params_ == {"rank": 4}
    assert search.predict(X[:2]) == y[:2]


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([["a"], ["a", "b", "c"]], [["x"], ["x", "y"]], "sentence 1 has 3 tokens but 2 labels"),
        ([["a"], ["b"]], [["x"]], "2 sentences but labels for 1"),
        (np.eye(3), [0, 1, 2], "DistroClassifier"),
        (["a", "b"], ["x", "y"], "DistroClassifier"),
        (sparse.eye(2), [[0], [1]], "DistroClassifier"),
        (["a b"], [["x", "y"]], "sentence 0 must be a list of tokens"),
        ([["a", "b"]], [["x", "x"]], "one class"),
        ([], [], "no sentences"),
        ([[]], [[]], "all of them are empty"),
        ([["a"], ["b"]], None, "y must be a list"),
        ([["a"], ["b"]], [["x"], [["y"]]], "sentence 1 .*not hashable"),
        ([["a"], [{"b": 1}]], [["x"], ["y"]], "sentence 1, token 0"),
        ([[], [1, 2]], [[], ["x", "y"]], "sentence 1, token 0"),
        ([[[1.0]], [[np.nan]]], [["x"], ["y"]], "sentence 1.*NaN"),
        ([[{"a": 1}], [{"a": np.inf}]], [["x"], ["y"]], "sentence 1, token 0.*finite"),
        ([np.eye(2), np.eye(3)], [[0, 1], [0, 1, 1]], "sentence 1: expected 2"),
        ([[{}, {}]], [["x", "y"]], "no features"),
    ],
)
def test_bad_data(X, y, message):
    with pytest.raises(ValueError, match=message):
        DistroTagger().fit(X, y)


def test_prediction_needs_the_kind_of_input_that_training_had(spans, chains):
    with pytest.raises(ValueError, match="trained on lists of words.*feature dicts"):
        DistroTagger().fit(*spans).predict([crfsuite_dicts(["a"])])
    with pytest.raises(ValueError, match="sentence 0: expected 5 features, got 2"):
        DistroTagger().fit(*chains).predict([np.eye(2)])


def test_second_order_refuses_too_many_labels():
    with pytest.raises(ValueError, match="at most 150 labels"):
        DistroTagger(order=2).fit([["a"] * 5000], [range(5000)])


@pytest.mark.parametrize(
    ("treebank", "label", "least"),
    [("eu_bdt", "morph", 0.90), ("got_proiel", "morph", 0.888), ("en_ewt", "xpos", 0.95)],
)
def test_defaults_on_treebanks(data_dir, treebank, label, least):
    train, test = (
        read(data_dir / f"{treebank}-{part}.conllu", label=label) for part in ("train", "test")
    )
    assert DistroTagger().fit(*train).score(*test) >= least


def test_a_stock_learner_may_switch_its_inference(spans):
    X, y = (part[:3] for part in spans)
    learner = OneSlackSSVM(None, tol=0.5, switch_to="lp")
    assert DistroTagger(C=1, n_rounds=0, learner=learner).fit(X, y).score(X, y) > 0.8
    with pytest.raises(ValueError, match="switch_to='lp'.*order=2"):
        DistroTagger(order=2, learner=learner).fit(X, y)


def test_a_k_that_cannot_be_held_is_refused_unless_few_labellings_exist(spans):
    tagger, words = DistroTagger(bio=False).fit(*spans), [["a"] * 20]
    with pytest.raises(ValueError, match=r"k=1,000,000,000 needs about [\d,.]+ GB"):
        tagger.predict_k_best(words, 10**9)
    assert len(tagger.predict_k_best([["a"] * 2], 10**9)[0]) == 25
    assert len(tagger.predict_k_best(words, 10**9, allowed=[[None] + ["O"] * 19])[0]) == 5


@pytest.mark.parametrize(
    ("settings", "C"),
    [
        ({}, 0.07),
        ({"features": "basic", "label_vectors": "pairs"}, 0.2),
        ({"features": "basic", "label_vectors": "one-hot"}, 0.1),
        ({"C": 3}, 3),
    ],
)
def test_the_default_C_follows_the_features_and_the_vectors(spans, settings, C):
    assert DistroTagger(n_rounds=0, **settings).fit(*spans).C_ == C
