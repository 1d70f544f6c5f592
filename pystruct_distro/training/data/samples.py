"""A classifier's training set: texts or rows, with one label each or a set of labels."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ...core.corpus import Corpus, chain_corpus
from ...core.label_sets import LabelSets
from ...core.structure import Block, Kind, Layout, Structure
from ...core.types import Array
from ...core.weights import Weights, zero_one_costs
from ...evaluation.match import Match
from ...features.tfidf import DocumentFeaturiser
from ...inference.decoder import Decoder
from ...inference.graph import InferenceMethod, LabelSetDecoder
from ...labels.reading import read_samples
from ...trained.classifier import TrainedClassifier, rows_to_score
from ...trained.decision import Decision
from ...trained.history import History
from ..limits import check_label_sets_fit
from ..solvers.problem import Problem
from .dataset import Dataset, ScoringSet

_NO_EDGES = np.empty((0, 2), dtype=np.int64)


@dataclass(frozen=True, eq=False, kw_only=True)
class Samples(Dataset):
    """Rows of features with one label each.

    Attributes
    ----------
    named : ndarray of int
        The labels whose names are examples of them. They are the last rows, in this order.
    """

    kind: ClassVar[Kind] = "rows"

    named: Array = field(default_factory=lambda: np.arange(0))

    @property
    def n_examples(self) -> int:
        """How many of the rows are not names."""
        return len(self.targets) - len(self.named)

    @property
    def only_named(self) -> Array:
        return np.asarray(self.named[self.counts[self.named] == 0])

    @property
    def has_dense_rows(self) -> bool:
        X = self.features
        return X.dense is not None or 4 * X.nnz > X.shape[0] * X.width

    @property
    def n_dense(self) -> int:
        """How many of the first columns are dense."""
        return 0 if self.features.dense is None else self.features.dense.shape[1]

    def _make_corpus(self) -> Corpus:
        return chain_corpus(self.features, np.arange(len(self.targets) + 1), 0)

    def problem(
        self, costs: Array | None = None, class_weight: Array | None = None, repeats: bool = False
    ) -> Problem:
        m = len(self.labels)
        layout = Layout(emission=Block(1, self.features.width))
        costs = zero_one_costs(m) if costs is None else costs
        structure = Structure(
            self.kind, layout, costs, np.ones(m), Decoder, self.kind, class_scales=class_weight
        )
        return Problem.of(structure, self.corpus, self.Y, self.weights)

    def trained(self, weights: Weights, loss: str, history: History) -> TrainedClassifier:
        decision = Decision.of_loss(loss, self.targets.kind == "sets")
        return TrainedClassifier(
            **self.model_fields(), weights=weights, decision=decision, loss=loss, history=history
        )

    def model_fields(self) -> dict[str, Any]:
        """Return the fields of a `TrainedClassifier` that this set decides."""
        of_sets = self.targets.kind == "sets"
        return {
            "labels": self.labels,
            "counts": self.counts,
            "featuriser": self.featuriser,
            "multilabel": of_sets,
            "gives_lists": of_sets and not self.targets.is_matrix,
        }

    def like(self, X: Any, y: Any) -> ScoringSet:
        rows = rows_to_score(X, self.featuriser, self.features.width)
        gold = read_samples(y, rows.shape[0], self.labels.numbers, self.targets.kind == "sets")
        if not gold.complete.any():
            raise ValueError("no sample has a label: y holds only None, NaN or -100")
        return ScoringSet(rows, gold.under(self.labels))

    def match(self, trained: TrainedClassifier, samples: ScoringSet) -> Match:
        return Match(samples.gold, trained.chosen(samples.features))

    @property
    def strata(self) -> Array:
        """What folds are to have their share of: each example's label; shape (n_examples,)."""
        return self.Y[: self.n_examples]

    def part(self, examples: Array) -> "Samples":
        """Return some of the examples, with all the names."""
        kept = self._with_rows(np.r_[examples, self.n_examples : len(self.targets)])
        counts = self.targets.take(examples).counts()
        # A label whose examples are all left out is not thereby one that has only a name.
        return replace(kept, counts=np.maximum(counts, self.counts > 0))

    def without_names(self) -> "Samples":
        """Return the samples with only the names of labels that have no example."""
        needed = np.flatnonzero(self.counts[self.named] == 0)
        kept = self._with_rows(np.r_[: self.n_examples, self.n_examples + needed])
        return replace(kept, named=self.named[needed])

    def as_new_samples(self, examples: Array, part: "Samples") -> tuple[ScoringSet, Array]:
        """Return examples as a model of a `part` without them would read them.

        The second value has the share of each text's terms that the part has.
        """
        rows = self.features.take(examples)
        known_shares = np.ones(len(examples))
        if isinstance(self.featuriser, DocumentFeaturiser):
            is_known = np.bincount(part.features.indices, minlength=rows.width) > 0
            rows, known_shares = self.featuriser.restricted(rows, is_known)
        return ScoringSet(rows, self.targets.take(examples)), known_shares

    def _with_rows(self, rows: Array) -> "Samples":
        weights = None if self.weights is None else self.weights[rows]
        features, targets = self.features.take(rows), self.targets.take(rows)
        return replace(self, features=features, targets=targets, weights=weights)


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelSetSamples(Samples):
    """Rows of features with any number of labels each."""

    kind = "label sets"

    @property
    def metric(self) -> str:
        return "micro F1"

    @property
    def strata(self) -> Array:
        return np.zeros(self.n_examples, np.int64)

    @cached_property
    def Y(self) -> Array:
        """A 0 or 1 for each sample and label, of shape (n_samples * m,)."""
        check_label_sets_fit(len(self.targets), len(self.labels))
        return np.asarray(self.targets.matrix().toarray().ravel(), np.int64)

    def _make_corpus(self) -> Corpus:
        return LabelSets(super()._make_corpus().kinds, n_labels=len(self.labels), edges=_NO_EDGES)

    def problem(
        self, costs: Array | None = None, class_weight: Array | None = None, repeats: bool = False
    ) -> Problem:
        layout = Layout(emission=Block(1, self.features.width))
        described = self.kind, layout, 1 - np.eye(2), np.ones(2), _decoder_of_sets, self.kind
        structure = Structure(*described, n_labels=len(self.labels))
        return Problem.of(structure, self.corpus, self.Y, self.weights)


def _decoder_of_sets(weights: Weights) -> Decoder:
    return LabelSetDecoder(weights, InferenceMethod("trws", None), _NO_EDGES, None)
