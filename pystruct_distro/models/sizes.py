"""A model's arguments, and the sizes and label vectors that follow from them."""

from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from ..core.arrays import all_finite, real_array
from ..core.blocks import Block, unpack_weights
from ..core.corpus import Corpus
from ..core.label_vectors import check_vectors, initial_vectors, is_identity
from ..core.types import Array
from .validation import MAX_STATES, check_count

_DRAWS_A = {"n_states", "rank", "label_vectors", "random_state"}
_DERIVED = ("_basis", "_blocks", "_class_weight", "_costs", "_label_loss", "size_joint_feature")


class SizedModel(BaseEstimator):
    """Derives everything lazily from the arguments, and forgets it when one is assigned.

    The arguments stay as given, which ``clone`` demands. As in pystruct, sizes left as None are
    filled in from the first data seen.
    """

    n_states: int | None
    n_features: int | None
    rank: int | None
    label_vectors: Any
    random_state: Any

    # The blocks that the data showed, for structures that do not declare theirs.
    _seen_blocks: tuple[Block, ...] | None = None

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "A":
            raise ValueError("A is read-only: use set_params(label_vectors=...) to replace it")
        if name != "inference_calls":
            for derived in _DERIVED:
                self.__dict__.pop(derived, None)
            old = self.__dict__.get(name)
            numbers = isinstance(value, Integral) and isinstance(old, Integral)
            same = value is old or (numbers and value == old)
            if name in _DRAWS_A and not same:
                self.__dict__.pop("A", None)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        # Workers get the model with every task, and the tables of losses can dwarf it.
        return {name: value for name, value in self.__dict__.items() if name not in _DERIVED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if state.get("A") is not None:
            state["A"].flags.writeable = False

    @cached_property
    def A(self) -> Any:
        """The label vectors, of shape (d, m); None until the number of labels is known."""
        if self.n_states is None and self.label_vectors is None:
            return None
        if self.n_states is None:
            m = check_vectors(self.label_vectors, None).shape[1]
        else:
            m = check_count(self.n_states, "the number of labels")
        if m > MAX_STATES:
            raise ValueError(f"at most {MAX_STATES:,} labels are supported, got {m:,}")
        A = initial_vectors(self.n_states, self.rank, self.label_vectors, self.random_state)
        A.flags.writeable = False  # what is derived from it would go stale
        return A

    @cached_property
    def size_joint_feature(self) -> Any:
        """The length of ``w``; None until the sizes are known."""
        if self.A is None or self._blocks is None:
            return None
        return int(sum(block.size(len(self.A)) for block in self._blocks))

    @cached_property
    def _basis(self) -> Array | None:
        """``A`` as the contractions take it: None if one-hot."""
        return None if is_identity(self.A) else self.A

    @cached_property
    def _blocks(self) -> Any:
        if self.n_features is not None:
            check_count(self.n_features, "n_features")
        return self._layout()

    def _layout(self) -> tuple[Block, ...] | None:
        """Return one block per kind of part, or None while a size is unknown."""
        if self._seen_blocks is None or self.n_features is None:
            return None
        return (Block(1, self.n_features), *self._seen_blocks[1:])

    def _check_arguments(self) -> None:
        """Raise for bad arguments, as far as the sizes known so far can show."""
        _ = self.A, self._blocks

    def _take_sizes(self, corpus: Corpus) -> None:
        width = corpus.features.shape[1]
        if not width:
            raise ValueError("the samples have no features")
        if self.n_features not in (None, width):
            raise ValueError(f"sample 0: expected {self.n_features} features, got {width}")
        self.n_features = width
        self._seen_blocks = tuple(
            Block(nodes.shape[1], None if features is None else features.shape[1])
            for nodes, features, _ in corpus.kinds
        )

    def _require_sizes(self) -> int:
        """Return the number of labels, or refuse to work without the sizes."""
        if self.size_joint_feature is None:
            raise NotFittedError(
                f"this {type(self).__name__} does not know its sizes yet: fit a learner with it, "
                "or call initialize(X, Y)"
            )
        return int(self.A.shape[1])

    def _unpack(self, w: Any) -> list[Array]:
        self._require_sizes()
        w = real_array(w, "w must be a vector of real numbers")
        if w.shape != (self.size_joint_feature,):
            raise ValueError(f"w must have shape ({self.size_joint_feature},), got {w.shape}")
        if not all_finite(w):
            raise ValueError(f"w holds NaN or infinity at index {np.isfinite(w).argmin()}")
        return unpack_weights(self._blocks, w, len(self.A))
