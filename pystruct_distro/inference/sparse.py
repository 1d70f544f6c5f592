"""Sparse weights and sparse label vectors, which score thousands of labels.

There is a dimension for each label. A label's vector ``A[:, j]`` is 1 in its own dimension, and has
small shares in those of a few relatives. Its score is a bias plus five kinds of evidence, each
times a factor::

    weights      x @ emission @ A[:, j]
    any_weights  tanh(that / KNEE), which sets the labels with some evidence apart from the rest
    name         the share of the label's name that the text holds
    whole_name   that to the fourth power, which is large only if it holds nearly all
    prototype    the cosine of the dense columns, such as an encoder's, with the label's prototype
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..core.matrices import unit_length
from ..core.rows import Rows
from ..core.types import Array, Matrix
from ..kernels.sparse_products import (
    add_dense_product,
    add_sparse_product,
    largest_columns,
    scale_to_unit_length,
)

EVIDENCE = ("weights", "any_weights", "name", "whole_name", "prototype")
#: Beyond about this score from its weights, more tells less of a label than the first did.
KNEE = 3
# So many scores stay in a processor's cache. A dense product needs more rows to pay.
_SCORES_AT_ONCE = 1 << 17
_ROWS_FOR_PROTOTYPES = 16
# The exponential of this is still above zero in float32.
_FURTHEST_BEHIND = -80

#: Arrays of shape (n, m), by their names in `EVIDENCE`. A kind that is always zero is left out.
LabelEvidence = dict[str, Array]


class Factors(NamedTuple):
    """What each kind of evidence counts for.

    Attributes
    ----------
    frequent, rare : ndarray of shape (len(EVIDENCE),)
        A label's factors lie between those of one with endless examples and one with none, by its
        `SparseWeights.rarity`.
    commonness, unseen : float
        A label's bias is ``commonness * log(examples)``, or ``unseen`` if it has none.
    rivalry : float
        This share of its `rivals` is taken off each score. At 0 labels pass a threshold each by
        itself, and at 1 the scores are the log odds of a softmax.
    """

    frequent: Array
    rare: Array
    commonness: float
    unseen: float
    rivalry: float = 0.0

    def flat(self) -> Array:
        """Return them all as one vector."""
        return np.hstack(self)

    @classmethod
    def of(cls, flat: Array) -> "Factors":
        """Invert `flat`."""
        n = len(EVIDENCE)
        return cls(flat[:n], flat[n : 2 * n], *flat[2 * n :].tolist())


@dataclass(frozen=True, eq=False)
class SparseWeights:
    """All that scores the labels, in float32. The sparse matrices are CSR.

    Attributes
    ----------
    emission : sparse matrix of shape (F, m)
        For rows that are scaled to length 1.
    A : sparse matrix of shape (m, m)
        The label vectors, as columns.
    names : sparse matrix of shape (F, m)
        Each feature's share of each label's name.
    prototypes : ndarray of shape (m, k)
        Each label's direction among the first k features, which are dense, from their ``centre``.
    centre : ndarray of shape (k,)
    scales : ndarray of shape (F,), or empty
        What the features are multiplied by before anything else.
    examples : ndarray of shape (m,)
        How many examples each label has had, by weight.
    factors : Factors
    """

    emission: Matrix
    A: Matrix
    names: Matrix
    prototypes: Array
    centre: Array
    scales: Array
    examples: Array
    factors: Factors

    @property
    def size(self) -> int:
        """How many weights are stored."""
        return int(self.emission.nnz + self.prototypes.size)

    @property
    def one_hot(self) -> bool:
        """Whether no label has a share in another's dimension."""
        return bool(self.A.nnz == len(self.examples))

    @cached_property
    def rarity(self) -> Array:
        """1 for a label with no example, falling to 0 with many; shape (m,)."""
        return np.asarray(1 / np.sqrt(1 + self.examples))

    @cached_property
    def bias_terms(self) -> tuple[Array, Array]:
        """What `Factors.commonness` and `Factors.unseen` multiply, each of shape (m,)."""
        is_unseen = self.examples == 0
        return np.log(np.maximum(self.examples, 1)), is_unseen.astype(np.float32)

    @cached_property
    def bias(self) -> Array:
        """What each label scores with no evidence; shape (m,)."""
        log_count, is_unseen = self.bias_terms
        return np.asarray(self.factors.commonness * log_count + self.factors.unseen * is_unseen)

    @cached_property
    def label_factors(self) -> dict[str, Array]:
        """What each kind of `EVIDENCE` counts for, for each label; each of shape (m,)."""
        frequent, rare = self.factors.frequent[:, None], self.factors.rare[:, None]
        table = (frequent + (rare - frequent) * self.rarity).astype(np.float32)
        return dict(zip(EVIDENCE, table, strict=True))

    def chunks(self, rows: Rows) -> Iterator[Rows]:
        """Cut rows into pieces whose scores take little memory."""
        n = rows.shape[0]
        least = _ROWS_FOR_PROTOTYPES if len(self.centre) else 1
        step = max(least, _SCORES_AT_ONCE // len(self.examples))
        return (rows.cut(start, min(start + step, n)) for start in range(0, n, step))

    def scores(self, rows: Rows) -> Array:
        """Score every label of one of the `chunks`; shape (n, m)."""
        return self.combined(self.evidence(rows))

    def evidence(self, rows: Rows) -> LabelEvidence:
        """Return what some rows show of each label."""
        dense, terms = split_dense(rows, len(self.centre), self.scales)
        emission, vectors, names = self._kernel_rows
        dimensions = _product(unit_rows(terms), emission)
        found = {"weights": np.zeros_like(dimensions)}
        add_dense_product(dimensions, vectors, found["weights"])
        found["any_weights"] = np.tanh(found["weights"] / KNEE)
        if self.names.nnz:
            holds = terms._replace(values=(terms.values != 0).astype(np.float32))
            found["name"] = _product(holds, names)
            found["whole_name"] = np.square(np.square(found["name"]))
        if len(self.centre):
            found["prototype"] = unit_length(dense - self.centre) @ self.prototypes.T
        return found

    def combined(self, evidence: LabelEvidence) -> Array:
        """Return the scores, of shape (n, m)."""
        scores = self.bias
        for kind, values in evidence.items():
            scores = scores + self.label_factors[kind] * values
        if self.factors.rivalry:
            scores -= self.factors.rivalry * rivals(scores)
        return scores

    @cached_property
    def _kernel_rows(self) -> list[Rows]:
        return [kernel_rows(matrix) for matrix in (self.emission, self.A, self.names)]

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}  # nothing cached


