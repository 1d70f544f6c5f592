"""The base of every DISTRO model: pystruct's interface, built from parts and a decoder.

Each call tries the model's shortcut, and then the general way, which stacks a corpus. Both stand
for our own methods. Where a subclass overrides one, the calls go through it as in pystruct, and
our learners, which use none of them, refuse the model.
"""

import warnings
from collections.abc import Callable, Sequence, Sized
from functools import cached_property, partial
from typing import Any

import numpy as np
from pystruct.models import StructuredModel

from ..checks import all_finite, as_list, real_array
from ..core.contraction import expand
from ..core.corpus import Corpus, is_relaxed, owner
from ..core.memory import exceeds_memory, gigabytes
from ..core.structure import Structure
from ..core.types import Array
from ..core.weights import Weights
from ..inference.constraints import per_sentence, read_allowed
from ..inference.decoder import Decoded, Decoder, Truth, infeasible
from ..inference.tables import TableDecoder
from ..labels.names import Labels
from ..training.solvers.problem import Problem
from .definition import Definition
from .inputs import (
    any_relaxed,
    as_samples,
    check_aligned,
    flat_allowed,
    read_relaxed,
)
from .shortcuts import NoShortcut, Unusual

#: The methods that say what a sample's parts are. Every learner goes by them.
READING = frozenset(
    {"parts", "_get_features", "_get_node_features", "_get_edges", "_get_edge_features"}
)
#: pystruct's hooks between ``w`` and the scores.
SCORING = frozenset(
    {"_get_unary_potentials", "_get_pairwise_potentials", "loss_augment_unaries"}
    | {"size_joint_feature"}
)
# What our learners work out for themselves, from the parts.
_TRAINING = SCORING | {"continuous_loss", "latent", "label_from_latent"}
_TRAINING |= {
    prefix + name
    for prefix in ("", "batch_")
    for name in ("joint_feature", "loss", "loss_augmented_inference")
}


def warn_of_memory(model: "DistroModel", n_samples: int) -> None:
    """Warn before a stock learner exhausts the memory."""
    needed = 8 * n_samples * model.size_joint_feature
    if exceeds_memory(2 * needed):
        warnings.warn(
            f"pystruct's SSVM learners keep one dense vector per sample, {gigabytes(needed)} "
            "here. Use DualCoordinateSSVM, or wrap OneSlackSSVM in DistroSSVM.",
            stacklevel=3,
        )


