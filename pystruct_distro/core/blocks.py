"""How the tensor of one kind of part is laid out in the weight vector.

A tensor has one axis of length d per label, then an axis of length F if the parts have features.
``pack`` turns a feature tensor into a stretch of the joint feature, and ``unpack`` is its adjoint:
``w @ pack(T) == sum(unpack(w) * T)`` for every ``w`` and ``T``, so decoders and learners agree.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .types import Array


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
        """Invert ``unpack``."""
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


@lru_cache(maxsize=4)
def _lower(d: int) -> Array:
    return np.tri(d, dtype=bool)


def unpack_weights(blocks: Sequence[Block], w: Array, d: int) -> list[Array]:
    """Split a weight vector into one tensor per block; plain blocks are views of ``w``."""
    tensors, start = [], 0
    for block in blocks:
        stop = start + block.size(d)
        tensors.append(block.unpack(w[start:stop], d))
        start = stop
    return tensors


def flatten_weights(blocks: Sequence[Block], tensors: Sequence[Array]) -> Array:
    """Invert ``unpack_weights``, into a fresh float64 vector."""
    first, *rest = tensors
    pieces = [block.flatten(tensor) for block, tensor in zip(blocks[1:], rest, strict=True)]
    w = np.empty(first.size + sum(map(len, pieces)))
    w[first.size :] = np.concatenate([np.empty(0), *pieces])
    # The nodes' block is plain, large, and often held transposed: copy it in cache-sized strips.
    emission = w[: first.size].reshape(first.shape)
    for start in range(0, first.shape[1], 1024):
        emission[:, start : start + 1024] = first[:, start : start + 1024]
    return w
