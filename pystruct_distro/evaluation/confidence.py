"""How far a model's probabilities can be trusted, and what its next best labels are worth."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ..core.rows import Rows
from ..core.types import Array
from ..labels.targets import GAP, in_nfc
from ..trained.classifier import TrainedClassifier
from ..trained.tagger import TrainedTagger
from .breakdowns import Figures
from .match import Match
from .predictions import Naming, trained_in
from .probabilities import word_probabilities

#: The numbers of best labels at which precision and recall are given.
KS = (1, 3, 5, 10)
#: The shares of the answers for which a least confidence is looked up.
SHARES = (1.0, 0.9, 0.8, 0.7, 0.5, 0.25)
_N_BINS = 15  # Of equal width, for the calibration error.
_STEPS = 1000  # A least confidence is a whole number of thousandths, so that it can be typed.
_MOST_OPERATIONS = 10**9  # On words' marginals: about half a second.
_ENOUGH_WORDS = 3000  # An accuracy on so many has a standard error under a point.

_NO_SCORES: Figures = {"calibration": None, "by_confidence": None, "at_k": None}
# For each sample, its best labels with their probabilities.
_Rankings = list[list[tuple[Hashable, float]]]


def confidence_scores(model: Any, X: Any, rows: Rows | None, match: Match, name: Naming) -> Figures:
    """Give the ``calibration``, ``by_confidence`` and ``at_k`` of a report; None if unknown.

    `rows` are the features of `X`, if the model is one of our classifiers.
    """
    trained = trained_in(model)
    if trained is None:
        return _NO_SCORES | _of_other_model(model, X, match, name)
    if trained.decision.temperature is None:
        return dict(_NO_SCORES)
    if isinstance(trained, TrainedClassifier) and rows is not None:
        confidence = trained.confidence(rows, trained.known_shares(X))
        return _of_classifier(trained.predict_k_best(rows, max(KS)), confidence, match, name)
    assert isinstance(trained, TrainedTagger)
    if match.text_spans is None and isinstance(next(iter(X)), str):
        return dict(_NO_SCORES)  # Raw texts with a label for each word.
    if trained.has_spans:
        return _NO_SCORES | _of_spans(model, X, match)
    return _NO_SCORES | _of_words(trained, list(X), match)


def calibration(probabilities: Array, right: Array) -> Figures:
    """Give the expected calibration error: the mean gap, by bins, of probability and accuracy."""
    bins = np.minimum((probabilities * _N_BINS).astype(int), _N_BINS - 1)
    gaps = np.bincount(bins, probabilities - right)
    return {
        "error": float(np.abs(gaps).sum() / len(right)),
        "probability": float(probabilities.mean()),
        "accuracy": float(right.mean()),
        "count": len(right),
    }


def by_confidence(confidence: Array, right: Array) -> list[Figures]:
    """List the accuracy of the surest answers, at about each of the `SHARES`."""
    quantiles = np.quantile(confidence, 1 - np.array(SHARES[1:]), method="lower")
    rows: dict[int, Figures] = {}
    for least in (0.0, *(np.floor(quantiles * _STEPS) / _STEPS).tolist()):
        answered = confidence >= least
        row = {"answered": float(answered.mean()), "accuracy": float(right[answered].mean())}
        rows.setdefault(int(answered.sum()), {"min_confidence": least, **row})
    return list(rows.values())


def at_k(hits: Array, n_gold: int) -> list[Figures]:
    """Give precision and recall, from which of the best labels are gold; shape (n, most k)."""
    found = hits.sum(axis=0).cumsum().tolist()
    return [
        {
            "k": k,
            "precision": found[k - 1] / (k * len(hits)),
            "recall": found[k - 1] / max(n_gold, 1),
        }
        for k in KS
        if k <= len(found)
    ]


def _of_answers(what: str, probabilities: Array, right: Array) -> Figures:
    if not len(right):
        return {}
    return {
        "calibration": {"of": what, **calibration(probabilities, right)},
        "by_confidence": by_confidence(probabilities, right),
    }


def _of_words(tagger: TrainedTagger, X: list[Any], match: Match) -> Figures:
    """Marginals cost far more than labels do, so with many labels take every n-th sentence."""
    gold = match.gold
    most_words = max(_MOST_OPERATIONS // len(tagger.labels) ** (tagger.order + 1), _ENOUGH_WORDS)
    step = math.ceil(len(gold.numbers) / most_words)
    sentences = X[::step]
    taken = gold.owners % step == 0
    probabilities = np.concatenate(word_probabilities(tagger, sentences, tagger.predict(sentences)))
    labelled = gold.numbers[taken] != GAP
    return _of_answers("words", probabilities[labelled], match.hits[taken][labelled])


def _of_spans(tagger: Any, X: Any, match: Match) -> Figures:
    predict = tagger.predict_token_spans if match.text_spans is None else tagger.predict_spans
    probabilities, right = [], []
    for i, spans in enumerate(predict(X, confidence=True)):
        for start, end, label, probability in spans:
            span = i, start, end, in_nfc(label)
            if span in match.spans.predicted:  # It is not, if it ends at a word with no gold tag.
                probabilities.append(probability)
                right.append(span in match.spans.gold)
    return _of_answers("spans", np.array(probabilities), np.array(right))


def _of_classifier(rankings: _Rankings, confidence: Array, match: Match, name: Naming) -> Figures:
    gold, labelled = match.gold.samples(), match.gold.complete
    hits = np.zeros((len(gold), max(map(len, rankings))), dtype=bool)
    for i, (ranking, labels) in enumerate(zip(rankings, gold, strict=True)):
        hits[i, : len(ranking)] = [name(label) in labels for label, _ in ranking]
    best = np.array([ranking[0][1] if ranking else 0.0 for ranking in rankings])
    right = match.accuracy.earned > 0
    return {
        "calibration": {"of": "best labels", **calibration(best[labelled], hits[labelled, 0])},
        "by_confidence": by_confidence(confidence[labelled], right[labelled]),
        "at_k": at_k(hits[labelled], int(match.gold.counts().sum())),
    }


def _of_other_model(model: Any, X: Any, match: Match, name: Naming) -> Figures:
    """Use the ``predict_proba`` of a classifier such as a pipeline, if it has one."""
    classes: Sequence[Any] = getattr(model, "classes_", ())
    if match.gold.kind == "sentences" or not hasattr(model, "predict_proba"):
        return {}
    P = model.predict_proba(X)
    if not isinstance(P, np.ndarray) or P.shape != (len(match.gold), len(classes)):
        return {}
    order = np.argsort(-P, axis=1, kind="stable")[:, : max(KS)]
    rankings = [[(classes[j], row[j]) for j in best] for row, best in zip(P, order, strict=True)]
    is_sets = match.gold.kind == "sets"
    confidence = np.maximum(P, 1 - P).prod(axis=1) if is_sets else P.max(axis=1)
    return _of_classifier(rankings, confidence, match, name)
