"""Checking and stacking what a model is given, so that kernels can trust it.

First the labels, then the parts that a model lists for each sample, then samples that are rows,
and last the losses.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from ..checks import SampleError, all_finite, as_list, check_weights, is_sequence, real_array
from ..core.corpus import Corpus, Parts, chain_corpus, holds_tuples, is_relaxed, offsets_of, owner
from ..core.matrices import as_matrix, concatenated, finite_floats, sample_matrix, stack_features
from ..core.rows import Rows
from ..core.structure import Block
from ..core.types import Array, Labellings
from ..inference.tables import check_marginals

_USE_INTEGERS = (
    "models take the integers 0..m-1 (DistroClassifier and DistroTagger take any labels)"
)


def any_relaxed(Y: Any) -> bool:
    """Tell whether a corpus's labellings include relaxed marginals."""
    is_list = isinstance(Y, (list, tuple)) or (
        isinstance(Y, np.ndarray) and Y.dtype == object and Y.ndim == 1
    )
    return is_list and holds_tuples(Y) and any(map(is_relaxed, Y))


def stack_labels(Y: Any) -> tuple[Array, Array]:
    """Stack one array of labels per sample, unchecked; return the offsets too."""
    Y = as_list(Y, "Y")
    flat = concatenated(Y, 1, "iu")
    if flat is not None:
        return flat, offsets_of(list(map(len, Y)))
    arrays = [np.empty(0, dtype=np.int64)]
    for i, y in enumerate(Y):
        try:
            y = unmasked(y).ravel()
        except ValueError:
            raise SampleError(i, f": the labels are ragged; {_USE_INTEGERS}") from None
        arrays.append(_as_integers(y, np.array([0, len(y)]), i))
    return np.concatenate(arrays), offsets_of(list(map(len, arrays[1:])))


def unmasked(labels: Any) -> Array:
    """Return labels as an array, with None for any that is masked."""
    return np.array(labels.tolist()) if np.ma.is_masked(labels) else np.asarray(labels)


def _as_integers(labels: Array, offsets: Array, first_sample: int = 0) -> Array:
    if labels.dtype.kind in "biu" or not len(labels):
        return labels.astype(np.int64, copy=False)
    if labels.dtype.kind == "f":
        good = (labels == np.floor(labels)) & (np.abs(labels) < np.float64(2**53))
    else:
        good = np.array([isinstance(y, Integral) and abs(int(y)) < 2**53 for y in labels.tolist()])
    if not good.all():
        first = int(good.argmin())
        i = first_sample + owner(offsets, first)
        label = labels[first : first + 1].tolist()[0]
        raise SampleError(i, f" has label {label!r}; {_USE_INTEGERS}")
    return labels.astype(np.int64)


def check_labels(labels: Array, offsets: Array, m: int | None) -> Array:
    """Return stacked labels as int64 in 0..m-1, or merely not negative if ``m`` is None."""
    labels = _as_integers(labels, offsets)
    # Read as unsigned, a negative label is huge, so one comparison covers both ends.
    outside = labels.view(np.uint64) >= (2**63 if m is None else m)
    if np.count_nonzero(outside):
        first = int(outside.argmax())
        known = "" if m is None else f", and m is {m}"
        raise SampleError(
            owner(offsets, first), f" has label {labels[first]}; {_USE_INTEGERS}{known}"
        )
    return labels


def check_aligned(expected: Array, found: Array, what: str = "nodes") -> None:
    """Check by their offsets that there are labels for each sample and each of its nodes."""
    if expected.tobytes() == found.tobytes():
        return
    if len(expected) != len(found):
        raise ValueError(f"got {len(expected) - 1} samples but labels for {len(found) - 1}")
    if (expected != found).any():
        i = int(np.argmax(expected != found)) - 1
        raise SampleError(
            i, f" has {expected[i + 1] - expected[i]} {what} but {found[i + 1] - found[i]} labels"
        )


def check_shapes(shapes: Sequence[tuple[int, ...]], Y: Sequence[Any]) -> None:
    """Refuse labels that have as many cells as their grid, but not its shape. Flat ones pass."""
    for i, (shape, y) in enumerate(zip(shapes, Y, strict=True)):
        if len(shape) > 1 and np.ndim(y) > 1 and np.shape(y) != shape:
            raise SampleError(i, f" is a grid of shape {shape}, but its labels have {np.shape(y)}")


