"""A model's arguments, and the sizes and label vectors that follow from them."""

from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from ..core.blocks import Block, unpack_weights
from ..core.corpus import Corpus
from ..core.label_vectors import initial_vectors, is_identity
from ..core.types import Array
from .validation import MAX_STATES, check_count, check_loss_table, check_weights

_DRAWS_A = {"n_states", "rank", "label_vectors", "random_state"}
_DERIVED = ("_basis", "_blocks", "_class_weight", "_costs", "_label_loss", "size_joint_feature")


class SizedModel(BaseEstimator):
    """Derives everything lazily from the arguments, and forgets it when one is assigned.

    The arguments stay as given, which ``clone`` demands. As in pystruct, sizes left as None are
    filled in from the first data seen.
    """

    n_states: int | None
    n_features: int | None
    class_weight: Any
    rank: int | None
    label_vectors: Any
    random_state: Any

    label_loss: Any = None

    # The blocks that the data showed, for structures that do not declare theirs.
    _seen_blocks: tuple[Block, ...] | None = None

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "inference_calls":
            for derived in _DERIVED:
                self.__dict__.pop(derived, None)
            old = self.__dict__.get(name)
            same = value is old or (type(value) is type(old) is int and value == old)
            if name in _DRAWS_A and not same:
                self.__dict__.pop("A", None)
        super().__setattr__(name, value)

    @cached_property
    def A(self) -> Any:
        """The label vectors, of shape (d, m); None until the number of labels is known."""
        if self.n_states is None and self.label_vectors is None:
            return None
        m = self.n_states if self.n_states is not None else np.shape(self.label_vectors)[-1:]
        if self.n_states is not None:
            m = check_count(self.n_states, "the number of labels")
        if np.max(m, initial=0) > MAX_STATES:
            raise ValueError(f"at most {MAX_STATES:,} labels are supported, got {np.max(m):,}")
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
        return self._seen_blocks

    @cached_property
    def _class_weight(self) -> Array:
        if self.class_weight is None:
            return np.ones(self.A.shape[1])
        return check_weights(self.class_weight, self.A.shape[1], "class_weight", "label")

    @cached_property
    def _costs(self) -> Array:
        """The loss of each (true, guessed) pair of labels, before any weight of the sample."""
        return self._class_weight[:, None] * self._label_loss

    @cached_property
    def _label_loss(self) -> Array:
        m = self.A.shape[1]
        return 1 - np.eye(m) if self.label_loss is None else check_loss_table(self.label_loss, m)

    def _check_arguments(self) -> None:
        """Raise for bad arguments, as far as the sizes known so far can show."""
        if self.size_joint_feature is not None or self.A is not None:
            _ = self._class_weight, self.label_loss is None or self._label_loss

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
        w = np.asarray(w, dtype=np.float64)
        if w.shape != (self.size_joint_feature,):
            raise ValueError(f"w must have shape ({self.size_joint_feature},), got {w.shape}")
        if not np.isfinite(w @ w) and not np.isfinite(w).all():
            raise ValueError(f"w holds NaN or infinity at index {np.isfinite(w).argmin()}")
        return unpack_weights(self._blocks, w, len(self.A))
