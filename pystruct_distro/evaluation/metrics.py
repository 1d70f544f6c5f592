"""Scores for tagged sentences."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain
from operator import eq
from typing import Any

import numpy as np

from ..core.corpus import offsets_of
from ..core.spans import OUTSIDE, SpanReader, parse_tags
from ..core.types import Array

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

    Spans are read as seqeval reads them: an ``I`` or ``E`` that continues no span starts one.
    So BIO, IOB1, IOE, BIOES, BILOU and BMES all work, with the role first (``B-PER``) or last
    (``PER-B``). Any other label lies outside every span.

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
    names, true, guessed = numbered(chain(*gold), chain(*predicted))
    tags = parse_tags(names)
    if None in tags and set(tags) <= {None, OUTSIDE}:
        other = names[tags.index(None)]
        raise ValueError(f"span F1 needs tags such as 'B-PER', 'I-PER' and 'O', got {other!r}")
    return span_f1_of_numbers(names, true, guessed, offsets_of([len(y) for y in gold]))


def span_f1_of_numbers(
    names: Sequence[Hashable], true: Array, guessed: Array, offsets: Array
) -> float:
    """Give `span_f1` of stacked label numbers.

    Parameters
    ----------
    names : sequence of m labels
    true, guessed : ndarray of int, shape (n_tokens,)
        A true label may be m, for one that is unknown. A run of those is one span, and is missed.
    offsets : ndarray of int, shape (n_sentences + 1,)

    Returns
    -------
    float
    """
    reader = SpanReader(names)
    expected, found = reader.read(true, offsets), reader.read(guessed, offsets)
    total = len(expected.first) + len(found.first)
    return 2 * int(found.among(expected).sum()) / total if total else 0.0


def sentence_accuracy_scorer(estimator: Any, X: Any, y: Sentences) -> float:
    """Give a tagger's `sentence_accuracy`. Pass this function as scikit-learn's ``scoring``."""
    return sentence_accuracy(y, estimator.predict(X))


def span_f1_scorer(estimator: Any, X: Any, y: Sentences) -> float:
    """Give a tagger's `span_f1`. Pass this function as scikit-learn's ``scoring``."""
    return span_f1(y, estimator.predict(X))


def numbered(
    gold: Iterable[Hashable], predicted: Iterable[Hashable]
) -> tuple[list[Hashable], Array, Array]:
    """Give the distinct labels of two flat sequences, and both as numbers into those."""
    numbers: dict[Hashable, int] = {}
    true, guessed = (
        np.array([numbers.setdefault(label, len(numbers)) for label in labels], dtype=np.int64)
        for labels in (gold, predicted)
    )
    return list(numbers), true, guessed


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
