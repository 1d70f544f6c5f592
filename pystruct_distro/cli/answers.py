"""What ``predict`` asks of a model: its labels, and whatever the options add or take away."""

from typing import Any, NamedTuple

from ..formats.base import MISSING, Request
from ..formats.batches import FileBatch
from ..formats.labels import label_text
from .model import Model


class Answers(NamedTuple):
    """A batch's predictions, with labels as readers give them.

    Attributes
    ----------
    y : list
        For each sample a list of labels or of spans, or None if the model is too unsure.
    probabilities : list of list of float, or None
        One for each of those labels or spans.
    confidence : list of float, or None
        The chance that each sample's whole answer is right, if the format has a place for it.
    """

    y: list[Any]
    probabilities: list[Any] | None = None
    confidence: list[float] | None = None


def answer(model: Model, batch: FileBatch) -> Answers:
    """Predict for a batch, as its reader's request says."""
    reader, request, X = batch.reader, batch.reader.request, batch.X
    if not model.sequences:
        model.check_indices(X)
        y, probabilities = _classes(model.trained, X, request)
    elif reader.kind == "spans":
        y, probabilities = _spans(model.trained, X, request)
    else:
        y, probabilities = _tags(model.trained, X, request)
        y = list(map(model.written, y))
    if not request.probabilities:
        return Answers(y)
    confidence = model.trained.predict_confidence(X).tolist() if reader.holds_confidence else None
    return Answers(y, probabilities, confidence)


def _classes(classifier: Any, X: Any, request: Request) -> tuple[list[Any], list[Any]]:
    least = request.min_confidence
    if request.top:
        rankings = classifier.predict_k_best(X, request.top)
        y = [[label for label, p in ranking if p >= (least or 0)] for ranking in rankings]
    elif request.probabilities:
        rows = classifier.rows(X)
        y = _chosen(classifier, rows if least is None else X, least)
        rankings = classifier.predict_k_best(rows, max(1, *(len(labels or ()) for labels in y)))
    else:
        y = _chosen(classifier, X, least)
        rankings = [[]] * len(y)
    probabilities = [
        [known[label] for label in labels or () if label in known]
        for labels, known in zip(y, map(dict, rankings), strict=True)
    ]
    return [labels and list(map(label_text, labels)) for labels in y], probabilities


def _chosen(classifier: Any, X: Any, least: float | None) -> list[Any]:
    """List each sample's labels, or None where the confidence is below the `least`."""
    if least is not None and not classifier.multilabel:
        found = classifier.predict(X, min_confidence=least)
        return [None if label is None else [label] for label in found]
    rows = classifier.rows(X)
    y: list[Any] = classifier.chosen(rows).samples()  # `predict` may give an n x m matrix.
    if least is None:
        return y
    is_sure = classifier.confidence(rows, classifier.known_shares(X)) >= least
    return [labels if sure else None for labels, sure in zip(y, is_sure, strict=True)]


def _spans(tagger: Any, X: list[str], request: Request) -> tuple[list[Any], list[Any]]:
    if not request.probabilities:
        return tagger.predict_spans(X, min_confidence=request.min_confidence), []
    found = tagger.predict_spans(X, confidence=True, min_confidence=request.min_confidence)
    y = [[span[:3] for span in spans] for spans in found]
    return y, [[span[3] for span in spans] for spans in found]


def _tags(tagger: Any, X: list[Any], request: Request) -> tuple[list[Any], list[Any]]:
    """An unsure span is left out, and any other unsure word gets `MISSING` for its label."""
    from ..evaluation.probabilities import word_probabilities

    y, least = tagger.predict(X), request.min_confidence
    if least is not None and tagger.has_spans:
        y, least = _without_unsure_spans(tagger, X, y, least), None
    if least is None and not request.probabilities:
        return y, []
    probabilities = word_probabilities(tagger, X, y)
    for labels, chances in zip(y, probabilities, strict=True):
        for t in (chances < (least or 0)).nonzero()[0]:
            labels[t] = MISSING
    return y, probabilities


def _without_unsure_spans(tagger: Any, X: list[Any], y: list[Any], least: float) -> list[Any]:
    from ..evaluation.match import span_tags
    from ..labels.spans import tags_for

    labels = tagger.labels
    label_of = dict(zip(span_tags(labels) or labels.label_names, labels.values, strict=True))
    for tags, spans in zip(y, tagger.predict_token_spans(X, confidence=True), strict=True):
        kept = tags_for(len(tags), [span[:3] for span in spans if span[3] >= least])
        for start, stop, _, probability in spans:
            if probability < least:  # Its words are then outside, or in other spans that nest.
                tags[start:stop] = [label_of.get(tag, tag) for tag in kept[start:stop]]
    return y
