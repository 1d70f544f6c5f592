"""The compiled dual of graphs, against enumeration and the state that runs in Python."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import oracles
from pystruct_distro import (
    DistroDirectionalGridCRF,
    DistroGridCRF,
    DistroMultiClass,
    DualCoordinateSSVM,
)
from pystruct_distro.training.solvers.dual.graph import GraphDual
from pystruct_distro.training.solvers.dual.oracle import OracleDual
from structures import each, random_weights


@each(["graph-directed", "graph-undirected", "edges-symmetries", "latent-nodes-edges", "typed"])
@pytest.mark.parametrize("rank", [None, 2, "full"])
def test_the_steps_raise_the_dual_to_the_literal_optimum(case, rank):
    model = case.initialized(rank=len(case.initialized().A) if rank == "full" else rank)
    (X, Y), shares = case.decodable(5, sparse=rank == 2), np.arange(5) / 2
    problem = model.describe_structure(X, Y, shares)
    state, layout, duals = GraphDual(problem, model.A, 0.5, None), problem.structure.layout, []
    for _ in range(15):
        state.epoch(np.arange(5), explore=True)
        duals.append(state.expected_loss() - problem.regulariser(state.weights))
    assert np.diff(duals).min() > -1e-9
    assert_allclose(state.variables.mass.sum(axis=1), 1)

    w = layout.flatten(state.weights)
    state.rebase(model.A)
    assert_allclose(layout.flatten(state.weights), w, atol=1e-9)
    literal = w @ w / 2
    for x, y, share in zip(X, Y, shares, strict=True):
        every, scores = oracles.enumerate_scores(case, model.A, x, w)
        worst = (scores + [model.loss(y, z) for z in every]).max()
        literal += 0.5 * share * (worst - w @ oracles.joint_feature(case, model.A, x, y))
    assert_allclose(duals[-1], literal, rtol=5e-3)

    slow = OracleDual(problem, model.A, 0.5, None)
    for _ in range(15):
        slow.epoch(np.arange(5), explore=True)
    assert_allclose(layout.flatten(slow.weights), w, atol=0.1)


def test_a_warm_start_goes_on_from_the_labellings_that_it_has():
    rng = np.random.default_rng(0)
    Y = [np.sort(rng.integers(3, size=(4, 5))) for _ in range(6)]
    X = [np.eye(3)[y] + rng.standard_normal((4, 5, 3)) for y in Y]
    ssvm = DualCoordinateSSVM(DistroGridCRF(), C=0.1).fit(X, Y)
    cold = ssvm.n_iter_
    assert ssvm.fit(X, Y, warm_start=True).n_iter_ <= 2 < cold


def test_a_grid_decodes_in_memory_that_is_linear_in_its_edges():
    model = DistroDirectionalGridCRF(10, 3, ("trws", {"max_iter": 1}))
    w, x = random_weights(model), np.random.default_rng(0).standard_normal((200, 200, 3))
    model.batch_inference((x[:3],), w)  # loading the kernels allocates too
    tracemalloc.start()
    try:
        model.inference(x, w)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 400 * (2 * 200 * 199)  # a table for each edge would take 800 bytes


@each(["graph-undirected", "edges"])
def test_samples_may_lack_edges_or_nodes(case):
    X, Y = case.data()
    bare = [(x[0], *(field[:0] for field in x[1:])) for x in X]
    empty = tuple(field[:0] for field in X[0])
    found = DualCoordinateSSVM(case.model(), tol=1e-4).fit([empty, *bare], [[], *Y]).w
    rows = DualCoordinateSSVM(DistroMultiClass(), tol=1e-4).fit(
        np.vstack([x[0] for x in X]), np.hstack(Y)
    )
    assert_allclose(found, np.pad(rows.w, (0, len(found) - len(rows.w))), atol=0.05)
