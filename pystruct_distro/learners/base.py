"""What our pystruct learners share: their model, prediction and scoring."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from pystruct.learners.ssvm import BaseSSVM
from sklearn.exceptions import NotFittedError

from ..core.progress import Progress
from ..core.types import Array
from ..models.base import DistroModel
from .solver import Solver, solver_class


def check_model(model: Any, learner: Any) -> DistroModel:
    """Return a learner's model if it is one of ours."""
    if not isinstance(model, DistroModel):
        raise ValueError(
            f"{type(learner).__name__} needs a DISTRO model such as DistroChainCRF or "
            f"DistroMultiClass, got {type(model).__name__}"
        )
    return model


class Learner(BaseSSVM):
    """A pystruct learner that predicts in one batch, on dense or sparse samples."""

    #: What solves for its weights under `DistroSSVM` and the estimators.
    solver_class: ClassVar[type[Solver] | None] = None

    w: Array

    def _fitted_model(self) -> DistroModel:
        if "w" not in self.__dict__:
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit(X, Y)")
        model: DistroModel = self.model
        return model

    @contextmanager
    def _watching(self, solver: Solver, counted: str) -> Iterator[None]:
        """Show a solver's progress, and let Ctrl-C end the block with only a warning."""
        with Progress(counted, None, self.verbose) as progress, solver.working():
            solver.report = lambda unit, n, note: progress.show(note, n)
            try:
                yield
            except KeyboardInterrupt:
                warnings.warn("interrupted: keeping the weights reached so far", stacklevel=4)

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
        return self._fitted_model().batch_inference(X, self.w, constraints=constraints)

    def score(self, X: Any, Y: Any) -> float:
        """Return 1 less the loss over the greatest loss: accuracy, without class weights."""
        model = self._fitted_model()
        losses = model.batch_loss(Y, self.predict(X))
        worst = model.batch_max_loss(Y)
        if not worst:
            raise ValueError("there are no labels to score")
        return float(1 - losses.sum() / worst)

    def __getstate__(self) -> dict[str, Any]:
        # The solver's variables are as large as the training set, and prediction needs none.
        return {key: value for key, value in super().__getstate__().items() if key != "_saved"}


@solver_class.register
def _(learner: Learner) -> type[Solver]:
    if learner.solver_class is None:
        raise ValueError(
            f"{type(learner).__name__} cannot be wrapped: give a plain learner such as OneSlackSSVM"
        )
    return learner.solver_class
