"""One compiled epoch equals its plain twin, and keeps the dual variables sound."""

import numpy as np
import pytest
from scipy import sparse

import twins
from pystruct_distro import DistroChainCRF, DistroMultiClass
from pystruct_distro.core.corpus import chain_corpus
from pystruct_distro.core.rows import Rows
from pystruct_distro.kernels import chain_epoch
from pystruct_distro.kernels import flat_epochs as multiclass_epoch
from pystruct_distro.kernels.duals import BITS, MASK
from pystruct_distro.training.solvers.dual.chain import ChainDual
from pystruct_distro.training.solvers.dual.compiled import CompiledDual, paces_for
from pystruct_distro.training.solvers.dual.flat import MulticlassDual
from pystruct_distro.training.solvers.problem import Problem
from structures import BY_NAME, each

CHAINS = ["chain", "chain-undirected", "chain-order2"]
C = 0.3


def masses_of(state):
    start, count, keys, mass = state.duals[:4]
    return [
        {
            tuple(
                int(keys[e] >> BITS * back) & MASK
                for back in range(min(state.position[t], state.order), -1, -1)
            ): mass[e]
            for e in range(start[t], start[t] + count[t])
        }
        for t in range(len(count))
    ]


def weights_of(state):
    return state.layout.flatten(state.weights)


def assert_same_masses(ours, theirs):
    for a, b in zip(ours, theirs, strict=True):
        keys = sorted(a.keys() | b.keys())
        np.testing.assert_allclose(
            [a.get(k, 0) for k in keys], [b.get(k, 0) for k in keys], atol=1e-4
        )


def assert_sound(state):
    """Each node's masses sum to one and agree with its neighbour's, and the weights follow."""
    masses = masses_of(state)
    for t, mass in enumerate(masses):
        assert min(mass.values()) > 0
        assert sum(mass.values()) == pytest.approx(1, abs=1e-8)
        if state.position[t]:
            arriving, leaving = {}, {}
            for key, value in masses[t - 1].items():
                arriving[key[-state.order :]] = arriving.get(key[-state.order :], 0) + value
            for key, value in mass.items():
                leaving[key[:-1]] = leaving.get(key[:-1], 0) + value
            assert all(
                abs(arriving.get(k, 0) - leaving.get(k, 0)) < 1e-6 for k in arriving | leaving
            )
    assert state.expected_loss() == pytest.approx(CompiledDual.expected_loss(state))
    stepped = weights_of(state)
    state.rebase(state.weights.A)
    np.testing.assert_allclose(weights_of(state), stepped, atol=1e-4)


def chain_data(m, lengths, seed=0):
    rng = np.random.default_rng(seed)
    Y = [rng.integers(m, size=n) for n in lengths]
    X = [2 * np.eye(m, m + 2)[y] + 0.7 * rng.standard_normal((len(y), m + 2)) for y in Y]
    return X, Y


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("rank", [None, 2])
def test_multiclass_epoch_equals_its_twin(rank, seed, direction):
    case = BY_NAME["multiclass"]
    model, (X, Y) = case.model(rank=rank), case.data(30)
    state = MulticlassDual(model.describe_structure(X, Y), model.A, C, None)
    visit = np.random.default_rng(seed).permutation(30)
    state.epoch(visit, explore=True)
    w, masses, before = weights_of(state), masses_of(state), weights_of(state)

    visit = visit[::direction].copy()
    state.epoch(visit, explore=True)
    settings = multiclass_epoch.STEPS_PER_VISIT, multiclass_epoch.LAST_SLOPE
    twins.multiclass_epoch(case, model.A, X, Y, w, C, masses, visit, *settings)

    assert np.abs(w - before).max() > 0.01
    np.testing.assert_allclose(weights_of(state), w, atol=1e-4)
    assert_same_masses(masses_of(state), masses)


