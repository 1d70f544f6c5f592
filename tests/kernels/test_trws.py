"""TRW-S against enumeration and against the linear relaxation."""

import itertools

import numpy as np
import pytest
from pystruct.inference import inference_lp
from pystruct.utils import make_grid_edges

from oracles import labellings
from pystruct_distro.kernels.trws import are_forests, trws


def solve(unary, tables, edges, max_iter=100, tol=1e-3):
    which = np.arange(len(edges)) % len(tables)
    offsets = np.array([0, len(unary)]), np.array([0, len(edges)])
    found = trws(unary.copy(), offsets[0], edges, offsets[1], tables, which, max_iter, tol)
    return found[0], found[1][0], found[2][0]


def score(unary, tables, edges, Y):
    which = np.arange(len(edges)) % len(tables)
    links = tables[which, Y[..., edges[:, 0]], Y[..., edges[:, 1]]]
    return unary[np.arange(len(unary)), Y].sum(axis=-1) + links.sum(axis=-1)


def forest(n, rng):
    names = rng.permutation(n)
    edges = [rng.permutation([rng.integers(i), i]) for i in range(1, n) if rng.random() < 0.85]
    return names[np.array(edges, int).reshape(-1, 2)]


@pytest.mark.parametrize("seed", range(40))
def test_forests_are_exact_even_with_ties(seed):
    rng = np.random.default_rng(seed)
    n, m = (3, 19) if seed % 4 == 0 else (rng.integers(1, 8), rng.integers(1, 4))
    edges = forest(n, rng)
    unary = rng.integers(2, size=(n, m)).astype(float)
    tables = rng.integers(3, size=(1 if seed % 2 else n, m, m)).astype(float)
    labels, found, bound = solve(unary, tables, edges, max_iter=1)
    best = score(unary, tables, edges, labellings(n, m)).max()
    assert are_forests(edges, n)
    assert score(unary, tables, edges, labels) == found == bound == best


def test_any_graph_has_its_best_score_between_score_and_bound():
    rng, exact = np.random.default_rng(0), 0
    for case in range(200):
        edges = rng.integers(6, size=(9, 2))  # with loops and repeated edges
        unary, tables = rng.normal(size=(6, 3)), rng.normal(size=(1 if case % 2 else 9, 3, 3))
        best = score(unary, tables, edges, labellings(6, 3)).max()
        assert not are_forests(edges, 6)
        bounds = []
        for max_iter in (1, 3, 100):
            labels, found, bound = solve(unary, tables, edges, max_iter)
            assert found == pytest.approx(score(unary, tables, edges, labels))
            assert found - 1e-9 <= best <= bound + 1e-9
            bounds.append(bound)
        assert np.all(np.diff(bounds) <= 1e-9)
        exact += found > best - 1e-9
    assert exact >= 190


@pytest.mark.parametrize("m", [2, 4])
@pytest.mark.parametrize("shape", ["grid", "full"])
def test_the_bound_comes_down_to_the_linear_relaxation(m, shape):
    rng = np.random.default_rng(m)
    full = np.array(list(itertools.combinations(range(6), 2)))
    edges = make_grid_edges(np.empty((3, 4))) if shape == "grid" else full
    for _ in range(5):
        unary, tables = rng.normal(size=(edges.max() + 1, m)), rng.normal(size=(len(edges), m, m))
        relaxation = -inference_lp(unary, tables, edges, relaxed=True, return_energy=True)[1]
        bound = solve(unary, tables, edges, max_iter=2000, tol=0.0)[2]
        # With more than two labels the sweeps may stall a little above it.
        assert relaxation - 1e-4 <= bound <= relaxation + (1e-4 if m == 2 else 0.05 * relaxation)


def test_stacked_graphs_are_solved_as_if_alone():
    rng, sizes = np.random.default_rng(0), [4, 0, 1, 5]
    tables = rng.normal(size=(1, 3, 3))
    graphs = [(rng.normal(size=(n, 3)), rng.integers(n or 1, size=(2 * n, 2))) for n in sizes]
    offsets = np.cumsum([0, *sizes])
    edges = np.vstack([e + start for (_, e), start in zip(graphs, offsets, strict=False)])
    unary, which = np.vstack([u for u, _ in graphs]), np.zeros(len(edges), int)
    together = trws(unary, offsets, edges, 2 * offsets, tables, which, 100, 1e-3)
    alone = zip(*(solve(u, tables, e) for u, e in graphs), strict=True)
    for stacked, pieces in zip(together, alone, strict=True):
        np.testing.assert_array_equal(stacked, np.hstack(pieces))
