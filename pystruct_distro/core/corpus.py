"""Many samples as one: each kind of part stacked into one array, with offsets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from .contraction import Tally, join, tally_marginals
from .rows import Rows
from .types import Array, Labelling, Labellings, Matrix

# The parts of a single chain of up to this many nodes are cached, by its length.
_SHORT_CHAIN = 128


class Parts(NamedTuple):
    """All the parts of one kind in a corpus.

    Attributes
    ----------
    nodes : ndarray of shape (n_parts, order)
        The nodes whose labels each part sees, numbered through the whole corpus.
    features : ndarray or CSR matrix of shape (n_parts, n_features), or None
        For the first kind, the nodes, they are `Rows`.
    offsets : ndarray of shape (n_samples + 1,)
        Sample ``i`` owns the parts from ``offsets[i]`` up to ``offsets[i + 1]``.
    """

    nodes: Array
    features: Matrix | None
    offsets: Array


class Allowed(NamedTuple):
    """The set of labels that each node may take.

    On a `Corpus` it binds every decoder: so it is with a user's constraints, typed nodes and hidden
    nodes. On a `Problem` it says what is known of the truth, where labels are missing or hidden.

    Attributes
    ----------
    sets : ndarray of bool, shape (n_sets, m)
    which : ndarray of shape (n_nodes,)
        Each node's row of ``sets``.
    """

    sets: Array
    which: Array

    def take(self, nodes: slice | Array) -> "Allowed":
        """Return the sets of some of the nodes."""
        return Allowed(self.sets, self.which[nodes])

    def mask(self, scores: Array) -> None:
        """Set to -inf the entries of ``scores`` (n_nodes, m) for labels that are not allowed."""
        np.putmask(scores, ~self.sets[self.which], -np.inf)

    def holds(self, labels: Array) -> Array:
        """Tell for each node whether it may take its entry of ``labels``."""
        return self.sets[self.which, labels]

    def stuck(self) -> Array:
        """Return the nodes that may take no label at all."""
        return np.flatnonzero(~np.asarray(self.sets.any(axis=1))[self.which])

    def intersect(self, other: "Allowed") -> "Allowed":
        """Return the labels that both allow."""
        pairs, which = np.unique(self.which * len(other.sets) + other.which, return_inverse=True)
        ours, theirs = np.divmod(pairs, len(other.sets))
        return Allowed(self.sets[ours] & other.sets[theirs], which)


@dataclass(frozen=True)
class Corpus:
    """Validated samples. The first kind of part has one part per node, in order.

    Attributes
    ----------
    kinds : list of Parts
    samples : list, optional
        The inputs as they were given, for models whose decoder reads them.
    allowed : Allowed, optional
        The labels that decoding may give each node; by default any.
    shapes : list of tuple, optional
        The shape of each sample's labels, where they are not flat.
    """

    kinds: Sequence[Parts]
    samples: Sequence[Any] | None = None
    allowed: Allowed | None = None
    shapes: Sequence[tuple[int, ...]] | None = None

    def __len__(self) -> int:
        return len(self.kinds[0].offsets) - 1

    @property
    def offsets(self) -> Array:
        """The first node of each sample, then the number of nodes."""
        return self.kinds[0].offsets

    @property
    def features(self) -> Rows:
        """The nodes' features, of shape (n_nodes, n_features)."""
        return self.kinds[0].features  # type: ignore[return-value]

    @property
    def is_rows(self) -> bool:
        """Whether the samples are no more than the rows of one matrix."""
        return self.samples is None and len(self.kinds) == 1

    @property
    def matrices(self) -> list[Matrix | None]:
        """Each kind's features as NumPy or SciPy holds them."""
        return [self.features.matrix(), *(kind.features for kind in self.kinds[1:])]

    def parts(self) -> list[tuple[Array, Matrix | None]]:
        """List each kind's nodes and features, as a model's ``parts`` does."""
        return [(kind.nodes, X) for kind, X in zip(self.kinds, self.matrices, strict=True)]

    @property
    def as_graphs(self) -> "Corpus":
        """The samples with their parts listed kind by kind, as decoders and marginals see them."""
        return self

    def cut(self, start: int, stop: int) -> "Corpus":
        """Return the samples from ``start`` up to ``stop``."""
        if start == 0 and stop == len(self):
            return self
        kinds: list[Parts] = []
        for nodes, features, offsets in self.kinds:
            rows = slice(offsets[start], offsets[stop])
            if features is not None:
                features = features[rows] if kinds else self.features.cut(rows.start, rows.stop)
            shifted = offsets[start : stop + 1] - offsets[start]
            kinds.append(Parts(nodes[rows] - self.kinds[0].offsets[start], features, shifted))
        return replace(
            self,
            kinds=kinds,
            samples=self.samples and self.samples[start:stop],
            allowed=self.allowed and self.allowed.take(self.nodes_of(start, stop)),
            shapes=self.shapes and self.shapes[start:stop],
        )

    def nodes_of(self, start: int, stop: int) -> slice:
        """Return the nodes of the samples from ``start`` up to ``stop``."""
        return slice(self.offsets[start], self.offsets[stop])

    def within(self, allowed: Allowed | None) -> "Corpus":
        """Return the same samples, whose nodes must also keep to ``allowed``."""
        if allowed is None:
            return self
        return replace(self, allowed=allowed.intersect(self.allowed) if self.allowed else allowed)

    def sample(self, i: int) -> Any:
        """Return sample ``i`` as it was given, or else as its nodes' features."""
        return self.cut(i, i + 1).features.matrix() if self.samples is None else self.samples[i]

    def split(self, labellings: Labellings) -> list[Labelling]:
        """Return one labelling per sample."""
        if isinstance(labellings, list):
            return labellings
        bounds = self.offsets.tolist()
        return [labellings[start:stop] for start, stop in zip(bounds, bounds[1:], strict=False)]

    def as_given(self, labellings: Labellings) -> Any:
        """Return labellings as a model's user has them: those of rows flat, of a grid as a grid."""
        if self.shapes is not None:
            return list(map(shaped, self.split(labellings), self.shapes))
        return labellings if self.is_rows else self.split(labellings)

    def tally(self, labellings: Labellings, m: int, weights: Array | None = None) -> list[Tally]:
        """Label the parts, giving one tally per kind; ``weights`` has one entry per sample."""
        if not isinstance(labellings, list):
            return [
                Tally(
                    labellings[nodes],
                    np.ones(len(nodes)) if weights is None else weights.repeat(np.diff(offsets)),
                    features,
                )
                for (nodes, _, offsets), features in zip(self.kinds, self.matrices, strict=True)
            ]
        each = [_tally_one(self.cut(i, i + 1), y, m) for i, y in enumerate(labellings)]
        scales = np.ones(len(self)) if weights is None else weights
        return [join(kind, scales) for kind in zip(*each, strict=True)]


