"""The one scorer: predicted labels set against gold ones, sample by sample.

``score``, ``evaluate``, ``compare``, the dev score and the held-out stage all come here. A label
that a model does not know counts as wrong, and a gap in the gold labels is left out.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..checks import sample_weights
from ..core.types import Array
from ..labels.names import Labels
from ..labels.spans import SpanReader, is_bio
from ..labels.targets import GAP, Targets, in_nfc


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


#: A span's sample, start, end and type. Offsets count a text's characters or a sentence's words.
PlacedSpan = tuple[int, int, int, str]


class SpanMatch(NamedTuple):
    """Gold and predicted spans, which may nest and cross. One is right if the other set has it."""

    gold: set[PlacedSpan]
    predicted: set[PlacedSpan]
    n_samples: int

    def f1(self) -> Ratio:
        """Return the micro-averaged F1, with each sample's part in it."""
        n_hits = self._per_sample(self.gold & self.predicted)
        return Ratio(2 * n_hits, self._per_sample(self.gold) + self._per_sample(self.predicted))

    def by_type(self) -> list[Counter[str]]:
        """Count the types of the gold spans, of the predicted ones, and of those in both."""
        sets = self.gold, self.predicted, self.gold & self.predicted
        # "_" is seqeval's name for spans that have no type.
        return [Counter(span[3] or "_" for span in spans) for spans in sets]

    def _per_sample(self, spans: set[PlacedSpan]) -> Array:
        samples = np.fromiter((span[0] for span in spans), np.int64, len(spans))
        return np.bincount(samples, minlength=self.n_samples)


class TokenPlaces(NamedTuple):
    """Each token's sample, and its start and end there; all of shape (n_tokens,)."""

    samples: Array
    starts: Array
    ends: Array

    def spans(self, labels: Labels, numbers: Array, offsets: Array) -> set[PlacedSpan]:
        """Read the spans in these tokens' tags, given where sentences start and end."""
        reader = SpanReader(span_tags(labels) or labels.label_names)
        first, last, kinds = reader.read(numbers, offsets)
        columns = self.samples[first], self.starts[first], self.ends[last]
        names = [str(in_nfc(kind)) for kind in reader.kinds]
        types = [names[kind] for kind in kinds.tolist()]
        return set(zip(*(column.tolist() for column in columns), types, strict=True))


class GoldTexts(NamedTuple):
    """Raw texts' gold spans, and the places of the tokens that a tagger is given for them."""

    spans: set[PlacedSpan]
    tokens: TokenPlaces
    n_texts: int

    def match(self, tags: Targets) -> SpanMatch:
        """Set the spans in the tokens' predicted tags against the gold ones."""
        found = self.tokens.spans(tags.labels, tags.numbers, tags.offsets)
        return SpanMatch(self.spans, found, self.n_texts)


def placed(samples: Iterable[Iterable[Sequence[Any]]]) -> set[PlacedSpan]:
    """Gather each sample's ``(start, end, label)`` spans, with labels in one Unicode spelling."""
    return {
        (i, start, end, str(in_nfc(label)))
        for i, spans in enumerate(samples)
        for start, end, label in spans
    }


def span_tags(labels: Labels) -> list[Hashable] | None:
    """Return the labels if they are span tags, or else their names if those are."""
    return next((tags for tags in (labels.values, labels.label_names) if is_bio(tags)), None)


class Match:
    """Gold and predicted labels of the same samples.

    Attributes
    ----------
    gold, predicted : Targets
        With one numbering, in which the labels of the predictions keep their numbers.
    text_spans : SpanMatch or None
        If the samples were raw texts, their spans of characters. These count, and not the tags'.
    """

    def __init__(
        self, gold: Targets, predicted: Targets, text_spans: SpanMatch | None = None
    ) -> None:
        only_gaps = len(gold.numbers) and (gold.numbers == GAP).all()
        if only_gaps or not len(gold):
            raise ValueError("there are no labels to score")
        self.gold = gold.under(predicted.labels)
        self.predicted = replace(predicted, labels=self.gold.labels)
        self.text_spans = text_spans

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
        """The spans of raw texts, or else those in the tags of the tokens that have a gold one."""
        if self.text_spans is not None:
            return self.text_spans
        gold = self.gold
        kept = np.flatnonzero(gold.numbers != GAP)
        samples = gold.owners[kept]
        positions = kept - gold.offsets[samples]
        tokens = TokenPlaces(samples, positions, positions + 1)
        offsets = np.searchsorted(kept, gold.offsets)
        expected = tokens.spans(gold.labels, gold.numbers[kept], offsets)
        found = tokens.spans(gold.labels, self.predicted.numbers[kept], offsets)
        return SpanMatch(expected, found, len(gold))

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
