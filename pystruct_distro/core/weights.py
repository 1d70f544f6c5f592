"""A model's weights: named blocks, and the label vectors that they go with."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from .contraction import expand
from .label_vectors import is_identity
from .types import Array

#: Blocks that add to the nodes' scores, and belong to no kind of part of their own.
_EXTRAS = ("intercept", "bias")


class Weights:
    """The one holder of weights. The flat ``w`` is made from it only where pystruct asks.

    Parameters
    ----------
    A : ndarray of shape (d, m)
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


class Deferred(Weights):
    """Weights whose blocks are made, by ``make()``, only if someone reads them."""

    def __init__(self, A: Array, make: Callable[[], dict[str, Any]]) -> None:
        self.A, self.one_hot, self._make = A, is_identity(A), make

    @cached_property
    def blocks(self) -> dict[str, Any]:  # type: ignore[override]
        return self._make()
