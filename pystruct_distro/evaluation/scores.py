"""Scores, from 0 to 1: first the single figures, then the breakdowns that make up a report.

Tokens that have no gold label are left out of both labellings before anything is counted.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from operator import eq
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..checks import sample_weights
from ..core.corpus import offsets_of
from ..core.types import Array
from ..features.tokenizer import aligned, holds_spans, listed
from ..labels.attributes import attributes_by_key
from ..labels.spans import OUTSIDE, SpanReader, is_bio, parse_tags
from .targets import Targets

#: Part of a report, as JSON values.
Scores = dict[str, Any]

_BANDS = ((0, 0), (1, 9), (10, 99), (100, 999), (1000, None))
_N_CONFUSIONS = 10
_MEASURES = ("precision", "recall", "f1")


class Ratio(NamedTuple):
    """A score that is one sum over samples divided by another; both have shape (n_samples,)."""

    earned: Array
    possible: Array

    @property
    def value(self) -> float:
        """The score; 0 if nothing was possible."""
        return float(self.earned.sum() / (self.possible.sum() or 1))

    def weighted(self, sample_weight: ArrayLike | None) -> "Ratio":
        """Count each sample as often as its weight says."""
        weights = sample_weights(sample_weight, len(self.earned), "sentence")
        return Ratio(weights * self.earned, weights * self.possible)


class SpanMatch:
    """The spans of two labellings, and which of them agree in type and in both ends.

    Parameters
    ----------
    names : sequence of m labels
    true, guessed : ndarray of int, shape (n_tokens,)
        Stacked label numbers. A true one may be m, for a label that is unknown: a run of those is
        one span, and is missed. A negative one marks a token without a label, which is left out.
    offsets : ndarray of int, shape (n_sentences + 1,)
    """

    def __init__(self, names: Sequence[Hashable], true: Array, guessed: Array, offsets: Array):
        kept = np.flatnonzero(true >= 0)
        self._reader, self._offsets = SpanReader(names), np.searchsorted(kept, offsets)
        self._expected, self._found = (
            self._reader.read(Y[kept], self._offsets) for Y in (true, guessed)
        )
        self._right = self._found.among(self._expected)

    @classmethod
    def of(
        cls, gold: Sequence[Sequence[Hashable]], predicted: Sequence[Sequence[Hashable]]
    ) -> "SpanMatch":
        """Match sentences of span tags."""
        numbers: dict[Hashable, int] = {}
        true, guessed = (
            np.array([numbers.setdefault(tag, len(numbers)) for tag in chain(*own)], np.int64)
            for own in (gold, predicted)
        )
        return cls(list(numbers), true, guessed, offsets_of([len(tags) for tags in gold]))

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
        return [Counter(self._reader.kinds[k] or "_" for k in own.tolist()) for own in kinds]


def span_f1_of_numbers(
    names: Sequence[Hashable], true: Array, guessed: Array, offsets: Array
) -> float:
    """Give the span F1 of stacked label numbers, which are as for `SpanMatch`."""
    return SpanMatch(names, true, guessed, offsets).f1().value


def span_f1(gold: Targets, predicted: Targets) -> Ratio:
    """Give the micro-averaged F1 of the spans in sentences of span tags; 0 if there are none.

    Spans are read as seqeval reads them: an ``I`` or ``E`` that continues no span starts one. So
    BIO, IOB1, IOE, BIOES, BILOU and BMES all work, with the role first (``B-PER``) or last
    (``PER-B``). Any other label lies outside every span.
    """
    gold, predicted = gold.beside(predicted)
    names = list(dict.fromkeys([*gold.labels(), *predicted.labels()]))
    tags = parse_tags(names)
    if None in tags and set(tags) <= {None, OUTSIDE}:
        other = names[tags.index(None)]
        raise ValueError(f"span F1 needs tags such as 'B-PER', 'I-PER' and 'O', got {other!r}")
    return SpanMatch.of(gold.samples, predicted.samples).f1()


def whole_sentences(gold: Targets, predicted: Targets) -> Ratio:
    """Score sentences as right or wrong. An empty one is right; one of only gaps does not count."""
    expected, found = gold.beside(predicted)
    pairs = zip(gold.samples, expected.samples, strict=True)
    counts = np.array([bool(labelled) or not tokens for tokens, labelled in pairs])
    return Ratio(counts & list(map(eq, expected.samples, found.samples)), counts)


def predictions(model: Any, X: Any, y: Any, kind: str = "") -> tuple[Any, Targets, Targets]:
    """Return the samples `X`, their gold labels `y`, and those that a model predicts.

    Raw texts with spans come as tokens with tags, split wherever either side's spans end.
    """
    X, y = listed(X), listed(y)
    if hasattr(model, "predict_spans") and holds_spans(X, y):
        tokens, expected, found = aligned(X, y, model.predict_spans(X))
        return tokens, Targets("sentences", expected), Targets("sentences", found)
    classes = [label for label in getattr(model, "classes_", ()) if isinstance(label, Hashable)]
    output = model.predict(X)
    # A list for each sample is a tagger's sentence, but a classifier's several labels.
    if isinstance(output, list) and isinstance(next(iter(output), None), list) and not kind:
        kind = "sets" if hasattr(model, "decision_function") else ""
    predicted = Targets.of(output, "the prediction", kind=kind, declared=classes)
    gold = Targets.of(y, "y", like=predicted, declared=classes)
    if gold.kind == "sentences" and (tags := span_names(model)):
        return X, gold.renamed(tags), predicted.renamed(tags)
    return X, gold, predicted


def span_names(model: Any) -> dict[Hashable, Hashable]:
    """Return the names of a model's labels if those are span tags, and else nothing."""
    names = getattr(model, "label_names_", {})
    return names if is_bio(names.values()) else {}


