"""The driver, which learns the label vectors as well as the weights."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ..checks import check_count, check_number, in_dev_set, is_word, numbered_from, require
from ..core.structure import Layout
from ..core.types import Array
from ..core.weights import Weights
from ..labels.vectors import numerical_rank
from ..models.base import DistroModel
from ..models.inputs import check_aligned
from ..models.latent import LatentModel
from ..trained.history import History
from ..training.solvers.rounds import Rounds, train
from ..training.vectors.step import INFORMED, RANDOM, rule_for_rank
from .ours import Learner, check_model, with_vectors
from .solvers import check_kind, check_learner, has_dual, is_latent, loss_of, make_solver
from .stock import with_model


class DistroSSVM(Learner):
    """Learn a model's label vectors ``A`` and its weights ``w``, by alternating between them.

    Over ``w``, and over ``A`` with unit columns, it minimises::

        1/2 |w|^2 + nuclear_penalty * |A|_* + C * sum_i hinge_i(w, A)

    With `LikelihoodLearner`, its loss replaces the hinge. Each round steps ``A`` and has the
    wrapped learner solve for ``w``. A step that does not lower the objective is halved and tried
    again. Ctrl-C stops it with the best pair so far.

    Parameters
    ----------
    base_ssvm : learner
        One of ours or of pystruct's, holding a `DistroModel`. It supplies ``C``, and its
        ``max_iter`` is the budget under each ``A``. Neither it nor its model is changed.
    n_rounds : int, default=10
        The most updates of ``A``. With 0, ``A`` stays as it starts.
    nuclear_penalty : float, default=0.0
        Larger values lower the rank of ``A``.
    label_step : {"auto", "dual", "fixed_w"}, default="auto"
        ``"dual"`` follows the gradient of the objective minimised over ``w``, and needs
        one of our learners or ``OneSlackSSVM``. ``"fixed_w"`` is the paper's subgradient
        descent at fixed ``w``. ``"auto"`` takes ``"dual"`` where it can.
    step_size : float, optional
        How far each unit column moves in the first round; round t moves it 1/sqrt(t) as far.
        By default 0.07 from the model's ``label_vectors``. From a ``rank`` alone it is 0.25, or
        0.35 if there are over 20 nodes for each feature. A strong penalty raises it to 0.5.
    verbose : int, default=0
        Show progress on standard error.
    logger : callable, optional
        Called as ``logger(learner, round)`` with a copy that predicts, after each round and with
        ``"final"`` at the end, as pystruct's ``SaveLogger`` expects.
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
    timestamps_ : list of float
        The seconds elapsed at the same points.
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
        logger: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.base_ssvm = base_ssvm
        self.n_rounds = n_rounds
        self.nuclear_penalty = nuclear_penalty
        self.label_step = label_step
        self.step_size = step_size
        self.verbose = verbose
        self.logger = logger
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
            For our learners and ``OneSlackSSVM``.
        X_dev, Y_dev : optional
            Keep the pair that is most accurate on these, and stop after 3 rounds with none better.
        warm_start : bool, default=False
            Run ``n_rounds`` more from the last fit's ``A``. The curves start anew.

        Returns
        -------
        self
        """
        check_kind(self.base_ssvm)
        name = type(self.base_ssvm).__name__
        steps = ("auto", "dual", "fixed_w")
        require(is_word(self.label_step, *steps), "label_step", self.label_step, f"one of {steps}")
        if self.label_step == "dual" and not has_dual(self.base_ssvm):
            raise ValueError(
                f"label_step='dual' needs one of our learners or OneSlackSSVM, not {name}"
            )
        if self.label_step == "fixed_w" and loss_of(self.base_ssvm) != "hinge":
            raise ValueError(f"label_step='fixed_w' is for the hinge, not for {name}")
        resuming = warm_start and "model_" in self.__dict__
        model = copy.deepcopy(check_model(self.model_ if resuming else self.base_ssvm.model, self))
        learner = with_model(self.base_ssvm, model)
        rounds = Rounds(
            check_count(self.n_rounds, "n_rounds", 0),
            check_number(self.nuclear_penalty, "nuclear_penalty", zero=True),
            INFORMED,
            self.label_step == "fixed_w",
            None if self.step_size is None else check_number(self.step_size, "step_size"),
        )
        check_learner(learner, weighted=sample_weight is not None)
        if is_latent(learner):  # its first guess of the states stands for the labels
            model.initialize(X, Y)
            Y = model.init_latent(X, Y)
        problem = model.describe_structure(X, Y, sample_weight)
        if model.rank is not None and model.label_vectors is None:
            # Hidden states have no examples, so their vectors start at random.
            rule = RANDOM if is_latent(learner) else rule_for_rank(problem.corpus)
            rounds = replace(rounds, rule=rule)
        layout, judge = problem.structure.layout, None
        if X_dev is not None or Y_dev is not None:
            judge = _judge(model, layout, X_dev, Y_dev)
        seed = int(check_random_state(copy.deepcopy(self.random_state)).randint(2**31 - 1))
        saved = self.__dict__.get("_saved") if resuming else None
        solver = make_solver(learner, problem, model.A, seed, saved)

        def log(weights: Weights, history: History) -> None:
            shown = copy.copy(self)
            _record(shown, model, layout, weights, history)
            self.logger(shown, len(history.objective_curve) - 1)

        on_round = None if self.logger is None else log
        _record(self, model, layout, *train(solver, model.A, rounds, judge, self.verbose, on_round))
        self._saved = solver.variables
        if self.logger is not None:
            self.logger(self, "final")
        return self

    def predict(self, X: Any, constraints: Any = None) -> Any:
        """Return the best labels of each sample, as `DualCoordinateSSVM.predict` does."""
        found, model = self.predict_latent(X, constraints), self.model_
        return (
            list(map(model.label_from_latent, found)) if isinstance(model, LatentModel) else found
        )

    def predict_latent(self, X: Any, constraints: Any = None) -> Any:
        """Return the best hidden states of each sample; for a model without any, its labels."""
        return super().predict(X, constraints)

    def _losses(self, Y: Any, found: Any) -> Any:
        if not isinstance(self.model_, LatentModel):
            return super()._losses(Y, found)
        check_aligned(np.arange(len(found) + 1), np.arange(len(Y) + 1))
        losses = []
        for i, pair in enumerate(zip(Y, found, strict=True)):
            with numbered_from(i):
                losses.append(self.model_.base_loss(*pair))
        return losses


def _record(
    ssvm: Any, model: DistroModel, layout: Layout, weights: Weights, history: History
) -> None:
    """Give a driver the attributes of a fitted one."""
    ssvm.model_ = with_vectors(model, np.array(weights.A))
    ssvm.w = layout.flatten(weights)
    ssvm.rank_ = numerical_rank(weights.A)
    ssvm.interrupted_ = history.interrupted
    ssvm.objective_curve_, ssvm.dev_scores_ = history.objective_curve[:], history.dev_scores[:]
    ssvm.timestamps_ = history.timestamps[:]


def _judge(model: DistroModel, layout: Layout, X: Any, Y: Any) -> Callable[[Weights], float]:
    """Check a dev set, and return the function that gives some weights' accuracy on it."""
    if X is None or Y is None:
        raise ValueError("a dev set needs both its samples and its labels")
    plain = copy.copy(model)
    plain.class_weight = plain.label_loss = None

    def accuracy(weights: Weights) -> float:
        fitted = DistroSSVM(None)
        fitted.model_ = with_vectors(plain, weights.A)
        fitted.w = layout.flatten(weights)
        return fitted.score(X, Y)

    with in_dev_set():
        accuracy(layout.unpack(np.zeros(model.size_joint_feature), model.A))
    return accuracy