@each(CHAINS)
@pytest.mark.parametrize("rank", [None, 3])
@pytest.mark.parametrize("anneal", [False, True])
def test_chain_epoch_equals_its_twin(case, rank, anneal):
    model, (X, Y) = case.model(rank=rank), chain_data(4, [1, 2, 7, 6, 3, 7, 5, 6, 4, 7])
    state = ChainDual(model.describe_structure(X, Y), model.A, C, None)
    visit = np.arange(len(X))
    for _ in range(2):
        state.epoch(visit, explore=True)
    w, masses, before = weights_of(state), masses_of(state), weights_of(state)
    candidates = [
        set(row.tolist()) - {-1} if live else set()
        for row, live in zip(state.duals.candidates, state.duals.live, strict=True)
    ]

    state.epoch(visit, explore=False, anneal=anneal)
    settings = state.order, paces_for(len(visit), anneal), chain_epoch.LEAST_GAIN
    twins.chain_epoch(case, model.A, X, Y, w, C, masses, candidates, visit, *settings)

    assert np.abs(w - before).max() > 0.01
    np.testing.assert_allclose(weights_of(state), w, atol=1e-4)
    assert_same_masses(masses_of(state), masses)


@pytest.mark.parametrize(
    ("m", "arguments"),
    [
        (17, {}),
        (40, {"rank": 33}),
        (110, {"rank": 100}),
        (9, {"rank": 5, "order": 2, "directed": False}),
        (9, {"order": 2}),
    ],
)
def test_epochs_raise_the_dual_and_keep_it_feasible(m, arguments):
    # The long sentence is cut in some epochs; the row widths straddle the vectors'.
    X, Y = chain_data(m, [0, 400, 1, 2, 9, 0, 30, 12])
    X = [sparse.csr_matrix(x * (x > 0.5)) for x in X]
    model = DistroChainCRF(n_states=m, **arguments)
    problem = model.describe_structure(X, Y)
    state = ChainDual(problem, model.A, C, None)
    duals = [0.0]
    for epoch in range(8):
        state.epoch(np.arange(len(X)), explore=epoch % 2 == 0)
        duals.append(state.expected_loss() - problem.regulariser(state.weights))
    assert (np.diff(duals) > 0).all()
    assert_sound(state)


def test_a_step_that_goes_too_far_is_taken_back():
    # Equal tokens share all their weights, which the planned amounts ignore.
    case, X, Y = BY_NAME["chain"], [np.ones((7, 6))], [np.array([0, 1, 0, 1, 0, 1, 0])]
    model = DistroChainCRF(4, 6)
    state = ChainDual(model.describe_structure(X, Y), model.A, C, None)
    state.duals.candidates[::2, 0] = 2
    w, masses, candidates = weights_of(state), masses_of(state), [{2}, set()] * 4
    state.epoch(np.arange(1), explore=False)
    settings = [0], 1, [1.0], chain_epoch.LEAST_GAIN
    assert twins.chain_epoch(case, model.A, X, Y, w, C, masses, candidates, *settings) == 1
    np.testing.assert_allclose(weights_of(state), w, atol=1e-5)
    assert_same_masses(masses_of(state), masses)


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("rank", [None, 3])
def test_dense_features_beside_sparse_ones_step_as_sparse_ones_do(order, rank):
    X, Y = chain_data(5, [40, 3, 0, 9])
    X, y = np.vstack(X).astype(np.float32), np.concatenate(Y)
    X[:, 3:] *= X[:, 3:] > 0.5
    mixed = Rows.of(sparse.csr_matrix(X * (np.arange(7) >= 3)))._replace(dense=X[:, :3].copy())
    model = (DistroChainCRF if order else DistroMultiClass)(
        *((5, 7) if order else (7, 5)), rank=rank
    )
    offsets = np.array([0, 40, 43, 43, 52]) if order else np.arange(53)
    structure, found = model.describe_structure(*([X], [y]) if order else (X, y)).structure, []
    for features in (sparse.csr_matrix(X), mixed, X):
        corpus = chain_corpus(features if features is mixed else Rows.of(features), offsets, order)
        problem = Problem.of(structure, corpus, y, None)
        state = (ChainDual if order else MulticlassDual)(problem, model.A, C, None)
        state.duals.candidates[:] = np.arange(state.n_candidates)
        state.epoch(np.arange(len(corpus)), explore=False)
        found.append(np.r_[weights_of(state), state.gradient().ravel()])
    assert np.abs(found[0]).max() > 0.1
    np.testing.assert_allclose(found[1:], found[:1] * 2, atol=1e-4)