def _tally_one(sample: Corpus, y: Labelling, m: int) -> list[Tally]:
    if not isinstance(y, tuple):
        return sample.tally(y, m)
    return [
        tally_marginals(marginals, features, m, kind.nodes.shape[1])
        for marginals, kind, features in zip(y, sample.kinds, sample.matrices, strict=True)
    ]


def shaped(y: Labelling, shape: tuple[int, ...]) -> Labelling:
    """Give the nodes' labels or marginals a grid's shape."""
    return (y[0].reshape(*shape, -1), y[1]) if isinstance(y, tuple) else y.reshape(shape)


def offsets_of(lengths: Sequence[int] | Array) -> Array:
    """Turn lengths into offsets."""
    if isinstance(lengths, np.ndarray):
        return np.concatenate([[0], np.cumsum(lengths)], dtype=np.int64)
    return np.fromiter(accumulate(lengths, initial=0), np.int64, len(lengths) + 1)


def runs(starts: Array, lengths: Array) -> Array:
    """Join the ranges of these starts and lengths."""
    offsets = offsets_of(lengths)
    return (starts - offsets[:-1]).repeat(lengths) + np.arange(offsets[-1])


def run_of(offsets: Array, start: int, stop: int) -> Array:
    """Return the offsets that the samples from ``start`` up to ``stop`` have by themselves."""
    return offsets[start : stop + 1] - offsets[start] if start else offsets[: stop + 1]


def owner(offsets: Array, row: int) -> int:
    """Return the sample that owns a stacked row."""
    return int(np.searchsorted(offsets, row, side="right")) - 1


def is_relaxed(y: Any) -> bool:
    """Tell relaxed marginals from a tuple of labels."""
    return isinstance(y, tuple) and len(y) > 0 and np.ndim(y[0]) >= 2


def holds_tuples(items: Sequence[Any]) -> bool:
    """Tell whether any item is a tuple, without a Python step per item."""
    return any(issubclass(kind, tuple) for kind in set(map(type, items)))


def stack_labellings(labellings: Sequence[Labelling]) -> Labellings:
    """Join the samples' labellings into one array, unless any is relaxed."""
    if holds_tuples(labellings):
        return list(labellings)
    return np.concatenate([np.empty(0, dtype=np.int64), *labellings])


def chain_corpus(
    features: Rows, offsets: Array, order: int, samples: Sequence[Any] | None = None
) -> Corpus:
    """Make the corpus of chains whose parts are runs of 1 to ``order + 1`` neighbouring nodes."""
    short = len(offsets) == 2 and (n := offsets.item(1)) <= _SHORT_CHAIN
    nodes, *runs = _short_runs(n, order) if short else _runs(offsets, order)
    return Corpus([Parts(nodes.nodes, features, offsets), *runs], samples)


def _runs(offsets: Array, order: int) -> list[Parts]:
    nodes = np.arange(offsets[-1])
    kinds = [Parts(nodes[:, None], None, offsets)]
    for reach in range(1, order + 1):
        first = np.flatnonzero(nodes + reach < offsets[1:].repeat(np.diff(offsets)))
        runs = np.stack([first + step for step in range(reach + 1)], axis=1)
        kinds.append(Parts(runs, None, np.searchsorted(first, offsets)))
    return kinds


@lru_cache(maxsize=3 * _SHORT_CHAIN)
def _short_runs(length: int, order: int) -> list[Parts]:
    """Online learners pass one sample at a time, and its runs depend only on its length."""
    kinds = _runs(np.array([0, length]), order)
    for kind in kinds:
        kind.nodes.flags.writeable = False
    return kinds
