"""Compact taggers."""

import numpy as np
import pytest

from pystruct_distro import DistroTagger, load


def scores(tagger, X):
    return np.vstack(tagger.predict_max_marginals(X))


@pytest.mark.parametrize(
    "settings", [{}, {"label_vectors": "one-hot"}, {"loss": "log", "order": 2}]
)
def test_it_is_smaller_tags_alike_and_survives(spans, settings, tmp_path):
    X, y = spans
    tagger = DistroTagger(bio=False, **settings).fit(X, y)
    before, n_weights = scores(tagger, X), tagger.n_weights_
    tagger.info_["note"] = 1
    assert tagger.compact() is tagger and tagger.n_weights_ < 0.95 * n_weights
    assert tagger.predict(X) == y
    assert np.abs(scores(tagger, X) - before).mean() < 0.05 * np.abs(before).mean()
    tagger.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.trained_.weights["emission"].codes.itemsize == 1 and loaded.info_ == {"note": 1}
    np.testing.assert_array_equal(scores(loaded.compact(), X), scores(tagger, X))
    assert loaded.top_features("O") == tagger.top_features("O")
    assert loaded.partial_fit(X, y).predict(X) == y


@pytest.mark.filterwarnings("ignore:the features' scale")
@pytest.mark.parametrize("with_sentences", [False, True])
@pytest.mark.parametrize("kind", ["dicts", "matrices"])
def test_a_large_feature_keeps_its_small_weight(kind, with_sentences):
    random = np.random.default_rng(0)
    rows = np.c_[random.choice([-500.0, 500.0], 60), random.random((60, 20)) < 0.3]
    y = [["a" if row[0] > 0 else "b"] for row in rows]
    X = [
        row[None] if kind == "matrices" else [{f"f{j}": x for j, x in enumerate(row)}]
        for row in rows
    ]
    tagger = DistroTagger(loss="log", C=10).fit(X, y)
    before = scores(tagger, X)
    assert np.abs(tagger.trained_.weights["emission"][0]).max() < 0.05
    assert tagger.compact(X if with_sentences else None).predict(X) == y
    assert np.abs(scores(tagger, X) - before).mean() < 0.1 * np.abs(before).mean()
