"""Each loss against enumeration, and its gradients against finite differences."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import sparse
from scipy.special import logsumexp

from oracles import finite_differences
from pystruct_distro import DistroChainCRF, DistroMultiClass
from pystruct_distro.core.corpus import chain_corpus
from pystruct_distro.core.rows import Rows
from pystruct_distro.training.solvers.primal.objective import Objective

CLASS_WEIGHT = np.array([1, 3, 0.5])
CHAINS = [{}, {"order": 2}, {"directed": False}]
CASES = [*product(["log", "hinge"], [None, *CHAINS]), ("squared_hinge", None)]


def setting(chain, rank, lengths=(3, 0, 1, 4, 2), m=3, class_weight=CLASS_WEIGHT):
    rng = np.random.default_rng(0)
    if chain is None:
        model = DistroMultiClass(2, m, class_weight, rank=rank)
        X, Y = rng.standard_normal((6, 2)), rng.integers(m, size=6)
    else:
        model = DistroChainCRF(m, 2, class_weight=class_weight, rank=rank, **chain)
        X = [rng.standard_normal((n, 2)) for n in lengths]
        Y = [rng.integers(m, size=n) for n in lengths]
    problem = model.describe_structure(X, Y, rng.random(len(X)))
    return model, X, Y, problem, rng.standard_normal(model.size_joint_feature)


def literal_loss(loss, model, x, y, w):
    is_chain, y = np.ndim(y), np.atleast_1d(y)
    Y = np.array(list(product(range(3), repeat=len(y))), dtype=int).reshape(3 ** len(y), -1)
    scores = np.array([w @ model.joint_feature(x, z if is_chain else z[0]) for z in Y])
    right, weights = y == Y, CLASS_WEIGHT[y]
    if loss == "hinge":
        return (scores + ~right @ weights).max() - scores[right.all(axis=1)][0]
    if loss == "squared_hinge":
        return weights[0] * (np.maximum(1 - np.where(right[:, 0], scores, -scores), 0) ** 2).sum()
    given = [logsumexp(scores[right[:, t:].all(axis=1)]) for t in range(len(y) + 1)]
    return weights @ np.diff(given)


@pytest.mark.parametrize("rank", [None, 2])
@pytest.mark.parametrize(("loss", "chain"), CASES)
def test_loss_and_gradients(loss, chain, rank):
    model, X, Y, problem, w = setting(chain, rank)
    objective = Objective(problem, loss, 0.7, model.A, np.float64)
    flat = problem.structure.layout.flatten(objective.weights(w))
    losses = [
        literal_loss(loss, model, x, y, flat) if np.size(y) else 0
        for x, y in zip(X, Y, strict=True)
    ]
    value, gradient = objective.exact(w)
    assert value == pytest.approx(0.7 * problem.weights @ losses)
    expected = finite_differences(lambda w: objective.exact(w)[0], w)
    np.testing.assert_allclose(gradient, expected, atol=1e-6)

    def under(A):
        objective.use(A, differentiate_one_hot=True)
        return objective.exact(w)[0]

    expected = finite_differences(under, np.array(model.A))
    assert under(model.A) == pytest.approx(value)
    np.testing.assert_allclose(objective.A_slope, expected, atol=1e-6)


def test_every_form_of_features_gives_the_same_gradient():
    model, _, _, problem, w = setting({}, 2)
    X = problem.corpus.features.matrix().astype(np.float32)
    found = []
    mixed = Rows.of(sparse.csr_matrix(X * [0, 1]))._replace(dense=X[:, :1].copy())
    for form in (Rows.of(X), Rows.of(sparse.csr_matrix(X)), mixed):
        same = replace(problem, corpus=chain_corpus(form, problem.corpus.offsets, 1))
        found.append(np.hstack(Objective(same, "log", 1, model.A, np.float64).exact(w)))
    np.testing.assert_allclose(found[1:], [found[0]] * 2)


@pytest.mark.parametrize("chain", CHAINS[:2])
def test_thinned_lattices_are_nearly_right_on_average(chain):
    model, _, _, problem, w = setting(chain, None, [6], 20, None)
    objective, random = Objective(problem, "log", 1, model.A, np.float64), np.random.default_rng(0)
    w, draws = w / 2, 400
    exact = objective.slopes(w, next(objective.batches(9)), objective.X)
    found = [
        objective.slopes(w, next(objective.batches(9, random)), objective.X) for _ in range(draws)
    ]
    assert max((slopes.hidden != 0).sum(axis=1).max() for slopes in found) <= 12
    assert np.mean([slopes.loss for slopes in found]) == pytest.approx(exact.loss, rel=0.02)
    mean = np.mean([slopes.hidden for slopes in found], axis=0)
    np.testing.assert_allclose(mean, exact.hidden, atol=0.05 * problem.weights[0])
