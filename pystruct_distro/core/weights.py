"""A model's weights: named blocks, and the label vectors that they go with."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .contraction import expand
from .types import Array


@dataclass(frozen=True, eq=False)
class Quantised:
    """Stands for the float32 matrix whose row ``f`` is ``codes[f] * steps[f]``.

    Attributes
    ----------
    codes : C-contiguous ndarray of int8, shape (F, d)
    steps : ndarray of float32, shape (F,)
    """

    codes: Array
    steps: Array

    dtype = np.dtype(np.float32)

    @classmethod
    def of(cls, W: Array, steps: Array) -> "Quantised":
        """Round each row to whole multiples of its step, or of a wider one if 127 do not reach."""
        steps = np.maximum(steps, np.abs(W).max(axis=1) / 127).astype(np.float32)
        return cls(np.rint(W / np.where(steps > 0, steps, 1)[:, None]).astype(np.int8), steps)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape

    @property
    def size(self) -> int:
        return self.codes.size

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Array:
        return np.asarray(self.codes[rows] * self.steps[rows, None])

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self[:], dtype)


#: Blocks that add to the nodes' scores, and belong to no kind of part of their own.
_EXTRAS = ("intercept", "bias")


class Weights:
    """The one holder of weights. The flat ``w`` is made from it only where pystruct asks.

    Parameters
    ----------
    A : ndarray of shape (d, m)
        If it is the identity, the view from `one_hot_vectors` saves memory.
    blocks : dict
        ``"emission"``, of shape (F, d), scores the nodes and sets the precision; in a compact
        model it is `Quantised`. Each further kind of part follows in order, with an axis of length
        d per label and then its features: for a chain ``"pairs"`` (d, d) and ``"triples"``
        (d, d, d). Nodes may also have an ``"intercept"`` (d,) and a ``"bias"`` (m,).
    one_hot : bool, optional
        Whether ``A`` is the identity, if that is known already.
    """

    def __init__(self, A: Array, blocks: dict[str, Any], one_hot: bool | None = None) -> None:
        self.A, self.blocks = A, blocks
        self.one_hot = is_identity(A) if one_hot is None else one_hot

    def __getitem__(self, name: str) -> Any:
        return self.blocks[name]

    @property
    def basis(self) -> Array | None:
        """``A`` as the contractions take it: None if one-hot."""
        return None if self.one_hot else self.A

    @property
    def tensors(self) -> list[Array]:
        """One tensor per kind of part, label axes first: the nodes' has shape (d, F)."""
        emission, *others = (self[name] for name in self.blocks if name not in _EXTRAS)
        return [emission.T, *others]

    @property
    def size(self) -> int:
        """How many weights are stored."""
        return sum(block.size for block in self.blocks.values())

    def by_label(self, values: Array) -> Array:
        """Turn a last axis of d dimensions into one of m labels."""
        return np.array(values, np.float64) if self.one_hot else np.asarray(values @ self.A)

    def table(self, name: str) -> Array:
        """Return a block without features as scores of labels, of shape (m, ..., m)."""
        block = self[name]
        return expand(block, None if self.one_hot else self.A.astype(block.dtype), block.ndim)

    def single(self) -> "Weights":
        """Return the blocks as a trained model keeps them: in float32, row by row."""
        blocks = {name: np.ascontiguousarray(self[name], np.float32) for name in self.blocks}
        return Weights(self.A, blocks, self.one_hot)

    def replaced(self, **blocks: Any) -> "Weights":
        """Return these weights with some blocks changed or added."""
        return Weights(self.A, self.blocks | blocks, self.one_hot)

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickle of the view of one-hot vectors would spell all of them out.
        if self.one_hot:
            return _with_one_hot, (len(self.A), self.blocks)
        return Weights, (self.A, self.blocks, False)


def _with_one_hot(m: int, blocks: dict[str, Any]) -> Weights:
    return Weights(one_hot_vectors(m), blocks, True)


class Deferred(Weights):
    """Weights whose blocks are made, by ``make()``, only if someone reads them."""

    def __init__(self, A: Array, make: Callable[[], dict[str, Any]]) -> None:
        self.A, self.one_hot, self._make = A, is_identity(A), make

    @cached_property
    def blocks(self) -> dict[str, Any]:  # type: ignore[override]
        return self._make()


def one_hot_vectors(m: int) -> Array:
    """Return the (m, m) identity as a read-only view of 2m - 1 numbers."""
    return _constant_diagonal(m, 1.0, 0.0)


def zero_one_costs(m: int) -> Array:
    """Return the (m, m) costs under which every mistake costs 1, as such a view."""
    return _constant_diagonal(m, 0.0, 1.0)


def _constant_diagonal(m: int, on: float, off: float) -> Array:
    line = np.full(2 * m - 1, off)
    line[m - 1] = on
    return sliding_window_view(line, m)[::-1]


def is_identity(A: Array) -> bool:
    """Tell whether the vectors are one-hot, in order."""
    if A.shape[0] != A.shape[1] or not (A.diagonal() == 1).all():
        return False
    if A.strides[0] == -A.strides[1]:  # each row is the one above it, shifted
        return not (A[0, 1:].any() or A[1:, 0].any())
    return bool(np.count_nonzero(A) == len(A))
