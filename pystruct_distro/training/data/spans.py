"""A training set of texts with spans, as words with tags."""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from ...checks import SampleError
from ...evaluation.match import GoldTexts, TokenPlaces, placed
from ...features.raw.annotated import Span, as_spans, tags_of
from ...features.raw.tokens import for_each_text
from ...features.tokenizer import Tokenizer
from ...labels.spans import parse_layers, tag_of
from .known import Known
from .tokenizers import from_texts

#: Spans that cross others are left out if they are less than this share of all.
MOST_CROSSING = 0.01


class CrossingSpansWarning(UserWarning):
    """A few training spans were left out, because they overlap others without nesting."""


def tagged_texts(
    X: Any, y: Any, earlier: Tokenizer
) -> tuple[list[list[str]], list[list[str]], Tokenizer]:
    """Return the words of training texts, their tags, and the tokenizer that they teach."""
    texts, spans = as_spans(X, y)
    spans = _without_crossing(spans)
    tokenizer, tokens = from_texts(earlier, texts, spans)
    return [text.words for text in tokens], for_each_text(tags_of, tokens, spans), tokenizer


def tagged_dev_texts(
    X: Any, y: Any, tokenizer: Tokenizer
) -> tuple[list[list[str]], list[list[str]], GoldTexts]:
    """Return held-out texts' sentences as the trained tagger will find them, tags, and offsets."""
    texts, spans = as_spans(X, y)
    tokens = tokenizer.tokenize(texts)
    tags = for_each_text(tags_of, tokens, spans)
    sentences = tokenizer.find_sentences(texts, tokens)
    places = TokenPlaces(
        np.arange(len(texts)).repeat([len(text.words) for text in tokens]),
        np.array([at for text in tokens for at in text.starts], np.int64),
        np.array([at for text in tokens for at in text.ends], np.int64),
    )
    gold = GoldTexts(placed(spans), places, len(texts))
    return sentences.split(text.words for text in tokens), sentences.split(tags), gold


def in_tags(known: Known, y: list[list[str]]) -> Known:
    """Return what is known, with the span types that the settings list or name as tags."""
    options, names = known.options, known.options.label_names
    declared = [None if given is None else list(given) for given in (options.labels, known.classes)]
    labels, classes = (given and _tags_of_types(given) for given in declared)
    earlier = known.previous.labels.values if known.previous else []
    tags = list({*chain.from_iterable(y), *(labels or ()), *(classes or ()), *earlier})
    layers = list(zip(*parse_layers(tags), strict=True))
    kinds = sorted({kind for stack in layers for role, kind in stack if role != "O"})
    if names is not None and not isinstance(names, Mapping):
        listed = declared[0] if declared[0] and len(declared[0]) == len(names) else kinds
        if len(listed) == len(names):
            names = dict(zip(listed, names, strict=True))
    if isinstance(names, Mapping) and not names.keys().isdisjoint(kinds):
        names = {
            tag: "+".join(tag_of(role, str(names.get(x, x))) for role, x in stack if role != "O")
            for tag, stack in zip(tags, layers, strict=True)
            if tag != "O"
        }
    options = replace(options, labels=labels, label_names=names)
    return replace(known, options=options, classes=classes)


def weights_of_tags(class_weight: Mapping[Any, float], tags: list[Hashable]) -> dict[Any, float]:
    """Give each tag the weight of its span type, or the greatest of its types', if it has none."""
    found, kinds = {}, set()
    for tag, stack in zip(tags, zip(*parse_layers(tags), strict=True), strict=True):
        if weighted := class_weight.keys() & {kind for role, kind in stack if role != "O"}:
            found[tag] = max(class_weight[kind] for kind in weighted)
            kinds |= weighted
    return found | {key: x for key, x in class_weight.items() if key not in kinds or key in tags}


def _tags_of_types(labels: Iterable[Hashable]) -> list[Hashable]:
    tags: list[Hashable] = []
    for label in labels:
        is_tag = not isinstance(label, str) or label == "O" or label[:2] in ("B-", "I-")
        tags += [label] if is_tag else [tag_of(role, str(label)) for role in "BI"]
    return tags


def _without_crossing(texts: list[list[Span]]) -> list[list[Span]]:
    """Leave out each span that starts inside another and ends after it, or refuse if many do."""
    kept: list[list[Span]] = []
    crossings = []
    for i, spans in enumerate(texts):
        kept.append([])
        around: list[Span] = []
        for span in spans:
            while around and around[-1][1] <= span[0]:
                around.pop()
            if around and around[-1][1] < span[1]:
                crossings.append((i, around[-1], span))
            else:
                around.append(span)
                kept[-1].append(span)
    if crossings:
        i, first, second = crossings[0]
        n = sum(map(len, texts))
        what = f"the spans {first} and {second} overlap, but neither holds the other"
        count = f"{len(crossings):,} of the {n:,} spans"
        if len(crossings) >= MOST_CROSSING * n:
            cause = f"That cannot be learned, and is so for {count}: nest them or part them"
            raise SampleError(i, f": {what}. {cause}", "text")
        message = f"left out {count}, which cross others. In text {i}, {what}"
        warnings.warn(message, CrossingSpansWarning, stacklevel=6)
    return kept
