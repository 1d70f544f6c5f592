import numpy as np
import pytest
from sklearn import metrics

from pystruct_distro.evaluation.predictions import match_labels


def test_spans_are_counted_sentence_by_sentence():
    gold = [["B-x", "I-x", "O", "B-y"], [], ["B-x", None]]
    found = [["B-x", "O", "O", "B-y"], [], ["O", "B-y"]]
    match = match_labels(gold, found, "sentences")
    assert np.array(match.score("span F1")).tolist() == [[2, 0, 0], [4, 0, 1]]
    assert np.array(match.accuracy).tolist() == [[3, 0, 0], [4, 0, 1]]


def test_sets_of_labels_score_as_in_scikit_learn():
    gold, found = np.random.default_rng(0).integers(0, 2, (2, 30, 4))
    match = match_labels(gold, found, "sets")
    assert match.micro_f1.value == pytest.approx(metrics.f1_score(gold, found, average="micro"))
    assert match.accuracy.value == metrics.accuracy_score(gold, found)
    counts = [gold.sum(axis=0), found.sum(axis=0), (gold & found).sum(axis=0)]
    np.testing.assert_array_equal(match.by_label(), counts)


def test_an_unknown_label_in_a_set_is_missed_and_an_unlabelled_sample_is_left_out():
    match = match_labels([["a", "new"], None, []], [["a"], ["a"], []], "sets", ["a", "b"])
    assert match.accuracy.value == 1 / 2
    assert match.micro_f1.value == 2 / 3
