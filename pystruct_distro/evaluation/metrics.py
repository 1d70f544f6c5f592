"""Scores for tagged sentences."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import chain
from operator import eq
from typing import Any

import numpy as np

from ..core.spans import OUTSIDE, parse_tag

Sentences = Iterable[Iterable[Hashable]]


def sentence_accuracy(y_true: Sentences, y_pred: Sentences) -> float:
    """Give the share of sentences with no wrong label; an empty one has none.

    Parameters
    ----------
    y_true, y_pred : sequences of label sequences
        One sequence of hashable labels for each sentence.

    Returns
    -------
    float
    """
    gold, predicted = _aligned(y_true, y_pred)
    return sum(map(eq, gold, predicted)) / len(gold)


def span_f1(y_true: Sentences, y_pred: Sentences) -> float:
    """Give the micro-averaged F1 of spans, which must match in type and in both ends.

    Spans are read as conlleval reads them: an ``I`` or ``E`` that continues no span starts one.
    So BIO, IOB1, IOE, BIOES and BILOU all work. Any other label lies outside every span.

    Parameters
    ----------
    y_true, y_pred : sequences of label sequences
        One sequence of span tags for each sentence.

    Returns
    -------
    float
        From 0 to 1; 0 when there are no spans.
    """
    gold, predicted = _aligned(y_true, y_pred)
    parsed = {label: parse_tag(label) for label in dict.fromkeys(chain(*gold, *predicted))}
    tags = {label: tag or OUTSIDE for label, tag in parsed.items()}
    others = [label for label, tag in parsed.items() if tag is None]
    if others and set(tags.values()) == {OUTSIDE}:
        raise ValueError(f"span F1 needs tags such as 'B-PER', 'I-PER' and 'O', got {others[0]!r}")
    right = total = 0
    for pair in zip(gold, predicted, strict=True):
        expected, found = (set(_spans([tags[label] for label in labels])) for labels in pair)
        right += len(expected & found)
        total += len(expected) + len(found)
    return 2 * right / total if total else 0.0


def sentence_accuracy_scorer(estimator: Any, X: Any, y: Sentences) -> float:
    """Give a tagger's `sentence_accuracy`. Pass this function as scikit-learn's ``scoring``."""
    return sentence_accuracy(y, estimator.predict(X))


def span_f1_scorer(estimator: Any, X: Any, y: Sentences) -> float:
    """Give a tagger's `span_f1`. Pass this function as scikit-learn's ``scoring``."""
    return span_f1(y, estimator.predict(X))


def _spans(tags: list[tuple[str, str]]) -> Iterator[tuple[int, int, str]]:
    start = 0
    last_role, last_kind = OUTSIDE
    for position, (role, kind) in enumerate([*tags, OUTSIDE]):
        if not (last_role in "BI" and role in "IE" and kind == last_kind):
            if last_role != "O":
                yield start, position, last_kind
            start = position
        last_role, last_kind = role, kind


def _aligned(y_true: Sentences, y_pred: Sentences) -> tuple[list[list[Any]], list[list[Any]]]:
    gold, predicted = _as_lists(y_true, "y_true"), _as_lists(y_pred, "y_pred")
    if len(gold) != len(predicted):
        raise ValueError(f"y_true has {len(gold)} sentences but y_pred has {len(predicted)}")
    for number, (expected, found) in enumerate(zip(gold, predicted, strict=True)):
        if len(expected) != len(found):
            raise ValueError(
                f"sentence {number} has {len(expected)} labels in y_true but {len(found)} in y_pred"
            )
    if not any(gold):
        raise ValueError("there are no tokens to score")
    return gold, predicted


def _as_lists(y: Any, name: str) -> list[list[Any]]:
    if not np.iterable(y):
        raise ValueError(f"{name} must be a list of label sequences, got {type(y).__name__}")
    sentences = []
    for number, labels in enumerate(y):
        if isinstance(labels, (str, bytes, Mapping)) or not np.iterable(labels):
            raise ValueError(
                f"sentence {number} of {name} must be a sequence of labels, got {labels!r:.60}"
            )
        sentences.append(labels.tolist() if isinstance(labels, np.ndarray) else list(labels))
    return sentences
