"""Asking any model for its predictions, and setting them against the gold labels."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from scipy import sparse

from ..checks import is_sequence
from ..features.raw.annotated import aligned, as_spans, holds_spans, rereadable
from ..labels.reading import read_samples, read_sentences
from ..labels.targets import TargetKind, Targets, in_nfc
from ..trained.classifier import TrainedClassifier
from ..trained.model import Trained
from .match import Match, SpanMatch, placed, span_tags

#: Gives the name under which a label is scored.
Naming = Callable[[Any], Hashable]


def trained_in(model: Any) -> Trained | None:
    """Return the trained model of one of this package's estimators or predictors."""
    trained = getattr(model, "trained_", model)
    return trained if isinstance(trained, Trained) else None


def naming(model: Any, spell: Naming = in_nfc) -> Naming:
    """Name a label by `spell`; or by its span tag, if a tagger's labels only stand for those."""
    trained = trained_in(model)
    if trained is None or trained.kind != "tagger" or not (tags := span_tags(trained.labels)):
        return spell
    tag_of = dict(zip(map(spell, trained.labels.values), map(in_nfc, tags), strict=True))
    return lambda label: tag_of.get(spell(label), spell(label))


def match_predictions(model: Any, X: Any, y: Any, kind: TargetKind | None = None) -> Match:
    """Set the gold labels or spans `y` beside those that a model predicts for the samples `X`."""
    X, y = rereadable(X), rereadable(y)
    if are_texts_with_spans(model, X, y):
        return match_texts(X, y, model.predict_spans(X))[0]
    return match_samples(model, X, y, naming(model), kind)


def are_texts_with_spans(model: Any, X: Any, y: Any) -> bool:
    """Tell whether a model is to be scored by the offsets of its spans."""
    return hasattr(model, "predict_spans") and holds_spans(X, y)


def match_texts(X: Any, y: Any, found: Any) -> tuple[Match, list[list[str]]]:
    """Match the spans of raw texts. Return their words too, cut wherever any span ends."""
    texts, expected = as_spans(X, y)
    spans = SpanMatch(placed(expected), placed(found), len(texts))
    words, gold_tags, found_tags = aligned(texts, expected, found)
    tags = match_labels(gold_tags, found_tags, "sentences")
    return Match(tags.gold, tags.predicted, spans), words


def match_samples(
    model: Any, X: Any, y: Any, name: Naming, kind: TargetKind | None = None
) -> Match:
    """Match the labels of sentences, documents or rows."""
    classes = [label for label in getattr(model, "classes_", ()) if isinstance(label, Hashable)]
    if isinstance(trained := trained_in(model), TrainedClassifier):
        chosen = trained.chosen(trained.rows(X))  # `predict` may give an n x m matrix.
        return match_labels(y, chosen, chosen.kind, classes, name)
    output = model.predict(X)
    return match_labels(y, output, kind or _kind_of(output, model), classes, name)


def match_labels(
    y: Any,
    output: Any,
    kind: TargetKind,
    classes: list[Hashable] | None = None,
    name: Naming = in_nfc,
) -> Match:
    """Read gold labels and the ``output`` of a model with these ``classes``."""
    declared = dict.fromkeys(classes or ())
    try:
        if isinstance(output, Targets):
            predicted = output
        elif kind == "sentences":
            predicted = read_sentences(output, None, declared)
        else:
            predicted = read_samples(output, None, declared, several=kind == "sets")
    except ValueError as error:
        raise ValueError(f"in the prediction, {error}") from None
    if kind == "sentences":
        gold = read_sentences(y, predicted.offsets, declared)
    else:
        gold = read_samples(y, len(predicted), declared, several=kind == "sets")
    return Match(_named(gold, name), _named(predicted, name))


def _named(targets: Targets, name: Naming) -> Targets:
    return targets.renamed(list(map(name, targets.labels.values)))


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
