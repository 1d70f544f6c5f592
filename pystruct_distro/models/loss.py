"""The loss of a labelling: a sum over its nodes, weighted by class and by pair of labels."""

from functools import cached_property
from typing import Any

import numpy as np

from ..checks import all_finite, check_weights, real_array
from ..core.types import Array


class Loss:
    """A model's ``class_weight`` and ``label_loss``, checked against its ``m`` labels."""

    def __init__(self, m: int, class_weight: Any, label_loss: Any) -> None:
        self.m, self.plain = m, class_weight is None and label_loss is None
        self.class_weight = np.ones(m)
        if class_weight is not None:
            self.class_weight = check_weights(class_weight, m, "class_weight", "label")
        self.weighted = bool((self.class_weight != 1).any())
        self.given = None if label_loss is None else _checked_table(label_loss, m)

    @cached_property
    def table(self) -> Array:
        """The loss of each (true, guessed) pair of labels, before ``class_weight``."""
        return 1 - np.eye(self.m) if self.given is None else np.asarray(self.given, np.float64)

    @cached_property
    def costs(self) -> Array:
        """The same, times the ``class_weight`` of the true label."""
        return self.class_weight[:, None] * self.table if self.weighted else self.table

    @property
    def costs_as_given(self) -> Array:
        """The same, but left in float32 if ``label_loss`` came so and nothing changes it."""
        return self.costs if self.given is None or self.weighted else self.given

    def of_nodes(self, true: Array, guessed: Array | None = None) -> Array:
        """Return each node's loss, or its greatest loss. Unknown labels cost 1."""
        losses = np.ones(len(true)) if guessed is None else (true != guessed).astype(np.float64)
        if not self.plain:
            known = true < self.m if guessed is None else (true < self.m) & (guessed < self.m)
            y, costs = true[known], self.costs
            losses[known] = costs.max(axis=1)[y] if guessed is None else costs[y, guessed[known]]
        return losses

    def expected(self, true: Array, marginals: Any) -> float:
        """Return the expected loss under node marginals of shape (n_nodes, m)."""
        given, shape = real_array(marginals, "marginals must be real numbers"), (len(true), self.m)
        if given.size != len(true) * self.m or not all_finite(given):
            raise ValueError(f"expected finite marginals of shape {shape}, got shape {given.shape}")
        return float((self.costs[true] * given.reshape(shape)).sum())


def _checked_table(values: Any, m: int) -> Array:
    """Return an m x m table of finite losses that are not negative, with a zero diagonal."""
    is_single = type(values) is np.ndarray and values.dtype == np.float32
    table = values if is_single else real_array(values, "label_loss must be a table of numbers")
    if table.shape != (m, m):
        raise ValueError(f"label_loss must have shape ({m}, {m}), got {table.shape}")
    bad = ~(np.isfinite(table) & (table >= 0)) | np.diag(table.diagonal() != 0)
    if bad.any():
        y, q = np.argwhere(bad)[0]
        raise ValueError(
            f"label_loss[{y}, {q}] is {table[y, q]}; losses must be finite, not negative, "
            "and zero on the diagonal"
        )
    return np.require(table, requirements=("C", "W"))  # as the kernels are compiled for
