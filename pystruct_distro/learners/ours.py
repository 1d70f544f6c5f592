"""Our pystruct learners: dual coordinate ascent for the hinge, and the learner of CRFs."""

import copy
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from pystruct.learners.ssvm import BaseSSVM
from sklearn.exceptions import NotFittedError

from ..checks import check_count, require
from ..core.progress import Progress
from ..core.types import Array
from ..core.weights import Weights
from ..models.base import DistroModel
from ..models.latent import LatentModel
from ..training.solvers.base import Solver, SolverOptions
from ..training.solvers.dual.solver import DualSolver, relative_gap
from ..training.solvers.primal.solver import PrimalSolver
from ..training.solvers.problem import Problem


def check_model(model: Any, learner: Any) -> DistroModel:
    """Return a learner's model if it is one of ours."""
    if not isinstance(model, DistroModel):
        raise ValueError(
            f"{type(learner).__name__} needs a DISTRO model such as DistroChainCRF or "
            f"DistroMultiClass, got {type(model).__name__}"
        )
    return model


def with_vectors(model: DistroModel, A: Array) -> DistroModel:
    """Return a copy of a model that carries ``A`` as its ``label_vectors``."""
    other = copy.copy(model)
    other.label_vectors = A
    return other


def needs_latent_learner(model: DistroModel, learner: Any) -> ValueError:
    """Return the error for a latent model under a learner that would read labels as states."""
    return ValueError(
        f"{type(model).__name__} has latent variables, so {type(learner).__name__} cannot train it "
        "alone: put it in LatentSSVM, or use SubgradientLatentSSVM"
    )


class Learner(BaseSSVM):
    """A pystruct learner that predicts in one batch, on dense or sparse samples."""

    w: Array

    def _fitted_model(self) -> DistroModel:
        if "w" not in self.__dict__:
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit(X, Y)")
        model: DistroModel = self.model
        return model

    def __sklearn_is_fitted__(self) -> bool:
        return "w" in self.__dict__

    def predict(self, X: Any, constraints: Any = None) -> Any:
        """Return the best labels of each sample.

        Parameters
        ----------
        X : samples, as the model takes them
        constraints : list, optional
            pystruct's logic constraints, one entry per sample.

        Returns
        -------
        Y : list of ndarray of shape (n_nodes,), or ndarray of shape (n_samples,) for multiclass
        """
        rules = {} if constraints is None else {"constraints": constraints}
        return self._fitted_model().batch_inference(X, self.w, **rules)

    def score(self, X: Any, Y: Any) -> float:
        """Return 1 less the loss over the greatest loss: accuracy, without class weights."""
        model = self._fitted_model()
        losses = self._losses(Y, self.predict(X))
        worst = model.batch_max_loss(Y)
        if not worst:
            raise ValueError("there are no labels to score")
        return float(1 - np.sum(losses) / worst)

    def _losses(self, Y: Any, found: Any) -> Any:
        return self.model.batch_loss(Y, found)

    def __getstate__(self) -> dict[str, Any]:
        # The solver's variables are as large as the training set, and prediction needs none.
        return {key: value for key, value in super().__getstate__().items() if key != "_saved"}


class PlainLearner(Learner):
    """A learner of ``w`` under a fixed ``A``, by one of our solvers."""

    def make_solver(self, problem: Problem, A: Array, saved: object = None) -> Solver:
        """Return the solver with this learner's settings, as `DistroSSVM` runs it."""
        raise NotImplementedError

    def _problem(self, X: Any, Y: Any, sample_weight: Any, initialize: bool) -> Problem:
        model = check_model(self.model, self)
        if initialize and isinstance(model, LatentModel):  # LatentSSVM has initialized it
            raise needs_latent_learner(model, self)
        return model.describe_structure(X, Y, sample_weight)

    @contextmanager
    def _watching(self, solver: Solver, counted: str) -> Iterator[None]:
        """Show a solver's progress, and let Ctrl-C end the block with only a warning."""
        with Progress(counted, None, self.verbose) as progress, solver.working():
            solver.report = lambda unit, n, note: progress.show(note, n)
            try:
                yield
            except KeyboardInterrupt:
                warnings.warn("interrupted: keeping the weights reached so far", stacklevel=4)


