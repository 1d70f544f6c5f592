"""The one scorer: predicted labels set against gold ones, sample by sample.

``score``, ``evaluate``, ``compare``, the dev score and the held-out stage all come here. A label
that a model does not know counts as wrong, and a gap in the gold labels is left out.
"""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..checks import sample_weights
from ..core.types import Array
from ..labels.spans import SpanReader
from ..labels.targets import GAP, Targets


class Ratio(NamedTuple):
    """A score that is one sum over samples divided by another; both have shape (n_samples,)."""

    earned: Array
    possible: Array

    @property
    def value(self) -> float:
        """The score; 0 if nothing was possible."""
        return float(self.earned.sum() / (self.possible.sum() or 1))

    @property
    def influence(self) -> Array:
        """How far each sample lifts the score. Its sum of squares estimates the variance."""
        return np.asarray((self.earned - self.value * self.possible) / (self.possible.sum() or 1))

    def weighted(self, sample_weight: ArrayLike | None, unit: str = "sample") -> "Ratio":
        """Count each sample as often as its weight says."""
        weights = sample_weights(sample_weight, len(self.earned), unit)
        return Ratio(weights * self.earned, weights * self.possible)


class SpanMatch:
    """The spans of two labellings, and which of them agree in type and in both ends."""

    def __init__(self, gold: Targets, predicted: Targets) -> None:
        kept = np.flatnonzero(gold.numbers != GAP)
        self._reader = SpanReader(gold.labels.titles)
        self._offsets = np.searchsorted(kept, gold.offsets)
        self._expected = self._reader.read(gold.numbers[kept], self._offsets)
        self._found = self._reader.read(predicted.numbers[kept], self._offsets)
        self._right = self._found.among(self._expected)

    def f1(self) -> Ratio:
        """Return the micro-averaged F1, with each sentence's part in it."""
        expected, found, hits = (
            np.diff(np.searchsorted(first, self._offsets))
            for first in (self._expected.first, self._found.first, self._found.first[self._right])
        )
        return Ratio(2 * hits, expected + found)

    def by_type(self) -> list[Counter[str]]:
        """Count the types of the gold spans, of the predicted ones, and of those in both."""
        kinds = self._expected.kind, self._found.kind, self._found.kind[self._right]
        # "_" is seqeval's name for spans that have no type.
        return [Counter(self._reader.kinds[k] or "_" for k in each.tolist()) for each in kinds]


class Match:
    """Gold and predicted labels of the same samples.

    Attributes
    ----------
    gold, predicted : Targets
        With one numbering, in which the labels of the predictions keep their numbers.
    """

    def __init__(self, gold: Targets, predicted: Targets) -> None:
        if len(gold.numbers) and (gold.numbers == GAP).all() or not len(gold):
            raise ValueError("there are no labels to score")
        self.gold = gold.under(predicted.labels)
        self.predicted = replace(predicted, labels=self.gold.labels)

    @cached_property
    def hits(self) -> Array:
        """Which of the gold entries were predicted, of shape (n_entries,)."""
        gold, predicted = self.gold, self.predicted
        known = gold.numbers != GAP
        if gold.kind != "sets":
            return np.asarray(known & (gold.numbers == predicted.numbers))
        m = len(gold.labels)
        expected, found = (side.owners * m + side.numbers for side in (gold, predicted))
        return np.asarray(known & np.isin(expected, found))

    @property
    def accuracy(self) -> Ratio:
        """The share of tokens that are right, or of samples that are wholly right."""
        if self.gold.kind == "sets":
            return self.whole_samples
        return Ratio(self.gold.per_sample(self.hits), self._n_expected)

    @property
    def whole_samples(self) -> Ratio:
        """The share of samples with no mistake. One that has only gaps does not count."""
        counted = (self._n_expected > 0) | self.gold.complete
        n_hits = self.gold.per_sample(self.hits)
        right = counted & (n_hits == self._n_expected)
        if self.gold.kind == "sets":
            right &= n_hits == np.diff(self.predicted.offsets)
        return Ratio(right.astype(int), counted.astype(int))

    @property
    def micro_f1(self) -> Ratio:
        """The F1 of sets of labels, over all samples and labels together."""
        n_found = np.diff(self.predicted.offsets) * self.gold.complete
        return Ratio(2 * self.gold.per_sample(self.hits), self._n_expected + n_found)

    @cached_property
    def spans(self) -> SpanMatch:
        """The spans in sentences of span tags."""
        return SpanMatch(self.gold, self.predicted)

    def score(self, metric: str) -> Ratio:
        """Return the ``"accuracy"``, the ``"micro F1"`` or the ``"span F1"``."""
        if metric == "span F1":
            return self.spans.f1()
        return self.micro_f1 if metric == "micro F1" else self.accuracy

    def by_label(self) -> tuple[Array, Array, Array]:
        """Count each label in the gold, in the predictions, and in both; each of shape (m,)."""
        gold, predicted, m = self.gold, self.predicted, len(self.gold.labels)
        scored = gold.complete[predicted.owners] if gold.kind == "sets" else gold.numbers != GAP
        found = predicted.numbers[scored & (predicted.numbers != GAP)]
        hits = gold.numbers[self.hits]
        return gold.counts(), np.bincount(found, minlength=m), np.bincount(hits, minlength=m)

    @cached_property
    def _n_expected(self) -> Array:
        return self.gold.per_sample(self.gold.numbers != GAP)
