"""The fast learner."""

import time
import warnings
from typing import Any

from tqdm import tqdm

from ..core.blocks import flatten_weights
from ..models.base import DistroModel
from .dual_solver import DualSolver
from .problem import Problem, check_model
from .solver import FittedLearner


class DualCoordinateSSVM(FittedLearner):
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
        The most epochs. Reaching it raises a ``ConvergenceWarning``.
    tol : float, optional
        Stop once the duality gap is at most this share of the objective. The gap comes from a
        full pass of the model's inference, so it is a true bound if that is exact. By default
        0.01. If nodes x d x m exceeds 5e7 it is 0.03, or 0.15 once `DistroSSVM` has learned ``A``.
    verbose : int, default=0
        Show a progress bar on standard error.
    logger : callable, optional
        Called as ``logger(learner, iteration)`` after each epoch and with ``"final"`` at the
        end, as pystruct's ``SaveLogger`` expects.
    random_state : int, RandomState or None, default=0
        Seeds the order in which samples are visited.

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

    n_jobs = 1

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
    ) -> None:
        self.model = model
        self.C = C
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.logger = logger
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        Y: Any,
        *,
        sample_weight: Any = None,
        warm_start: bool = False,
        initialize: bool = True,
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

        Returns
        -------
        self
        """
        started = time.perf_counter()
        model = check_model(self.model, type(self).__name__)
        problem = Problem.of(model, X, Y, sample_weight)
        solver = DualSolver(
            self, model, problem, self.__dict__.get("_duals") if warm_start else None
        )
        self.primal_objective_curve_: list[float] = []
        self.objective_curve_: list[float] = []
        self.timestamps_: list[float] = []

        def on_check(primal: float, dual: float) -> None:
            self.primal_objective_curve_.append(primal)
            self.objective_curve_.append(dual)
            self.timestamps_.append(time.perf_counter() - started)

        def on_epoch(gap: float) -> None:
            bar.set_postfix_str(f"gap about {gap:.2%}", refresh=False)
            bar.update()
            if self.logger is not None:
                self._record(solver)
                self.logger(self, solver.n_epochs - 1)

        solver.on_check, solver.on_epoch = on_check, on_epoch
        with tqdm(desc="epochs", unit="", disable=not self.verbose) as bar:
            try:
                solver.run(model, solver.gaps.fixed)
                solver.warn_unless_converged(solver.gaps.fixed)
            except KeyboardInterrupt:
                warnings.warn("interrupted: keeping the weights reached so far", stacklevel=2)
        self._record(solver)
        self._duals = solver.variables
        if self.logger is not None:
            self.logger(self, "final")
        return self

    def _record(self, solver: DualSolver) -> None:
        self.w = flatten_weights(self.model._blocks, solver.state.tensors())
        self.n_iter_, self.duality_gap_ = solver.n_epochs, solver.gap
