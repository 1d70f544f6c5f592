"""Samples and labels as numbers, and what training asks of them."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...checks import in_dev_set
from ...core.corpus import Allowed, Corpus, chain_corpus
from ...core.label_sets import LabelSets
from ...core.rows import Rows
from ...core.structure import Block, Kind, Layout, Structure
from ...core.types import Array
from ...core.weights import Weights
from ...features.featuriser import Featuriser
from ...features.sentences import as_labelled
from ...features.tfidf import DocumentFeaturiser
from ...features.tokenizer import Tokenizer, holds_spans, listed
from ...inference.chain import ChainDecoder
from ...inference.decoder import Decoder
from ...inference.graph import InferenceMethod, LabelSetDecoder
from ...labels.names import Labels
from ...labels.spans import is_bio
from ...labels.targets import scored_tokens
from ...trained.model import History, Trained, TrainedClassifier, rows_to_score
from ...trained.tagger import TrainedTagger
from ..partial_labels import guessed
from ..solvers.problem import Problem
from ..vectors import likeness
from .samples import Targets
from .scaling import Scaling

_NO_EDGES = np.empty((0, 2), dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Samples and labels as numbers. `prepare` makes one to train on, and `like` one to score.

    Attributes
    ----------
    kind : {"chains", "rows", "label sets"}
    labels : Labels
    corpus : Corpus
    Y : ndarray of shape (n_nodes,)
        Each node's label; -1 if that is not known exactly, and m for one that `labels` lacks. A set
        has a 0 or 1 for each of the labels.
    weights : ndarray of shape (n_samples,), or None for ones
    counts : ndarray of shape (m,)
        How often each label stands in the training samples that have any weight.
    featuriser : Featuriser or None
        What made the features, if the samples were not rows of them already.
    scaling : Scaling or None
        How the features were changed for the solver, which `as_trained` undoes.
    bio : bool
        Whether only valid spans are to be decoded.
    listed : bool
        Whether sets of labels came as lists, rather than as a matrix.
    named : ndarray of int
        The labels whose names are examples of them. They are the last rows, in this order.
    allowed : Allowed or None
        If ``Y`` of a training set has any -1: the labels that each token may have.
    calibrates : bool
        Whether a classifier's scores are to suit held-out samples, as when the user gave no ``C``.
    """

    kind: Kind
    labels: Labels
    corpus: Corpus
    Y: Array
    weights: Array | None
    counts: Array
    featuriser: Featuriser | None = None
    scaling: Scaling | None = None
    bio: bool = False
    listed: bool = False
    named: Array = field(default_factory=lambda: np.arange(0))
    allowed: Allowed | None = None
    calibrates: bool = False

    @property
    def order(self) -> int:
        """How many earlier labels a transition sees; 0 if there are no chains."""
        return len(self.corpus.kinds) - 1

    @property
    def has_vectors(self) -> bool:
        """Whether a classifier's samples are dense vectors, the user's own or an encoder's."""
        X = self.corpus.features
        is_encoded = isinstance(self.featuriser, DocumentFeaturiser) and bool(
            self.featuriser.encoder
        )
        return self.kind != "chains" and (is_encoded or 4 * X.nnz > X.shape[0] * X.width)

    @property
    def only_named(self) -> Array:
        """The labels whose names are their only examples."""
        return np.asarray(self.named[self.counts[self.named] == 0])

    @property
    def shows_all_labels(self) -> bool:
        """Whether every label has an example, if only as one of a token's choices."""
        shown = self.counts > 0
        if self.allowed is not None:
            shown |= self.allowed.sets[~self.allowed.sets.all(axis=1)].any(axis=0)
        return bool(shown.all())

    @property
    def has_spans(self) -> bool:
        """Whether the samples are sentences with span tags."""
        return self.kind == "chains" and (self.bio or is_bio(self.labels.titles))

    @cached_property
    def likeness(self) -> Array:
        """How alike the labels' examples are, of shape (m, m)."""
        members = likeness.memberships(self.corpus, self.Y, len(self.labels), self.weights)
        return likeness.of_examples(self.corpus, members, self.has_vectors)

    def like(self, X: Any, y: Any) -> "Dataset":
        """Read held-out samples, with this set's labels and the features of a trained model."""
        if self.kind == "chains":
            assert self.featuriser is not None
            if holds_spans(X := listed(X), y := listed(y)):
                X, y = (self.featuriser.tokenizer or Tokenizer()).tagged(X, y)
            sentences, offsets, given = as_labelled(X, y)
            Y = scored_tokens(given, offsets, self.labels)
            corpus = chain_corpus(self.featuriser.transform(sentences, offsets), offsets, 0)
            return replace(self, corpus=corpus, Y=Y, weights=None, allowed=None)
        assert self.scaling is not None
        rows = rows_to_score(X, self.featuriser, self.scaling.width)
        _, kept, Y, _ = Targets.to_score(y, rows.shape[0], self.labels, self.kind == "label sets")
        rows = rows if kept.all() else Rows.of(rows.matrix()[kept])
        corpus = flat_corpus(rows, self.kind, len(self.labels))
        return replace(self, corpus=corpus, Y=Y.ravel(), weights=None)

    def dev_set(self, X: Any, y: Any) -> "Dataset | None":
        """Return `like` of a dev set, with errors that say so; None if there is none."""
        if X is None and y is None:
            return None
        if X is None or y is None:
            raise ValueError("a dev set needs both X_dev and y_dev")
        with in_dev_set():
            return self.like(X, y)

    def select(self, columns: Array) -> "Dataset":
        """Return sentences with only these columns, which rise, of their named features."""
        assert self.featuriser is not None
        rows = Rows.of(self.corpus.features.tocsr()[:, columns])
        corpus = chain_corpus(rows, self.corpus.offsets, self.order)
        scaling = self.scaling and Scaling(
            self.scaling.means[columns], self.scaling.scales[columns]
        )
        featuriser = self.featuriser.select(columns)
        return replace(self, corpus=corpus, featuriser=featuriser, scaling=scaling)

    def problem(
        self, costs: Array | None = None, class_weight: Array | None = None, repeats: bool = False
    ) -> Problem:
        """Return what a solver takes, given the hinge's (m, m) costs and (m,) weights of labels.

        The hinge cannot weigh a chain's tokens, so for it they are `Problem.repeated` if that is
        asked for. Otherwise a weight only widens the label's margin, as in pystruct.
        """
        if repeats and class_weight is not None and self.kind == "chains":
            return self.problem(costs).repeated(np.append(class_weight, np.nan)[self.Y])
        m, layout = len(self.labels), Layout(emission=Block(1, self.corpus.features.width))
        layout.update(zip(("pairs", "triples")[: self.order], (Block(2), Block(3)), strict=False))
        n_labels, scales = None, None
        if self.kind == "label sets":
            n_labels, m, costs = m, 2, None
        if self.kind == "rows":  # a weight then counts as repeating the sample
            scales, class_weight = class_weight, None
        costs = 1 - np.eye(m) if costs is None else costs
        if class_weight is not None:
            costs = class_weight[:, None] * costs
        weights = np.ones(m) if class_weight is None else class_weight
        described = self.kind, layout, costs, weights, _DECODERS[self.kind], self.kind, self.order
        structure = Structure(*described, class_scales=scales, n_labels=n_labels)
        Y = self.Y if self.allowed is None else guessed(self.allowed)
        return replace(Problem.of(structure, self.corpus, Y, self.weights), allowed=self.allowed)

    def class_weights(
        self, class_weight: Mapping[Hashable, float] | str | None, earlier: Array | int = 0
    ) -> Array | None:
        """Return ``class_weight`` as an array, given the labels' counts in ``earlier`` batches."""
        if class_weight is None:
            return None
        each = None if self.weights is None else self.weights.repeat(np.diff(self.corpus.offsets))
        totals = np.bincount(self.Y + 1, each, len(self.labels) + 1)[1:]  # -1 is no label
        return self.labels.weights(class_weight, totals + earlier)

    def trained(self, weights: Weights, loss: str, history: History) -> Trained:
        """Return the model with this set's labels and features, and weights from `as_trained`."""
        shared: dict[str, Any] = {
            "labels": self.labels,
            "counts": self.counts,
            "weights": weights,
            "loss": loss,
            "history": history,
        }
        if self.kind == "chains":
            assert self.featuriser is not None
            return TrainedTagger(**shared, featuriser=self.featuriser, bio=self.bio)
        if multilabel := self.kind == "label sets":
            history.dev_metric = "micro F1"
        return TrainedClassifier(
            **shared, featuriser=self.featuriser, multilabel=multilabel, listed=self.listed
        )

    def as_trained(self, weights: Weights) -> Weights:
        """Return a solver's weights as they apply to new samples."""
        return self.scaling.undone(weights) if self.scaling else weights

    def decoder(self, weights: Weights) -> Decoder:
        """Return the decoder that a trained model with these weights has."""
        if self.bio:
            return ChainDecoder(weights, self.labels.titles)
        return _DECODERS[self.kind](weights)


def _label_set_decoder(weights: Weights) -> Decoder:
    return LabelSetDecoder(weights, InferenceMethod("trws", None), _NO_EDGES, None)


_DECODERS: dict[Kind, Callable[[Weights], Decoder]] = {
    "chains": ChainDecoder,
    "rows": Decoder,
    "label sets": _label_set_decoder,
}


def flat_corpus(rows: Rows, kind: Kind, m: int) -> Corpus:
    """Return the corpus of rows that each have one of m labels, or a set of them."""
    corpus = chain_corpus(rows, np.arange(rows.shape[0] + 1), 0)
    return LabelSets(corpus.kinds, n_labels=m, edges=_NO_EDGES) if kind == "label sets" else corpus
