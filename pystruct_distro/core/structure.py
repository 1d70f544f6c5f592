"""All that a learner knows of a model, and how its weights lie in pystruct's flat vector ``w``.

A tensor has one axis of length d per label, then an axis of length F if the parts have features.
``pack`` turns a feature tensor into a stretch of the joint feature, and ``unpack`` is its adjoint:
``w @ pack(T) == sum(unpack(w) * T)`` for every ``w`` and ``T``, so decoders and learners agree.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from .contraction import Tally, feature_tensor
from .types import Array
from .weights import Weights


@dataclass(frozen=True)
class Block:
    """The plain layout: the tensor in row-major order."""

    order: int
    n_features: int | None = None

    def shape(self, d: int) -> tuple[int, ...]:
        return (d,) * self.order + (() if self.n_features is None else (self.n_features,))

    def size(self, d: int) -> int:
        return math.prod(self.shape(d))

    def pack(self, features: Array) -> Array:
        return features.ravel()

    def unpack(self, w: Array, d: int) -> Array:
        return w.reshape(self.shape(d))

    def flatten(self, weights: Array) -> Array:
        """Return the stretch of ``w`` that `unpack` turns into these weights."""
        return weights.ravel()


@dataclass(frozen=True)
class UndirectedBlock(Block):
    """Label pairs without direction: the lower triangle, as in pystruct's ``GraphCRF``."""

    order: int = 2

    def size(self, d: int) -> int:
        return d * (d + 1) // 2

    def pack(self, features: Array) -> Array:
        both = features + features.T
        both.flat[:: len(both) + 1] = features.diagonal()
        return self.flatten(both)

    def unpack(self, w: Array, d: int) -> Array:
        square = np.empty((d, d), dtype=w.dtype)
        square[_lower(d)] = square.T[_lower(d)] = w
        return square

    def flatten(self, weights: Array) -> Array:
        return weights[_lower(len(weights))]


@dataclass(frozen=True)
class EdgeFeatureBlock(Block):
    """Label pairs with features, feature by feature, as in pystruct's ``EdgeFeatureGraphCRF``."""

    symmetric: tuple[int, ...] = ()
    antisymmetric: tuple[int, ...] = ()

    def pack(self, features: Array) -> Array:
        return self.flatten(self._project(features))

    def unpack(self, w: Array, d: int) -> Array:
        return self._project(w.reshape(-1, d, d).transpose(1, 2, 0))

    def flatten(self, weights: Array) -> Array:
        return weights.transpose(2, 0, 1).ravel()

    def _project(self, tensor: Array) -> Array:
        result = tensor.copy()
        for sign, features in ((1, self.symmetric), (-1, self.antisymmetric)):
            for f in features:
                result[:, :, f] = (tensor[:, :, f] + sign * tensor[:, :, f].T) / 2
        return result


@dataclass(frozen=True, kw_only=True)
class PartialBlock(Block):
    """A tensor of which one-hot labels would use only some entries, which are all pystruct keeps.

    So does this block, if there are as many dimensions as labels: ``places`` lists the entries by
    their row-major positions, in the order of ``w``. With any other number it is a plain block.
    """

    n_labels: int
    places: Array = field(compare=False)

    def size(self, d: int) -> int:
        return len(self.places) if d == self.n_labels else super().size(d)

    def pack(self, features: Array) -> Array:
        return self.flatten(features)

    def unpack(self, w: Array, d: int) -> Array:
        if d != self.n_labels:
            return super().unpack(w, d)
        tensor = np.zeros(self.shape(d))
        tensor.put(self.places, w)
        return tensor

    def flatten(self, weights: Array) -> Array:
        return weights.take(self.places) if len(weights) == self.n_labels else weights.ravel()


@lru_cache(maxsize=4)
def _lower(d: int) -> Array:
    return np.tri(d, dtype=bool)


class Layout(dict[str, Block]):
    """A structure's blocks by name, one per kind of part. The first is ``"emission"``."""

    def size(self, d: int) -> int:
        """Return the length of ``w``."""
        return sum(block.size(d) for block in self.values())

    def unpack(self, w: Array, A: Array, one_hot: bool | None = None) -> Weights:
        """Split a weight vector into blocks; the plain ones are views of ``w``."""
        blocks = {}
        start = 0
        d = len(A)
        for name, block in self.items():
            stop = start + block.size(d)
            blocks[name] = block.unpack(w[start:stop], d)
            start = stop
        blocks["emission"] = blocks["emission"].T
        return Weights(A, blocks, one_hot)

    def flatten(self, weights: Weights) -> Array:
        """Return the fresh float64 vector that `unpack` turns into these weights."""
        emission, d = weights["emission"], len(weights.A)
        rest = [block.flatten(weights[name]) for name, block in list(self.items())[1:]]
        if self["emission"].size(d) != emission.size:
            return np.concatenate([self["emission"].flatten(emission.T), *rest], dtype=float)
        w = np.empty(self.size(d))
        w[emission.size :] = np.concatenate([np.empty(0), *rest])
        # This block is large, and is transposed on the way: copy it in cache-sized strips.
        transposed = w[: emission.size].reshape(emission.shape[::-1])
        for start in range(0, len(emission), 1024):
            transposed[:, start : start + 1024] = emission[start : start + 1024].T
        return w

    def joint_feature(self, tallies: Sequence[Tally], basis: Array | None, m: int) -> Array:
        """Sum the tensors of one tally per kind of part, as a vector laid out like ``w``."""
        pairs = zip(self.values(), tallies, strict=True)
        pieces = [block.pack(feature_tensor(tally, basis, m)) for block, tally in pairs]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


Kind = Literal["rows", "chains", "label sets", "graphs", "general"]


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
    kind : {"rows", "chains", "label sets", "graphs", "general"}
        Lone nodes, chains that are decoded exactly, and sets of labels without edges have compiled
        epochs and probabilities. Graphs whose decoder returns labels have compiled epochs. A
        ``"general"`` structure is reached through its decoder alone, which may return
        a relaxation's marginals in place of labels.
    order : {0, 1, 2}
        For chains, how many earlier labels a transition sees; otherwise 0.
    class_scales : ndarray of shape (m,), or None
        For lone nodes: a factor on each sample's whole loss, by its true label.
    n_labels : int or None
        For sets of labels: how many there are. Each has a vector, and is a node that is 0 or 1,
        so ``costs`` has shape (2, 2). The corpus is a `LabelSets`.
    """

    name: str
    layout: Layout
    costs: Array
    class_weight: Array
    decoder: Callable[[Weights], Any]
    kind: Kind = "general"
    order: int = 0
    class_scales: Array | None = None
    n_labels: int | None = None

    @property
    def n_states(self) -> int:
        """The number of labels, m."""
        return self.n_labels or len(self.costs)
