"""A classifier given texts."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import cross_val_score

from pystruct_distro import DistroClassifier, load

TOPICS = {"sport": "goal match team", "food": "soup bread salt", "space": "orbit moon star"}
TEXTS = [f"the {a} {b}" for own in TOPICS.values() for a in own.split() for b in own.split()]
Y = np.repeat(list(TOPICS), 9).tolist()


@pytest.fixture(scope="module")
def model():
    return DistroClassifier().fit(TEXTS, Y)


@pytest.mark.parametrize(
    "form", [tuple, np.array, pd.Series, pd.DataFrame, pd.Categorical, lambda X: np.array(X, "O")]
)
def test_every_form_of_the_texts_gives_one_model(model, form):
    found = DistroClassifier().fit(form(TEXTS), Y).decision_function(form(TEXTS))
    np.testing.assert_array_equal(found, model.decision_function(TEXTS))


def test_it_reads_new_texts_after_saving_and_pickling(model, tmp_path):
    new = ["Salted SOUPS!", "", "a star\ud800", "?"]
    model.save(tmp_path / "model")
    assert model.predict(new)[::2].tolist() == ["food", "space"]
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.decision_function(new), model.decision_function(new))
    assert cross_val_score(model, TEXTS, Y, cv=3).min() == 1


@pytest.mark.parametrize(
    ("frames", "words"),
    [
        (["他们说{}很好", "昨天的{}结束了", "我不喜欢{}"], ["足球比赛", "股票市场"]),
        (["ฉันชอบ{}มาก", "วันนี้มี{}ที่บ้าน", "เขาไม่เอา{}เลย"], ["ฟุตบอล", "อาหาร"]),
        (["これは{}です", "あの{}がすき", "もう{}はいらない"], ["サッカー", "ラーメン"]),
        (["यह {} है", "वह {} था", "सब {} हैं"], ["मीठा", "मोठी"]),
        (["so {}", "{}{} today", "it was{}"], ["😀", "😡"]),
    ],
)
def test_every_script_is_read(frames, words):
    texts = [frame.replace("{}", word) for frame in frames for word in words]
    assert DistroClassifier().fit(texts[:4], [0, 1] * 2).predict(texts[4:]).tolist() == [0, 1]


@pytest.mark.parametrize("form", [list, set, np.array])
def test_several_labels_come_back_as_lists(form, tmp_path):
    texts, y = [*TEXTS, "moon soup", "the"], [*([label] for label in Y), ["food", "space"], []]
    several = DistroClassifier().fit([*texts, "star"], [*map(form, y), None])
    several.save(tmp_path / "model")
    assert load(tmp_path / "model").predict(texts[:-1]) == y[:-1]
    assert several.score(["the goal"] * 2, [["sport"], ["sport", "new"]]) == 0.5


def test_batches_add_terms_and_labels():
    growing = DistroClassifier().fit(TEXTS[:18], Y[:18])
    for _ in range(5):
        growing.partial_fit(TEXTS, Y)
    assert growing.score(TEXTS, Y) == 1


def test_a_model_that_an_earlier_command_line_saved_reads_texts():
    old = load(Path(__file__).parents[1] / "cli/data/folder-v1.npz")
    record = old.info_["command_line"]
    tfidf = TfidfVectorizer(sublinear_tf=True, vocabulary=record["vocabulary"])
    tfidf.idf_ = np.array(record["idf"])
    texts = [" ".join(record["vocabulary"][::2] * 2).upper(), record["vocabulary"][1], "a ?"]
    expected = old.decision_function(tfidf.transform(texts))
    np.testing.assert_allclose(old.decision_function(texts), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["a b", None], "sample 1 is None"),
        (pd.Series([np.nan, "a b"]), "sample 0 is nan"),
        ([[1.0, 2.0], "a b"], r"sample 0 is \[1.0, 2.0\]"),
        ([b"a", b"b"], "sample 0 .* Decode it"),
        ("ab", "Put a single text in a list"),
    ],
)
def test_what_is_no_text_is_named(model, texts, message):
    for call in (lambda: DistroClassifier().fit(texts, [0, 1]), lambda: model.predict(texts)):
        with pytest.raises(ValueError, match=message):
            call()


def test_a_model_of_rows_refuses_texts():
    with pytest.raises(ValueError, match="trained on rows"):
        DistroClassifier().fit(np.eye(2), [0, 1]).predict(["a", "b"])


@pytest.mark.parametrize("loss", ["auto", "hinge", "log"])
def test_a_label_with_no_example_is_predicted_from_its_name(loss):
    model = DistroClassifier(loss=loss, labels=["HeavyRain"]).fit(TEXTS, Y)
    assert model.predict(["the rains", "the soup bread"]).tolist() == ["HeavyRain", "food"]
    assert model.score(TEXTS, Y) == 1 and model.label_counts_.tolist() == [0, 9, 9, 9]


def test_descriptions_alone_make_a_model():
    names = dict(enumerate(TOPICS.values()))
    model = DistroClassifier(labels=list(names), label_names=names).fit([], [])
    assert model.score(TEXTS, np.repeat([0, 1, 2], 9)) == 1


def test_one_of_several_labels_is_predicted_from_its_name():
    model = DistroClassifier(labels=["heavy rain"]).fit(TEXTS, [{label} for label in Y])
    assert model.predict(["heavy rain", "the soup salt"]) == [["heavy rain"], ["food"]]


def test_texts_with_nothing_in_common_get_a_message(model):
    for texts, message in (("甲乙丙丁", "no two texts have a feature"), ("?!. ", "no text has a")):
        with pytest.raises(ValueError, match=message):
            DistroClassifier().fit(list(texts), ["yes", "no"] * 2)
    with pytest.warns(UserWarning, match="2 of the 2 texts have no feature in common"):
        model.predict(["足球", "股票"])


def test_a_label_with_only_a_name_does_not_take_over_a_tiny_set():
    X = ["my card is lost", "refund my money", "I lost a card", "where is my refund?"]
    model = DistroClassifier(labels=["weather forecast"]).fit(X, ["lost", "refund"] * 2)
    new = ["I cannot find my card", "the forecast for tomorrow's weather"]
    assert model.predict(new).tolist() == ["lost", "weather forecast"]
