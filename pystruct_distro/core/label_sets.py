"""Samples that each take any number of L labels.

A sample has one row of features ``x`` and L nodes, one per label, each off (0) or on (1). Label
``j`` has the vector ``a_j``. With the sign ``s_j`` of -1 or 1, the parts' tensors are::

    s_j * a_j (x) x                                    for each label
    a_i (x) a_j (x) [which of the 4 pairs of states]   for each edge between labels

So a labelling sets a `Tally`'s features, and its labels are always the same.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.special import xlogy

from ..checks import is_word
from .contraction import Tally
from .corpus import Corpus, Parts
from .structure import Block, PartialBlock
from .types import Array, Labellings


@dataclass(frozen=True, kw_only=True)
class LabelSets(Corpus):
    """A corpus whose one kind of part holds a row per sample, and whose `offsets` count labels."""

    n_labels: int
    edges: Array

    @cached_property
    def offsets(self) -> Array:
        return self.kinds[0].offsets * self.n_labels

    @property
    def rows(self) -> Corpus:
        """The samples as lone nodes."""
        return Corpus(self.kinds)

    @property
    def as_graphs(self) -> Corpus:
        """The samples as graphs of labels. An edge's one feature is its number."""
        n_edges, starts = len(self.edges), self.kinds[0].offsets
        edges = (self.offsets[:-1, None, None] + self.edges).reshape(-1, 2)
        numbers = np.arange(len(edges)) % max(n_edges, 1)
        nodes = Parts(np.arange(self.offsets[-1])[:, None], None, self.offsets)
        return Corpus([nodes, Parts(edges, numbers, starts * n_edges)])

    def as_given(self, labellings: Labellings) -> Any:
        relaxed = isinstance(labellings, list)
        return labellings if relaxed else np.reshape(labellings, (-1, self.n_labels))

    def tally(self, labellings: Labellings, m: int, weights: Array | None = None) -> list[Tally]:
        weights = np.ones(len(self)) if weights is None else weights
        first, second = self.edges.T
        if isinstance(labellings, list):
            on = np.array([y[0][:, 1] if isinstance(y, tuple) else y for y in labellings], float)
            pairs = [y[1] if isinstance(y, tuple) else self.pair_states(y) for y in labellings]
            counts = np.tensordot(weights, pairs, 1)
        else:
            on = labellings.reshape(len(self), m).astype(np.float64)
            if len(first) > m:  # all pairs at once take less memory than a column an edge
                both = ((on.T * weights) @ on)[first, second]
            else:
                both = weights @ (on[:, first] * on[:, second])
            each = weights @ on
            only_first, only_second = each[first] - both, each[second] - both
            neither = weights.sum() - only_first - only_second - both
            counts = np.array([neither, only_second, only_first, both]).T
        sums = ((2 * on - 1) * weights[:, None]).T @ self.features.matrix()
        labels = Tally(np.arange(m)[:, None], np.ones(m), sums)
        return [labels, Tally(self.edges, np.ones(len(first)), counts)] if len(first) else [labels]

    def pair_states(self, y: Array) -> Array:
        """Mark the pair of states of each edge, in an array of shape (n_edges, 4)."""
        return np.eye(4)[2 * y[self.edges[:, 0]] + y[self.edges[:, 1]]]


def label_pair_block(edges: Array, n_labels: int) -> Block:
    """Return the layout of a d x d table for each of the four pairs of states."""
    places = 4 * (edges[:, :1] * n_labels + edges[:, 1:]) + np.arange(4)
    return PartialBlock(2, 4, n_labels=n_labels, places=places.ravel())


def check_edges(given: Any, n_labels: int) -> Array:
    """Return None, ``"full"`` or pairs of labels as an array of shape (n_edges, 2)."""
    if is_word(given, "full"):
        return np.column_stack(np.triu_indices(n_labels, 1))
    edges = np.array([] if given is None else given, dtype=object)
    if not edges.size:
        return np.empty((0, 2), dtype=np.int64)
    if edges.shape[1:] != (2,) or (edges := np.array(edges.tolist())).dtype.kind not in "iu":
        raise ValueError(f"edges must be 'full', 'tree' or pairs of integers, got {given!r:.80}")
    outside = ((edges < 0) | (edges >= n_labels)).any(axis=1)
    repeated = ~np.isin(np.arange(len(edges)), np.unique(edges, axis=0, return_index=True)[1])
    for bad, cause in (outside, f"there are {n_labels} labels"), (repeated, "so is an earlier one"):
        if bad.any():
            raise ValueError(f"edge {bad.argmax()} is {edges[bad.argmax()].tolist()}, but {cause}")
    return np.ascontiguousarray(edges, np.int64)


def chow_liu_tree(Y: Array) -> Array:
    """Return the tree over the columns of a 0/1 matrix with the most mutual information."""
    on = Y.astype(np.float64)
    both = on.T @ on / len(on)
    each = on.mean(axis=0)
    joint = np.array([both, each - both, each[:, None] - both, 1 - each - each[:, None] + both])
    entropy = -xlogy(each, each) - xlogy(1 - each, 1 - each)
    information = entropy + entropy[:, None] + xlogy(joint, joint.clip(1e-300)).sum(axis=0)
    # No pair has more than log 2, and a length of 0 would mean no edge.
    tree = minimum_spanning_tree(np.triu(1 - information, 1))
    return np.ascontiguousarray(np.argwhere(tree.toarray()))
