"""The shortcut for lone nodes."""

from typing import Any

import numpy as np

from ...core.types import Array
from ...kernels import one_sample as kernels
from .base import NO_COSTS, NO_LABELS, Shortcut, Unusual, floats, integers

_INTEGERS = {int, *(np.dtype(code).type for code in np.typecodes["AllInteger"])}


class ClassShortcut(Shortcut):
    """For lone nodes. With ``rescaled``, class weights scale joint features and not margins."""

    def __init__(self, *arguments: Any, rescaled: bool) -> None:
        super().__init__(*arguments)
        self.rescaled, self.classes = rescaled, list(np.arange(self.m))

    def inference(self, x: Any, y: Any, w: Any, relaxed: Any) -> Any:
        costs, y = (NO_COSTS, 0) if y is None else (self._margins(), self._label(y))
        x, w = floats(x, self.row), floats(w, self.size)
        best = kernels.best_class(x, w, self.vectors, costs, y)
        if best < 0:
            raise Unusual
        return self.classes[best]

    def joint_feature(self, x: Any, y: Any, y_true: Any) -> Array:
        x, out = floats(x, self.row), np.zeros(self.n_emission)
        if not kernels.add_class(x, self._label(y), self.vectors, out):
            raise Unusual
        return out * self.losses.class_weight[self._label(y_true)] if self.rescaled else out

    def loss(self, y: Any, y_hat: Any) -> float:
        if type(y) in _INTEGERS and type(y_hat) in _INTEGERS:
            y, y_hat = int(y), int(y_hat)
            if 0 <= y < self.m and 0 <= y_hat < self.m:
                return 0.0 if y == y_hat else self.losses.costs.item(y, y_hat)
        raise Unusual

    def batch_inference(self, X: Any, Y: Any, w: Any) -> Array:
        X, w = floats(X, self.row, rows=True), floats(w, self.size)
        truth = (NO_COSTS, NO_LABELS) if Y is None else (self._margins(), integers(Y))
        out = np.empty(len(X), np.int64)
        if not kernels.best_classes(X, w, self.vectors, *truth, out):
            raise Unusual
        return out

    def batch_joint_feature(self, X: Any, Y: Any) -> Array:
        X, out = floats(X, self.row, rows=True), np.zeros(self.n_emission)
        quick = self.one_hot and not self.rescaled
        if not (quick and kernels.add_nodes(X, integers(Y), self.vectors, out)):
            raise Unusual
        return out

    def batch_loss(self, Y: Any, Y_hat: Any) -> Array:
        Y = integers(Y)
        out = np.empty(len(Y))
        if kernels.node_losses(Y, integers(Y_hat), self.losses.costs, out) < 0:
            raise Unusual
        return out

    def _margins(self) -> Array:
        return self.losses.table if self.rescaled else self.losses.costs

    def _label(self, y: Any) -> int:
        if type(y) in _INTEGERS and 0 <= (label := int(y)) < self.m:
            return label
        raise Unusual
