import pickle
import re
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.model_selection import GridSearchCV, cross_validate

from pystruct_distro.evaluation.scorers import (
    sentence_accuracy_scorer,
    span_f1_scorer,
)
from pystruct_distro.labels.spans import bio_constraints, is_bio

TAGS = st.sampled_from(["O", *(f"{role}-{kind}" for role in "BIES" for kind in "xy")])


class Echo:
    """Predicts its input."""

    def predict(self, X):
        return X


def span_f1(gold, predicted, **weights):
    return span_f1_scorer(Echo(), predicted, gold, **weights)


def sentence_accuracy(gold, predicted, **weights):
    return sentence_accuracy_scorer(Echo(), predicted, gold, **weights)


def spans_by_pattern(sentences):
    text = "|".join("".join(tag[::2].ljust(2) for tag in sentence) for sentence in sentences)
    return {(m.span(), m[0][1]) for m in re.finditer(r"[BI](.)(I\1)*(E\1)?|[ES].", text)}


def test_accuracies_take_any_labels():
    gold = [["a", ("b", 1), None], [], np.array([1001, 1002]), ("c",)]
    predicted = [["a", ("b", 2), None], [], [1001, 1002], np.array(["d"])]
    assert sentence_accuracy(gold, predicted) == 2 / 4


@pytest.mark.parametrize(
    ("gold", "predicted", "f1"),
    [
        ("B-x I-x O B-y", "B-x I-x O B-x", 1 / 2),
        ("B-x I-x", "B-x B-x", 0),
        ("I-x I-x B-x I-y", "B-x I-x B-x B-y", 1),
        ("B-x I-x L-x U-x U-x", "B-x I-x E-x S-x O", 4 / 5),
        ("B-x-a I-x-a", "B-x-b I-x-b", 0),
        ("B I O B", "B I O O", 2 / 3),
        ("B-x ? I-x", "B-x O B-x", 1),
        ("O O", "O O", 0),
        ("B-LOC M-LOC E-LOC", "B-LOC O E-LOC", 0),
        ("B-x M-x E-x W-x", "B-x I-x L-x S-x", 1),
        ("B M E S", "B E S S", 2 / 5),
        ("PER-B PER-I O LOC-B", "PER-B PER-I O PER-B", 1 / 2),
        ("B_x I_x O B_y", "B_x O O B_y", 1 / 2),
        ("L-B L-I P-B", "L-B L-B P-B", 2 / 5),
        ("B-I I-I B-x", "B-I B-I B-x", 2 / 5),
    ],
)
def test_span_f1_examples(gold, predicted, f1):
    assert span_f1([gold.split()], [predicted.split()]) == pytest.approx(f1)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.lists(st.tuples(TAGS, TAGS, st.booleans()), min_size=1), min_size=1, max_size=4))
def test_span_f1_equals_a_regular_expression(rows):
    gold = [[tag for tag, _, _ in row] for row in rows]
    predicted = [[other if wrong else tag for tag, other, wrong in row] for row in rows]
    expected, found = spans_by_pattern(gold), spans_by_pattern(predicted)
    f1 = 2 * len(expected & found) / max(len(expected) + len(found), 1)
    assert span_f1(gold, predicted) == pytest.approx(f1)


@pytest.mark.parametrize("label", ["NOUN", 3])
def test_span_f1_refuses_labels_that_mark_no_spans(label):
    with pytest.raises(ValueError, match=f"needs tags such as.* got {label!r}"):
        span_f1([["O", label]], [["O", label]])


@pytest.mark.parametrize("metric", [sentence_accuracy, span_f1])
@pytest.mark.parametrize(
    ("gold", "predicted", "message"),
    [
        ([["O"], ["O"] * 3], [["O"], ["O"] * 2], "sentence 1 has 2 tokens but 3 labels"),
        ([["O"], ["O"]], [["O"]], "1 sentences but labels for 2"),
        (["O", "B"], [["O"], ["B"]], "sentence 0 must have a sequence of labels"),
        ([[1]], [1], "in the prediction, sentence 0 must have a sequence"),
        (None, [["O"]], "y must be a list"),
        ([[], [None]], [[], ["O"]], "no labels"),
    ],
)
def test_misaligned_input_is_located(metric, gold, predicted, message):
    with pytest.raises(ValueError, match=message):
        metric(gold, predicted)


class CapitalTagger(BaseEstimator):
    def __init__(self, tag="B-x"):
        self.tag = tag

    def fit(self, X, y, sample_weight=None):
        return self

    def predict(self, X):
        return [[self.tag if word.istitle() else "O" for word in words] for words in X]


