"""What the driver needs of whatever solves for ``w``, and what all our learners share."""

import abc
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from pystruct.learners.ssvm import BaseSSVM
from sklearn.exceptions import NotFittedError

from ..core.blocks import flatten_weights
from ..core.types import Array
from ..models.base import DistroModel


class Solution(NamedTuple):
    """Weights for a model's ``A``, one tensor per kind of part, and their objective."""

    model: DistroModel
    tensors: Sequence[Array]
    objective: float

    def flatten(self) -> Array:
        """Return the weights as pystruct's vector."""
        return flatten_weights(self.model._blocks, self.tensors)


class Solver(abc.ABC):
    """Minimises the objective in ``w`` for one training set, under one ``A`` after another."""

    #: Whether ``gradient`` is available.
    has_duals = True
    #: The dual variables, if a later fit can start from them.
    variables: Any = None

    @abc.abstractmethod
    def solve(self, model: DistroModel, to_beat: float = math.inf) -> Solution:
        """Solve under ``model.A``; it may stop once it has beaten ``to_beat``, or cannot."""

    def finish(self, best: Solution, learned: bool) -> Solution:
        """Make up for a hasty ``solve``; ``learned`` tells whether ``A`` has moved."""
        return best

    def gradient(self, last: Solution) -> Array:
        """Return the dual gradient in ``A`` at the last solution, of shape (d, m)."""
        raise NotImplementedError

    @abc.abstractmethod
    def partial(self, model: DistroModel) -> Sequence[Array]:
        """Return the weights at which an interrupted first ``solve`` stood."""


class FittedLearner(BaseSSVM):
    """Prediction and scoring from ``w``, in one batch, on dense or sparse samples."""

    w: Array

    def _fitted_model(self) -> DistroModel:
        if "w" not in self.__dict__:
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit(X, Y)")
        model: DistroModel = self.__dict__.get("model_") or self.model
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
        return self._fitted_model().batch_inference(X, self.w, constraints=constraints)

    def score(self, X: Any, Y: Any) -> float:
        """Return 1 less the loss over the greatest loss: accuracy, without class weights."""
        model = self._fitted_model()
        losses = model.batch_loss(Y, self.predict(X))
        worst = model._node_losses(model._stack_labels(Y, None)[0]).sum()
        if not worst:
            raise ValueError("there are no labels to score")
        return float(1 - losses.sum() / worst)

    def __getstate__(self) -> dict[str, Any]:
        # The dual variables are as large as the training set, and prediction needs none of them.
        return {key: value for key, value in super().__getstate__().items() if key != "_duals"}
