"""Many samples as one: each kind of part stacked into one array, with offsets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .contraction import Tally, join, tally_marginals
from .types import Array, Labelling, Labellings, Matrix


class Parts(NamedTuple):
    """All the parts of one kind in a corpus.

    Attributes
    ----------
    nodes : ndarray of shape (n_parts, order)
        The nodes whose labels each part sees, numbered through the whole corpus.
    features : ndarray or CSR matrix of shape (n_parts, n_features), or None
    offsets : ndarray of shape (n_samples + 1,)
        Sample ``i`` owns the parts from ``offsets[i]`` up to ``offsets[i + 1]``.
    """

    nodes: Array
    features: Matrix | None
    offsets: Array


@dataclass(frozen=True)
class Corpus:
    """Validated samples. The first kind of part has one part per node, in order.

    ``samples`` keeps the inputs as given, for models whose decoder reads them.
    """

    kinds: Sequence[Parts]
    samples: Sequence[Any] | None = None

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def offsets(self) -> Array:
        """The first node of each sample, then the number of nodes."""
        return self.kinds[0].offsets

    @property
    def features(self) -> Matrix:
        """The nodes' features, of shape (n_nodes, n_features)."""
        return self.kinds[0].features

    def cut(self, start: int, stop: int) -> "Corpus":
        """Return the samples from ``start`` up to ``stop``."""
        if start == 0 and stop == len(self):
            return self
        kinds = []
        for nodes, features, offsets in self.kinds:
            rows = slice(offsets[start], offsets[stop])
            kinds.append(
                Parts(
                    nodes[rows] - self.offsets[start],
                    None if features is None else features[rows],
                    offsets[start : stop + 1] - offsets[start],
                )
            )
        return Corpus(kinds, None if self.samples is None else self.samples[start:stop])

    def split(self, labellings: Labellings) -> list[Labelling]:
        """Return one labelling per sample."""
        if isinstance(labellings, list):
            return labellings
        bounds = self.offsets.tolist()
        return [labellings[start:stop] for start, stop in zip(bounds, bounds[1:], strict=False)]

    def tally(self, labellings: Labellings, m: int, weights: Array | None = None) -> list[Tally]:
        """Label the parts, giving one tally per kind; ``weights`` has one entry per sample."""
        if not isinstance(labellings, list):
            return [
                Tally(
                    labellings[nodes],
                    np.ones(len(nodes)) if weights is None else weights.repeat(np.diff(offsets)),
                    features,
                )
                for nodes, features, offsets in self.kinds
            ]
        each = [self.cut(i, i + 1)._tally_one(y, m) for i, y in enumerate(labellings)]
        scales = np.ones(len(self)) if weights is None else weights
        return [join(kind, scales) for kind in zip(*each, strict=True)]

    def _tally_one(self, y: Labelling, m: int) -> list[Tally]:
        if not isinstance(y, tuple):
            return self.tally(y, m)
        return [
            tally_marginals(marginals, kind.features, m, kind.nodes.shape[1])
            for marginals, kind in zip(y, self.kinds, strict=True)
        ]


def offsets_of(lengths: Sequence[int] | Array) -> Array:
    """Turn lengths into offsets."""
    offsets = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def owner(offsets: Array, row: int) -> int:
    """Return the sample that owns a stacked row."""
    return int(np.searchsorted(offsets, row, side="right")) - 1


def stack_labellings(labellings: Sequence[Labelling]) -> Labellings:
    """Invert ``Corpus.split``."""
    if any(isinstance(y, tuple) for y in labellings):
        return list(labellings)
    return np.concatenate([np.empty(0, dtype=np.int64), *labellings])


def chain_corpus(features: Matrix, offsets: Array, order: int) -> Corpus:
    """Make the corpus of chains whose parts are runs of 1 to ``order + 1`` neighbouring nodes."""
    nodes = np.arange(offsets[-1])
    kinds = [Parts(nodes[:, None], features, offsets)]
    for reach in range(1, order + 1):
        if len(offsets) == 2:
            first = nodes[:-reach]
            bounds = np.array([0, len(first)])
        else:
            first = np.flatnonzero(nodes + reach < offsets[1:].repeat(np.diff(offsets)))
            bounds = np.searchsorted(first, offsets)
        kinds.append(Parts(first[:, None] + np.arange(reach + 1), None, bounds))
    return Corpus(kinds)
