"""What training asks of a training set, whatever its kind."""

import abc
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from ...checks import in_dev_set
from ...core.corpus import Corpus
from ...core.rows import Rows
from ...core.structure import Kind
from ...core.types import Array
from ...core.weights import Weights
from ...evaluation.match import GoldTexts, Match
from ...features.featuriser import Featuriser
from ...labels.names import Labels
from ...labels.targets import Targets
from ...trained.history import History
from ...trained.model import Trained
from ..solvers.problem import Problem
from ..vectors import likeness
from .scaling import Scaling

_Data = TypeVar("_Data", bound="Dataset")


class ScoringSet(NamedTuple):
    """Samples that are not trained on: the features that a trained model sees, and their labels."""

    features: Rows
    gold: Targets
    sentences: Sequence[Any] = ()  # A tagger of lemmas needs the words too.
    texts: GoldTexts | None = None  # If the sentences are those of raw texts with spans.


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset(abc.ABC):
    """Samples and labels as numbers, from `prepare`. Nothing changes it, so it serves many fits.

    Attributes
    ----------
    features : Rows of shape (n_nodes, F)
    targets : Targets
    weights : ndarray of shape (n_samples,), or None for ones
    counts : ndarray of shape (m,)
        How often each label stands in the samples that have any weight.
    featuriser : Featuriser or None
        What made the features, if the samples were not rows of them already.
    plain_scaling, column_scaling : Scaling or None
        How a solver is to see the features, without and with the plan's ``scale``.
    scaling : Scaling or None
        The one that ``features`` have been through, in a set from `scaled`.
    """

    kind: ClassVar[Kind]

    features: Rows
    targets: Targets
    weights: Array | None
    counts: Array
    featuriser: Featuriser | None = None
    plain_scaling: Scaling | None = None
    column_scaling: Scaling | None = None
    scaling: Scaling | None = None
    _scaled: dict[Scaling, Any] = field(default_factory=dict, init=False)

    @property
    def labels(self) -> Labels:
        """The m labels of the model to be."""
        return self.targets.labels

    @property
    def order(self) -> int:
        """How many earlier labels a transition sees; 0 if there are no chains."""
        return len(self.corpus.kinds) - 1

    @property
    def metric(self) -> str:
        """What a `Match` is judged by."""
        return "accuracy"

    @property
    def has_spans(self) -> bool:
        """Whether the samples are sentences with span tags."""
        return False

    @property
    def has_dense_rows(self) -> bool:
        """Whether a classifier's samples are dense vectors, the user's own or an encoder's."""
        return False

    @property
    def only_named(self) -> Array:
        """The labels whose names are their only examples."""
        return np.arange(0)

    @property
    def shows_all_labels(self) -> bool:
        """Whether every label has an example."""
        return bool(self.counts.all())

    @property
    def Y(self) -> Array:
        """The labels as solvers take them, of shape (n_nodes,); -1 where one is not known."""
        return self.targets.numbers

    @cached_property
    def likeness(self) -> Array:
        """How alike the labels' examples are, of shape (m, m)."""
        members = likeness.memberships(self.corpus, self.Y, len(self.labels), self.weights)
        return likeness.of_examples(self.corpus, members, self.has_dense_rows)

    @cached_property
    def corpus(self) -> Corpus:
        """The samples as solvers take them."""
        return self._make_corpus()

    @abc.abstractmethod
    def _make_corpus(self) -> Corpus: ...

    @abc.abstractmethod
    def problem(
        self, costs: Array | None = None, class_weight: Array | None = None, repeats: bool = False
    ) -> Problem:
        """Return what a solver takes, given the hinge's (m, m) costs and (m,) weights of labels.

        ``repeats`` says that the solver cannot weigh a chain's tokens, but can weigh samples.
        """

    @abc.abstractmethod
    def trained(self, weights: Weights, loss: str, history: History) -> Trained:
        """Return the model with this set's labels and features, and weights from `unscaled`."""

    @abc.abstractmethod
    def like(self, X: Any, y: Any) -> ScoringSet:
        """Read other samples of this kind, with the features that a trained model gives them."""

    @abc.abstractmethod
    def match(self, trained: Any, samples: ScoringSet) -> Match:
        """Set what a model that was `trained` on this set predicts against the gold labels."""

    def dev_set(self, X: Any, y: Any) -> ScoringSet | None:
        """Return `like` of a dev set, with errors that say so; None if there is none."""
        if X is None and y is None:
            return None
        if X is None or y is None:
            raise ValueError("a dev set needs both X_dev and y_dev")
        with in_dev_set():
            return self.like(X, y)

    def scaled(self: _Data, scale: bool) -> _Data:
        """Return the set as a solver is to see it, given the plan's ``scale``."""
        scaling = self.column_scaling if scale else self.plain_scaling
        if scaling is None or self.scaling is not None:
            return self
        if scaling not in self._scaled:
            features = scaling.rows(self.features)
            self._scaled[scaling] = replace(self, features=features, scaling=scaling)
        scaled: _Data = self._scaled[scaling]
        return scaled

    def unscaled(self, weights: Weights) -> Weights:
        """Return a solver's weights for this set as they apply to new samples."""
        return self.scaling.undone(weights) if self.scaling else weights

    def class_weights(
        self, class_weight: Mapping[Hashable, float] | str | None, earlier: Array | int = 0
    ) -> Array | None:
        """Return ``class_weight`` as an array, given the labels' counts in ``earlier`` batches."""
        if class_weight is None:
            return None
        return self.labels.weights(class_weight, self.targets.counts(self.weights) + earlier)
