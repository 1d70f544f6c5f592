"""Both gradients in A against finite differences, and the step that follows them."""

import numpy as np
import pytest
from pystruct.learners import OneSlackSSVM

import oracles
from pystruct_distro import DistroChainCRF
from pystruct_distro.labels.vectors import unit_columns
from pystruct_distro.learners.one_slack import OneSlackSolver
from pystruct_distro.learners.ours import with_vectors
from pystruct_distro.training.solvers.base import SolverOptions
from pystruct_distro.training.solvers.dual.solver import DualSolver
from pystruct_distro.training.solvers.problem import tally_gradient
from pystruct_distro.training.vectors.step import LabelStep
from structures import BY_NAME, TREES, each, random_weights

C = 0.4


@each(TREES)
def test_fixed_w_gradient(case):
    model, (X, Y) = case.model(rank=2), case.data(4)
    problem = model.describe_structure(X, Y)
    w = random_weights(model)
    weights = problem.structure.layout.unpack(w, model.A)
    _, worst = problem.evaluate(weights, C)
    found = tally_gradient(weights, problem.combine([worst], [C]))
    expected = oracles.finite_differences(lambda A: oracles.objective(case, A, X, Y, w, C), model.A)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def solved(kind, model, problem):
    if kind == "one-slack":
        solver = OneSlackSolver(OneSlackSSVM(model, C=C, tol=1e-7), problem, 0)
    else:
        solver = DualSolver(problem, model.A, SolverOptions(C, tol=1e-6))
    return solver, solver.finish(solver.solve(model.A), learned=False)


@each(TREES)
@pytest.mark.parametrize("kind", ["one-slack", "dual-coordinate"])
def test_dual_gradient(case, kind):
    model = case.model(rank=2)
    problem = model.describe_structure(*case.data(8, sparse=kind == "one-slack"))
    solver, solution = solved(kind, model, problem)
    gradient, A = solver.gradient(solution), model.A

    direction = np.random.default_rng(1).standard_normal(A.shape)
    direction -= A * (A * direction).sum(axis=0)
    ahead, behind = (
        solved(kind, with_vectors(model, unit_columns(A + h * direction)), problem)[1].objective
        for h in (0.005, -0.005)
    )
    assert (gradient * direction).sum() == pytest.approx(
        (ahead - behind) / 0.01, rel=0.03, abs=5e-3
    )


@pytest.mark.parametrize("kind", ["one-slack", "dual-coordinate"])
def test_the_discount_is_the_gradient_of_each_nodes_fit_to_itself(kind):
    rng = np.random.default_rng(0)
    X = [rng.standard_normal((3, 5)) for _ in range(8)]
    Y = [rng.integers(4, size=3) for _ in X]
    model = DistroChainCRF(rank=3)
    problem = model.describe_structure(X, Y, rng.uniform(0.5, 2, len(X)))
    solver, (weights, _) = solved(kind, model, problem)
    duals, rows = solver.node_duals(), np.vstack(X)
    np.testing.assert_allclose(rows.T @ duals @ model.A.T, weights["emission"], atol=1e-4)

    def self_fit(A):
        nodes = zip(duals.toarray(), rows, strict=True)
        return sum(np.square(np.outer(A @ c, x)).sum() for c, x in nodes)

    share = min(np.square(weights["emission"]).sum() / self_fit(model.A), 1)
    expected = 0.5 * share * oracles.finite_differences(self_fit, model.A) / 2
    found = LabelStep(problem, C, 0.0).discounted(0 * model.A, weights, duals, 0.5)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("penalty", [0.0, 0.3, 30.0])
def test_a_short_step_descends_and_keeps_unit_columns(penalty):
    case = BY_NAME["chain"]
    model = case.model(rank=3)
    step = LabelStep(model.describe_structure(*case.data()), C, penalty)
    for seed in range(20):
        rng = np.random.default_rng(seed)
        A, slope = unit_columns(rng.standard_normal((3, 3))), rng.standard_normal((3, 3))
        moved = step.along(A, slope, 1e-5)
        np.testing.assert_allclose(np.linalg.norm(moved, axis=0), 1)
        assert (slope * (moved - A)).sum() + step.cost(moved) - step.cost(A) < 0
