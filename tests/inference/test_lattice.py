"""Partition functions, marginals and the probabilities of spans, against enumeration."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp

from pystruct_distro.core.corpus import chain_corpus, offsets_of
from pystruct_distro.core.rows import Rows
from pystruct_distro.core.weights import Weights
from pystruct_distro.inference.chain import ChainDecoder, Transitions
from pystruct_distro.inference.lattice import Lattice, lattices
from pystruct_distro.labels.spans import SpanReader, Spans, bio_constraints

TAG_SETS = {
    "BIO": ["B-X", "I-X", "B-Y", "I-Y", "O"],
    "BIOES": ["B-X", "I-X", "E-X", "S-X", "S-Y", "O"],
    "IO and a stray": ["I-X", "I-Y", "O", "0"],
    "joined": ["B-X", "I-X", "B-X+B-X", "I-X+I-X", "I-X+B-Y", "O+I-X", "I-X+B-X+B-X", "O"],
}


def enumerated(unary, pairs, triples):
    n, m = unary.shape
    Y = np.array(list(product(range(m), repeat=n)), dtype=int).reshape(m**n, n)
    scores = unary[np.arange(n), Y].sum(axis=1, dtype=float)
    scores += pairs[Y[:, :-1], Y[:, 1:]].sum(axis=1, dtype=float)
    if triples is not None:
        scores += triples[Y[:, :-2], Y[:, 1:-1], Y[:, 2:]].sum(axis=1, dtype=float)
    return Y, scores


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("scale", [1, 30, 1e4])
@pytest.mark.parametrize("banned", [0, 0.4])
def test_sums_equal_enumeration(dtype, order, scale, banned):
    rng = np.random.default_rng(order)

    def scores(*shape):
        values = scale * rng.standard_normal(shape)
        return np.where(rng.random(shape) < banned, -np.inf, values).astype(dtype)

    error = 30 * float(np.finfo(dtype).eps) * scale
    for m, lengths in [(1, [2]), (3, [0, 1, 2, 6, 0, 3, 5]), (16, [3, 1]), (21, [2, 3])]:
        offsets, pairs = offsets_of(lengths), scores(m, m)
        unary, triples = scores(offsets[-1], m), scores(m, m, m) if order == 2 else None
        lattice = Lattice(unary, offsets, Transitions(pairs, triples))
        with np.errstate(invalid="ignore"):  # some chains have no labelling
            found, log_z = lattice.marginals(), lattice.log_sums()
        for i, rows in enumerate(map(slice, offsets, offsets[1:])):
            Y, totals = enumerated(unary[rows], pairs, triples)
            assert log_z[i] == pytest.approx(logsumexp(totals), abs=error)
            if log_z[i] > -np.inf:
                each = np.exp(totals - logsumexp(totals))
                expected = np.tensordot(each, Y[:, :, None] == np.arange(m), 1)
                np.testing.assert_allclose(found[rows], expected, atol=error)
                assert not found[rows][unary[rows] == -np.inf].any()


def test_a_long_chain_neither_overflows_nor_drifts():
    rng, n = np.random.default_rng(0), 20_000
    unary = (500 + 3 * rng.standard_normal((n, 5))).astype(np.float32)
    lattice = Lattice(unary, np.array([0, n]), Transitions(np.full((5, 5), 200, np.float32), None))
    found, log_z = lattice.marginals(), lattice.log_sums()
    each = logsumexp(unary.astype(float), axis=1, keepdims=True)
    assert log_z[0] == pytest.approx(each.sum() + 200 * (n - 1), rel=1e-7)
    np.testing.assert_allclose(found, np.exp(unary - each), atol=1e-3)


def test_a_decoder_gives_probabilities_to_valid_spans_only():
    rng, names = np.random.default_rng(0), ["B-X", "I-X", "O"]
    A, X = rng.standard_normal((2, 3)), rng.standard_normal((3, 4))
    weights = Weights(A, {"emission": rng.standard_normal((4, 2)), "pairs": rng.random((2, 2))})
    Y, scores = enumerated(X @ weights["emission"] @ A, weights.table("pairs"), None)
    scores[(Y[:, 0] == 1) | ((Y[:, :-1] == 2) & (Y[:, 1:] == 1)).any(axis=1)] = -np.inf
    expected, decoder = np.exp(scores - logsumexp(scores)), ChainDecoder(weights, names)

    every = chain_corpus(Rows.of(np.tile(X, (len(Y) + 1, 1))), offsets_of([3] * (len(Y) + 1)), 0)
    [(lattice, _)] = lattices(decoder, every)
    found = np.exp(lattice.log_probabilities(np.r_[Y.ravel(), 0, -1, 0]))
    np.testing.assert_allclose(found, [*expected, 0])
    [(lattice, best)] = lattices(decoder, chain_corpus(Rows.of(X), np.array([0, 0, 3]), 0))
    assert best.tolist() == Y[scores.argmax()].tolist()
    found = lattice.marginals()
    np.testing.assert_allclose(found, np.tensordot(expected, Y[:, :, None] == np.arange(3), 1))


def test_a_sentence_with_no_allowed_labelling_is_named():
    decoder = ChainDecoder(
        Weights(np.eye(2), {"emission": np.eye(2), "pairs": np.eye(2)}), ["B-X", "E-X"]
    )
    with pytest.raises(ValueError, match="sentence 1: no labelling"):
        list(lattices(decoder, chain_corpus(Rows.of(np.ones((3, 2))), np.array([0, 2, 3]), 0)))


def random_lattice(tags, lengths, order, bio):
    rng, m = np.random.default_rng(order), len(tags)
    unary, pairs, triples = (
        rng.standard_normal(shape, np.float32) for shape in [(sum(lengths), m), (m, m), (m, m, m)]
    )
    if bio:
        pairs[~bio_constraints(tags)[1]] = -np.inf
    return Lattice(unary, offsets_of(lengths), Transitions(pairs, triples if order == 2 else None))


@pytest.mark.parametrize("tags", TAG_SETS.values(), ids=TAG_SETS)
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("bio", [False, True])
def test_every_span_has_the_probability_of_the_labellings_that_hold_it(tags, order, bio):
    bio = bio and "0" not in tags
    lattice, reader = random_lattice(tags, [0, 4, 1, 0, 2, 3], order, bio), SpanReader(tags)
    tables, expected = lattice.transitions, Counter()
    for start, stop in [(0, 4), (4, 5), (7, 10)]:  # one chain is asked nothing
        Y, scores = enumerated(lattice.unary[start:stop], tables.pairs, tables.given_triples)
        chances, n = np.exp(scores - logsumexp(scores)), stop - start
        spans = reader.read(Y.ravel(), np.arange(len(Y) + 1) * n)
        for first, last, kind in zip(*spans, strict=True):
            expected[start + first % n, start + last % n, kind] += chances[first // n]
    asked = sorted(expected)
    found = lattice.span_probabilities(Spans(*np.array(asked).T), reader.roles)
    np.testing.assert_allclose(found, [expected[span] for span in asked], atol=1e-5)


def test_thinned_sums_are_near_the_exact_ones_where_the_tail_matters():
    rng, offsets = np.random.default_rng(0), offsets_of([0, 10, 5] * 10)
    unary, pairs = (rng.standard_normal((n, 200), np.float32) for n in (150, 200))
    unary[np.arange(150), rng.integers(200, size=150)] += 7
    exact = Lattice(unary, offsets, Transitions(pairs / 2, None))
    thinning, best = exact.thinning(), (np.arange(150), exact.best()[0])
    assert np.isfinite(thinning).sum(axis=1).max() <= 16
    expected = exact.marginals()[best].mean()
    assert exact.shifted(thinning).marginals()[best].mean() == pytest.approx(expected, abs=0.02)
    assert exact.shifted(np.where(thinning, -np.inf, 0)).marginals()[best].mean() > expected + 0.1