def flat_allowed(allowed: Any, shape: tuple[int, ...]) -> Any:
    """Return a grid's ``allowed`` with an entry for each cell, if it has the grid's shape."""
    if isinstance(allowed, np.ndarray) and allowed.dtype == bool:
        return allowed.reshape(-1, allowed.shape[2]) if allowed.shape[:-1] == shape else allowed
    if not is_sequence(allowed):
        return allowed
    rows = list(allowed)
    fits = len(rows) == shape[0] and all(is_sequence(row) and len(row) == shape[1] for row in rows)
    return list(chain.from_iterable(rows)) if fits else rows


def read_relaxed(
    corpus: Corpus, Y: Any, m: int, read: Callable[[Corpus, Any], Array]
) -> Labellings:
    """Check labellings of which some are marginals; ``read`` checks and stacks plain ones."""
    check_aligned(np.arange(len(corpus) + 1), np.arange(len(Y) + 1))
    some = np.zeros(corpus.offsets[-1], dtype=np.int64)
    if corpus.allowed is not None:
        some = corpus.allowed.sets.argmax(axis=1)[corpus.allowed.which]
    plain = [
        stand_in if is_relaxed(y) else y for y, stand_in in zip(Y, corpus.split(some), strict=True)
    ]
    return [
        check_marginals(y, corpus.cut(i, i + 1).as_graphs, m, i) if is_relaxed(y) else labels
        for i, (y, labels) in enumerate(zip(Y, corpus.split(read(corpus, plain)), strict=True))
    ]


def count_states(labels: Array, offsets: Array) -> int:
    """Return the number of labels of a model that declared none."""
    seen = np.unique(labels)
    if seen[-1] != len(seen) - 1:
        missing = int(np.argmax(seen != np.arange(len(seen))))
        raise SampleError(
            owner(offsets, int(labels.argmax())),
            f" has label {seen[-1]} but no sample has "
            f"label {missing}; {_USE_INTEGERS}. Declare the number of labels if some are absent",
        )
    return len(seen)


def stack_parts(
    samples: Sequence[Any],
    by_sample: Sequence[Any],
    layout: Sequence[Block] | None,
    orders: tuple[int, ...] = (1,),
) -> Corpus:
    """Stack ``by_sample[i] = model.parts(samples[i])``, checking against ``layout`` if known.

    ``orders`` says how many labels the first kinds of part see, where no data is needed for that.
    """
    for i, kinds in enumerate(by_sample):
        if not _are_pairs(kinds) or len(kinds) != len(layout or by_sample[0]):
            count = len(layout or by_sample[0]) if layout or i else "a list of"
            raise SampleError(i, f": parts must return {count} (nodes, features) pairs")
    if not by_sample and not layout:
        return chain_corpus(Rows.of(np.zeros((0, 0))), np.zeros(1, np.int64), 0, samples)
    n_kinds = len(layout or by_sample[0])
    stacked: list[Parts] = []
    for k in range(n_kinds):
        block = layout[k] if layout else None
        order = block.order if block else orders[k] if k < len(orders) else None
        name = "nodes" if k == 0 else "edges" if orders[k : k + 1] == (2,) else f"parts of kind {k}"
        nodes, offsets = _stack_nodes([kinds[k][0] for kinds in by_sample], order, name)
        features = _stack_part_features([kinds[k][1] for kinds in by_sample], offsets, block, name)
        nodes = _renumbered(nodes, offsets, stacked[0].offsets if k else offsets, name)
        stacked.append(Parts(nodes, features, offsets))
    nodes, features, _ = stacked[0]
    if features is None or nodes.tobytes() != np.arange(len(nodes), dtype=np.int64).tobytes():
        raise ValueError("the first kind of part must list every node in order, with features")
    return Corpus([stacked[0]._replace(features=Rows.of(features)), *stacked[1:]], samples)


def _are_pairs(kinds: Any) -> bool:
    return (
        isinstance(kinds, (list, tuple))
        and len(kinds) > 0
        and all(isinstance(kind, (list, tuple)) and len(kind) == 2 for kind in kinds)
    )


def _renumbered(nodes: Array, offsets: Array, node_offsets: Array, name: str) -> Array:
    """Check that parts stay inside their samples, and number the nodes through the corpus."""
    counts = offsets[1:] - offsets[:-1]
    sizes = (node_offsets[1:] - node_offsets[:-1]).repeat(counts)[:, None]
    outside = nodes.view(np.uint64) >= sizes.view(np.uint64)  # a negative node reads as huge
    if np.count_nonzero(outside):
        row = int(outside.any(axis=1).argmax())
        raise SampleError(
            owner(offsets, row),
            f" has {sizes[row, 0]} nodes, but one of its {name} is {nodes[row].tolist()}",
        )
    return nodes if len(counts) == 1 else nodes + node_offsets[:-1].repeat(counts)[:, None]


