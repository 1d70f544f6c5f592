"""The driver, which learns the label vectors as well as the weights."""

import copy
import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from pystruct.learners import LatentSSVM, OneSlackSSVM, SubgradientLatentSSVM
from sklearn.utils import check_random_state
from tqdm import tqdm

from ..core.corpus import Corpus
from ..core.label_vectors import numerical_rank
from ..core.types import Array
from ..models.base import DistroModel
from ..models.validation import check_aligned, check_count
from .descent import Descent
from .dual_coordinate import DualCoordinateSSVM
from .dual_solver import DualSolver
from .label_step import LabelStep, with_vectors
from .one_slack import OneSlackSolver
from .problem import Problem, check_model, check_number
from .solver import FittedLearner, Solution, Solver
from .stock import StockSolver

# Rounds without a better score on the dev set before stopping.
_PATIENCE = 3


class DistroSSVM(FittedLearner):
    """Learn a model's label vectors ``A`` and its weights ``w``, by alternating between them.

    Over ``w``, and over ``A`` with unit columns, it minimises::

        1/2 |w|^2 + nuclear_penalty * |A|_* + C * sum_i hinge_i(w, A)

    Each round steps ``A`` and has the wrapped learner solve for ``w``. A step that does not lower
    the objective is halved and tried again. Ctrl-C stops it with the best pair so far.

    Parameters
    ----------
    base_ssvm : learner
        `DualCoordinateSSVM` or any of pystruct's non-latent learners, holding a `DistroModel`.
        It supplies ``C``. Neither it nor its model is changed.
    n_rounds : int, default=10
        The most updates of ``A``. With 0, ``A`` stays as it starts.
    nuclear_penalty : float, default=0.0
        Larger values lower the rank of ``A``.
    label_step : {"auto", "dual", "fixed_w"}, default="auto"
        ``"dual"`` follows the gradient of the objective minimised over ``w``, and needs
        `DualCoordinateSSVM` or ``OneSlackSSVM``. ``"fixed_w"`` is the paper's subgradient
        descent at fixed ``w``. ``"auto"`` takes ``"dual"`` where it can.
    step_size : float, optional
        How far each unit column moves in the first round; round t moves it 1/sqrt(t) as far.
        By default 0.35 from a random start, else 0.07; a strong penalty raises it to 0.5.
    verbose : int, default=0
        Show a progress bar on standard error.
    random_state : int, RandomState or None, default=0
        Seeds stock learners that were given no seed. The model's own seed draws ``A``.

    Attributes
    ----------
    w : ndarray of shape (model_.size_joint_feature,)
    A : ndarray of shape (d, m)
    model_ : DistroModel
        A copy of the model, with ``A`` as its ``label_vectors``.
    rank_ : int
        The number of singular values of ``A`` above a thousandth of the largest.
    objective_curve_ : list of float
        The objective at the start and after each round. It never rises.
    dev_scores_ : list of float
        The accuracy on the dev set at the same points; empty without one.
    interrupted_ : bool
        Whether Ctrl-C ended the fit.
    """

    model_: DistroModel

    def __init__(
        self,
        base_ssvm: Any,
        n_rounds: int = 10,
        nuclear_penalty: float = 0.0,
        label_step: str = "auto",
        *,
        step_size: float | None = None,
        verbose: int = 0,
        random_state: Any = 0,
    ) -> None:
        self.base_ssvm = base_ssvm
        self.n_rounds = n_rounds
        self.nuclear_penalty = nuclear_penalty
        self.label_step = label_step
        self.step_size = step_size
        self.verbose = verbose
        self.random_state = random_state

    @property
    def model(self) -> Any:
        """The model that goes with ``w``: ``model_`` once fitted, else the wrapped learner's."""
        return self.__dict__.get("model_") or self.base_ssvm.model

    @property
    def A(self) -> Array:
        """The learned label vectors, of shape (d, m)."""
        A: Array = self._fitted_model().A
        return A

    def fit(
        self,
        X: Any,
        Y: Any,
        *,
        sample_weight: Any = None,
        X_dev: Any = None,
        Y_dev: Any = None,
        warm_start: bool = False,
    ) -> "DistroSSVM":
        """Learn ``A`` and ``w``.

        Parameters
        ----------
        X, Y : samples and labels, as the model takes them; sparse input needs no wrapping
        sample_weight : array-like of shape (n_samples,), optional
            For `DualCoordinateSSVM` and ``OneSlackSSVM``.
        X_dev, Y_dev : optional
            Keep the pair that is most accurate on these, and stop after 3 rounds with none better.
        warm_start : bool, default=False
            Run ``n_rounds`` more from the last fit's ``A``. The curves start anew.

        Returns
        -------
        self
        """
        n_rounds = check_count(self.n_rounds, "n_rounds", 0)
        penalty = check_number(self.nuclear_penalty, "nuclear_penalty", zero=True)
        if isinstance(self.base_ssvm, LatentSSVM | SubgradientLatentSSVM | DistroSSVM):
            raise ValueError(
                f"DistroSSVM cannot wrap {type(self.base_ssvm).__name__}: "
                "give it a plain, non-latent learner such as OneSlackSSVM"
            )
        resuming = warm_start and "model_" in self.__dict__
        given = self.model_ if resuming else getattr(self.base_ssvm, "model", self.base_ssvm)
        if isinstance(self.base_ssvm, DistroModel):
            raise ValueError(
                "base_ssvm must be a learner, such as OneSlackSSVM(model), not a model"
            )
        model = copy.deepcopy(check_model(given, type(self).__name__))
        problem = Problem.of(model, X, Y, sample_weight)
        judge = _judge(model, X_dev, Y_dev)
        solver = self._solver(model, problem, sample_weight is not None, resuming)
        descent = Descent(
            solver,
            LabelStep(problem, check_number(self.base_ssvm.C, "C"), penalty),
            solver.has_duals and self.label_step != "fixed_w",
            None if self.step_size is None else check_number(self.step_size, "step_size"),
        )
        kept = self._run(descent, model, n_rounds, judge)
        self._duals = solver.variables
        self.model_ = with_vectors(kept.model, np.array(kept.model.A))
        self.w = kept.flatten()
        self.rank_ = len(self.A) if self.model_._basis is None else numerical_rank(self.A)
        return self

    def _run(self, descent: Descent, model: DistroModel, n_rounds: int, judge: Any) -> Solution:
        """Record the rounds, and return the last pair, or the one that ``judge`` scores highest."""
        curve: list[float] = []
        scores: list[float] = []
        kept, interrupted, solver = None, False, descent.solver

        def out_of_patience() -> bool:
            return bool(scores) and len(scores) - int(np.argmax(scores)) > _PATIENCE

        with tqdm(total=n_rounds + 1, desc="rounds", unit="", disable=not self.verbose) as bar:
            if isinstance(solver, DualSolver):
                solver.on_epoch = lambda gap: bar.set_description(f"epoch {solver.n_epochs}")
            try:
                for t, solution in descent.run(model, n_rounds, out_of_patience):
                    score = judge(solution) if judge else 0.0
                    curve[t:] = [descent.value(solution)]
                    if score >= max(scores, default=0.0):
                        kept = solution
                    if judge:
                        scores[t:] = [max([score, *scores[t:]])]
                    note = f", dev {score:.2%}" if judge else ""
                    bar.set_postfix_str(f"objective {curve[-1]:.6g}{note}", refresh=False)
                    bar.update(t + 1 - bar.n)
            except KeyboardInterrupt:
                interrupted = True
                warnings.warn("interrupted: keeping the best model so far", stacklevel=3)
            else:
                bar.total = bar.n  # stopping early is no unfinished job
        self.objective_curve_, self.dev_scores_, self.interrupted_ = curve, scores, interrupted
        return kept or Solution(model, solver.partial(model), math.nan)

    def _solver(
        self, model: DistroModel, problem: Problem, weighted: bool, resuming: bool
    ) -> Solver:
        learner, name = self.base_ssvm, type(self.base_ssvm).__name__
        if self.label_step not in ("auto", "dual", "fixed_w"):
            raise ValueError(
                f"label_step must be 'auto', 'dual' or 'fixed_w', got {self.label_step!r}"
            )
        if isinstance(learner, DualCoordinateSSVM):
            return DualSolver(
                learner, model, problem, self.__dict__.get("_duals") if resuming else None
            )
        seed = int(check_random_state(copy.deepcopy(self.random_state)).randint(2**31 - 1))
        if isinstance(learner, OneSlackSSVM):
            return OneSlackSolver(learner, problem, seed)
        if self.label_step == "dual" or weighted:
            asked = "sample_weight" if weighted else "label_step='dual'"
            raise ValueError(f"{asked} needs DualCoordinateSSVM or OneSlackSSVM, not {name}")
        return StockSolver(learner, problem, seed)


def _judge(model: DistroModel, X: Any, Y: Any) -> Callable[[Solution], float] | None:
    """Check a dev set, and return what scores a solution on it."""
    if X is None and Y is None:
        return None
    if X is None or Y is None:
        raise ValueError("a dev set needs both its samples and its labels")
    try:
        corpus = X if isinstance(X, Corpus) else model._stack(X)
        labels, offsets = model._stack_labels(Y, None)
        check_aligned(corpus.offsets, offsets)
        if not len(labels):
            raise ValueError("there are no samples")
    except ValueError as error:
        raise ValueError(f"in the dev set, {error}") from None

    def accuracy(solution: Solution) -> float:
        decoded = solution.model._decoder(solution.tensors).decode(corpus)
        return float(np.mean(decoded.labellings == labels))

    return accuracy
