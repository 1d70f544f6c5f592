"""The driver, which learns the label vectors as well as the weights."""

import copy
import math
import warnings
from collections.abc import Callable, Iterator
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
from .dual_coordinate import DualCoordinateSSVM
from .dual_solver import DualSolver
from .label_step import LabelStep, gradient, with_vectors
from .one_slack import OneSlackSolver
from .problem import Problem, check_model, check_number
from .solver import FittedLearner, Solution, Solver
from .stock import StockSolver

# The first step of each column, from random vectors and from ones that already mean something.
_LONG_STEP, _SHORT_STEP = 0.5, 0.07
# Steps tried in one round, each half as long as the last, before A counts as settled.
_ATTEMPTS = 4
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
        By default 0.5 from a random start or with a penalty, else 0.07.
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
        step = LabelStep(problem, check_number(self.base_ssvm.C, "C"), penalty)
        length = (
            _LONG_STEP if penalty or (model.rank and model.label_vectors is None) else _SHORT_STEP
        )
        if self.step_size is not None:
            length = check_number(self.step_size, "step_size")

        curve: list[float] = []
        scores: list[float] = []
        kept, best_score, self.interrupted_ = None, -math.inf, False
        with tqdm(total=n_rounds + 1, desc="rounds", unit="", disable=not self.verbose) as bar:
            if self.verbose and isinstance(solver, DualSolver):
                solver.on_epoch = lambda gap: bar.set_description(
                    f"epoch {solver.n_epochs}, rounds"
                )
            try:
                stop = lambda: len(scores) - np.argmax(scores or [0]) > _PATIENCE  # noqa: E731
                for t, solution in self._descend(solver, step, model, length, stop):
                    score = judge(solution) if judge else t
                    if score >= best_score:
                        kept, best_score = solution, score
                    curve[t:] = [solution.objective + step.cost(solution.model.A)]
                    if judge:
                        scores[t:] = [max([score, *scores[t:]])]
                    note = f", dev {score:.2%}" if judge else ""
                    bar.set_postfix_str(f"objective {curve[-1]:.6g}{note}", refresh=False)
                    bar.update(t + 1 - bar.n)
            except KeyboardInterrupt:
                self.interrupted_ = True
                warnings.warn("interrupted: keeping the best model so far", stacklevel=2)
        kept = kept or Solution(model, solver.partial(model), math.nan)
        self.model_ = with_vectors(kept.model, np.array(kept.model.A))
        self.rank_ = (
            len(self.model_.A) if self.model_._basis is None else numerical_rank(self.model_.A)
        )
        self.objective_curve_, self.dev_scores_, self._duals = curve, scores, solver.variables
        self.w = kept.flatten()
        return self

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

    def _descend(
        self,
        solver: Solver,
        step: LabelStep,
        model: DistroModel,
        length: float,
        stop: Callable[[], Any],
    ) -> Iterator[tuple[int, Solution]]:
        """Yield each round's number and pair, then the last number again with its pair polished."""
        best, t, progress = solver.solve(model), 0, 0.0
        yield t, best
        use_duals = solver.has_duals and self.label_step != "fixed_w"
        while t < self.n_rounds and not stop():
            value = best.objective + step.cost(best.model.A)
            slope = gradient(best, solver.combination()) if use_duals else None
            for _ in range(_ATTEMPTS):
                distance = length / math.sqrt(t + 1)
                if slope is None:
                    A = step.at_fixed_weights(best, distance)
                else:
                    A = step.along(best.model.A, slope, distance)
                to_beat = value - step.cost(A)
                trial = solver.solve(with_vectors(best.model, A), to_beat)
                if trial.objective < to_beat:
                    break
                length /= 2
            else:
                progress = 0.0
                break
            best, t, progress = trial, t + 1, (to_beat - trial.objective) / value
            yield t, best
        # Solving for w more finely than the last round changed the objective would gain little.
        polished = solver.finish(best, progress)
        if polished is not best:
            yield t, polished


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
