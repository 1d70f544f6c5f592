"""The base of every DISTRO model: pystruct's interface, built from parts and a decoder."""

import copy
import warnings
from collections.abc import Sequence, Sized
from functools import cached_property
from numbers import Integral
from typing import Any, NoReturn

import numpy as np
from pystruct.models import StructuredModel
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from ..checks import all_finite, as_list, check_count, real_array
from ..core.contraction import expand
from ..core.corpus import Corpus, is_relaxed
from ..core.label_vectors import check_vectors, initial_vectors, is_identity, warn_of_equal_vectors
from ..core.labels import MAX_STATES
from ..core.layout import Block, Layout
from ..core.memory import exceeds_memory, gigabytes
from ..core.structure import Structure
from ..core.types import Array, Labellings
from ..core.weights import Weights
from ..errors import SampleError
from ..inference.decoder import Decoded, Decoder, Truth
from ..inference.tables import TableDecoder, check_marginals
from .labellings import any_relaxed, check_aligned, check_labels, count_states, stack_labels
from .loss import Loss
from .parts import stack_parts

_DRAWS_A = {"n_states", "rank", "label_vectors", "random_state"}
_DERIVED = ("_one_hot", "_layout", "_loss", "_structure", "size_joint_feature")


class DistroModel(BaseEstimator, StructuredModel):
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

    inference_method: Any = None
    label_loss: Any = None
    # How many labels the first kinds of part see, as far as that is known without data.
    _orders: tuple[int, ...] = (1,)
    # The blocks that the data showed, for structures that do not declare theirs.
    _seen_blocks: tuple[Block, ...] | None = None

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
            self.check_arguments()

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
        weights = self._unpack(w)
        pairs = zip(self._layout.values(), weights.tensors, strict=True)
        return np.concatenate([b.flatten(expand(t, weights.basis, b.order)) for b, t in pairs])

    # pystruct's interface.

    def initialize(self, X: Any, Y: Any) -> None:
        """Check training data, and take from it the sizes that were not declared."""
        self.warn_of_memory(len(self.read_training_set(X, Y)[0]))

    def joint_feature(self, x: Any, y: Any, y_true: Any = None) -> Array:
        """Return the sum of the parts' tensors, of shape (size_joint_feature,)."""
        return self.batch_joint_feature([x], [y], None if y_true is None else [y_true])

    def batch_joint_feature(self, X: Any, Y: Any, Y_true: Any = None) -> Array:
        """Return the sum of the samples' joint features; ``Y`` may hold relaxed marginals."""
        m, corpus = self._require_sizes(), self.read_samples(X)
        scales = self._joint_feature_scales(corpus, Y, Y_true)
        tallies = corpus.tally(self._labellings(corpus, Y), m, scales)
        total = self._layout.joint_feature(tallies, None if self._one_hot else self.A, m)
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
        return self.write_labels(corpus, decoded.labellings)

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
        return self.write_labels(corpus, decoded.labellings)

    def loss(self, y: Any, y_hat: Any) -> float:
        """Return the sum of the nodes' losses: by default, how many are wrong."""
        if is_relaxed(y_hat):
            return self.continuous_loss(y, y_hat[0])
        return float(self._node_losses([y], [y_hat])[0].sum())

    def batch_loss(self, Y: Any, Y_hat: Any) -> Array:
        """Return each sample's loss, of shape (n_samples,). Unknown true labels are wrong."""
        if any_relaxed(Y_hat):
            Y = as_list(Y, "Y")
            check_aligned(np.arange(len(Y) + 1), np.arange(len(Y_hat) + 1))
            return np.array(list(map(self.loss, Y, Y_hat)))
        losses, offsets = self._node_losses(Y, Y_hat)
        owners = np.arange(len(offsets) - 1).repeat(np.diff(offsets))
        return np.bincount(owners, losses, len(offsets) - 1).astype(np.float64, copy=False)

    def continuous_loss(self, y: Any, y_hat: Array) -> float:
        """Return the expected loss under node marginals of shape (n_nodes, m)."""
        true, _ = self._stack_labels([y], self._require_sizes())
        return self._loss.expected(true, y_hat)

    def max_loss(self, y: Any) -> float:
        """Return the loss for getting every node wrong."""
        if self.class_weight is None and self.label_loss is None:
            return float(np.size(y))
        return self.batch_max_loss([y])

    def batch_max_loss(self, Y: Any) -> float:
        """Return the sum of the samples' `max_loss`."""
        return float(self._loss.of_nodes(self._stack_labels(Y, None)[0]).sum())

    def latent(self, *args: Any) -> NoReturn:
        """Refuse pystruct's latent learners."""
        raise ValueError(f"{type(self).__name__} has no latent variables: use a non-latent learner")

    init_latent = latent

    # The way between users' samples and our learners, which see only a corpus and a structure.

    def describe_structure(self) -> Structure:
        """Return all that a learner needs to know of this model."""
        return self._structure

    def read_samples(self, X: Any) -> Corpus:
        """Check and stack samples. A built-in structure may do so faster than ``parts`` allows."""
        samples, listed = as_list(X, "X"), []
        for i, x in enumerate(samples):
            try:
                listed.append(self.parts(x))
            except ValueError as error:
                raise SampleError(i, f": {error}") from error
        return stack_parts(samples, listed, list((self._layout or {}).values()), self._orders)

    def read_labels(self, corpus: Corpus, Y: Any, known: bool = True) -> Array:
        """Check and stack a corpus's labels; unless ``known``, they may go beyond m - 1."""
        labels, offsets = self._stack_labels(Y, self.A.shape[1] if known else None)
        check_aligned(corpus.offsets, offsets)
        return labels

    def read_training_set(self, X: Any, Y: Any) -> tuple[Corpus, Array]:
        """Check and stack samples and labels, and take from them the sizes not declared."""
        corpus = self.read_samples(X)
        if not corpus.offsets[-1]:
            raise ValueError("there are no samples to learn from, or all of them are empty")
        labels = self.read_labels(corpus, Y, known=self.A is not None)
        declared = None if self.A is None else self.A.shape[1]
        if (declared or 1) == 1 and labels.min() == labels.max():
            raise ValueError(f"every sample has label {labels[0]}: one class is too few to learn")
        m = declared or count_states(labels, corpus.offsets)
        before = dict(self.__dict__)
        try:
            self._take_sizes(corpus)
            if declared is None:
                self.n_states = m
            self.__dict__["n_states"] = m  # A stands if its own columns gave the number
            self.check_arguments()
        except ValueError:
            self.__dict__ = before
            raise
        warn_of_equal_vectors(self.A)
        return corpus, labels

    def write_samples(self, corpus: Corpus) -> Any:
        """Invert `read_samples`."""
        return [corpus.sample(i) for i in range(len(corpus))]

    def write_labels(self, corpus: Corpus, labellings: Labellings) -> Any:
        """Invert `read_labels`."""
        return corpus.split(labellings)

    def with_vectors(self, A: Array) -> "DistroModel":
        """Return a copy that carries ``A`` as its ``label_vectors``."""
        other = copy.copy(self)
        other.label_vectors = A
        return other

    def warn_of_memory(self, n_samples: int) -> None:
        """Warn before a stock learner exhausts the memory."""
        if exceeds_memory(needed := 8 * n_samples * self.size_joint_feature):
            warnings.warn(
                f"pystruct's SSVM learners keep one dense vector per sample, {gigabytes(needed)} "
                "here. Use DualCoordinateSSVM, or wrap OneSlackSSVM in DistroSSVM.",
                stacklevel=3,
            )

    # What follows from the arguments. They stay as given, which ``clone`` demands, so all this is
    # derived lazily, and forgotten when an argument is assigned.

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "A":
            raise ValueError("A is read-only: use set_params(label_vectors=...) to replace it")
        if name != "inference_calls":
            for derived in _DERIVED:
                self.__dict__.pop(derived, None)
            old = self.__dict__.get(name)
            numbers = isinstance(value, Integral) and isinstance(old, Integral)
            if name in _DRAWS_A and not (value is old or (numbers and value == old)):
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
        return None if self.A is None or not self._layout else int(self._layout.size(len(self.A)))

    @cached_property
    def _one_hot(self) -> bool:
        return is_identity(self.A)

    @cached_property
    def _layout(self) -> Any:
        if self.n_features is not None:
            check_count(self.n_features, "n_features")
        others = self._blocks()
        if others is None or self.n_features is None:
            return None
        return Layout(emission=Block(1, self.n_features), **others)

    @cached_property
    def _loss(self) -> Loss:
        if self.A is None:
            self._require_sizes()
        return Loss(self.A.shape[1], self.class_weight, self.label_loss)

    @cached_property
    def _structure(self) -> Structure:
        self._require_sizes()
        losses = self._loss.costs, self._loss.class_weight
        return self._described(Structure(type(self).__name__, self._layout, *losses, self._decoder))

    # What a built-in structure overrides.

    def _blocks(self) -> dict[str, Block] | None:
        """Name the block of each kind of part after the nodes; None while a size is unknown."""
        if self._seen_blocks is None:
            return None
        return {f"kind {k}": block for k, block in enumerate(self._seen_blocks) if k}

    def _described(self, structure: Structure) -> Structure:
        """Add to the general description what this structure can do besides."""
        return structure

    def _decoder(self, weights: Weights, constraints: Any = None) -> Decoder:
        if constraints is not None:
            raise ValueError(f"{type(self).__name__} does not take pystruct's logic constraints")
        return TableDecoder(weights, lambda _, *args: self.decode(*args))

    def check_arguments(self) -> None:
        """Raise for bad arguments, as far as the sizes known so far can show."""
        _ = self._layout, self.A is None or self._loss

    def _take_sizes(self, corpus: Corpus) -> None:
        width = corpus.features.shape[1]
        if not width:
            raise ValueError("the samples have no features")
        if self.n_features not in (None, width):
            raise SampleError(0, f": expected {self.n_features} features, got {width}")
        self.n_features = width
        self._seen_blocks = tuple(
            Block(nodes.shape[1], None if features is None else features.shape[1])
            for nodes, features, _ in corpus.kinds
        )

    def _stack_labels(self, Y: Any, m: int | None) -> tuple[Array, Array]:
        labels, offsets = stack_labels(Y)
        return check_labels(labels, offsets, m), offsets

    def _joint_feature_scales(self, corpus: Corpus, Y: Any, Y_true: Any) -> Array | None:
        return None

    def _energy(self, score: float) -> float:
        return score

    # What the methods above share.

    def _require_sizes(self) -> int:
        """Return the number of labels, or refuse to work without the sizes."""
        if self.size_joint_feature is None:
            raise NotFittedError(
                f"this {type(self).__name__} does not know its sizes yet: fit a learner with it, "
                "or call initialize(X, Y)"
            )
        return int(self.A.shape[1])

    def _unpack(self, w: Any) -> Weights:
        self._require_sizes()
        w = real_array(w, "w must be a vector of real numbers")
        if w.shape != (self.size_joint_feature,):
            raise ValueError(f"w must have shape ({self.size_joint_feature},), got {w.shape}")
        if not all_finite(w):
            raise ValueError(f"w holds NaN or infinity at index {np.isfinite(w).argmin()}")
        weights: Weights = self._layout.unpack(w, self.A, self._one_hot)
        return weights

    def _node_losses(self, Y: Any, Y_hat: Any) -> tuple[Array, Array]:
        """Return every node's loss, and the samples' offsets."""
        true, offsets = self._stack_labels(Y, None)
        guessed, guessed_offsets = self._stack_labels(Y_hat, None)
        check_aligned(offsets, guessed_offsets, "true labels")
        if self.class_weight is None and self.label_loss is None:  # needs no sizes
            return true != guessed, offsets
        return self._loss.of_nodes(true, guessed), offsets

    def _labellings(self, corpus: Corpus, Y: Any) -> Labellings:
        if not any_relaxed(Y):
            return self.read_labels(corpus, Y)
        check_aligned(np.arange(len(corpus) + 1), np.arange(len(Y) + 1))
        m, lengths = self.A.shape[1], np.diff(corpus.offsets)
        plain = [np.zeros(n, int) if is_relaxed(y) else y for y, n in zip(Y, lengths, strict=True)]
        return [
            check_marginals(y, corpus.cut(i, i + 1), m, i) if is_relaxed(y) else labels
            for i, (y, labels) in enumerate(
                zip(Y, corpus.split(self.read_labels(corpus, plain)), strict=True)
            )
        ]

    def _infer(
        self, X: Any, Y: Any, w: Array, relaxed: bool | None, constraints: Any = None
    ) -> tuple[Corpus, Decoded]:
        weights, corpus, truth = self._unpack(w), self.read_samples(X), None
        if Y is not None:
            truth = Truth(self.read_labels(corpus, Y), self._structure.costs, scored=False)
        if constraints is not None:
            constraints = as_list(constraints, "constraints")
            if all(c is None or (isinstance(c, Sized) and not len(c)) for c in constraints):
                constraints = None
            elif len(constraints) != len(corpus):
                raise ValueError(
                    f"got {len(corpus)} samples but constraints for {len(constraints)}"
                )
        self.inference_calls += len(corpus)
        return corpus, self._decoder(weights, constraints).decode(corpus, truth, bool(relaxed))

    def _first(self, corpus: Corpus, decoded: Decoded, return_energy: bool) -> Any:
        y = self.write_labels(corpus, decoded.labellings)[0]
        return (y, self._energy(float(decoded.scores[0]))) if return_energy else y
