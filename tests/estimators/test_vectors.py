from itertools import product

import numpy as np
import pytest

from pystruct_distro import DistroClassifier, attribute_vectors

MORPH = ["N|Pl", "N|Sg", "N|Du", "V|Pl", "V|Sg", "V|Du", "X"]


def fit(names, **settings):
    return DistroClassifier(**settings).fit(np.eye(len(names)), names)


def cosines(A):
    return A.T @ A


@pytest.mark.parametrize(
    ("names", "sep"),
    [
        (MORPH, "|"),
        (["N|a-b", "V|a-b", "N|c.d"], "|"),
        (["B-PER", "I-PER", "O"], "-"),
        (["sci.med", "sci.space", "rec.autos", "rec.boats", "misc"], "."),
        (["-LRB-", "-RRB-", ".", ",", "NN", "NNS", "PRP$"], None),
        (["well-known", "so-so", "one-off"], None),
        (["NN", "NN-TL", "VB", "JJ", "RB"], None),
        (["a|b", "a|c", 3], None),
    ],
)
def test_compositional_names_are_recognised(names, sep):
    model = fit(names, n_rounds=0)
    expected = np.eye(len(names)) if sep is None else attribute_vectors(model.classes_, sep)
    np.testing.assert_allclose(cosines(model.label_vectors_), cosines(expected), atol=1e-9)
    assert len(model.label_vectors_) == min(len(expected), len(names))


def test_a_separator_can_be_named():
    model = fit(["a+b", "a+c", "d", "e", "f"], sep="+", n_rounds=0)
    assert model.nearest_labels("a+b", 1) == [("a+c", pytest.approx(0.5))]


@pytest.mark.parametrize(
    ("names", "settings", "learned"),
    [
        (MORPH, {}, True),
        (MORPH, {"label_vectors": "one-hot"}, False),
        (MORPH, {"label_vectors": "random"}, True),
        (list("abcd"), {}, False),
        (list("abcd"), {"rank": 2}, True),
        (list("abcd"), {"nuclear_penalty": 1.0}, True),
        (list("abcd"), {"label_vectors": np.tri(4)}, True),
    ],
)
def test_which_vectors_are_learned(names, settings, learned):
    start, end = fit(names, n_rounds=0, **settings), fit(names, **settings)
    assert np.array_equal(start.label_vectors_, end.label_vectors_) != learned
    np.testing.assert_allclose(np.linalg.norm(end.label_vectors_, axis=0), 1)


def test_attributes_are_reduced_or_padded_to_the_rank():
    assert fit(MORPH, rank=3).label_vectors_.shape == (3, 7)
    padded = fit(MORPH, rank=7, n_rounds=0)
    assert padded.label_vectors_.shape == (7, 7)
    assert padded.rank_ == fit(MORPH, n_rounds=0).rank_ + 1
    expected = cosines(attribute_vectors(padded.classes_))
    np.testing.assert_allclose(cosines(padded.label_vectors_), expected, atol=0.03)
    many = [f"a{i}|b{i % 2}" for i in range(120)]
    assert fit(many, n_rounds=0).label_vectors_.shape == (100, 120)


def test_supplied_vectors_keep_their_labels():
    vectors = {"b": [0, 2], "a": [3, 4], "c": [-1, 0], "unused": [1, 1]}
    expected = [[0.6, 0, -1], [0.8, 1, 0]]
    for given in (vectors, [[3, 0, -1], [4, 2, 0]]):
        model = fit(["c", "a", "b"], label_vectors=given, n_rounds=0)
        np.testing.assert_allclose(model.label_vectors_, expected)


def test_a_label_without_examples_is_predicted_through_its_attributes():
    names = [f"{shape}|{colour}" for shape, colour in product("abc", "xyz")]
    X = np.array([np.r_[np.eye(3)[i], np.eye(3)[j]] for i, j in product(range(3), repeat=2)])
    model = DistroClassifier(labels=names).fit(X[:-1], names[:-1])
    assert model.predict(X).tolist() == names
    assert model.label_counts_[-1] == 0


def paradigm(*sizes):
    """Name every combination of the values of some keys."""
    keys = [[f"k{key}={value}" for value in range(size)] for key, size in enumerate(sizes)]
    return ["|".join(values) for values in product(*keys)]


def test_paired_vectors_are_the_attributes_beside_their_outer_products():
    model = fit(MORPH, label_vectors="pairs", n_rounds=0)
    literal = [np.r_[0.5 * a, np.outer(a, a).ravel()] for a in attribute_vectors(model.classes_).T]
    expected = cosines(np.transpose(literal)) / 1.25
    np.testing.assert_allclose(cosines(model.label_vectors_), expected, atol=1e-6)


def test_reduced_pairs_keep_even_the_rarest_attribute():
    names = [*paradigm(7, 7, 7), "alone", "k0=0|k1=0|k2=0|rare"]
    model = fit(names, n_rounds=0)
    assert model.label_vectors_.shape == (100, 345)
    assert np.triu(cosines(model.label_vectors_), 1).max() < 0.95
    assert model.predict(np.eye(345)).tolist() == names
    assert fit(names, label_vectors="pairs", rank=9, n_rounds=0).label_vectors_.shape == (9, 345)


@pytest.mark.parametrize(
    ("sizes", "settings", "paired"),
    [
        ((4, 4), {}, True),
        ((4, 3), {}, False),
        ((4, 4), {"label_vectors": "attributes"}, False),
        ((4, 4), {"rank": 8}, False),
        ((4, 4), {"nuclear_penalty": 1.0}, False),
    ],
)
def test_attributes_are_paired_where_labels_far_outnumber_them(sizes, settings, paired):
    names = paradigm(*sizes)
    model = fit(names, n_rounds=0, **settings)
    assert len(model.label_vectors_) == (len(names) if paired else sum(sizes))


def test_only_pairs_learn_what_two_attributes_mean_together():
    """Two features, each of which stands for two labels that have no attribute in common."""
    X, y = np.repeat(np.eye(2), 2, axis=0), ["N|Sg", "V|Pl", "N|Pl", "V|Sg"]
    for start, share in (("attributes", 0.25), ("pairs", 0.5)):
        settings = {"label_vectors": start, "n_rounds": 0, "loss": "log", "C": 100}
        model = DistroClassifier(**settings).fit(X, y)
        chances = model.predict_proba(X)[np.arange(4), model.classes_.searchsorted(y)]
        assert chances.mean() == pytest.approx(share, abs=0.05)
