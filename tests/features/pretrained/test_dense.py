"""Dense features: their scale, and their saved state."""

import copy
import json
import pickle

import numpy as np
import pytest

from pystruct_distro.features.pretrained.dense import LENGTHS, DenseFeatures

VECTORS = {"a": [1, 900, 7], "b": [2, -50, 7], "é": [4, 10, 7], "unseen": [3, 0, 7]}
TRAIN = [["a", "b", "a"], [], ["é"]]
TEST = [["unseen", "unknown", "e\u0301", "é"]]


@pytest.fixture
def fitted():
    dense = DenseFeatures(VECTORS)
    dense.fit_transform(TRAIN)
    return dense


def test_columns_are_standardised_over_the_training_tokens():
    dense = DenseFeatures(VECTORS)
    X = dense.fit_transform(TRAIN)
    raw = np.array([VECTORS[word] for word in "abaé"])[:, :2]
    expected = (raw - raw.mean(axis=0)) / raw.std(axis=0) * LENGTHS["vectors"] / np.sqrt(2)
    assert X.dtype == np.float32 and X.flags.c_contiguous
    np.testing.assert_allclose(X[:, :2], expected, atol=0.01)
    assert not X[:, 2].any()
    np.testing.assert_array_equal(dense.transform(TRAIN), X)
    assert (dense.width, dense.names) == (3, ["vectors[0]", "vectors[1]", "vectors[2]"])


def test_words_outside_the_training_set_keep_their_vectors(fitted):
    a, b, unseen = fitted.transform([["a", "b", "unseen"]])[:, 0]
    assert unseen - b == pytest.approx(b - a, abs=0.01) and b > a


def test_no_sentences_give_no_rows(fitted):
    assert fitted.transform([]).shape == fitted.transform([[]]).shape == (0, 3)


def test_a_second_fit_keeps_the_scale_that_the_weights_were_learned_with(fitted):
    expected = fitted.transform(TEST)
    np.testing.assert_array_equal(fitted.fit_transform(TEST), expected)


def test_copies_give_the_same_features(fitted):
    data, arrays = fitted.state()
    restored = DenseFeatures.restore(json.loads(json.dumps(data)), arrays)
    for other in (restored, pickle.loads(pickle.dumps(fitted)), copy.deepcopy(fitted)):
        np.testing.assert_array_equal(other.transform(TEST), fitted.transform(TEST))


ENCODER = {"width": 3, "name": "a/b", "revision": "c", "parts": [], "precision": "auto"}
ENCODER |= {"runtime": "torch"}


@pytest.mark.parametrize(
    ("data", "arrays", "message"),
    [
        ({"other": {}}, {}, "must be vectors or an encoder"),
        ({"vectors": None}, {}, "incomplete"),
        ({"vectors": {"width": 3, "words": list("abca")}}, {}, "distinct strings"),
        ({"vectors": {"width": 3, "words": ["a", "b", "c", []]}}, {}, "distinct strings"),
        ({"encoder": {**ENCODER, "revision": None}}, {}, "incomplete"),
        (
            {"encoder": ENCODER},
            {"dense_encoder_mean": np.ones(3, "f4"), "dense_encoder_scale": np.ones(3, "f4")},
            "parts must list",
        ),
    ],
)
def test_a_damaged_state_is_refused(fitted, data, arrays, message):
    saved, saved_arrays = fitted.state()
    with pytest.raises(ValueError, match=message):
        DenseFeatures.layout(saved | data)
        DenseFeatures.restore(saved | data, saved_arrays | arrays)


def test_settings_are_checked_before_anything_is_read():
    assert DenseFeatures.of(None, None) is None
    assert DenseFeatures.of("missing.vec", "./missing").width == 0
    with pytest.raises(ValueError, match="vectors must map words to vectors"):
        DenseFeatures.of(np.eye(2))
    with pytest.raises(ValueError, match="encoder must be a model's name or folder, got True"):
        DenseFeatures.of(encoder=True)


def test_features_too_large_for_memory_are_refused(limit_memory):
    limit_memory(1e8)
    with pytest.raises(ValueError, match="4,096 dense features for each of 70,000 tokens .* 1.1"):
        DenseFeatures({"a": np.ones(4096)}).fit_transform([["a"] * 70_000])
