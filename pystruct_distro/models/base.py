"""The base of every DISTRO model: pystruct's interface, built from parts and a decoder."""

import warnings
from collections.abc import Sequence, Sized
from typing import Any, NoReturn

import numpy as np
from pystruct.models import StructuredModel

from ..core.arrays import all_finite
from ..core.blocks import flatten_weights
from ..core.contraction import Tally, expand, feature_tensor
from ..core.corpus import Corpus
from ..core.memory import gigabytes, memory_limit
from ..core.types import Array, Labellings
from .decoder import Decoded, Decoder, Truth
from .losses import LossModel
from .stacking import stack_parts
from .table_decoder import TableDecoder, check_marginals
from .validation import any_relaxed, as_list, check_aligned, count_states, is_relaxed


class DistroModel(LossModel, StructuredModel):
    """A structured model whose labels are dense vectors. Subclass it for a new structure.

    A subclass supplies ``parts`` and ``decode``. Joint features, the loss, loss-augmented
    inference, the gradient of ``A`` and the use of every learner follow from those two.

    Parameters
    ----------
    n_states : int, optional
        The number of labels, m, at most 10,000. Labels are the integers 0..m-1. By default it
        is the number of columns of ``label_vectors``, or else of labels in the first data seen.
    n_features : int, optional
        The number of features per node, F. By default taken from the first data seen.
    class_weight : array-like of shape (m,), optional
        The loss for mislabelling a node of each true label. By default 1.
    rank : int, optional
        The dimension d of the label vectors, from 1 to m. They start as random unit vectors,
        or as ``label_vectors`` reduced by SVD.
    label_vectors : array-like of shape (d, m), optional
        One column per label, scaled here to unit length. With neither this nor ``rank``,
        labels are one-hot.
    random_state : int, RandomState or None, default=0
        Seeds the random start.

    Attributes
    ----------
    A : ndarray of shape (d, m)
        The label vectors, read-only. They are drawn once; ``initialize`` keeps them.
    size_joint_feature : int
        The length of ``w``: one block per kind of part, of d ** order times its features.
    inference_calls : int
        How many samples have been decoded.
    """

    #: 0 for lone nodes, 1 or 2 for chains of that order, which the compiled epochs cover.
    _chain_order: int | None = None
    #: How many labels the first kinds of part see, as far as that is known without data.
    _orders: tuple[int, ...] = (1,)
    inference_method: Any = None

    def __init__(
        self,
        n_states: int | None = None,
        n_features: int | None = None,
        class_weight: Any = None,
        *,
        rank: int | None = None,
        label_vectors: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.n_states = n_states
        self.n_features = n_features
        self.class_weight = class_weight
        self.rank = rank
        self.label_vectors = label_vectors
        self.random_state = random_state
        self.inference_calls = 0
        if n_states is not None and n_features is not None:
            self._check_arguments()

    def parts(self, x: Any) -> Sequence[tuple[Any, Any]]:
        """List the parts of one sample, kind by kind.

        Returns
        -------
        kinds : list of (nodes, features)
            ``nodes``, integers of shape (n_parts, order), says whose labels each part sees.
            ``features`` is dense or sparse of shape (n_parts, F), or None. The first kind must
            be the nodes themselves, ``(np.arange(n_nodes), node_features)``.
        """
        raise NotImplementedError(f"{type(self).__name__} must define parts(x)")

    def decode(self, x: Any, scores: list[Array], relaxed: bool) -> Any:
        """Find the labelling of one sample with the highest total score.

        Parameters
        ----------
        x : object
            The sample, as given to ``parts``.
        scores : list of ndarray
            One table per kind of part, with an axis of length m per label: of shape
            (n_parts, m, ..., m) if the kind has features, else (m, ..., m) for all its parts.
        relaxed : bool
            Whether marginals may be returned instead of labels. Exact decoders ignore it.

        Returns
        -------
        y : integer ndarray of shape (n_nodes,)
            Or marginals: a tuple with an array of shape (n_parts, m ** order) per kind.
        """
        raise NotImplementedError(f"{type(self).__name__} must define decode(x, scores, relaxed)")

    def initialize(self, X: Any, Y: Any) -> None:
        """Check training data, and take from it the sizes that were not declared."""
        self._warn_of_memory(len(self._prepare(X, Y)[0]))

    def _warn_of_memory(self, n_samples: int) -> None:
        needed = 8 * n_samples * self.size_joint_feature
        if needed > memory_limit() / 2:
            warnings.warn(
                f"pystruct's SSVM learners keep one dense vector per sample, {gigabytes(needed)} "
                "here. Use DualCoordinateSSVM, or wrap OneSlackSSVM in DistroSSVM.",
                stacklevel=3,
            )

    def expand_weights(self, w: Array) -> Array:
        """Return the weights that give the same scores with one-hot labels.

        Parameters
        ----------
        w : ndarray of shape (size_joint_feature,)

        Returns
        -------
        expanded : ndarray
            Laid out as the stock namesake's ``w``, with m in place of d.
        """
        pairs = zip(self._unpack(w), self._blocks, strict=True)
        return flatten_weights(self._blocks, [expand(t, self._basis, b.order) for t, b in pairs])

    def joint_feature(self, x: Any, y: Any, y_true: Any = None) -> Array:
        """Return the sum of the parts' tensors, of shape (size_joint_feature,)."""
        return self.batch_joint_feature([x], [y], None if y_true is None else [y_true])

    def batch_joint_feature(self, X: Any, Y: Any, Y_true: Any = None) -> Array:
        """Return the sum of the samples' joint features; ``Y`` may hold relaxed marginals."""
        m = self._require_sizes()
        corpus = self._stack(X)
        weights = self._joint_feature_weights(corpus, Y, Y_true)
        total = self._contract(corpus.tally(self._labellings(corpus, Y), m, weights))
        if not all_finite(total):
            raise ValueError("the joint feature overflows; scale the features down")
        return total

    def inference(
        self,
        x: Any,
        w: Array,
        relaxed: bool | None = False,
        return_energy: bool = False,
        constraints: Any = None,
    ) -> Any:
        """Return the best labels, of shape (n_nodes,), and their score if ``return_energy``."""
        listed = None if constraints is None else [constraints]
        return self._first(*self._infer([x], None, w, relaxed, listed), return_energy)

    def batch_inference(
        self, X: Any, w: Array, relaxed: bool | None = False, constraints: Any = None
    ) -> Any:
        """Return the best labels of each sample."""
        corpus, decoded = self._infer(X, None, w, relaxed, constraints)
        return self._unstack(corpus, decoded.labellings)

    def loss_augmented_inference(
        self, x: Any, y: Any, w: Array, relaxed: bool | None = False, return_energy: bool = False
    ) -> Any:
        """Return the labels with the highest score plus loss, and that sum if ``return_energy``."""
        return self._first(*self._infer([x], [y], w, relaxed), return_energy)

    def batch_loss_augmented_inference(
        self, X: Any, Y: Any, w: Array, relaxed: bool | None = False
    ) -> Any:
        """Return the labels with the highest score plus loss, for each sample."""
        corpus, decoded = self._infer(X, Y, w, relaxed)
        return self._unstack(corpus, decoded.labellings)

    def latent(self, *args: Any) -> NoReturn:
        """Refuse pystruct's latent learners."""
        raise ValueError(f"{type(self).__name__} has no latent variables: use a non-latent learner")

    init_latent = latent

    # What a built-in structure overrides to be faster than parts and decode allow.

    def _stack(self, X: Any) -> Corpus:
        samples = as_list(X, "X")
        listed = []
        for i, x in enumerate(samples):
            try:
                listed.append(self.parts(x))
            except ValueError as error:
                raise ValueError(f"sample {i}: {error}") from error
        return stack_parts(samples, listed, self._blocks, self._orders)

    def _unstack(self, corpus: Corpus, labellings: Labellings) -> Any:
        return corpus.split(labellings)

    def _decoder(self, tensors: Sequence[Array], constraints: Any = None) -> Decoder:
        if constraints is not None:
            raise ValueError(f"{type(self).__name__} does not take pystruct's logic constraints")
        return TableDecoder(tensors, self._basis, lambda _, *args: self.decode(*args))

    def _sample_weights(self, labels: Array) -> Array | None:
        """Return the factor on each sample's hinge that the model itself asks for, if any."""
        return None

    def _joint_feature_weights(self, corpus: Corpus, Y: Any, Y_true: Any) -> Array | None:
        return None

    def _energy(self, score: float) -> float:
        return score

    # What the methods above and our learners share.

    def _prepare(self, X: Any, Y: Any) -> tuple[Corpus, Array]:
        """Do ``initialize``, and return the stacked samples and labels."""
        corpus = X if isinstance(X, Corpus) else self._stack(X)
        if not corpus.offsets[-1]:
            raise ValueError("there are no samples to learn from, or all of them are empty")
        declared = None if self.A is None else self.A.shape[1]
        labels, offsets = self._stack_labels(Y, declared)
        check_aligned(corpus.offsets, offsets)
        if (declared or 1) == 1 and labels.min() == labels.max():
            raise ValueError(f"every sample has label {labels[0]}: one class is too few to learn")
        m = declared or count_states(labels, offsets)
        before = dict(self.__dict__)
        try:
            self._take_sizes(corpus)
            if declared is None:
                self.n_states = m
            self.__dict__["n_states"] = m  # A stands if its own columns gave the number
            self._check_arguments()
        except ValueError:
            self.__dict__ = before
            raise
        return corpus, labels

    def _labels(self, corpus: Corpus, Y: Any) -> Array:
        labels, offsets = self._stack_labels(Y, self.A.shape[1])
        check_aligned(corpus.offsets, offsets)
        return labels

    def _labellings(self, corpus: Corpus, Y: Any) -> Labellings:
        if not any_relaxed(Y):
            return self._labels(corpus, Y)
        check_aligned(np.arange(len(corpus) + 1), np.arange(len(Y) + 1))
        m, lengths = self.A.shape[1], np.diff(corpus.offsets)
        plain = [np.zeros(n, int) if is_relaxed(y) else y for y, n in zip(Y, lengths, strict=True)]
        return [
            check_marginals(y, corpus.cut(i, i + 1), m, i) if is_relaxed(y) else labels
            for i, (y, labels) in enumerate(
                zip(Y, corpus.split(self._labels(corpus, plain)), strict=True)
            )
        ]

    def _contract(self, tallies: Sequence[Tally]) -> Array:
        m, pairs = self.A.shape[1], zip(self._blocks, tallies, strict=True)
        pieces = [block.pack(feature_tensor(tally, self._basis, m)) for block, tally in pairs]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def _infer(
        self, X: Any, Y: Any, w: Array, relaxed: bool | None, constraints: Any = None
    ) -> tuple[Corpus, Decoded]:
        tensors = self._unpack(w)
        corpus = self._stack(X)
        truth = None if Y is None else Truth(self._labels(corpus, Y), self._costs, scored=False)
        if constraints is not None:
            constraints = as_list(constraints, "constraints")
            if all(c is None or (isinstance(c, Sized) and not len(c)) for c in constraints):
                constraints = None
            elif len(constraints) != len(corpus):
                raise ValueError(
                    f"got {len(corpus)} samples but constraints for {len(constraints)}"
                )
        self.inference_calls += len(corpus)
        return corpus, self._decoder(tensors, constraints).decode(corpus, truth, bool(relaxed))

    def _first(self, corpus: Corpus, decoded: Decoded, return_energy: bool) -> Any:
        y = self._unstack(corpus, decoded.labellings)[0]
        return (y, self._energy(float(decoded.scores[0]))) if return_energy else y
