"""The tagger's k best, max-marginals and constraints, against enumeration."""

from itertools import pairwise, product

import numpy as np
import pytest

from pystruct_distro import DistroTagger

NAMES = ["B-X", "I-X", "O"]


def is_valid(labels):
    return all(b != "I-X" or a != "O" for a, b in pairwise(["O", *labels]))


def enumerate_scores(tagger, x):
    """Score every labelling from the raw weights, part by part."""
    weights, scores = tagger.trained_.weights, {}
    for labels in product(tagger.classes_, repeat=len(x)):
        a = [tagger.label_vectors_[:, list(tagger.classes_).index(label)] for label in labels]
        total = sum(row @ weights["emission"] @ vector for row, vector in zip(x, a, strict=True))
        total += sum(p @ weights["pairs"] @ q for p, q in pairwise(a))
        for triples in weights.tensors[2:]:
            total += sum(np.einsum("ijk,i,j,k", triples, *a[t : t + 3]) for t in range(len(x) - 2))
        scores[labels] = total
    return scores


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("bio", [False, True])
@pytest.mark.parametrize("forbidden", [None, [("O", "O"), ("B-X", "I-X")]])
@pytest.mark.parametrize("allowed", [None, [None, {"O", "B-X"}, None, "O"]])
def test_against_enumeration(chains, order, bio, forbidden, allowed):
    X, y = chains
    tagger = DistroTagger(order=order, bio=bio, calibrate=False)
    tagger.fit(X, [[NAMES[i] for i in row] for row in y])
    constraints = {"allowed": allowed and [allowed], "forbidden": forbidden}
    for x in np.random.default_rng(0).normal(size=(4, 4, 5)):
        scores = {
            labels: score
            for labels, score in enumerate_scores(tagger, x).items()
            if (not bio or is_valid(labels))
            and not set(pairwise(labels)) & set(forbidden or ())
            and (not allowed or (labels[1] != "I-X" and labels[3] == "O"))
        }
        assert tagger.predict([x], **constraints) == [list(max(scores, key=scores.get))]

        (found,) = tagger.predict_k_best([x], 100, **constraints)
        assert {tuple(labels): s for labels, s in found} == pytest.approx(scores, abs=1e-4)
        assert [s for _, s in found] == pytest.approx(sorted(scores.values())[::-1], abs=1e-4)

        expected = np.full((4, 3), -np.inf)
        for labels, score in scores.items():
            np.maximum.at(expected, (range(4), [NAMES.index(name) for name in labels]), score)
        (marginals,) = tagger.predict_max_marginals([x], **constraints)
        np.testing.assert_allclose(marginals, expected, atol=1e-4)


def test_8_best_of_3_tokens_and_2_labels(chains):
    X, y = chains
    tagger = DistroTagger().fit(X, [labels > 0 for labels in y])
    x = np.random.default_rng(1).normal(size=(3, 5))
    scores = enumerate_scores(tagger, x)
    ranking = sorted(scores, key=scores.get, reverse=True)
    assert [tuple(labels) for labels, _ in tagger.predict_k_best([x], 8)[0]] == ranking
    assert [tuple(labels) for labels, _ in tagger.predict_k_best([x], 3)[0]] == ranking[:3]


def test_constraints_last_for_one_call(spans):
    X, y = spans
    tagger = DistroTagger().fit(X, y)
    assert tagger.predict(X, forbidden={("O", "B-LOC")}) != y
    assert tagger.predict(X) == y


@pytest.mark.parametrize(
    ("extra", "bio", "enforced"),
    [
        (["O", "B-PER"], "auto", True),
        (["O", "I-PER"], "auto", False),  # IOB1
        (["I-LOC", "O"], "auto", False),  # not a span that goes on from the sentence before
        (["O", "NOUN"], "auto", True),
        (["O", "I-PER"], True, True),
        (["O", "B-PER"], False, False),
    ],
)
def test_when_valid_spans_are_enforced(spans, extra, bio, enforced):
    X, y = spans
    tagger = DistroTagger(bio=bio).fit([*X, [], ["a", "b"]], [*y, [], extra])
    (every,) = tagger.predict_k_best([["a", "b"]], 100)
    assert (["O", "I-PER"] not in [labels for labels, _ in every]) == enforced


def test_bio_needs_span_tags(chains):
    with pytest.raises(ValueError, match="not a span tag"):
        DistroTagger(bio=True).fit(*chains)


def test_a_tuple_that_is_a_label_means_that_label():
    tagger = DistroTagger().fit([["a", "b", "c"]], [["x", "y", ("x", "y")]])
    found = tagger.predict([["a", "b"]], allowed=[[("x", "y"), ("y", "x")]])
    assert found == [[("x", "y"), "y"]]


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ({"allowed": [None, ["O", "I-PER"]]}, "sentence 1: no labelling"),
        ({"allowed": [None, [[], None]]}, "sentence 1: no labelling"),
        ({"allowed": [None, ["O", "O"]], "forbidden": [("O", "O")]}, "sentence 1: no labelling"),
        ({"allowed": [None]}, "2 sentences but allowed has 1"),
        ({"allowed": [None, ["O"]]}, "sentence 1 has 2 tokens"),
        ({"allowed": [None, "O"]}, "sentence 1: allowed must"),
        ({"allowed": [None, [None, ["O", 0]]]}, "sentence 1, token 1: 0 is not one of"),
        ({"forbidden": [("O", "X")]}, "transition 0: 'X' is not one of"),
        ({"forbidden": ("O", "O")}, "transition 0 must be a"),
    ],
)
def test_bad_constraints(spans, constraints, message):
    tagger, X = DistroTagger().fit(*spans), [["a"], ["b", "c"]]
    for method in (tagger.predict, tagger.predict_max_marginals):
        with pytest.raises(ValueError, match=message):
            method(X, **constraints)
    with pytest.raises(ValueError, match=message):
        tagger.predict_k_best(X, 2, **constraints)