def _product(rows: Rows, table: Rows) -> Array:
    product = np.zeros((rows.shape[0], table.width), np.float32)
    add_sparse_product(rows, table, product)
    return product


def kernel_rows(matrix: Matrix) -> Rows:
    """Return a CSR matrix in the form that the sparse kernels take."""
    return Rows.of(matrix).astype(np.float32)


def split_dense(rows: Rows, k: int, scales: Array) -> tuple[Array, Rows]:
    """Return the first k columns as an array (n, k) and the others, after any ``scales`` (F,)."""
    if k == (0 if rows.dense is None else rows.dense.shape[1]):
        dense = np.empty((rows.shape[0], 0)) if rows.dense is None else rows.dense
        terms = rows._replace(dense=None)
    else:
        matrix = rows.tocsr().copy()
        dense = matrix[:, :k].toarray()
        matrix.data[matrix.indices < k] = 0
        matrix.eliminate_zeros()
        terms = Rows.of(matrix)
    if len(scales):
        dense = dense * scales[:k]
        terms = terms._replace(values=terms.values * scales[terms.indices])
    return dense.astype(np.float32, copy=False), terms.astype(np.float32)


def unit_rows(rows: Rows) -> Rows:
    """Scale sparse rows to length 1, but for empty ones."""
    values = np.empty_like(rows.values)
    scale_to_unit_length(rows, values)
    return rows._replace(values=values)


def best_labels(scores: Array, k: int) -> Array:
    """Return each row's k best columns, best first. NumPy's partition is slow where many tie."""
    values = np.full((len(scores), k), np.finfo(np.float32).min, scores.dtype)
    columns = np.zeros(values.shape, np.uint32)
    largest_columns(scores, values, columns)
    order = np.lexsort((columns, -values))
    return columns[np.arange(len(scores))[:, None], order].astype(np.int64)


def log_sum_exp(scores: Array) -> Array:
    """Return the log of each row's sum of exponentials; from shape (n, m) to (n, 1)."""
    top = scores.max(axis=1, keepdims=True)
    return np.asarray(top + np.log(np.exp(scores - top).sum(axis=1, keepdims=True)))


def rivals(scores: Array) -> Array:
    """Return for each score the `log_sum_exp` of the others in its row; shape (n, m)."""
    best = np.arange(len(scores)), scores.argmax(axis=1)
    top = scores[best][:, None]
    terms = np.exp(np.maximum(scores - top, _FURTHEST_BEHIND))
    terms[best] = 0  # summed apart, or rounding would swallow its rivals
    sums = terms.sum(axis=1, keepdims=True) - terms + 1
    sums[best] = terms.sum(axis=1)
    return np.asarray(top + np.log(sums))
