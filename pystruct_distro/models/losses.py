"""The loss of a labelling: a sum over its nodes, weighted by class and by pair of labels."""

from functools import cached_property
from typing import Any

import numpy as np

from ..core.arrays import all_finite, real_array
from ..core.types import Array
from .sizes import SizedModel
from .validation import (
    any_relaxed,
    as_list,
    check_aligned,
    check_labels,
    check_loss_table,
    check_weights,
    is_relaxed,
    stack_labels,
)


class LossModel(SizedModel):
    """The methods of pystruct's interface that see only labels."""

    class_weight: Any
    label_loss: Any = None

    def loss(self, y: Any, y_hat: Any) -> float:
        """Return the sum of the nodes' losses: by default, how many are wrong."""
        if is_relaxed(y_hat):
            return self.continuous_loss(y, y_hat[0])
        return float(self._paired_losses([y], [y_hat])[0].sum())

    def batch_loss(self, Y: Any, Y_hat: Any) -> Array:
        """Return each sample's loss, of shape (n_samples,). Unknown true labels are wrong."""
        if any_relaxed(Y_hat):
            Y = as_list(Y, "Y")
            check_aligned(np.arange(len(Y) + 1), np.arange(len(Y_hat) + 1))
            return np.array(list(map(self.loss, Y, Y_hat)))
        losses, offsets = self._paired_losses(Y, Y_hat)
        n_samples = len(offsets) - 1
        owners = np.arange(n_samples).repeat(np.diff(offsets))
        return np.bincount(owners, losses, n_samples).astype(np.float64, copy=False)

    def continuous_loss(self, y: Any, y_hat: Array) -> float:
        """Return the expected loss under node marginals of shape (n_nodes, m)."""
        m = self._require_sizes()
        true, _ = self._stack_labels([y], m)
        marginals = real_array(y_hat, "marginals must be real numbers")
        if marginals.size != len(true) * m or not all_finite(marginals):
            raise ValueError(
                f"expected finite marginals of shape {(len(true), m)}, got shape {marginals.shape}"
            )
        expected = (self._label_loss[true] * marginals.reshape(-1, m)).sum(axis=1)
        return float(self._class_weight[true] @ expected)

    def max_loss(self, y: Any) -> float:
        """Return the loss for getting every node wrong."""
        if self.class_weight is None and self.label_loss is None:
            return float(np.size(y))
        return float(self._node_losses(self._stack_labels([y], None)[0]).sum())

    @cached_property
    def _class_weight(self) -> Array:
        if self.class_weight is None:
            return np.ones(self.A.shape[1])
        return check_weights(self.class_weight, self.A.shape[1], "class_weight", "label")

    @cached_property
    def _costs(self) -> Array:
        """The loss of each (true, guessed) pair of labels, before any weight of the sample."""
        return self._class_weight[:, None] * self._label_loss

    @cached_property
    def _label_loss(self) -> Array:
        m = self.A.shape[1]
        return 1 - np.eye(m) if self.label_loss is None else check_loss_table(self.label_loss, m)

    def _check_arguments(self) -> None:
        super()._check_arguments()
        if self.A is not None:
            _ = self._class_weight, self.label_loss is None or self._label_loss

    def _stack_labels(self, Y: Any, m: int | None) -> tuple[Array, Array]:
        labels, offsets = stack_labels(as_list(Y, "Y"))
        return check_labels(labels, offsets, m), offsets

    def _paired_losses(self, Y: Any, Y_hat: Any) -> tuple[Array, Array]:
        """Return every node's loss, and the samples' offsets."""
        true, offsets = self._stack_labels(Y, None)
        guessed, guessed_offsets = self._stack_labels(Y_hat, None)
        check_aligned(offsets, guessed_offsets, "true labels")
        return self._node_losses(true, guessed), offsets

    def _node_losses(self, true: Array, guessed: Array | None = None) -> Array:
        """Return each node's loss, or its greatest loss. Unknown labels cost 1."""
        wrong = np.ones(len(true)) if guessed is None else (true != guessed).astype(np.float64)
        if self.class_weight is None and self.label_loss is None:
            return wrong
        m = self._require_sizes()
        known = true < m if guessed is None else (true < m) & (guessed < m)
        y = true[known]
        if self.label_loss is not None:
            table = self._label_loss
            wrong[known] = table.max(axis=1)[y] if guessed is None else table[y, guessed[known]]
        wrong[known] *= self._class_weight[y]
        return wrong