class DualCoordinateSSVM(PlainLearner):
    """Structured SVM by dual coordinate ascent, for a fixed ``A``.

    It minimises pystruct's objective, so ``C`` means the same as in ``OneSlackSSVM``::

        1/2 |w|^2 + C * sum_i sample_weight_i * hinge_i(w)

    Classes, chains and graphs run in compiled epochs, with memory in proportion to the data plus
    the weights; the first two in single precision. Sets of labels with edges, relaxations such as
    ``"lp"``, and your own structures are visited in Python. Wrap it in `DistroSSVM` to learn ``A``
    too. Ctrl-C stops it with the weights reached so far.

    Parameters
    ----------
    model : DistroModel
        As with pystruct's learners, ``fit`` fills in its sizes. Its ``class_weight`` applies.
    C : float, default=1.0
    max_iter : int, default=1000
        The most epochs; under `DistroSSVM`, the most for each ``A``. Reaching it raises a
        ``ConvergenceWarning``.
    tol : float, optional
        Stop once the duality gap is at most this share of the objective. The gap comes from a
        full pass of the model's inference, so it is a true bound if that is exact. By default
        0.01. If nodes x d x m exceeds 5e7 it is 0.03, or 0.15 once `DistroSSVM` has learned ``A``;
        for a chain, 0.2 and 0.4.
    verbose : int, default=0
        Show progress on standard error.
    logger : callable, optional
        Called as ``logger(learner, iteration)`` after each epoch and with ``"final"`` at the
        end, as pystruct's ``SaveLogger`` expects.
    random_state : int, RandomState or None, default=0
        Seeds the order in which samples are visited.
    n_jobs : int, optional
        Threads for the exact passes, as in scikit-learn. The result is the same.

    Attributes
    ----------
    w : ndarray of shape (model.size_joint_feature,)
    primal_objective_curve_, objective_curve_, timestamps_ : list of float
        The objective, its dual lower bound and the seconds elapsed, at each exact pass.
    duality_gap_ : float
        The last gap, as a share of the objective.
    n_iter_ : int
        The number of epochs run.
    """

    def __init__(
        self,
        model: DistroModel,
        C: float = 1.0,
        *,
        max_iter: int = 1000,
        tol: float | None = None,
        verbose: int = 0,
        logger: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.C = C
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.logger = logger
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        Y: Any,
        *,
        sample_weight: Any = None,
        warm_start: bool = False,
        initialize: bool = True,
        constraints: None = None,
    ) -> "DualCoordinateSSVM":
        """Learn ``w``.

        Parameters
        ----------
        X, Y : samples and labels, as the model takes them; sparse input needs no wrapping
        sample_weight : array-like of shape (n_samples,), optional
        warm_start : bool, default=False
            Go on from the last fit's dual variables, if ``Y`` is the same. ``C``, ``A`` and the
            features may differ. Pickles leave these variables out.
        initialize : bool, default=True
            For pystruct's interface. The data is always checked, and known sizes always kept.
        constraints : None
            For pystruct's interface: there are no cutting planes to start from.

        Returns
        -------
        self
        """
        require(constraints is None, "constraints", constraints, "None")
        problem = self._problem(X, Y, sample_weight, initialize)
        model = self.model
        saved = self.__dict__.get("_saved") if warm_start else None
        solver = self.make_solver(problem, model.A, saved)
        with self._watching(solver, "epochs"):
            solver.run(solver.schedule.gaps.fixed)
            solver.warn_unless_converged(solver.schedule.gaps.fixed)
        weights = solver.partial(model.A)
        _record(self, solver, weights)
        self._saved = solver.variables
        solver.close(weights)
        return self

    def make_solver(self, problem: Problem, A: Array, saved: object = None) -> DualSolver:
        limits = self.tol, check_count(self.max_iter, "max_iter"), self.n_jobs, self.random_state
        solver = DualSolver(problem, A, SolverOptions(self.C, "hinge", 0.0, *limits), saved)
        if self.logger is not None:
            solver.on_epoch = partial(self._log, solver)
        return solver

    def _log(self, solver: DualSolver, weights: Weights, epoch: int | str) -> None:
        """Show the logger a learner that predicts with these weights."""
        shown = self
        if weights.A is not self.model.A:
            shown = copy.copy(self)
            shown.model = with_vectors(self.model, weights.A)
        _record(shown, solver, weights)
        self.logger(shown, epoch)


