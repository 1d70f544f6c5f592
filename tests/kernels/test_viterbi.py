"""Pruned Viterbi against a dense one in NumPy."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pystruct_distro.core.corpus import offsets_of
from pystruct_distro.inference.chain import Transitions
from pystruct_distro.kernels import viterbi

# Around the 8 and 16 lanes of a vector.
SIZES = [1, 2, 7, 8, 9, 16, 17, 33, 200]
OFFSETS = offsets_of([5, 0, 1, 2, 3, 12, 0])
any_precision = pytest.mark.parametrize("dtype", [np.float32, np.float64])
any_scores = pytest.mark.parametrize("kind", ["smooth", "peaked", "ties", "forbidden"])


def tables(kind, m, order, dtype):
    """Return scores of nodes, pairs and triples; ties are between whole numbers, so exact."""
    rng = np.random.default_rng(m)
    scores = [
        rng.standard_normal(shape) for shape in [(OFFSETS[-1], m), (m, m), (m,) * (order + 1)]
    ]
    if kind == "peaked":  # nearly every label is pruned
        scores[0] *= 20
    if kind in ("ties", "forbidden"):
        scores = [table.round() for table in scores]
    if kind == "forbidden":
        for table in scores:
            table[rng.random(table.shape) < 0.4] = -np.inf
    unary, pairs, triples = (table.astype(dtype) for table in scores)
    return unary, pairs, triples if order == 2 else None


def dense_first_order(unary, pairs):
    """Return the prefix scores, and the best labels with ties going to the lowest."""
    best = [unary[0]]
    for row in unary[1:]:
        best.append((best[-1][:, None] + pairs).max(axis=0) + row)
    labels = [best[-1].argmax()]
    for row in best[-2::-1]:
        labels.insert(0, (row + pairs[:, labels[0]]).argmax())
    return np.array(best), labels


def dense_second_order(unary, pairs, triples):
    if len(unary) == 1:
        return unary.max()
    best = unary[0][:, None] + pairs + unary[1]
    for row in unary[2:]:
        best = (best[:, :, None] + triples).max(axis=0) + pairs + row
    return best.max()


def literal_score(unary, pairs, triples, y):
    score = unary[np.arange(len(y)), y].sum() + pairs[y[:-1], y[1:]].sum()
    return score if triples is None else score + triples[y[:-2], y[1:-1], y[2:]].sum()


def sentences():
    return [(i, slice(*OFFSETS[i : i + 2])) for i in np.flatnonzero(np.diff(OFFSETS))]


@any_precision
@any_scores
@pytest.mark.parametrize("m", SIZES)
def test_first_order_equals_dense_viterbi(m, kind, dtype):
    unary, pairs, _ = tables(kind, m, 1, dtype)
    transitions, tolerance = Transitions(pairs, None), 100 * np.finfo(dtype).eps
    for _ in range(2):  # the second pass finds the bounds filled
        labels, scores = transitions.best(unary.copy(), OFFSETS)
        assert scores[1] == scores[-1] == 0
        assert ((labels >= 0) & (labels < m)).all()
        for i, rows in sentences():
            best, expected = dense_first_order(unary[rows], pairs)
            assert_allclose(transitions.forward(unary[rows]), best, tolerance, tolerance)
            assert_allclose(scores[i], best[-1].max(), tolerance, tolerance)
            assert_array_equal(labels[rows], expected)


@any_precision
@any_scores
@pytest.mark.parametrize("m", SIZES[:-1])
def test_second_order_equals_dense_viterbi(m, kind, dtype):
    unary, pairs, triples = tables(kind, m, 2, dtype)
    labels, scores = Transitions(pairs, triples).best(unary.copy(), OFFSETS)
    tolerance = 100 * np.finfo(dtype).eps
    for i, rows in sentences():
        found = [scores[i], literal_score(unary[rows], pairs, triples, labels[rows])]
        assert_allclose(
            found, dense_second_order(unary[rows], pairs, triples), tolerance, tolerance
        )


@pytest.mark.parametrize("order", [1, 2])
def test_path_scores_equal_the_literal_sum(order):
    unary, pairs, triples = tables("smooth", 7, order, np.float64)
    y, own = np.random.default_rng(0).integers(7, size=len(unary)), Transitions(pairs, triples)
    found = viterbi.path_scores(unary, OFFSETS, y, own.pairs, own.triples)
    for i, rows in sentences():
        assert_allclose(found[i], literal_score(unary[rows], pairs, triples, y[rows]))


@pytest.mark.parametrize("n_threads", [2, 5])
def test_threads_may_share_the_bounds(n_threads):
    rng = np.random.default_rng(0)
    pairs, chunks = rng.standard_normal((200, 200)), 5 * rng.standard_normal((10, 40, 200))
    shared, offsets = Transitions(pairs, None), np.array([0, 40])
    with ThreadPoolExecutor(n_threads) as pool:
        found = list(pool.map(lambda unary: shared.best(unary.copy(), offsets)[0], chunks))
    assert_array_equal(found, [dense_first_order(unary, pairs)[1] for unary in chunks])


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_labels_stay_in_range_whatever_the_scores(order, value):
    unary, pairs, triples = tables("smooth", 9, order, np.float64)
    unary[::2], pairs[3] = value, value
    labels, _ = Transitions(pairs, triples).best(unary, OFFSETS)
    assert ((labels >= 0) & (labels < 9)).all()
