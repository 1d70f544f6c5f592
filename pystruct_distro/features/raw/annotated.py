"""Texts with spans of characters: checking them, and making them tags of tokens."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ...checks import is_sequence, require
from ...labels.spans import outer_first, tags_for
from .tokens import (
    BLANK,
    Tokenized,
    are_offsets,
    as_raw_texts,
    by_rules,
    for_each_text,
    is_doc,
    pattern,
    text_of,
)

#: ``text[start:end]``, and its label.
Span = tuple[int, int, str]

#: The tag of a token that a span cuts. No model has it, so that span counts as missed.
CUT = "I-\0"


def rereadable(items: Any) -> Any:
    """Return an iterator's items as a list, so that they can be read twice; else the argument."""
    return list(items) if isinstance(items, Iterator) else items


def holds_spans(X: Any, y: Any) -> bool:
    """Tell texts with spans from sentences with labels. Neither may be an iterator."""
    if not (is_sequence(X) and is_sequence(y)) or getattr(X, "ndim", 1) != 1:
        return False
    text = next(iter(X), None)
    if not (isinstance(text, str) or is_doc(text)):
        return False
    annotations = list(map(_entities, y))
    if not all(map(is_sequence, annotations)):
        return False
    entries = (entry for spans in annotations if not isinstance(spans, Iterator) for entry in spans)
    entry = next(entries, (0, 0))
    if isinstance(text, str):
        return not isinstance(entry, str)
    return isinstance(entry, tuple | list) and are_offsets(entry[:2])


def as_spans(X: Any, y: Any) -> tuple[list[Any], list[list[Span]]]:
    """Return texts, and each one's spans: outer ones first, and without blanks at their edges."""
    texts = as_raw_texts(X)
    given = list(y)
    if len(texts) != len(given):
        raise ValueError(f"got {len(texts)} texts but spans for {len(given)}")
    return texts, for_each_text(_checked, texts, given)


def edges_of(spans: Iterable[Span]) -> list[int]:
    """Return the offsets at which spans start and end."""
    return [at for span in spans for at in span[:2]]


def tags_of(tokens: Tokenized, spans: Iterable[Span]) -> list[str]:
    """Return the tags of a text's tokens."""
    whole: list[Span] = []
    cut: list[int] = []
    for start, end, label in spans:
        if not (under := tokens.under(start, end)):
            raise ValueError(f"the tokenizer gives no token in the span {(start, end, label)}")
        if tokens.around(start) is None and tokens.around(end) is None:
            whole.append((under.start, under.stop, label))
        else:
            cut += under
    tags = tags_for(len(tokens.words), whole)
    for i in cut:
        tags[i] = CUT
    return tags


def aligned(X: Any, *labellings: Any) -> tuple[list[list[str]], ...]:
    """Return texts' words, and then each labelling's tags, so that tags agree where offsets do."""
    texts = for_each_text(text_of, as_raw_texts(X))
    annotations = [as_spans(texts, y)[1] for y in labellings]
    tokens = [
        by_rules(text).split(text, (at for spans in versions for at in edges_of(spans)))
        for text, *versions in zip(texts, *annotations, strict=True)
    ]
    tags = (list(map(tags_of, tokens, spans)) for spans in annotations)
    return [text.words for text in tokens], *tags


def _entities(annotation: Any) -> Any:
    """Return the spans in spaCy's ``{"entities": [...]}``, and anything else as it is."""
    is_spacy = isinstance(annotation, Mapping) and "entities" in annotation
    return annotation["entities"] if is_spacy else annotation


def _checked(sample: Any, annotation: Any) -> list[Span]:
    text = text_of(sample)
    spans = set()
    trimmed = pattern(rf"(?s)[^{BLANK}](?:.*[^{BLANK}])?")
    for span in _entities(annotation):
        if not (isinstance(span, tuple | list) and len(span) == 3 and are_offsets(span[:2])):
            raise ValueError(
                f"a span must be (start, end, label), got {span!r:.60}. To give a label for each "
                "token, make each sentence a list of words"
            )
        start, end, label = span
        require(isinstance(label, str) and label, "a span's label", label, "a non-empty string")
        if not 0 <= start < end <= len(text):
            rule = f"0 <= start < end <= {len(text)}, the length of the text"
            raise ValueError(f"the span {span} must have {rule}")
        if not (found := trimmed.search(text, start, end)):
            raise ValueError(f"the span {span} holds only blanks")
        spans.add((found.start(), found.end(), str(label)))
    return sorted(spans, key=outer_first)