@dataclass(frozen=True)
class Scorer:
    """A score of a tagger, to pass as scikit-learn's ``scoring``.

    `span_f1_scorer` gives the micro-averaged F1 of spans, which must match in type and in both
    ends. `sentence_accuracy_scorer` gives the share of sentences with no wrong label.
    """

    metric: Callable[[Targets, Targets], Ratio]
    weight_request: bool | str | None = True

    def __call__(
        self, estimator: Any, X: Any, y: Any, sample_weight: ArrayLike | None = None
    ) -> float:
        """Score a fitted tagger on ``X`` and ``y``, with a weight for each sentence if given."""
        ratio = self.metric(*predictions(estimator, X, y, "sentences")[1:])
        return ratio.weighted(sample_weight).value

    def set_score_request(self, *, sample_weight: bool | str | None) -> "Scorer":
        """Return a copy that asks scikit-learn's metadata routing for these weights."""
        return replace(self, weight_request=sample_weight)

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn which weights to pass. By default they are those of ``fit``."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner="Scorer")
        request.score.add_request(param="sample_weight", alias=self.weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        return True  # Without routing, a search with several scorers asks each of them this.


span_f1_scorer, sentence_accuracy_scorer = Scorer(span_f1), Scorer(whole_sentences)


def share(right: Iterable[bool]) -> Scores:
    """Give the ``count`` of some decisions, and their ``accuracy`` if there are any."""
    tally = Counter(right)
    return _share(tally[True], tally.total())


def label_scores(
    gold: Iterable[Hashable],
    predicted: Iterable[Hashable],
    right: Iterable[Hashable],
    training_counts: Mapping[Hashable, int] | None,
) -> Scores:
    """Score each label, and bands of labels by how often training had them.

    `gold` and `predicted` list every occurrence of a label, and `right` those that are in both.
    """
    expected, found, hits = Counter(gold), Counter(predicted), Counter(right)
    rows, averages = _precision_and_recall("label", expected, found, hits)
    bands = None if training_counts is None else _bands(expected, hits, training_counts)
    return {"by_label_frequency": bands, "by_label": rows, "label_averages": averages}


def span_scores(match: SpanMatch) -> Scores:
    """Score each type of span."""
    rows, averages = _precision_and_recall("type", *match.by_type())
    return {"span_f1": match.f1().value, "by_type": rows, "type_averages": averages}


def attribute_scores(pairs: Mapping[tuple[Any, Any], int], sep: str) -> list[Scores]:
    """Score each attribute, given how often each pair of gold and predicted label occurs.

    ``accuracy`` is over the ``count`` gold labels that have the attribute. ``overall`` is over
    all of them, so it also charges for an attribute that is predicted where none belongs.
    """
    parts = {label: attributes_by_key(str(label), sep) for pair in pairs for label in pair}
    present: Counter[str] = Counter()
    right: Counter[str] = Counter()
    wrong: Counter[str] = Counter()
    for (expected, found), n in pairs.items():
        own, guess = parts[expected], parts[found]
        for key in {**own, **guess}:
            present[key] += n * (key in own)
            (right if own.get(key) == guess.get(key) else wrong)[key] += n
    total = sum(pairs.values())
    return [
        {"attribute": key, **_share(right[key], present[key]), "overall": 1 - wrong[key] / total}
        for key in sorted(present, key=lambda key: (-present[key], key))
    ]


def confusions(pairs: Mapping[tuple[Any, Any], int]) -> list[Scores]:
    """List the commonest pairs of a gold label and a wrong one."""
    wrong = [pair for pair in pairs if pair[0] != pair[1]]
    wrong.sort(key=lambda pair: (-pairs[pair], *map(str, pair)))
    return [
        {"gold": expected, "predicted": found, "count": pairs[expected, found]}
        for expected, found in wrong[:_N_CONFUSIONS]
    ]


def _share(right: int, count: int) -> Scores:
    return {"count": count, "accuracy": right / count if count else None}


def _bands(
    expected: Counter[Any], hits: Counter[Any], seen: Mapping[Hashable, int]
) -> list[Scores]:
    bands = []
    for least, most in _BANDS:
        top = np.inf if most is None else most
        labels = [label for label in expected if least <= seen.get(label, 0) <= top]
        right, count = (sum(tally[label] for label in labels) for tally in (hits, expected))
        bands.append({"from": least, "to": most, "labels": len(labels), **_share(right, count)})
    return bands


def _precision_and_recall(
    key: str, expected: Counter[Any], found: Counter[Any], hits: Counter[Any]
) -> tuple[list[Scores], dict[str, Scores]]:
    """Give a row for each name, commonest first, and the three usual averages."""
    names = sorted({**expected, **found}, key=lambda name: (-expected[name], str(name)))
    rows = [{key: name, **_measures(hits[name], expected[name], found[name])} for name in names]
    micro = _measures(hits.total(), expected.total(), found.total())

    def mean(weights: list[int]) -> Scores:
        sums = np.dot(weights, np.reshape([[row[m] for m in _MEASURES] for row in rows], (-1, 3)))
        return {
            **micro,
            **dict(zip(_MEASURES, (sums / max(sum(weights), 1)).tolist(), strict=True)),
        }

    counts = [expected[name] for name in names]
    return rows, {"micro": micro, "macro": mean([1] * len(rows)), "weighted": mean(counts)}


def _measures(hits: int, expected: int, found: int) -> Scores:
    """A share of nothing is 0, as in seqeval and scikit-learn."""
    return {
        "precision": hits / max(found, 1),
        "recall": hits / max(expected, 1),
        "f1": 2 * hits / max(expected + found, 1),
        "count": expected,
        "predicted": found,
    }
