"""What the dual solver does on large problems, long sentences and large features."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning

from pystruct_distro import DistroChainCRF, DistroMultiClass, DistroSSVM, DualCoordinateSSVM
from pystruct_distro.training.solvers import base
from pystruct_distro.training.solvers.base import SolverOptions
from pystruct_distro.training.solvers.dual import compiled, schedule
from pystruct_distro.training.solvers.dual.solver import DualSolver
from pystruct_distro.training.solvers.rounds import Rounds, train


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(schedule, "LARGE", 0)


def sentences(lengths, m=8, width=400, seed=0):
    """Each token has a bias, a noisy hint of its label and two features at random."""
    random = np.random.default_rng(seed)
    X, Y = [], [np.cumsum(random.integers(1, 3, n)) % m for n in lengths]
    for y in Y:
        hints = np.where(random.random(len(y)) < 0.8, y, random.integers(m, size=len(y)))
        columns = np.c_[0 * y, 1 + hints, random.integers(1 + m, width, (len(y), 2))].ravel()
        rows = np.ones(len(columns), np.float32), columns, np.arange(0, len(columns) + 1, 4)
        X.append(sparse.csr_matrix(rows, (len(y), width)))
    return X, Y


def objective(ssvm, X, Y):
    problem, model = ssvm.model.describe_structure(X, Y), ssvm.model
    return problem.evaluate(problem.structure.layout.unpack(ssvm.w, model.A), 0.1)[0]


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("with_dev", [False, True])
def test_rough_rounds_end_on_a_true_and_lower_objective(large, order, with_dev):
    (X, Y), (X_dev, Y_dev) = sentences([10] * 100), sentences([10] * 30, seed=1)
    A = DistroChainCRF(np.max(Y) + 1, rank=4).A  # random, so that there is much to learn
    learner = DualCoordinateSSVM(DistroChainCRF(label_vectors=A, order=order), C=0.1)
    ssvm = DistroSSVM(learner, step_size=0.35).fit(
        X, Y, **({"X_dev": X_dev, "Y_dev": Y_dev} if with_dev else {})
    )
    curve = ssvm.objective_curve_
    assert (np.diff(curve) <= 0).all()
    assert curve[-1] < 0.9 * curve[0]
    assert curve[0] == pytest.approx(learner.fit(X, Y).primal_objective_curve_[-1], rel=0.2)
    assert ssvm.w[-1] != 0
    if with_dev:
        assert ssvm.score(X_dev, Y_dev) == pytest.approx(max(ssvm.dev_scores_))
    else:
        assert objective(ssvm, X, Y) == pytest.approx(curve[-1], rel=1e-4)


def test_a_spent_budget_is_reported_with_the_true_gap(large):
    X, Y = sentences([10] * 100)
    ssvm = DistroSSVM(DualCoordinateSSVM(DistroChainCRF(rank=4), C=0.1, max_iter=1), n_rounds=0)
    with pytest.warns(ConvergenceWarning, match=r"gap of 0\.\d"):
        ssvm.fit(X, Y)
    assert objective(ssvm, X, Y) == pytest.approx(ssvm.objective_curve_[-1], rel=1e-4)


@pytest.mark.parametrize("n_rounds", [1, schedule.MANY_ROUNDS])
def test_wild_steps_leave_the_model_no_worse(large, n_rounds):
    X, Y = sentences([10] * 100)
    learner = DualCoordinateSSVM(DistroChainCRF(rank=4), C=0.1)
    good = DistroSSVM(learner).fit(X, Y)
    again = DistroSSVM(DualCoordinateSSVM(good.model_, C=0.1), n_rounds=n_rounds, step_size=0.8)
    again.fit(X, Y)
    assert objective(again, X, Y) < 1.1 * objective(good, X, Y)


@pytest.mark.parametrize("rank", [None, 7])
def test_training_holds_one_copy_of_the_weights(large, rank):
    X, Y = sentences([10] * 30, width=400_000)
    model = DistroChainCRF(rank=rank)
    problem = model.describe_structure(X, Y)
    for traced in (False, True):  # the first run may compile
        if traced:
            tracemalloc.start()
        solver = DualSolver(problem, model.A, SolverOptions(C=0.1))
        weights, _ = train(solver, model.A, Rounds(4 if rank else 0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak / weights.size < 5


@pytest.mark.parametrize("model", [DistroChainCRF(rank=4), DistroMultiClass(rank=4)])
def test_a_rough_round_keeps_its_weights_while_later_ones_run(large, model):
    X, Y = sentences([10] * 100)
    if isinstance(model, DistroMultiClass):
        X, Y = sparse.vstack(X, "csr"), np.concatenate(Y)
    problem = model.describe_structure(X, Y)
    flatten = problem.structure.layout.flatten
    solver = DualSolver(problem, model.A, SolverOptions(C=0.1))
    solver.allow_rough_rounds(1)
    first = solver.solve(model.A)
    expected = flatten(solver.partial(model.A))
    second = solver.solve(model.A[::-1].copy())
    assert np.abs(flatten(second.weights) - expected).max() > 0.1
    np.testing.assert_allclose(flatten(first.weights), expected, atol=1e-5)


def test_ctrl_c_in_a_rough_round_keeps_the_round_before(large, monkeypatch):
    X, Y = sentences([10] * 100)
    rounds, gradient = [], DualSolver.gradient

    def interrupt(*arguments):
        raise KeyboardInterrupt

    def break_the_third(solver, last):
        rounds.append(solver.problem.structure.layout.flatten(solver.partial(None)))
        if len(rounds) == 3:  # after the old weights are gone, and before the new are whole
            monkeypatch.setattr(compiled, "apply_moves", once(interrupt, compiled.apply_moves))
        return gradient(solver, last)

    def once(first, then):
        calls = iter([first])
        return lambda *arguments: next(calls, then)(*arguments)

    monkeypatch.setattr(DualSolver, "gradient", break_the_third)
    with pytest.warns(UserWarning, match="interrupted"):
        ssvm = DistroSSVM(DualCoordinateSSVM(DistroChainCRF(rank=4), C=0.1)).fit(X, Y)
    np.testing.assert_allclose(ssvm.w, rounds[2], atol=1e-5)


def test_a_long_sentence_needs_no_more_epochs_than_a_short_one():
    def epochs(n):
        X, Y = sentences([n], width=n // 2)
        return DualCoordinateSSVM(DistroChainCRF(), C=0.1).fit(X, Y).n_iter_

    assert epochs(10_000) < 1.5 * epochs(1_000)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("chain", [False, True])
def test_huge_features_are_learned(chain):
    X, y = load_digits(return_X_y=True)
    X, y = 1e6 * X[:600], y[:600]
    if chain:
        X, y = list(X.reshape(-1, 6, 64)), list(y.reshape(-1, 6))
    learner = DualCoordinateSSVM(DistroChainCRF() if chain else DistroMultiClass(), max_iter=30)
    assert learner.fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all", True])
def test_a_bad_n_jobs_is_named(n_jobs):
    with pytest.raises(ValueError, match="n_jobs"):
        DualCoordinateSSVM(DistroChainCRF(8), n_jobs=n_jobs).fit(*sentences([3]))


def test_only_those_who_gave_max_iter_are_told_to_raise_it(monkeypatch):
    X, Y = sentences([10] * 20)
    model = DistroChainCRF()
    problem = model.describe_structure(X, Y)
    monkeypatch.setattr(base, "MAX_PASSES", 1)
    for max_iter, message in ((None, r"after 1 passes.*\. Lower C"), (1, "Raise max_iter")):
        solver = DualSolver(problem, model.A, SolverOptions(C=1.0, max_iter=max_iter))
        with pytest.warns(ConvergenceWarning, match=message):
            train(solver, model.A, Rounds(0))
