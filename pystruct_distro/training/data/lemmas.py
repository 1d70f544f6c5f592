"""Telling whether a tagger's labels are lemmas, or anything else that is an edit of its word."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from ...features.sentences import first_token, words_of
from ...labels.edits import Edits
from ...trained.tagger import TrainedTagger
from .known import Known

#: So many tokens, from all over the training set, show whether its labels are edits.
_SAMPLE = 3000


def edits_for(sentences: list[Any], y: list[list[Any]], known: Known) -> Edits | None:
    """Return the edits that make the labels ``y`` of these sentences, if they are to be learned."""
    if isinstance(known.previous, TrainedTagger):
        return known.previous.edits and known.previous.edits.including(_pairs(sentences, y))
    if known.declared or known.options.label_names is not None:
        return None
    if not isinstance(first_token(sentences), str | tuple):
        return None
    step = sum(map(len, y)) // _SAMPLE + 1
    try:
        sample = set(islice(_pairs(sentences[::step], y[::step]), 2 * _SAMPLE))
        return Edits().including(_pairs(sentences, y)) if Edits.suit(sample) else None
    except (TypeError, IndexError, KeyError):  # The tokens are no words, as a featuriser will say.
        return None


def _pairs(sentences: Iterable[Any], y: Iterable[list[Any]]) -> Iterator[tuple[str, str]]:
    """Yield each word with its label, or each of its choices, if that is a string."""
    for sentence, labels in zip(sentences, y, strict=True):
        for word, given in zip(words_of(sentence), labels, strict=True):
            for label in given if isinstance(given, set) else [given]:
                if isinstance(label, str) and isinstance(word, str) and label:
                    yield word, label
