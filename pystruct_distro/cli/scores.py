"""The figures that ``evaluate`` reports, as JSON values."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import Any

from ..core.spans import is_bio, parse_tag
from ..evaluation.metrics import sentence_accuracy, span_f1

_BANDS = ((0, 0), (1, 9), (10, 99), (100, 999), (1000, None))
_N_CONFUSIONS = 10

_Pairs = Iterable[tuple[tuple[str, str], int]]


def score_labels(
    gold: Iterable[str], predicted: Iterable[str], training_counts: Mapping[str, int]
) -> dict[str, Any]:
    """Give the accuracy, overall and by how often training had the gold label, and confusions."""
    pairs = Counter(zip(gold, predicted, strict=True)).items()
    bands = []
    for least, most in _BANDS:
        band = [
            (pair, n)
            for pair, n in pairs
            if least <= (seen := training_counts.get(pair[0], 0)) and (most is None or seen <= most)
        ]
        n_labels = len({pair[0] for pair, _ in band})
        bands.append({"from": least, "to": most, "labels": n_labels, **_accuracy(band)})
    wrong = sorted((-n, *pair) for pair, n in pairs if pair[0] != pair[1])
    return {
        **_accuracy(pairs),
        "by_label_frequency": bands,
        "confusions": [
            {"gold": expected, "predicted": found, "count": -n}
            for n, expected, found in wrong[:_N_CONFUSIONS]
        ],
    }


def score_sentences(
    sentences: list[list[str]],
    gold: list[list[str]],
    predicted: list[list[str]],
    training_counts: Mapping[str, int],
    is_known: Callable[[str], bool],
) -> dict[str, Any]:
    """Give `score_labels` of the words, and the scores of unknown words, sentences and spans."""
    unknown = {word for word in set(chain.from_iterable(sentences)) if not is_known(word)}
    words, expected, found = (list(chain.from_iterable(x)) for x in (sentences, gold, predicted))
    guesses = zip(words, expected, found, strict=True)
    on_unknown = Counter((label, guess) for word, label, guess in guesses if word in unknown)
    has_spans = is_bio(training_counts) and any(map(parse_tag, set(expected) - {"O"}))
    return {
        **score_labels(expected, found, training_counts),
        "unknown_words": _accuracy(on_unknown.items()),
        "sentences": {"count": len(gold), "accuracy": sentence_accuracy(gold, predicted)},
        "span_f1": span_f1(gold, predicted) if has_spans else None,
    }


def _accuracy(pairs: _Pairs) -> dict[str, Any]:
    count = right = 0
    for (expected, found), n in pairs:
        count += n
        right += n * (expected == found)
    return {"count": count, "accuracy": right / count if count else None}
