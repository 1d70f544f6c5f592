"""The fast learner."""

from typing import Any

from ...checks import require
from ...models.base import DistroModel
from ..base import Learner, check_model
from ..problem import Problem
from .solver import DualSolver


class DualCoordinateSSVM(Learner):
    """Structured SVM by dual coordinate ascent, for a fixed ``A``.

    It minimises pystruct's objective, so ``C`` means the same as in ``OneSlackSSVM``::

        1/2 |w|^2 + C * sum_i sample_weight_i * hinge_i(w)

    Multiclass and chain models run in compiled epochs, in single precision, with memory in
    proportion to the data plus d x F. Other structures go through their own decoder. Wrap it in
    `DistroSSVM` to learn ``A`` too. Ctrl-C stops it with the weights reached so far.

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
        Threads, by default one for each core. On a large chain they look for labels worth trying
        while the weights are stepped, and they share the exact passes. The result is the same.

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

    solver_class = DualSolver
    n_jobs: int | None = None  # for pickles from before it was a setting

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
        model = check_model(self.model, self)
        problem = Problem.read(model, X, Y, sample_weight)
        saved = self.__dict__.get("_saved") if warm_start else None
        solver = DualSolver(self, problem, model.A, saved=saved)
        with self._watching(solver, "epochs"):
            solver.run(solver.gaps.fixed)
            solver.warn_unless_converged(solver.gaps.fixed)
        weights = solver.partial(model.A)
        solver.record(self, weights)
        self._saved = solver.variables
        solver.close(weights)
        return self