class DistroModel(Definition, StructuredModel, built_in=True):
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
        The dimension d of the label vectors, from 1 to m. They start from how alike the labels
        are in the first training set, or as ``label_vectors`` reduced by SVD.
    label_vectors : array-like of shape (d, m), optional
        One column per label, scaled here to unit length. With neither this nor ``rank``,
        labels are one-hot.
    random_state : int, RandomState or None, default=0
        Seeds the random part of that start.

    Attributes
    ----------
    A : ndarray of shape (d, m)
        The label vectors, read-only. The first ``initialize`` makes them, and later ones keep them.
    size_joint_feature : int
        The length of ``w``: one block per kind of part, of d ** order times its features.
    inference_calls : int
        How many samples have been decoded.
    """

    # What messages call a node.
    _node = "node"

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
        self.class_weight = class_weight
        self._keep_arguments(n_features, rank, label_vectors, random_state)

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

    def describe_structure(self, X: Any, Y: Any, sample_weight: Any = None) -> Problem:
        """Check a training set, take the sizes from it, and return all that our learners need."""
        if "initialize" in self._overridden:
            self.initialize(X, Y)
        return self._problem(*self._read_training_set(X, Y), sample_weight)

    # pystruct's interface.

    def initialize(self, X: Any, Y: Any) -> None:
        """Check training data, and take from it the sizes that were not declared."""
        warn_of_memory(self, len(self._read_training_set(X, Y)[0]))

    def joint_feature(self, x: Any, y: Any, y_true: Any = None) -> Array:
        """Return the sum of the parts' tensors, of shape (size_joint_feature,)."""
        try:
            return self._shortcut.joint_feature(x, y, y_true)  # type: ignore[no-any-return]
        except Unusual:
            pass
        return self._sum_features([x], [y], None if y_true is None else [y_true])

    def batch_joint_feature(self, X: Any, Y: Any, Y_true: Any = None) -> Array:
        """Return the sum of the samples' joint features; ``Y`` may hold relaxed marginals."""
        if "joint_feature" in self._overridden:
            Y_true = getattr(Y, "truth", None) if Y_true is None else Y_true
            return np.asarray(super().batch_joint_feature(as_samples(X), Y, Y_true))
        try:
            return self._shortcut.batch_joint_feature(X, Y)  # type: ignore[no-any-return]
        except Unusual:
            pass
        return self._sum_features(X, Y, Y_true)

    def inference(
        self,
        x: Any,
        w: Array,
        relaxed: bool | None = False,
        return_energy: bool = False,
        constraints: Any = None,
        *,
        allowed: Any = None,
    ) -> Any:
        """Return the best labels, of shape (n_nodes,), and their score if ``return_energy``.

        ``allowed`` has for each node a label, a list of labels, or None for any. Or it is a boolean
        array of shape (n_nodes, m). The other arguments are pystruct's.
        """
        if constraints is None and allowed is None and not return_energy:
            return self._infer_one(x, None, w, relaxed)
        return self._first(
            *self._infer([x], None, w, relaxed, [constraints], [allowed]), return_energy
        )

    def batch_inference(
        self,
        X: Any,
        w: Array,
        relaxed: bool | None = False,
        constraints: Any = None,
        *,
        allowed: Any = None,
    ) -> Any:
        """Return the best labels of each sample; ``allowed`` has an entry, or None, for each."""
        if "inference" not in self._overridden:
            return self._infer_many(X, None, w, relaxed, constraints, allowed)
        X, found = as_list(as_samples(X), "X"), []
        rules = _logic(constraints, len(X)) or [None] * len(X)
        for x, rule, choices in zip(X, rules, per_sentence(allowed, len(X), "sample"), strict=True):
            given = {"constraints": rule, "allowed": choices}  # an override may take neither
            options = {name: value for name, value in given.items() if value is not None}
            found.append(self.inference(x, w, relaxed=relaxed, **options))
        return self._as_batch(found)

    def loss_augmented_inference(
        self, x: Any, y: Any, w: Array, relaxed: bool | None = False, return_energy: bool = False
    ) -> Any:
        """Return the labels with the highest score plus loss, and that sum if ``return_energy``."""
        if y is not None and not return_energy:
            return self._infer_one(x, y, w, relaxed)
        return self._first(*self._infer([x], [y], w, relaxed), return_energy)

    def batch_loss_augmented_inference(
        self, X: Any, Y: Any, w: Array, relaxed: bool | None = False
    ) -> Any:
        """Return the labels with the highest score plus loss, for each sample."""
        if "loss_augmented_inference" in self._overridden:
            found = super().batch_loss_augmented_inference(as_samples(X), Y, w, relaxed)
            return self._as_batch(found)
        return self._infer_many(X, Y, w, relaxed)

    def loss(self, y: Any, y_hat: Any) -> float:
        """Return the sum of the nodes' losses: by default, how many are wrong."""
        if isinstance(y_hat, tuple) and is_relaxed(y_hat):
            return self.continuous_loss(y, y_hat[0])
        try:
            return self._shortcut.loss(y, y_hat)  # type: ignore[no-any-return]
        except Unusual:
            pass
        return float(self._node_losses([y], [y_hat])[0].sum())

    def batch_loss(self, Y: Any, Y_hat: Any) -> Array:
        """Return each sample's loss, of shape (n_samples,). Unknown true labels are wrong."""
        if "loss" in self._overridden:
            return np.array(super().batch_loss(Y, Y_hat), dtype=np.float64)
        try:
            return self._shortcut.batch_loss(Y, Y_hat)  # type: ignore[no-any-return]
        except Unusual:
            pass
        if any_relaxed(Y_hat):
            Y = as_list(Y, "Y")
            check_aligned(np.arange(len(Y) + 1), np.arange(len(Y_hat) + 1))
            return np.array(list(map(self.loss, Y, Y_hat)))
        losses, offsets = self._node_losses(Y, Y_hat)
        owners = np.arange(len(offsets) - 1).repeat(np.diff(offsets))
        return np.bincount(owners, losses, len(offsets) - 1).astype(np.float64, copy=False)

    def continuous_loss(self, y: Any, y_hat: Array) -> float:
        """Return the expected loss under node marginals of shape (n_nodes, m)."""
        try:
            return self._shortcut.continuous_loss(y, y_hat)  # type: ignore[no-any-return]
        except Unusual:
            pass
        true, _ = self._stack_labels([y], self._loss.m)
        return self._loss.expected(true, y_hat)

    def max_loss(self, y: Any) -> float:
        """Return the loss for getting every node wrong."""
        if self._weights is None and self.label_loss is None:  # needs no sizes
            return float(np.size(y))
        return self._worst([y])

    def batch_max_loss(self, Y: Any) -> float:
        """Return the sum of the samples' `max_loss`."""
        return (
            float(sum(map(self.max_loss, Y))) if "max_loss" in self._overridden else self._worst(Y)
        )

    def latent(self, x: Any, y: Any, w: Array) -> Any:
        """Refuse pystruct's latent learners."""
        return self.init_latent([x], [y])

    def init_latent(self, X: Any, Y: Any) -> Any:
        """Refuse pystruct's latent learners."""
        raise ValueError(f"{type(self).__name__} has no latent variables: use a non-latent learner")

    # What a built-in structure overrides.

    def _structure(self) -> Structure:
        losses = self._loss.costs_as_given, self._loss.class_weight
        return Structure(type(self).__name__, self._layout, *losses, self._decoder())

    def _decoder(self, constraints: Any = None) -> Callable[[Weights], Decoder]:
        if constraints is not None:
            raise ValueError(f"{type(self).__name__} does not take pystruct's logic constraints")
        return partial(TableDecoder, solve=self.decode)

    def _decode(
        self, X: Any, corpus: Corpus, labels: Array | None, w: Array, relaxed: bool, logic: Any
    ) -> Decoded:
        """Decode the corpus of the samples ``X``, with the loss added if given their ``labels``."""
        decoder = self._decoder(logic)(self._unpack(w))
        truth = None
        if labels is not None:
            costs = np.asarray(self._structure().costs, np.float64)
            truth = Truth(labels, costs, labels, scored=False)
        return decoder.decode(corpus, truth, relaxed)

    def _new_shortcut(self, *arguments: Any) -> NoShortcut:
        """Make a `Shortcut` from its common arguments."""
        return NoShortcut()

    def _joint_feature_scales(self, corpus: Corpus, Y: Any, Y_true: Any) -> Array | None:
        return None

    def _as_batch(self, found: list[Any]) -> Any:
        """Return the labellings of single samples in the form of a batch's."""
        return found

    def _energy(self, score: float) -> float:
        return score

    # What the methods above share.

    @property
    def _shortcut(self) -> Any:
        if self._lent_weights is not None:
            self._notice_writes()
        return self._made_shortcut

    @cached_property
    def _made_shortcut(self) -> NoShortcut:
        if self._size is None or self._overridden & {*READING, *SCORING, "decode"}:
            return NoShortcut()
        return self._new_shortcut(self._layout, self.A, self._one_hot, self._loss)

    def _problem(self, corpus: Corpus, labels: Array, sample_weight: Any) -> Problem:
        cure = ". Train it with one of pystruct's learners, outside DistroSSVM"
        self._refuse(_TRAINING, "our learners", cure)
        return Problem.of(self._structure(), corpus, labels, sample_weight)

    def _unpack(self, w: Any) -> Weights:
        self._require_sizes()
        w = real_array(w, "w must be a vector of real numbers")
        if w.shape != (self._size,):
            raise ValueError(f"w must have shape ({self._size},), got {w.shape}")
        if not all_finite(w):
            raise ValueError(f"w holds NaN or infinity at index {np.isfinite(w).argmin()}")
        weights: Weights = self._layout.unpack(w, self.A, self._one_hot)
        return weights

    def _sum_features(self, X: Any, Y: Any, Y_true: Any) -> Array:
        m, corpus = self._require_sizes(), self._read_samples(X)
        scales = self._joint_feature_scales(corpus, Y, Y_true)
        n_states = self._loss.m
        read = partial(self._read_labels, m=n_states)
        labellings = read_relaxed(corpus, Y, n_states, read) if any_relaxed(Y) else read(corpus, Y)
        tallies = corpus.tally(labellings, m, scales)
        total = self._layout.joint_feature(tallies, None if self._one_hot else self.A, m)
        if not all_finite(total):
            raise ValueError("the joint feature overflows; scale the features down")
        return total

    def _node_losses(self, Y: Any, Y_hat: Any) -> tuple[Array, Array]:
        """Return every node's loss, and the samples' offsets."""
        true, guessed, offsets = self._paired(Y, Y_hat)
        if self._weights is None and self.label_loss is None:  # needs no sizes
            return true != guessed, offsets
        return self._loss.of_nodes(true, guessed), offsets

    def _worst(self, Y: Any) -> float:
        return float(self._loss.of_nodes(self._stack_labels(Y, None)[0]).sum())

    def _infer_one(self, x: Any, y: Any, w: Array, relaxed: bool | None) -> Any:
        try:
            found = self._shortcut.inference(x, y, w, relaxed)
            self.__dict__["inference_calls"] += 1  # as fast as the shortcut
            return found
        except Unusual:
            pass
        return self._first(*self._infer([x], None if y is None else [y], w, relaxed), False)

    def _infer_many(
        self, X: Any, Y: Any, w: Array, relaxed: Any, constraints: Any = None, allowed: Any = None
    ) -> Any:
        try:
            if constraints is None and allowed is None:
                found = self._shortcut.batch_inference(X, Y, w)
                self.inference_calls += len(found)
                return found
        except Unusual:
            pass
        corpus, decoded = self._infer(X, Y, w, relaxed, constraints, allowed)
        return corpus.as_given(decoded.labellings)

    def _infer(
        self, X: Any, Y: Any, w: Array, relaxed: Any, constraints: Any = None, allowed: Any = None
    ) -> tuple[Corpus, Decoded]:
        self._require_sizes()
        corpus = self._read_samples(X)
        labels = None if Y is None else self._read_labels(corpus, Y, self._loss.m)
        logic = _logic(constraints, len(corpus))
        bound = self._within(corpus, allowed)
        if logic and bound is not corpus:
            raise ValueError("pystruct's logic constraints do not mix with allowed")
        self.inference_calls += len(corpus)
        return bound, self._decode(X, bound, labels, w, bool(relaxed), logic)

    def _within(self, corpus: Corpus, allowed: Any) -> Corpus:
        if allowed is None:
            return corpus
        if corpus.shapes is not None:
            allowed = list(
                map(flat_allowed, per_sentence(allowed, len(corpus), "sample"), corpus.shapes)
            )
        labels = Labels(range(self._loss.m))
        corpus = corpus.within(read_allowed(allowed, labels, corpus.offsets, self._node))
        if corpus.allowed and (stuck := corpus.allowed.stuck()).size:
            unit = "sentence" if self._node == "token" else "sample"
            raise infeasible(owner(corpus.offsets, stuck[0]), unit)
        return corpus

    def _first(self, corpus: Corpus, decoded: Decoded, return_energy: bool) -> Any:
        y = corpus.as_given(decoded.labellings)[0]
        return (y, self._energy(float(decoded.scores[0]))) if return_energy else y


def _logic(constraints: Any, n_samples: int) -> Sequence[Any] | None:
    """Return pystruct's logic constraints, one entry a sample, or None if none has any."""
    rules = [] if constraints is None else as_list(constraints, "constraints")
    if all(rule is None or (isinstance(rule, Sized) and not len(rule)) for rule in rules):
        return None
    if len(rules) != n_samples:
        raise ValueError(f"got {n_samples} samples but constraints for {len(rules)}")
    return rules
