"""Asking any model for its predictions, and the scorers that scikit-learn's searches take."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..checks import is_sequence
from ..features.raw.annotated import aligned, holds_spans, rereadable
from ..labels.reading import read_samples, read_sentences
from ..labels.spans import OUTSIDE, is_bio, parse_tags
from ..labels.targets import TargetKind, Targets, in_nfc
from .match import Match, Ratio


def match_predictions(
    model: Any, X: Any, y: Any, kind: TargetKind | None = None
) -> tuple[Any, Match]:
    """Return the samples `X`, and their gold labels `y` beside those that a model predicts.

    Raw texts with spans come as tokens with tags, split wherever either side's spans end.
    """
    X, y = rereadable(X), rereadable(y)
    if hasattr(model, "predict_spans") and holds_spans(X, y):
        tokens, expected, found = aligned(X, y, model.predict_spans(X))
        return tokens, match_labels(expected, found, "sentences")
    classes = [label for label in getattr(model, "classes_", ()) if isinstance(label, Hashable)]
    output = model.predict(X)
    kind = kind or _kind_of(output, model)
    return X, match_labels(y, output, kind, classes, span_names(model, kind))


def match_labels(
    y: Any,
    output: Any,
    kind: TargetKind,
    classes: list[Hashable] | None = None,
    names: dict[Hashable, Hashable] | None = None,
) -> Match:
    """Read gold labels and the ``output`` of a model with these ``classes``.

    A label is scored under its entry of ``names`` if it has one, and in one Unicode spelling.
    """
    declared, names = dict.fromkeys(classes or ()), names or {}

    def read(labels: Any, like: Targets | None) -> Targets:
        if kind == "sentences":
            found = read_sentences(labels, None if like is None else like.offsets, declared)
        else:
            n = None if like is None else len(like)
            found = read_samples(labels, n, declared, several=kind == "sets")
        return found.renamed([in_nfc(names.get(label, label)) for label in found.labels.names])

    try:
        predicted = read(output, None)
    except ValueError as error:
        raise ValueError(f"in the prediction, {error}") from None
    return Match(read(y, predicted), predicted)


def span_names(model: Any, kind: TargetKind) -> dict[Hashable, Hashable]:
    """Return the names of a tagger's labels if those are span tags, and else nothing."""
    names = getattr(model, "label_names_", {}) if kind == "sentences" else {}
    return names if is_bio(names.values()) else {}


def _kind_of(output: Any, model: Any) -> TargetKind:
    if sparse.issparse(output):
        return "sets"
    if getattr(output, "ndim", 0) == 2 and np.asarray(output).dtype.kind in "biuf":
        return "sets"
    if not is_sequence(output) or not any(isinstance(item, list | np.ndarray) for item in output):
        return "labels"
    # A list for each sample is a tagger's sentence, but a classifier's several labels.
    is_classifier = isinstance(output, list) and hasattr(model, "decision_function")
    return "sets" if is_classifier else "sentences"


def _span_f1(match: Match) -> Ratio:
    """Give the micro-averaged F1 of the spans in sentences of span tags; 0 if there are none.

    Spans are read as seqeval reads them: an ``I`` or ``E`` that continues no span starts one. So
    BIO, IOB1, IOE, BIOES, BILOU and BMES all work, with the role first (``B-PER``) or last
    (``PER-B``). Any other label lies outside every span.
    """
    names = match.gold.labels.titles
    tags = parse_tags(names)
    if None in tags and set(tags) <= {None, OUTSIDE}:
        other = names[tags.index(None)]
        raise ValueError(f"span F1 needs tags such as 'B-PER', 'I-PER' and 'O', got {other!r}")
    return match.spans.f1()


def _whole_sentences(match: Match) -> Ratio:
    return match.whole_samples


@dataclass(frozen=True)
class Scorer:
    """A score of a tagger, to pass as scikit-learn's ``scoring``.

    `span_f1_scorer` gives the micro-averaged F1 of spans, which must match in type and in both
    ends. `sentence_accuracy_scorer` gives the share of sentences with no wrong label.
    """

    metric: Callable[[Match], Ratio]
    weight_request: bool | str | None = True

    def __call__(
        self, estimator: Any, X: Any, y: Any, sample_weight: ArrayLike | None = None
    ) -> float:
        """Score a fitted tagger on ``X`` and ``y``, with a weight for each sentence if given."""
        _, match = match_predictions(estimator, X, y, "sentences")
        return self.metric(match).weighted(sample_weight, "sentence").value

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


span_f1_scorer = Scorer(_span_f1)
sentence_accuracy_scorer = Scorer(_whole_sentences)
