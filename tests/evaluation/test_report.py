import json
import unicodedata
import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

from pystruct_distro import DistroClassifier, DistroTagger
from pystruct_distro.evaluation.mistakes import Mistake
from pystruct_distro.evaluation.report import evaluate
from pystruct_distro.labels.names import Labels
from pystruct_distro.trained.decision import Decision
from pystruct_distro.trained.model import Trained


class Counted(Trained):
    """What a report reads of one of our models."""

    kind = "stand-in"


class Says:
    """A model that predicts what it is told to."""

    def __init__(self, predicted, counts=None):
        self.predicted = predicted
        if counts:
            self.classes_ = np.array(list(counts), dtype=object)
            facts = {"labels": Labels(counts), "counts": np.array(list(counts.values()))}
            self.trained_ = Counted(**facts, weights=None, decision=Decision(), history=None)

    def predict(self, X):
        return self.predicted


def scored(gold, predicted, counts=None):
    scores = evaluate(Says(predicted, counts), [None] * len(gold), gold).scores
    return json.loads(json.dumps(scores, allow_nan=False))


def assert_same(rows, key, averages, theirs):
    ours = {str(row[key]): row for row in rows}
    ours.update({f"{kind} avg": row for kind, row in averages.items()})
    assert set(ours) == set(theirs)
    for name, row in ours.items():
        figures = [row[measure] for measure in ("precision", "recall", "f1", "count")]
        assert figures == pytest.approx(list(theirs[name].values())), name


def noisy(rng, tags):
    gold = [rng.choice(tags, rng.integers(0, 9)).tolist() for _ in range(12)]
    return gold, [[t if rng.random() < 0.7 else str(rng.choice(tags)) for t in y] for y in gold]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("roles", ["BI", "IE", "BIES"])
@pytest.mark.parametrize("form", ["{role}-{kind}", "{kind}-{role}", "{role}"])
def test_span_scores_equal_seqevals(form, roles, seed):
    seqeval = pytest.importorskip("seqeval.metrics")
    tags = ["O", *(form.format(role=r, kind=k) for r in roles for k in ("x", "y-z", "人名"))]
    gold, predicted = noisy(np.random.default_rng(seed), tags)
    scores = scored(gold, predicted)
    theirs = seqeval.classification_report(
        gold, predicted, output_dict=True, zero_division=0, suffix=form.startswith("{kind}")
    )
    assert_same(scores["by_type"], "type", scores["type_averages"], theirs)
    assert scores["span_f1"] == pytest.approx(theirs["micro avg"]["f1-score"])


@pytest.mark.parametrize("seed", range(3))
def test_label_scores_equal_scikit_learns(seed):
    gold, predicted = noisy(np.random.default_rng(seed), list("abcdefghijklmnopqrstuvwxyz"))
    scores = scored(gold, predicted)
    flat = sum(gold, []), sum(predicted, [])
    theirs = metrics.classification_report(*flat, output_dict=True, zero_division=0)
    accuracy = theirs.pop("accuracy")
    assert scores["accuracy"] == scores["label_averages"].pop("micro")["f1"] == accuracy
    assert_same(scores["by_label"], "label", scores["label_averages"], theirs)
    assert scores["by_label"] == scored(*flat)["by_label"]
    counts = [row["count"] for row in scores["by_label"]]
    assert counts == sorted(counts, reverse=True)
    assert scores["by_type"] is scores["by_attribute"] is scores["by_label_frequency"] is None


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, np.ndarray.tolist])
def test_several_labels_a_sample(form):
    gold, flips = np.random.default_rng(0).random((2, 40, 4)) < [[[0.4]], [[0.2]]]
    predicted = (gold ^ flips).astype(int)
    report = evaluate(Says(predicted), np.zeros((40, 1)), form(gold))
    theirs = metrics.classification_report(gold, predicted, output_dict=True, zero_division=0)
    del theirs["samples avg"]
    assert_same(report.scores["by_label"], "label", report.scores["label_averages"], theirs)
    assert report.scores["accuracy"] == metrics.accuracy_score(gold, predicted)
    assert report.scores["hamming_loss"] == pytest.approx(flips.mean())
    assert [m.sample for m in report.mistakes] == np.flatnonzero(flips.any(axis=1)).tolist()
    assert "Hamming loss" in str(report)


def test_the_columns_of_a_matrix_take_the_models_names():
    model = Says(np.array([[1, 1]]), {"z": 4, "a": 50})
    report = evaluate(model, np.zeros((1, 1)), sparse.csr_array([[1, 0]]))
    assert report.mistakes == [Mistake(0, None, ("z",), ("a", "z"))]
    assert report.scores["confusions"] == [{"gold": "z", "predicted": "a,z", "count": 1}]
    assert report.scores["by_label_frequency"][1]["accuracy"] == 1


@pytest.mark.parametrize("form", [list, set, tuple])
def test_a_classifier_that_lists_its_labels(form):
    texts = ["cat", "moon", "cat moon"]
    model = DistroClassifier().fit(texts * 3, [["pet"], ["sky"], ["pet", "sky"]] * 3)
    report = evaluate(model, texts, [form(["pet"]), None, form(["sky"])])
    assert report.mistakes == [Mistake(2, None, ("sky",), ("pet", "sky"), text="cat moon")]
    assert (report.scores["unit"], report.scores["accuracy"]) == ("document", 1 / 2)


