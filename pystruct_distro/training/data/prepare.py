"""From ``X`` and ``y`` to a training set: checked, numbered and featurised."""

import copy
import warnings
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...checks import is_word, sample_weights
from ...core.corpus import chain_corpus, owner
from ...core.structure import Kind
from ...core.types import Array
from ...features.featuriser import Featuriser
from ...features.pretrained.dense import DenseFeatures
from ...features.sentences import as_labelled
from ...features.tokenizer import Tokenizer, holds_spans, listed
from ...inference.chain import check_second_order
from ...labels.names import Labels, distinct
from ...labels.spans import StrayTagWarning, are_valid, bio_constraints, is_bio, strays
from ...labels.targets import encode_tokens, refuse_padding, token_labels
from ...trained.model import Trained, TrainedClassifier
from ...trained.tagger import TrainedTagger
from ..limits import check_training_fits
from ..options import Options
from .dataset import Dataset, flat_corpus
from .samples import training_rows
from .scaling import Scaling


def prepare(
    X: Any,
    y: Any,
    options: Options,
    sample_weight: Any = None,
    previous: Trained | None = None,
    *,
    batch: bool = False,
    classes: Iterable[Hashable] | None = None,
) -> Dataset:
    """Check a training set, number its labels and make its features.

    Parameters
    ----------
    X, y, sample_weight
        As the ``fit`` of the estimator for ``options.task`` takes them.
    options : Options
    previous : Trained, optional
        A model to go on from. Its labels and features are kept, and new ones join them.
    batch : bool, default=False
        Whether the samples add to those that ``previous`` has seen, as for `fit_batch`.
    classes : iterable, optional
        Labels to know besides those of ``y``, ``options`` and ``previous``.

    Returns
    -------
    Dataset
    """
    read = _sentences if options.task == "tagger" else _rows
    data = read(X, y, sample_weight, _Known(options, previous, batch, classes))
    if not data.corpus.features.width:
        raise ValueError("the samples have no features")
    return data


@dataclass(frozen=True)
class _Known:
    """What is known before the samples are read."""

    options: Options
    previous: Trained | None
    batch: bool
    classes: Iterable[Hashable] | None

    @cached_property
    def names(self) -> list[Hashable]:
        """The labels that were declared, or learned before."""
        known = list(self.previous.labels.names) if self.previous else []
        for name, given in (("labels", self.options.labels), ("classes", self.classes)):
            known += [] if given is None else distinct(list(given), f"in {name}, entry")
        return known

    def labels(self, seen: list[Hashable]) -> Labels:
        """Return the labels of the samples together with those that were declared or learned."""
        to_learn = list({*seen, *self.names}) if self.batch else seen
        if len(to_learn) == 1:
            cure = "; name the others in classes" * self.batch
            raise ValueError(
                f"every label is {to_learn[0]!r}: one class is too few to learn from{cure}"
            )
        known = self.names
        if known and set(map(type, seen)) == {int} and set(map(type, known)) == {str}:
            raise ValueError(
                f"y holds numbers, but the known labels are strings such as {known[0]!r}. Where "
                "labels get numbered, as by VotingClassifier, give the strings as label_names"
            )
        return Labels.of(seen, known)


def _sentences(X: Any, y: Any, weights: Any, known: _Known) -> Dataset:
    options, previous = known.options, known.previous
    X, y, tokenizer = _tokenized(listed(X), listed(y), known)
    sentences, offsets, given = as_labelled(X, y)
    seen = token_labels(given, offsets, declared := set(known.names))
    refuse_padding(seen, given, offsets, declared)
    labels = known.labels(seen)
    labels = labels.titled(options.label_names, previous.labels if previous else None)
    Y, allowed = encode_tokens(given, labels)
    m = len(labels)
    counted = Y if allowed is None else np.where(allowed.which > m, m, Y)  # m for a choice
    if weights is not None:
        weights = sample_weights(weights, len(sentences), "sentence")
        counted = np.where(weights.repeat(np.diff(offsets)) > 0, counted, -1)
    if options.order == 2:
        check_second_order(len(labels))
    if spans := is_bio(labels.titles):
        _warn_of_strays(labels, Y, offsets)
    if isinstance(previous, TrainedTagger):  # a copy, so that a failed fit changes nothing
        old = previous.featuriser
        featuriser = copy.copy(old) if known.batch else old.recounting()
    else:
        dense = DenseFeatures.of(options.vectors, options.encoder, options.verbose, spans)
        featuriser = Featuriser.of(sentences, options.features, dense)
    featuriser.tokenizer = tokenizer
    features = featuriser.fit_transform(sentences, counted, labels.titles)
    check_training_fits(features, 1, m, options.order)  # before any table of pairs of labels
    scaling = None
    if featuriser.kind in ("features", "matrices") and options.C is None and not known.batch:
        scaling = Scaling.of_tokens(features)
        features = scaling.tokens(features) if scaling else features

    bio = bool(options.bio)
    if is_word(options.bio, "auto"):
        bio = spans and are_valid(labels.titles, Y, offsets)
        if known.batch and isinstance(previous, TrainedTagger) and is_bio(previous.labels.titles):
            bio = bio and previous.bio
    elif bio:
        bio_constraints(labels.titles)  # refuses labels that are not span tags
    corpus = chain_corpus(features, offsets, options.order)
    counts = np.bincount(counted[counted >= 0], minlength=m)[:m]
    return Dataset(
        "chains", labels, corpus, Y, weights, counts, featuriser, scaling, bio=bio, allowed=allowed
    )


def _tokenized(X: Any, y: Any, known: _Known) -> tuple[Any, Any, Tokenizer | None]:
    """Turn texts with spans into words with tags; return those, and the tokenizer to keep."""
    previous = known.previous if isinstance(known.previous, TrainedTagger) else None
    has_texts = holds_spans(X, y)
    if not (has_texts or known.options.tokenizer):
        return X, y, previous.featuriser.tokenizer if previous else None
    tokenizer = (previous.tokenizer if previous else Tokenizer()).using(known.options.tokenizer)
    if has_texts:
        tokenizer, X, y = tokenizer.fit(X, y)
    return X, y, tokenizer


def _rows(X: Any, y: Any, weights: Any, known: _Known) -> Dataset:
    previous = known.previous if isinstance(known.previous, TrainedClassifier) else None
    rows, (labels, _, Y, listed), weights, counts, scaling, featuriser, named = training_rows(
        X, y, weights, known.options, previous, known.classes, known.labels, known.batch
    )
    kind: Kind = "label sets" if Y.ndim == 2 else "rows"
    corpus, weights = (
        flat_corpus(rows, kind, len(labels)),
        None if (weights == 1).all() else weights,
    )
    data = Dataset(kind, labels, corpus, Y.ravel(), weights, counts, featuriser, scaling)
    return replace(data, listed=listed, named=named, calibrates=known.options.C is None)


def _warn_of_strays(labels: Labels, Y: Array, offsets: Array) -> None:
    places = np.flatnonzero(np.isin(Y, np.flatnonzero(strays(labels.titles))))
    if len(places):
        shown = (f"{labels.titles[Y[t]]!r} in sentence {owner(offsets, t)}" for t in places[:5])
        more = f" and {len(places) - 5:,} more" * (len(places) > 5)
        message = f"these are no span tags, and count as outside every span: {', '.join(shown)}"
        warnings.warn(message + more, StrayTagWarning, stacklevel=5)
