"""All that a learner knows of a model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .layout import Layout
from .types import Array
from .weights import Weights


@dataclass(frozen=True, eq=False)
class Structure:
    """A model's layout, losses and decoder, and what it can do. It holds no label vectors.

    Attributes
    ----------
    name : str
        The model and its inference method, for messages.
    layout : Layout
    costs : ndarray of shape (m, m)
        ``costs[y, q]`` is the loss for giving label ``q`` to a node whose label is ``y``.
    class_weight : ndarray of shape (m,)
        The factor of each true label within ``costs``, for losses that have no use for the rest.
    decoder : callable
        Makes the `Decoder` for some `Weights`.
    chain_order : {0, 1, 2} or None
        0 for lone nodes, 1 or 2 for chains that are decoded exactly. These have compiled epochs
        and marginals. Any other structure is reached through its decoder alone, which may
        return a relaxation's marginals in place of labels.
    class_scales : ndarray of shape (m,), or None
        For lone nodes: a factor on each sample's whole loss, by its true label.
    n_labels : int or None
        For sets of labels: how many there are. Each has a vector, and is a node that is 0 or 1,
        so ``costs`` has shape (2, 2). The corpus is a `LabelSets`.
    state_labels : ndarray of shape (m,), or None
        If the m states are hidden: the label that each belongs to.
    """

    name: str
    layout: Layout
    costs: Array
    class_weight: Array
    decoder: Callable[[Weights], Any]
    chain_order: int | None = None
    class_scales: Array | None = None
    n_labels: int | None = None
    state_labels: Array | None = None

    @property
    def n_states(self) -> int:
        """The number of labels, m."""
        return self.n_labels or len(self.costs)