def _record(learner: DualCoordinateSSVM, solver: DualSolver, weights: Weights) -> None:
    """Give a learner the attributes of a fitted one."""
    learner.w = solver.problem.structure.layout.flatten(weights)
    learner.n_iter_ = solver.n_epochs
    learner.duality_gap_ = relative_gap(*solver.checks[-1][:2]) if solver.checks else math.inf
    curves = np.reshape(solver.checks or solver.latest, (-1, 3)).T.tolist()
    learner.primal_objective_curve_, learner.objective_curve_, learner.timestamps_ = curves


class LikelihoodLearner(PlainLearner):
    """Maximise the conditional likelihood, for a fixed ``A``: a CRF, or logistic regression.

    A labelling's probability is in proportion to ``exp(w @ joint_feature(x, y))``. It minimises::

        1/2 |w|^2 + l1 * |w|_1 - C * sum_i sample_weight_i * log p(y_i | x_i)

    Wrap it in `DistroSSVM` to learn ``A`` too. Ctrl-C stops it with the weights reached so far.

    Parameters
    ----------
    model : DistroMultiClass, DistroChainCRF, or DistroMultiLabel without edges
        ``fit`` fills in its sizes. Its ``class_weight`` multiplies each node's part of the loss,
        ``-log p(its label | the labels after it)``. Its ``label_loss`` plays no part.
    C : float, default=1.0
        As in ``LogisticRegression``. CRFsuite's ``c2`` is ``1 / (2 * C)``.
    l1 : float, default=0.0
        Larger values set more weights to zero. CRFsuite's ``c1`` is ``l1 / C``.
    max_iter : int, default=1000
        The most epochs and iterations of L-BFGS; under `DistroSSVM`, the most for each ``A``.
    tol : float, optional
        Run L-BFGS until the gradient proves the objective to be within this share of its minimum.
        By default that is 0.001 on a small problem. A large one instead gets ten epochs of
        stochastic gradient descent, which predict as well and take a fraction of the time. On
        chains with label vectors these also hide rare features now and then, which helps.
    verbose : int, default=0
        Show progress on standard error.
    random_state : int, RandomState or None, default=0
        Seeds the stochastic epochs.

    Attributes
    ----------
    w : ndarray of shape (model.size_joint_feature,)
    objective_curve_ : list of float
        The objective after each iteration; for a stochastic epoch, an estimate made during it.
    n_iter_ : int
        The number of epochs and iterations run.
    """

    n_jobs = 1

    def __init__(
        self,
        model: DistroModel,
        C: float = 1.0,
        *,
        l1: float = 0.0,
        max_iter: int = 1000,
        tol: float | None = None,
        verbose: int = 0,
        random_state: Any = 0,
    ) -> None:
        self.model = model
        self.C = C
        self.l1 = l1
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        Y: Any,
        *,
        sample_weight: Any = None,
        warm_start: bool = False,
        initialize: bool = True,
    ) -> "LikelihoodLearner":
        """Learn ``w``.

        Parameters
        ----------
        X, Y : samples and labels, as the model takes them; sparse input needs no wrapping
        sample_weight : array-like of shape (n_samples,), optional
        warm_start : bool, default=False
            Start from the last fit's ``w``.
        initialize : bool, default=True
            For pystruct's interface. The data is always checked, and known sizes always kept.

        Returns
        -------
        self
        """
        problem = self._problem(X, Y, sample_weight, initialize)
        model = self.model
        layout, saved = problem.structure.layout, None
        if warm_start and len(self.__dict__.get("w", ())) == model.size_joint_feature:
            saved = layout.unpack(self.w, model.A)
        solver, weights = self.make_solver(problem, model.A, saved), None
        with self._watching(solver, "passes"):
            weights = solver.finish(solver.solve(model.A), learned=False).weights
        self.w = layout.flatten(weights or solver.partial(model.A))
        self.objective_curve_, self.n_iter_ = solver.curve, solver.n_passes
        return self

    def make_solver(self, problem: Problem, A: Array, saved: object = None) -> PrimalSolver:
        limits = self.tol, check_count(self.max_iter, "max_iter"), None, self.random_state
        return PrimalSolver(problem, A, SolverOptions(self.C, "log", self.l1, *limits), saved)