def _stack_nodes(by_sample: list[Any], order: int | None, name: str) -> tuple[Array, Array]:
    arrays, lengths = [], []
    for i, given in enumerate(by_sample):
        nodes = sample_matrix(given, i, name) if type(given) is not np.ndarray else given
        if type(nodes) is not np.ndarray:
            raise SampleError(i, f": {name} must be a dense array of node numbers")
        if nodes.size:
            nodes = nodes[:, None] if nodes.ndim == 1 else nodes
            order = order or (nodes.shape[-1] if nodes.ndim else 1)
            if nodes.dtype.kind not in "iu" or nodes.shape[1:] != (order,):
                raise SampleError(
                    i,
                    f": {name} must be integers of shape (n, {order}), "
                    f"got {nodes.dtype} of shape {np.shape(given)}",
                )
            arrays.append(nodes.astype(np.int64, copy=False))
        elif nodes.ndim == 2:
            order = order or nodes.shape[1] or None
        lengths.append(len(nodes) if nodes.size else 0)
    if order is None:
        raise ValueError(f"no sample has {name}; give an empty array its shape, (0, order)")
    empty = np.empty((0, order), dtype=np.int64)
    return np.concatenate([empty, *arrays]), offsets_of(lengths)


def _stack_part_features(
    by_sample: list[Any], offsets: Array, block: Block | None, name: str
) -> Any:
    bare = block.n_features is None if block else bool(by_sample) and by_sample[0] is None
    for i, features in enumerate(by_sample):
        if (features is None) != bare:
            raise SampleError(i, f": {name} must have {'no ' if bare else ''}features")
    if bare:
        return None
    what = {"nodes": "features", "edges": "edge features"}.get(name, f"features of {name}")
    stacked, rows = stack_features(by_sample, block.n_features if block else None, what)
    if np.count_nonzero(rows != offsets):
        i = int(np.argmax(rows != offsets)) - 1
        raise SampleError(
            i,
            f" has {offsets[i + 1] - offsets[i]} {name} but {rows[i + 1] - rows[i]} rows of {what}",
        )
    return stacked


class SparseSamples:
    """The rows of a CSR matrix, with the ``len`` that SciPy refuses."""

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    def __getitem__(self, key: Any) -> Any:
        return self.matrix[key] if isinstance(key, Integral) else SparseSamples(self.matrix[key])

    def __iter__(self) -> Iterator[Any]:
        return iter(self.matrix)

    def __repr__(self) -> str:
        return f"as_samples({self.matrix!r})"


def as_samples(X: Any) -> Any:
    """Let a stock pystruct learner take a sparse matrix, which it would call ``len`` on.

    Parameters
    ----------
    X : sparse matrix of shape (n_samples, n_features)
        Anything else already suits the learners and is returned as it is.

    Returns
    -------
    samples : sequence of length n_samples
        Its items are the rows. A CSR matrix of floats is not copied, and nothing is made dense.
    """
    if not sparse.issparse(X):
        return X
    X = as_matrix(X, "X")  # checked now, because SciPy takes rows on trust
    return SparseSamples(sparse.csr_matrix(finite_floats(X, np.arange(X.shape[0] + 1))))


def read_rows(X: Any, n_features: int | None) -> Corpus:
    """Check a matrix, or a list of its rows, and make each row a lone node."""
    X = X.matrix if isinstance(X, SparseSamples) else X
    if not isinstance(X, list) and (sparse.issparse(X) or getattr(X, "ndim", None) == 2):
        X = as_matrix(X, "X")
        if n_features not in (None, X.shape[1]):
            raise SampleError(0, f": expected {n_features} features, got {X.shape[1]}")
        offsets = np.arange(X.shape[0] + 1)
        return chain_corpus(Rows.of(finite_floats(X, offsets)), offsets, 0)
    rows = [_as_row(x, i) for i, x in enumerate(as_list(X, "X"))]
    X, offsets = stack_features(rows, n_features)
    return chain_corpus(Rows.of(X), offsets, 0)


def _as_row(x: Any, i: int) -> Any:
    row = sample_matrix(x, i)
    row = row[None] if row.ndim == 1 else row
    if row.ndim != 2 or row.shape[0] != 1:
        raise SampleError(i, f": expected one row of features, got shape {row.shape}")
    return row


class NodeLosses:
    """A model's ``class_weight`` and ``label_loss``, checked against its ``m`` labels."""

    def __init__(self, m: int, class_weight: Any, label_loss: Any) -> None:
        self.m = m
        self.plain = class_weight is None and label_loss is None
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
        given = real_array(marginals, "marginals must be real numbers")
        shape = (len(true), self.m)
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