def test_scorers_work_in_model_selection():
    X = [["Ann", "runs"], ["Bo"], ["so", "does", "Cy"], ["Go", "on"]]
    y = [["B-x", "O"], ["B-x"], ["O", "O", "B-x"], ["O", "O"]]
    scoring = pickle.loads(pickle.dumps({"f1": span_f1_scorer, "all": sentence_accuracy_scorer}))
    scores = cross_validate(CapitalTagger(), X, y, cv=2, scoring=scoring)
    assert scores["test_f1"] == pytest.approx([1, 2 / 3])
    assert scores["test_all"] == pytest.approx([1, 1 / 2])
    search = GridSearchCV(CapitalTagger(), {"tag": ["B-y", "B-x"]}, cv=2, scoring=span_f1_scorer)
    assert search.fit(X, y).best_params_ == {"tag": "B-x"}


@pytest.mark.parametrize("scorer", [span_f1_scorer, sentence_accuracy_scorer])
def test_a_weight_counts_a_sentence_so_many_times(scorer):
    X = [["Ann", "runs"], ["Go", "Bo"], ["so", "cy"], ["Di"]]
    y = [["B-x", "O"], ["O", "B-x"], ["O", "B-x"], ["B-x"]]
    weights = np.array([4, 1, 2, 0])
    repeated = [[own[i] for i in np.arange(4).repeat(weights)] for own in (X, y)]
    expected = scorer(CapitalTagger(), *repeated)
    assert expected != scorer(CapitalTagger(), X, y)
    assert scorer(CapitalTagger(), X, y, sample_weight=weights / 100) == pytest.approx(expected)
    everything = [(np.arange(4), np.arange(4))]
    for scoring, refit in ((scorer, True), ({"ours": scorer}, "ours")):
        search = GridSearchCV(CapitalTagger(), {}, cv=everything, scoring=scoring, refit=refit)
        assert search.fit(X, y, sample_weight=weights).best_score_ == pytest.approx(expected)
    with config_context(enable_metadata_routing=True):
        scoring = {
            "by default": scorer,
            "unweighted": scorer.set_score_request(sample_weight=False),
        }
        tagger = CapitalTagger().set_fit_request(sample_weight=True)
        routed = {"sample_weight": weights}
        scores = cross_validate(tagger, X, y, cv=everything, scoring=scoring, params=routed)
    assert scores["test_by default"] == pytest.approx(expected)
    assert scores["test_unweighted"] == scorer(tagger, X, y)


@pytest.mark.parametrize("gap", [None, float("nan"), -100, {"O", "B-x"}])
def test_tokens_without_a_label_are_left_out(gap):
    gold = [["B-x", gap, "I-x", gap], [gap, gap], ["B-x", "O"]]
    predicted = [["B-x", "I-x", "I-x", "B-y"], ["B-x", "O"], ["B-x", "B-x"]]
    assert span_f1(gold, predicted) == 2 * 2 / (2 + 3)
    assert sentence_accuracy(gold, predicted) == 1 / 2


def test_is_bio():
    for labels in (["O", "B-人名", "I-人名"], ["B", "I"], ["O", "U-x"], np.array(["I-x", "O"])):
        assert is_bio(labels) is True
    for labels in ([], ["O"], ["B-x", "NOUN"], [0, 1], ["S", "L"], ["IN", "O"], ["-LRB-"]):
        assert is_bio(labels) is False
    for labels in ("B M E S", "O PER-B PER-I", "O B_x I_x", "O B-x M-x E-x W-x"):
        assert is_bio(labels.split()) is True
    for labels in ("S M L", "NOUN-S VERB-S", "B W", "M O", "PER-B NOUN"):
        assert is_bio(labels.split()) is False


@pytest.mark.parametrize(
    ("labels", "grammar"),
    [
        ("O B-x I-x I-y B-y", "(O|B-x(I-x)*|B-y(I-y)*)*"),
        ("O B-x I-x E-x S-x B-y E-y", "(O|S-x|B-x(I-x)*E-x|B-yE-y)*"),
        ("U-x L-x I-x B-x O", "(O|U-x|B-x(I-x)*L-x)*"),
        ("O B-x I-x I-y", "(O|I-y|B-x(I-x)*)*"),
        ("B I O", "(O|BI*)*"),
        ("B M E S", "(S|BM*E)*"),
        ("O L-B L-I P-B", "(O|P-B|L-B(L-I)*)*"),
    ],
)
def test_constraints_allow_exactly_the_valid_sequences(labels, grammar):
    labels = labels.split()
    first, transitions, last = bio_constraints(labels)
    assert first.dtype == transitions.dtype == last.dtype == bool
    for length in range(1, 5):
        for y in product(range(len(labels)), repeat=length):
            allowed = first[y[0]] and last[y[-1]] and all(transitions[p] for p in pairwise(y))
            assert allowed == bool(re.fullmatch(grammar, "".join(labels[i] for i in y)))


def test_constraints_refuse_other_labels():
    with pytest.raises(ValueError, match="'NOUN' is not a span tag"):
        bio_constraints(["O", "NOUN"])
