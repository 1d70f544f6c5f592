"""The learners reach the objectives of CRFsuite and scikit-learn, alone and under the driver."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from pystruct_distro import DistroChainCRF, DistroGraphCRF, DistroMultiClass, DistroSSVM
from pystruct_distro.learners.ours import LikelihoodLearner
from pystruct_distro.models.multilabel import DistroMultiLabel
from pystruct_distro.training.solvers.base import SolverOptions
from pystruct_distro.training.solvers.primal import solver
from pystruct_distro.training.solvers.primal.adagrad import AdaGrad, Past
from pystruct_distro.training.solvers.primal.objective import Objective
from pystruct_distro.training.solvers.primal.solver import PrimalSolver


class SquaredHingeLearner(LikelihoodLearner):
    loss = "squared_hinge"

    def make_solver(self, problem, A, saved=None):
        return PrimalSolver(problem, A, SolverOptions(self.C, self.loss, tol=self.tol), saved)


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    return X[:300] / 16, y[:300]


@pytest.fixture(scope="module")
def chains():
    """Labels that mostly count upwards, and features that hint at them."""
    rng = np.random.default_rng(0)
    Y = [np.cumsum(rng.choice([1, 1, 1, 2], n)) % 4 for n in rng.integers(1, 9, 200)]
    return [1.0 * (rng.random((len(y), 8)) < 0.1 + 0.5 * np.eye(4, 8)[y]) for y in Y], Y


@pytest.fixture
def stochastic(monkeypatch):
    monkeypatch.setattr(solver, "LARGE", 0)


def true_objective(learner, X, Y):
    model, w = learner.model, learner.w
    problem = model.describe_structure(X, Y)
    objective = Objective(problem, getattr(learner, "loss", "log"), learner.C, model.A, np.float64)
    loss = objective.exact(objective.vector(problem.structure.layout.unpack(w, model.A)))[0]
    return loss + w @ w / 2 + learner.l1 * np.abs(w).sum()


def test_equals_logistic_regression(digits):
    X, y = digits
    rng = np.random.default_rng(0)
    by_class, by_sample = 0.5 + rng.random(10), rng.random(len(y))
    peer = LogisticRegression(C=2, fit_intercept=False, tol=1e-10, max_iter=999)
    peer.fit(X, y, by_sample * by_class[y])
    ours = LikelihoodLearner(DistroMultiClass(class_weight=by_class), 2, tol=1e-10)
    ours.fit(sparse.csr_matrix(X), y, sample_weight=by_sample)
    np.testing.assert_allclose(ours.w, peer.coef_.ravel(), atol=1e-3)


def test_sets_of_labels_equal_a_classifier_for_each(digits):
    X, Y = digits[0], digits[1][:, None] % [2, 3, 5] == 0
    # A label scores s or -s, so its odds are exp(2 s).
    logistic = LogisticRegression(C=4, fit_intercept=False, tol=1e-10, max_iter=999)
    for learner, peer, factor in (
        (LikelihoodLearner, logistic, 2),
        (SquaredHingeLearner, LinearSVC(fit_intercept=False, tol=1e-10), 1),
    ):
        ours = learner(DistroMultiLabel(), tol=1e-10).fit(X, Y)
        expected = np.ravel([peer.fit(X, column).coef_ for column in Y.T])
        np.testing.assert_allclose(factor * ours.w, expected, atol=2e-3)
    with pytest.raises(ValueError, match="without edges"):
        LikelihoodLearner(DistroMultiLabel(edges="full")).fit(X, Y)


def test_equals_linear_svc(digits):
    peer = LinearSVC(C=0.1, fit_intercept=False, tol=1e-10).fit(*digits)
    ours = SquaredHingeLearner(DistroMultiClass(), 0.1, tol=1e-10).fit(*digits)
    np.testing.assert_allclose(ours.w, peer.coef_.ravel(), atol=1e-3)


@pytest.mark.parametrize("c1", [0, 0.8])
def test_reaches_the_objective_of_crfsuite(chains, tmp_path, c1):
    pycrfsuite = pytest.importorskip("pycrfsuite")
    X, Y = chains
    settings = {"c1": c1, "c2": 0.25, "epsilon": 1e-9, "delta": 1e-12}
    settings |= {"feature.possible_states": True, "feature.possible_transitions": True}
    peer = pycrfsuite.Trainer("lbfgs", settings, verbose=False)
    for x, y in zip(X, Y, strict=True):
        peer.append([list(map(str, np.flatnonzero(row))) for row in x], list(map(str, y)))
    peer.train(str(tmp_path / "model"))
    last = peer.logparser.last_iteration
    ours = LikelihoodLearner(DistroChainCRF(), 2, l1=2 * c1, tol=1e-9).fit(X, Y)
    assert ours.objective_curve_[-1] == pytest.approx(2 * last["loss"], rel=1e-6)
    assert np.count_nonzero(ours.w) == last["active_features"]


def test_features_of_unlike_scales_converge():
    X, y = load_wine(return_X_y=True)
    ours = LikelihoodLearner(DistroMultiClass()).fit(X, y)
    peer = LogisticRegression(fit_intercept=False, solver="newton-cg", tol=1e-8).fit(X, y)
    np.testing.assert_allclose(ours.w, peer.coef_.ravel(), atol=0.02)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("l1", [0, 3])
def test_stochastic_epochs_come_near_the_minimum(chains, stochastic, order, l1):
    rough, exact = (
        LikelihoodLearner(DistroChainCRF(order=order), l1=l1, tol=tol).fit(*chains)
        for tol in (None, 1e-6)
    )
    assert rough.n_iter_ == 10
    assert true_objective(rough, *chains) == pytest.approx(exact.objective_curve_[-1], rel=0.05)
    assert rough.objective_curve_[-1] == pytest.approx(exact.objective_curve_[-1], rel=0.05)
    assert (rough.w == 0).any() == (l1 > 0)


def test_stochastic_epochs_ignore_the_form_of_the_features(digits, stochastic):
    X, y = digits
    dense, csr = (
        LikelihoodLearner(DistroMultiClass()).fit(x, y).w for x in (X, sparse.csr_array(X))
    )
    np.testing.assert_allclose(dense, csr, atol=1e-3)
    assert LikelihoodLearner(DistroMultiClass()).fit(1e6 * X, y).score(1e6 * X, y) > 0.97


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("learner", [LikelihoodLearner, SquaredHingeLearner])
def test_the_driver_learns_the_vectors(digits, request, learner, large):
    if large:
        request.getfixturevalue("stochastic")
    fixed = learner(DistroMultiClass(rank=4)).fit(*digits)
    learned = DistroSSVM(learner(DistroMultiClass(rank=4)), n_rounds=5).fit(*digits)
    final = learner(learned.model_)
    final.w = learned.w
    assert true_objective(final, *digits) < 0.95 * true_objective(fixed, *digits)
    assert learned.objective_curve_[-1] == pytest.approx(true_objective(final, *digits), rel=0.1)
    assert (np.diff(learned.objective_curve_) < 0).all()


def test_an_epoch_hides_rare_features_and_never_full_ones():
    # Each sample has a feature of its own, which has no weight yet if it was hidden.
    X, y = sparse.hstack([np.ones((1000, 1)), sparse.eye(1000)], "csr"), np.arange(1000) % 2
    objective = Objective(
        DistroMultiClass().describe_structure(X, y), "log", 1, np.eye(2), np.float32
    )
    w = np.zeros(objective.size, np.float32)
    adagrad = AdaGrad(objective, Past(*np.zeros((4, X.shape[1])), np.zeros(0), 0), dropout=0.6)
    adagrad.epoch(w, np.random.default_rng(0), 1.0, 0.0)
    assert np.mean(objective.split(w)[0][1:] == 0) == pytest.approx(0.6, abs=0.05)
    assert not adagrad.hiding[X.indices == 0].any()


def test_a_heavy_class_wins_a_chain():
    X, Y = [np.ones((2, 1))] * 11, [np.array([0, 0])] * 10 + [np.array([1, 1])]
    for weight, label in [(1, 0), (1000, 1)]:
        learner = LikelihoodLearner(DistroChainCRF(class_weight=[1, weight])).fit(X, Y)
        assert learner.predict(X[:1])[0].tolist() == [label, label]


def test_budget_warm_start_and_copies(chains):
    learner = LikelihoodLearner(DistroChainCRF(), max_iter=3)
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        assert learner.fit(*chains).n_iter_ == 3
    learner.set_params(max_iter=100).fit(*chains)
    assert np.array_equal(clone(learner).fit(*chains).w, learner.w)
    assert pickle.loads(pickle.dumps(learner)).fit(*chains, warm_start=True).n_iter_ == 0


def test_refusals_name_the_cause(chains):
    X, Y = chains
    graphs = [(x, np.empty((0, 2), dtype=int)) for x in X]
    with pytest.raises(ValueError, match=r"the log loss needs .* not DistroGraphCRF"):
        LikelihoodLearner(DistroGraphCRF()).fit(graphs, Y)
    with pytest.raises(ValueError, match="squared hinge loss needs .* not DistroChainCRF"):
        PrimalSolver(
            (model := DistroChainCRF()).describe_structure(X, Y),
            model.A,
            SolverOptions(1, "squared_hinge"),
        )
    with pytest.raises(ValueError, match="fixed_w.* hinge"):
        DistroSSVM(LikelihoodLearner(DistroChainCRF()), label_step="fixed_w").fit(X, Y)
    with pytest.raises(ValueError, match="l1 must be"):
        LikelihoodLearner(DistroChainCRF(), l1=-1).fit(X, Y)
    with pytest.raises(ValueError, match="scale the features down"):
        LikelihoodLearner(DistroChainCRF()).fit([1e200 * x for x in X], Y)
