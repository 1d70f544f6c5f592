"""The sparse solver, its products and its scores, against literal dense versions."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import logsumexp

from pystruct_distro.core.rows import Rows
from pystruct_distro.inference.sparse import Factors, best_labels, kernel_rows
from pystruct_distro.training.sparse import factors, solver
from pystruct_distro.training.sparse.learning import Learned, SparseBatch
from pystruct_distro.training.sparse.products import strongest
from pystruct_distro.training.sparse.solver import EpochSettings, Examples, SquaredSums

N, F, M = 80, 40, 37


def random_matrix(rng, shape, density):
    values = rng.normal(size=shape) * (rng.random(shape) < density)
    return sparse.csr_matrix(values, dtype=np.float32)


def dense_descent(W, exists, A, X, Y, weights, priors, schedule):
    """Do `solver.train_weights` with whole arrays, and a softmax over every label."""
    squares = weights @ X**2
    feature_steps = squares**-solver.FEATURE_DECAY
    feature_steps *= solver.STEP * schedule.C * squares.sum() / (squares @ feature_steps)
    sums, shared = np.full(M, solver.FIRST_SQUARES), A - np.eye(M)
    visits = np.minimum(np.ceil(weights), solver.MOST_VISITS).astype(int)
    no_label = np.sqrt(weights[~Y.any(axis=1)].sum())
    rng = np.random.default_rng(schedule.seed)
    for _ in range(schedule.epochs):
        for i in rng.permutation(np.arange(N).repeat(visits)):
            z = X[i] @ W
            passed = z * (abs(z) > solver.LEAST_SCORE)
            numerators = priors * np.exp(z + passed @ shared - solver.MARGIN * Y[i])
            expected = max(Y[i].sum(), 1) * numerators / (numerators.sum() + no_label)
            # A label that nothing in the row bears on has no derivative to pass on or to sum up.
            is_reached = exists[X[i] != 0].any(axis=0) | shared[passed != 0].any(axis=0)
            slopes = expected * (is_reached | (Y[i] > 0)) * (expected > solver.LEAST_LIKELY) - Y[i]
            slopes += shared @ (slopes * (abs(slopes) > solver.LEAST_DERIVATIVE))
            slopes *= weights[i] / visits[i]
            sums += slopes**2
            W = W - exists * np.outer(X[i] * feature_steps, slopes / np.sqrt(sums))
    return W, sums - solver.FIRST_SQUARES


@pytest.mark.parametrize(
    "seed, density, share", [(0, 1.0, 0), (1, 0.1, 0), (2, 0.1, 0.2), (3, 1, 0.2)]
)
def test_the_solver_takes_the_steps_of_a_dense_one(seed, density, share):
    rng = np.random.default_rng(seed)
    X, W = random_matrix(rng, (N, F), 0.2) / 3, random_matrix(rng, (F, M), density)
    Y = sparse.csr_matrix(rng.random((N, M)) < 0.05, dtype=np.float32)
    assert {0, 1, 2} <= set(Y.getnnz(axis=1))
    A = share * abs(random_matrix(rng, (M, M), 0.1)).toarray()
    np.fill_diagonal(A, 1)
    weights, priors = rng.choice([0.3, 1, 2.5, 30], N), rng.uniform(1, 4, M).astype(np.float32)
    schedule, start = EpochSettings(0.2, seed, 2), SquaredSums(np.zeros(F, "f4"), np.zeros(M, "f4"))
    examples, before = Examples(kernel_rows(X), Y, weights), W.toarray()

    found, progress = solver.train_weights(
        W, sparse.csr_matrix(A), start, examples, priors, schedule
    )
    arrays = X.toarray().astype(float), Y.toarray(), weights, priors
    expected, squares = dense_descent(before.astype(float), before != 0, A, *arrays, schedule)
    assert abs(expected - before).max() > 1
    assert_allclose(found.toarray(), expected, atol=2e-3)
    assert_allclose(progress.labels, squares, rtol=1e-3)
    assert_allclose(W.toarray(), before)


@pytest.mark.parametrize("seed", range(3))
def test_a_product_keeps_the_strongest_entries_of_each_row(seed):
    rng = np.random.default_rng(seed)
    left, right = random_matrix(rng, (N, F), 0.08), random_matrix(rng, (F, M), 0.3)
    limits, scales = rng.integers(0, M + 5, N), rng.uniform(0.1, 1, M)
    whole = (left @ right).toarray()
    ranks = np.argsort(np.argsort(-abs(whole) * scales))
    found = strongest(left, right, limits, scales).toarray()
    assert_allclose(found, whole * (ranks < limits[:, None]), atol=1e-5)


@pytest.fixture(scope="module")
def batch():
    """Samples with 3 dense columns, and a name for each label but the last."""
    rng, n = np.random.default_rng(0), N + M - 1
    terms = sparse.hstack([sparse.csr_matrix((n, 3)), abs(random_matrix(rng, (n, F), 0.15))], "csr")
    rows = Rows.of(terms)._replace(dense=rng.normal(size=(n, 3)))
    Y = sparse.csr_matrix(np.r_[rng.random((N, M)) < 0.03, np.eye(M - 1, M)], dtype=np.float32)
    nothing = Learned.nothing(rows, 3, np.zeros(0), factors.first_factors(False))
    return SparseBatch(nothing.grown(3 + F, np.arange(0), M), rows, Y, np.ones(n), N, None)


def test_scores_follow_their_formula(batch):
    given = Factors.of(np.random.default_rng(1).uniform(0.2, 1, 13))
    model = batch.learned(np.array([0.3, 0.2, 0]), EpochSettings(1, 0)).weights
    model, whole = replace(model, factors=given), batch.rows.tocsr().toarray()
    dense, terms = (
        whole[:, :3] - whole[:, :3].mean(axis=0),
        np.c_[np.zeros((len(whole), 3)), whole[:, 3:]],
    )
    unit = terms / np.linalg.norm(terms, axis=1, keepdims=True).clip(1e-9)
    name = (terms != 0) @ np.r_[unit[N:] ** 2, np.zeros((1, 3 + F))].T
    cosines = dense @ model.prototypes.T / np.linalg.norm(dense, axis=1, keepdims=True)
    linear = unit @ model.emission.toarray() @ model.A.toarray()
    evidence = linear, np.tanh(linear / 3), name, name**4, cosines
    counts = batch.Y[:N].toarray().sum(axis=0)
    assert not (counts.all() or model.one_hot)

    scores = np.where(counts, given.commonness * np.log(counts.clip(1)), given.unseen)
    for values, frequent, rare in zip(evidence, given.frequent, given.rare, strict=True):
        scores = scores + values * (frequent + (rare - frequent) / np.sqrt(1 + counts))
    others = [logsumexp(np.delete(scores, j, axis=1), axis=1) for j in range(M)]
    expected = scores - given.rivalry * np.column_stack(others)
    assert_allclose(model.scores(batch.rows), expected, atol=1e-4)
    assert_allclose(model.scores(Rows.of(whole)), expected, atol=1e-4)


def test_shortlists_hold_what_the_factors_and_shares_multiply(batch):
    model = batch.learned(np.zeros(3), EpochSettings(1, 0)).weights
    samples = factors.HeldSamples(batch.rows, batch.Y, batch.weights, batch.weights)
    held = factors.shortlists(model, samples, M, batch.relatives)
    shares = np.array([0.3, 0.2, 0])
    found = held.terms @ np.r_[model.factors.flat()[:-1], shares]
    shared = batch.relatives.vectors(shares).toarray() - np.eye(M)
    expected = model.scores(batch.rows) + model.evidence(batch.rows)["weights"] @ shared
    assert_allclose(np.sort(found), np.sort(expected), atol=1e-4)
    assert_allclose(
        (found * held.truth).sum(axis=1), (expected * batch.Y.toarray()).sum(1), atol=1e-4
    )


def test_factors_that_made_the_labels_are_recovered():
    rng = np.random.default_rng(0)
    true = np.array([1.2, 1, 2, -1, 3, 0.4, 2, 0, 1, 5, -0.3, -1.5])
    terms = rng.normal(size=(3000, 20, len(true))).astype(np.float32) / 2
    noisy = terms @ true + rng.gumbel(size=terms.shape[:2])
    truth = noisy == noisy.max(axis=1, keepdims=True)
    held = factors.Shortlists(terms, truth, np.zeros(3000), np.ones(3000))
    assert_allclose(factors.learned_factors([held], False).flat(), [*true, 0], atol=0.2)


@pytest.mark.parametrize("k", [1, 5, M])
def test_the_best_labels_come_in_order_also_where_scores_tie(k):
    scores = np.random.default_rng(k).integers(-9, 9, (N, M)).astype(np.float32)
    best = best_labels(scores, k)
    assert_allclose(np.take_along_axis(scores, best, axis=1), -np.sort(-scores)[:, :k])
    assert all(len(set(row)) == k for row in best.tolist())
    assert k > 1 or (best[:, 0] == scores.argmax(axis=1)).all()
