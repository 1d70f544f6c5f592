"""With span tags, a dev set or else folds trade precision against recall."""

import numpy as np
import pytest

from pystruct_distro import DistroTagger, load, read, span_f1_scorer

# "x" is an entity four times in ten. Accuracy is best if it never is, and F1 if it always is.
X = [["x"]] * 10 + [["the"]] * 10
y = [["B-A"]] * 4 + [["O"]] * 16


@pytest.mark.parametrize("loss", ["hinge", "log"])
def test_a_dev_set_buys_recall(loss, tmp_path):
    plain = DistroTagger(C=10, features="basic", loss=loss, calibrate=False)
    assert span_f1_scorer(plain.fit(X, y), X, y) == 0
    DistroTagger(C=10, features="basic", loss=loss).fit(X, y, X_dev=X, y_dev=y).save(
        tmp_path / "model"
    )
    tagger = load(tmp_path / "model")
    assert span_f1_scorer(tagger, X, y) == pytest.approx(8 / 14) == max(tagger.dev_scores_)


def test_without_a_dev_set_folds_buy_recall():
    words = [["x", "and", "then", "the", f"w{i}"] for i in range(300)]
    tags = [["B-A" if i % 5 < 2 else "O", *"OOOO"] for i in range(300)]

    def f1(**settings):
        tagger = DistroTagger(features=["bias", "w"], loss="log", **settings).fit(words, tags)
        return span_f1_scorer(tagger, words, tags)

    assert f1() == pytest.approx(8 / 14)
    assert f1(calibrate=False) == f1(class_weight={"O": 1}) == 0


def test_the_trade_leaves_probabilities_alone():
    tagger = DistroTagger(C=10, features="basic", loss="log", n_rounds=0).fit(
        X, y, X_dev=X, y_dev=y
    )
    assert tagger.predict([["x"]]) == [["B-A"]]
    np.testing.assert_allclose(tagger.predict_marginals([["x"]])[0], [[0.4, 0.6]], atol=0.05)


def test_nothing_is_traded_where_nothing_is_gained(spans):
    tagger = DistroTagger(C=1).fit(*spans, X_dev=spans[0], y_dev=spans[1])
    assert max(tagger.dev_scores_) == 1 and tagger.trained_.decision.bias is None


def test_noisy_entities(data_dir):
    train, dev, test = (
        read(data_dir / f"wnut17-{part}.conll") for part in ("train", "dev", "test")
    )
    tagger = DistroTagger(features="basic").fit(*train, X_dev=dev[0], y_dev=dev[1])
    assert span_f1_scorer(tagger, *test) >= 0.24


def test_the_probability_of_a_text_takes_spans_as_fit_does():
    texts, spans = ["the Oslo school shut", "it shut"], [[(0, 15, "ORG"), (4, 8, "LOC")], []]
    tagger = DistroTagger().fit(texts * 3, spans * 3)
    assert np.allclose(tagger.sequence_probability(texts, spans), tagger.predict_confidence(texts))
    wrong = tagger.sequence_probability(texts, [[], [(0, 1, "ORG")]])  # the second cuts a word
    assert 0 < wrong[0] < 0.5 and wrong[1] == 0
