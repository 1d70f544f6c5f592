"""The list of a model's mistakes: by word or sample, and by span."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..labels.targets import GAP
from .match import Match, PlacedSpan, SpanMatch

#: The ways in which a span can be wrong.
SPAN_ERRORS = ("missed", "spurious", "wrong type", "wrong boundary")
# What is kept on each side of a mistake.
_CONTEXT_WORDS = 5
_CONTEXT_CHARS = 40


class Mistake(NamedTuple):
    """A wrong label. Places count from 0, and the fields that a sample lacks are None."""

    sample: int
    position: int | None
    gold: Any
    predicted: Any
    before: str | None = None
    text: str | None = None
    after: str | None = None


class SpanMistake(NamedTuple):
    """A wrong span. ``error`` is one of `SPAN_ERRORS`, and a side that has no span is all None.

    A span is ``sample[start:end]``: characters of a raw text, or words of a sentence.
    """

    sample: int
    error: str
    gold: str | None
    gold_start: int | None
    gold_end: int | None
    gold_text: str | None
    predicted: str | None
    predicted_start: int | None
    predicted_end: int | None
    predicted_text: str | None
    before: str | None
    after: str | None


def label_mistakes(match: Match, texts: Sequence[Any] | None) -> list[Mistake]:
    """List the wrong labels. `texts` has each sentence's words, or each document."""
    gold, kind = match.gold, match.gold.kind
    right, counted = match.whole_samples
    expected = gold.samples()
    found = match.predicted.samples()
    is_wrong = (gold.numbers != GAP) & ~match.hits
    mistakes = []
    for i in np.flatnonzero(right < counted).tolist():
        text = None if texts is None else texts[i]
        if kind == "sets":
            mistakes.append(Mistake(i, None, in_order(expected[i]), in_order(found[i]), text=text))
        elif kind == "labels":
            mistakes.append(Mistake(i, None, expected[i][0], found[i][0], text=text))
        else:
            for t in np.flatnonzero(is_wrong[gold.offsets[i] : gold.offsets[i + 1]]).tolist():
                before, after = _around(text, t, t + 1)
                word = _excerpt(text, t, t + 1)
                mistakes.append(Mistake(i, t, expected[i][t], found[i][t], before, word, after))
    return mistakes


def in_order(labels: list[Any]) -> tuple[Any, ...]:
    """Return a sample's labels in one order, whatever their types."""
    return tuple(sorted(labels, key=str))


def span_mistakes(match: SpanMatch, texts: Sequence[Any] | None) -> list[SpanMistake]:
    """List the wrong spans by their places. `texts` has each text, or each sentence's words."""
    mistakes = []
    for gold, found in _paired(match.gold - match.predicted, match.predicted - match.gold):
        spans = [span for span in (gold, found) if span]
        sample = spans[0][0]
        text = None if texts is None else texts[sample]
        start, end = min(span[1] for span in spans), max(span[2] for span in spans)
        sides = *_side(gold, text), *_side(found, text)
        mistakes.append(
            SpanMistake(sample, _error(gold, found), *sides, *_around(text, start, end))
        )
    return mistakes


def _error(gold: PlacedSpan | None, found: PlacedSpan | None) -> str:
    if found is None:
        return "missed"
    if gold is None:
        return "spurious"
    return "wrong type" if gold[:3] == found[:3] else "wrong boundary"


def _paired(
    gold: set[PlacedSpan], found: set[PlacedSpan]
) -> list[tuple[PlacedSpan | None, PlacedSpan | None]]:
    """Pair wrong spans that overlap, each at most once, and give the others None for a partner."""
    pairs: list[Any] = []
    lone_gold, lone_found = set(gold), set(found)
    for expected, guess in sorted(_overlapping(gold, found), key=_closest_first):
        if expected in lone_gold and guess in lone_found:
            pairs.append((expected, guess))
            lone_gold.remove(expected)
            lone_found.remove(guess)
    pairs += [(span, None) for span in lone_gold]
    pairs += [(None, span) for span in lone_found]
    return sorted(pairs, key=lambda pair: pair[0] or pair[1])


def _overlapping(
    gold: set[PlacedSpan], found: set[PlacedSpan]
) -> Iterator[tuple[PlacedSpan, PlacedSpan]]:
    """Yield each gold span with each predicted one that overlaps it. No span is in both sets."""
    unfinished: list[PlacedSpan] = []
    for span in sorted(gold | found):
        sample, start = span[:2]
        unfinished = [other for other in unfinished if other[0] == sample and other[2] > start]
        for other in unfinished:
            if (span in gold) != (other in gold):
                yield (span, other) if span in gold else (other, span)
        unfinished.append(span)


def _closest_first(pair: tuple[PlacedSpan, PlacedSpan]) -> tuple[Any, ...]:
    """Prefer the same offsets, then the same type, then the nearest ends."""
    (_, start, end, kind), (_, other_start, other_end, other_kind) = pair
    distance = abs(start - other_start) + abs(end - other_end)
    return distance > 0, kind != other_kind, distance, pair


def _side(span: PlacedSpan | None, text: Any) -> tuple[Any, Any, Any, Any]:
    if span is None:
        return None, None, None, None
    _, start, end, kind = span
    return kind, start, end, _excerpt(text, start, end)


def _around(text: Any, start: int, end: int) -> tuple[str | None, str | None]:
    width = _CONTEXT_CHARS if isinstance(text, str) else _CONTEXT_WORDS
    return _excerpt(text, max(start - width, 0), start), _excerpt(text, end, end + width)


def _excerpt(text: Any, start: int, end: int) -> str | None:
    """Return part of a raw text, or some words of a sentence."""
    if text is None:
        return None
    return text[start:end] if isinstance(text, str) else " ".join(text[start:end])
