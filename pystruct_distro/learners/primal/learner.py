"""The learner of conditional random fields."""

from typing import Any, ClassVar

from ...models.base import DistroModel
from ..base import Learner, check_model
from ..problem import Problem
from .solver import PrimalSolver


class LikelihoodLearner(Learner):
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

    solver_class = PrimalSolver
    loss: ClassVar[str] = "log"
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
        model = check_model(self.model, self)
        problem = Problem.read(model, X, Y, sample_weight)
        layout, saved = problem.structure.layout, None
        if warm_start and len(self.__dict__.get("w", ())) == model.size_joint_feature:
            saved = layout.unpack(self.w, model.A)
        solver, weights = PrimalSolver(self, problem, model.A, saved=saved), None
        with self._watching(solver, "passes"):
            weights = solver.finish(solver.solve(model.A), learned=False).weights
        self.w = layout.flatten(weights or solver.partial(model.A))
        self.objective_curve_, self.n_iter_ = solver.curve, solver.n_passes
        return self


class SquaredHingeLearner(LikelihoodLearner):
    """Train each label of a `DistroMultiClass` against the rest, as ``LinearSVC`` does.

    A sample's loss is ``sum_q max(0, 1 - t_q * score_q)^2``, where ``t_q`` is 1 for its own label
    and -1 for the others. All else is as in `LikelihoodLearner`.
    """

    loss = "squared_hinge"