def test_attributes_are_scored_where_gold_has_them_and_everywhere():
    gold = ["N|Case=Nom|Num=Sg", "N|Case=Acc|Num=Sg", "V|Num=Pl", "ADV"]
    predicted = ["N|Num=Sg|Case=Nom", "A|Case=Nom|Num=Sg", "V|Case=Nom", "ADV|Deg=Cmp"]
    assert [tuple(row.values()) for row in scored([gold], [predicted])["by_attribute"]] == [
        ("", 4, 3 / 4, 3 / 4),
        ("Num", 3, 2 / 3, 3 / 4),
        ("Case", 2, 1 / 2, 2 / 4),
        ("Deg", 0, None, 3 / 4),
    ]


def test_attributes_without_keys_are_there_or_not():
    rows = scored(["n-sg", "n-pl", "v-sg"], ["n-sg", "v-pl", "v-pl"])["by_attribute"]
    assert [tuple(row.values()) for row in rows] == [
        ("", 3, 2 / 3, pytest.approx(2 / 3)),
        ("sg", 2, 1 / 2, pytest.approx(2 / 3)),
        ("pl", 1, 1, pytest.approx(2 / 3)),
    ]


@pytest.mark.parametrize(("trained", "given"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_either_spelling_of_an_accent_is_the_same_label(trained, given):
    own, other = (unicodedata.normalize(form, "B-é") for form in (trained, given))
    scores = scored([[other, "O"]], [[own, "O"]], {own: 5, "O": 5})
    assert scores["accuracy"] == scores["span_f1"] == 1
    assert [band["count"] for band in scores["by_label_frequency"]] == [0, 2, 0, 0, 0]


def test_the_bands_meet():
    counts = {str(n): n for n in (1, 9, 10, 99, 100, 999, 1000, 10**9)}
    labels = ["new", *counts]
    bands = scored(labels, labels, counts)["by_label_frequency"]
    assert [band["labels"] for band in bands] == [1, 2, 2, 2, 2]


def test_confusions_are_the_ten_commonest():
    gold = [n for n in range(1, 13) for _ in range(n)]
    confusions = scored(gold, ["x"] * len(gold))["confusions"]
    assert [entry["count"] for entry in confusions] == list(range(12, 2, -1))


def test_a_taggers_mistakes_come_with_their_context():
    words = list("abcdefghijklm")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tagger = DistroTagger().fit([words] * 9, [["x"] * 6 + ["y"] * 7] * 9)
    report = evaluate(tagger, iter([[], words]), [[], ["x"] * 6 + ["z"] + ["y"] * 6])
    assert report.mistakes == [Mistake(1, 6, "z", "y", "b c d e f", "g", "h i j k l")]
    assert report.scores["unknown_words"] == {"count": 0, "accuracy": None}
    assert str(report).split()[:5] == ["Accuracy", "92.31%", "of", "13", "words"]


def test_tokens_and_samples_without_a_label_are_left_out():
    model = Says([["B-x", "O", "B-x"], ["O"]], {"O": 5, "B-x": 5})
    model.is_known = "b".__eq__
    report = evaluate(model, [["a", "b", "c"], ["d"]], [[None, "B-x", "B-x"], [{"O", "B-x"}]])
    assert report.mistakes == [Mistake(0, 1, "B-x", "O", "a", "b", "c")]
    assert (report.scores["count"], report.scores["span_f1"]) == (2, 2 / 3)
    assert report.scores["unknown_words"] == {"count": 1, "accuracy": 1}
    assert report.scores["sentences"] == {"count": 1, "accuracy": 0}
    assert scored([None, "a", "b"], ["a", "a", "a"])["accuracy"] == 1 / 2


def test_a_stray_tag_on_either_side_keeps_span_f1():
    counts = {"O": 9, "B-x": 5, "I-x": 2, "0": 1}
    scores = scored([["B-x", "I-x", "DATE", "B-x"]], [["B-x", "I-x", "O", "0"]], counts)
    assert (scores["span_f1"], scores["accuracy"]) == (2 / 3, 2 / 4)


def test_a_marker_that_the_model_declares_is_a_label():
    assert scored([[None, -100, 1]], [[1, 1, 1]], {None: 1, 1: 1})["accuracy"] == 1 / 2


def test_a_pipelines_mistakes_come_with_their_documents():
    model = make_pipeline(CountVectorizer(), DistroClassifier()).fit(["cat", "moon"], [7, 8])
    report = evaluate(model, ["cat", "a moon"], np.array([7, 7]))
    assert report.mistakes == [Mistake(1, None, 7, 8, text="a moon")]
    assert report.scores["unit"] == "document"


@pytest.mark.parametrize(
    ("gold", "predicted", "message"),
    [
        ([["a"], ["a"]], [["a"], ["a", "b"]], "sentence 1 has 2 tokens but 1 labels"),
        (["a"], ["a", "b"], "2 samples but y has 1"),
        (["ab"], [["a", "b"]], "sentence 0 must have a sequence of labels"),
        ([["a", "b"]], ["a"], "y must hold one label per sample"),
        (np.array([[0, 2]]), np.array([[0, 1]]), "holds only 0 and 1"),
        (3, ["a"], "y must be a list"),
        ([[]], [[]], "all of them are empty"),
    ],
)
def test_labels_that_do_not_match_are_refused(gold, predicted, message):
    with pytest.raises(ValueError, match=message):
        evaluate(Says(predicted), [], gold)


def test_a_path_is_no_model():
    with pytest.raises(ValueError, match=r"such as load\(path\)"):
        evaluate("tagger.npz", [], [])
