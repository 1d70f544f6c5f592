"""From a tagger's ``X`` and ``y`` to its `Sentences`."""

import copy
import warnings
from typing import Any

import numpy as np

from ...checks import is_word, sample_weights
from ...core.corpus import owner
from ...features.featuriser import Featuriser
from ...features.pretrained.dense import DenseFeatures
from ...features.raw.annotated import holds_spans, rereadable
from ...features.sentences import as_sentences, words_of
from ...features.tokenizer import Tokenizer
from ...inference.chain import check_second_order
from ...labels.reading import as_sequences, check_trainable, read_sentences
from ...labels.spans import (
    OUTSIDE,
    StrayTagWarning,
    are_valid,
    bio_constraints,
    is_bio,
    parse_tags,
    strays,
)
from ...labels.targets import GAP, Targets
from ...trained.tagger import TrainedTagger
from ..limits import check_training_fits
from .canonical import text_hashes
from .known import Known
from .lemmas import edits_for
from .scaling import Scaling
from .sentences import Sentences
from .spans import in_tags, tagged_texts
from .tokenizers import from_sentences


def prepare_sentences(X: Any, y: Any, weights: Any, known: Known) -> Sentences:
    """Read a tagger's training set. The arguments are those of `prepare`."""
    X, y = rereadable(X), rereadable(y)
    previous = known.previous if isinstance(known.previous, TrainedTagger) else None
    tokenizer = (previous and previous.featuriser.tokenizer) or Tokenizer()
    if known.options.tokenizer:
        tokenizer = tokenizer.ready().using(known.options.tokenizer)
    if has_texts := holds_spans(X, y):
        X, y, tokenizer = tagged_texts(X, y, tokenizer.ready())
        known = in_tags(known, y)
    options = known.options
    sequences = as_sequences(y)
    sentences, offsets = as_sentences(X)
    targets = read_sentences(sequences, offsets, known.declared)
    if edits := edits_for(sentences, sequences, known):
        sequences = edits.labels(map(words_of, sentences), sequences)
        targets = read_sentences(sequences, offsets, known.declared)
    check_trainable(targets, known.declared)
    labels = known.with_label_names(known.sorted_labels(targets.labels.values))
    targets, m = targets.under(labels), len(labels)
    if options.order == 2:
        check_second_order(m)
    if has_spans := is_bio(labels.label_names):
        _warn_of_strays(targets)
        _check_outside(targets)

    # What the featuriser learns of each word's labels: m for a choice of them, -1 for nothing.
    counted = targets.numbers.copy()
    counted[list(targets.choices)] = m
    if weights is not None:
        weights = sample_weights(weights, len(sentences), "sentence")
        counted[weights[targets.owners] == 0] = GAP
    featuriser = _featuriser(sentences, has_spans, known)
    features = featuriser.fit_transform(sentences, counted, labels.label_names)
    if featuriser.tokenizer:
        featuriser.tokenizer = tokenizer if has_texts else from_sentences(tokenizer, sentences, X)
    check_training_fits(features, 1, m, options.order)  # before any table of pairs of labels

    may_scale = options.scale is True or (options.scale == "auto" and featuriser.kind != "words")
    return Sentences(
        features=features,
        targets=targets,
        weights=weights,
        counts=np.bincount(counted[counted >= 0], minlength=m)[:m],
        featuriser=featuriser,
        column_scaling=Scaling.of_tokens(features) if may_scale and not known.is_batch else None,
        chain_order=options.order,
        bio=_decodes_valid_spans(targets, has_spans, known),
        edits=edits,
        word_hashes=text_hashes(map(_joined, sentences)) if featuriser.kind == "words" else None,
    )


def _joined(sentence: Any) -> str:
    try:
        return " ".join(sentence)
    except TypeError:  # its tokens have columns
        return " ".join(words_of(sentence))


def _featuriser(sentences: list[Any], has_spans: bool, known: Known) -> Featuriser:
    options = known.options
    if isinstance(known.previous, TrainedTagger):  # a copy, so that a failed fit changes nothing
        earlier = known.previous.featuriser
        return copy.copy(earlier) if known.is_batch else earlier.recounting()
    dense = DenseFeatures.of(options.vectors, options.encoder, options.verbose, has_spans)
    return Featuriser.of(sentences, options.features, dense)


def _decodes_valid_spans(targets: Targets, has_spans: bool, known: Known) -> bool:
    """Say what ``bio`` means for these labels."""
    tags, previous = targets.labels.label_names, known.previous
    if not is_word(known.options.bio, "auto"):
        if known.options.bio:
            bio_constraints(tags)  # refuses labels that are not span tags
        return bool(known.options.bio)
    if (
        known.is_batch
        and isinstance(previous, TrainedTagger)
        and is_bio(previous.labels.label_names)
    ):
        has_spans = has_spans and previous.bio
    return has_spans and are_valid(tags, targets.numbers, targets.offsets)


def _check_outside(targets: Targets) -> None:
    """Refuse entities among gaps, from which a tagger would learn that all is an entity."""
    tags, n_gaps = targets.labels.label_names, np.count_nonzero(targets.numbers == GAP)
    roles = {tag[0] for tag in parse_tags(tags) if tag and (tag[1] or tag == OUTSIDE)}
    if roles and "O" not in roles and 2 * (n_gaps - len(targets.choices)) > len(targets.numbers):
        raise ValueError(
            "the labels are span tags, but no token is 'O' and most have no label, so every token "
            "would be tagged as in a span. None means unknown: mark the tokens outside spans 'O'"
        )


def _warn_of_strays(targets: Targets) -> None:
    tags, Y = targets.labels.label_names, targets.numbers
    places = np.flatnonzero(np.isin(Y, np.flatnonzero(strays(tags))))
    if len(places):
        shown = (f"{tags[Y[t]]!r} in sentence {owner(targets.offsets, t)}" for t in places[:5])
        more = f" and {len(places) - 5:,} more" if len(places) > 5 else ""
        message = f"these are no span tags, and count as outside every span: {', '.join(shown)}"
        warnings.warn(message + more, StrayTagWarning, stacklevel=5)
