"""From a classifier's ``X`` and ``y`` to its `Samples`."""

import copy
import warnings
from collections.abc import Hashable
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from ...checks import require, sample_weights
from ...core.rows import Rows
from ...core.types import Array
from ...features.frames.featuriser import FrameFeaturiser
from ...features.frames.records import as_records, is_frame
from ...features.pretrained.texts import DocumentEncoder
from ...features.terms import split_words
from ...features.tfidf import MANY, DocumentFeaturiser, are_texts, as_texts, phrase_of
from ...labels.names import Labels
from ...labels.reading import check_trainable, read_samples
from ...labels.targets import Targets
from ...trained.classifier import TrainedClassifier, checked_rows
from ..limits import check_training_fits
from .canonical import distinct_samples, single_precision
from .known import Known
from .samples import LabelSetSamples, Samples
from .scaling import Scaling

# With this many labels, a large corpus does as well without the parts of words, in half the time.
_LABELS_FOR_WORDS = 5000


def prepare_samples(X: Any, y: Any, weights: Any, known: Known) -> Samples:
    """Read a classifier's training set. The arguments are those of `prepare`."""
    options, previous = known.options, known.previous
    assert previous is None or isinstance(previous, TrainedClassifier)
    featuriser, X = _featuriser_and_samples(X, known, previous)
    frame = featuriser if isinstance(featuriser, FrameFeaturiser) else None
    has_texts = frame.reads_texts if frame else bool(featuriser)
    require(has_texts or options.encoder is None, "encoder", options.encoder, "None for rows")
    weights = sample_weights(weights, len(X) if featuriser else X.shape[0])
    targets, kept = _targets(y, weights > 0, has_texts, known)
    weights, counts = weights[kept], targets.counts()

    is_canonical = options.backend is None or options.backend.takes_weights
    if featuriser:
        X = list(compress(X, kept))
    if featuriser and is_canonical:  # terms are numbered in the order in which they are met
        order = np.array(sorted(range(len(X)), key=lambda i: str(X[i])), np.int64)
        X = [X[i] for i in order]
        targets = targets.take(order)
        weights = weights[order]

    names = _names_as_texts(targets.labels, X, known) if has_texts else {}
    if not kept.any() and len(names) < 2:
        raise ValueError("there is no sample that has a label and a weight above zero")
    if featuriser:
        rows = _fit_features(featuriser, X, names, targets, known)
        if has_texts and not (known.is_batch or featuriser.encoder):
            _require_common_terms(rows.cut(0, len(targets)), counts)
    else:
        rows = Rows.of(X if kept.all() else X[kept])
    # The least that any plan needs, before an array as wide as X is made.
    least_rank = min(known.options.rank or 1, len(targets.labels))
    check_training_fits(rows, least_rank, least_rank, 0)
    rows = single_precision(rows)

    # A name is one more example of its label, and no heavier than the others.
    named = np.array(list(names), dtype=np.int64)
    name_weights = np.full(len(named), min(weights.mean(), 1) if len(weights) else 1.0)
    if is_canonical:
        order, weights = distinct_samples(rows, targets, weights)
        rows = rows.take(np.r_[order, len(targets) : rows.shape[0]])
        targets = targets.take(order)
    weights = np.r_[weights, name_weights]

    plain, by_column = _scalings(rows, weights, featuriser is not None, known)
    return (LabelSetSamples if targets.kind == "sets" else Samples)(
        features=rows,
        targets=targets.extended(named),
        weights=None if (weights == 1).all() else weights,
        counts=counts,
        featuriser=featuriser,
        plain_scaling=plain,
        column_scaling=by_column,
        named=named,
    )


def _targets(y: Any, weighed: Array, has_texts: bool, known: Known) -> tuple[Targets, Array]:
    """Return the targets of the ``weighed`` samples that have a label, and a mask of those."""
    previous, class_weight = known.previous, known.options.class_weight
    had_sets = isinstance(previous, TrainedClassifier) and previous.multilabel
    targets = read_samples(y, len(weighed), known.declared, several=had_sets or None)
    if previous and not had_sets and targets.kind == "sets":
        raise ValueError("a model cannot go on from one label a sample to several, or back")
    if targets.kind == "sets":
        require(class_weight is None, "class_weight", class_weight, "None if multi-label")
    elif getattr(y, "shape", ())[1:] == (1,):
        column_or_1d(y, warn=True)  # as scikit-learn's estimators warn
    check_trainable(targets, known.declared)

    kept = weighed & targets.complete
    targets = targets.take(np.flatnonzero(kept))
    seen: list[Hashable] = list(compress(targets.labels.values, targets.counts()))
    earlier = previous.labels.values if previous else []
    if targets.is_matrix:
        labels = Labels(dict.fromkeys([*earlier, *targets.labels.values]))
        known.check_number_of_labels(len(labels))
    elif targets.kind == "sets":
        if not (seen or known.declared):
            raise ValueError("no sample has a label: every list in y is empty")
        labels = Labels(dict.fromkeys([*earlier, *known.sorted_labels(seen, has_texts).values]))
    else:
        labels = known.sorted_labels(seen, has_texts)
    return targets.within(known.with_label_names(labels)), kept


def _scalings(
    X: Rows, weights: Array, featurised: bool, known: Known
) -> tuple[Scaling | None, ...]:
    """Return the `Dataset.plain_scaling` and the `Dataset.column_scaling`."""
    options = known.options
    if known.is_batch:  # a batch takes the scaling of the model that it joins
        return None, None
    centred = Scaling.centring(X, weights, options.fit_intercept)
    if featurised and options.scale is not True:
        return centred, centred
    plain, by_column = centred.measured(X)
    if options.scale is False:
        plain = replace(centred, length=plain.length * float(1 / plain.scales.max()))
    return plain, by_column


def _featuriser_and_samples(
    X: Any, known: Known, previous: TrainedClassifier | None
) -> tuple[DocumentFeaturiser | FrameFeaturiser | None, Any]:
    """Return what makes the features, unless they are given, and the samples as it takes them."""
    options = known.options
    featuriser: Any = copy.copy(previous and previous.featuriser)  # a failed fit changes nothing
    if isinstance(featuriser, FrameFeaturiser):
        return featuriser, as_records(X, list(featuriser.columns))
    has_frame = is_frame(X)
    has_texts = not has_frame and are_texts(X)
    if previous and (has_frame or has_texts != (featuriser is not None)):
        raise ValueError("a model cannot go on from texts to rows of numbers or a frame, or back")
    if not (has_frame or has_texts):
        return None, checked_rows(X)
    if featuriser:
        featuriser.verbose = options.verbose
        return featuriser, as_texts(X)
    encoder = None if options.encoder is None else DocumentEncoder.pinned(options.encoder)
    if has_texts:
        return DocumentFeaturiser(encoder=encoder, verbose=options.verbose), as_texts(X)
    records = as_records(X)
    return FrameFeaturiser.for_records(records, encoder, options.verbose), records


def _fit_features(
    featuriser: DocumentFeaturiser | FrameFeaturiser,
    samples: list[Any],
    names: dict[int, str],
    targets: Targets,
    known: Known,
) -> Rows:
    """Teach the featuriser, and return the rows of the samples and then of the labels' names."""
    labels = targets.labels
    if isinstance(featuriser, DocumentFeaturiser) and _has_too_many_parts(samples, names, labels):
        featuriser.reading = featuriser.reading or "words"
    rows = featuriser.fit_transform([*samples, *names.values()])
    is_first_fit = not (known.previous or known.is_batch)
    if isinstance(featuriser, FrameFeaturiser) and samples and is_first_fit:
        return featuriser.weighed(rows, targets.matrix())
    return rows


def _has_too_many_parts(texts: list[str], names: dict[int, str], labels: Labels) -> bool:
    """Tell whether there are so many words and labels that weights are better spent on words."""
    n_words = sum(text.count(" ") + 1 for text in (*texts, *names.values()))
    return len(labels) >= _LABELS_FOR_WORDS and n_words > MANY


def _names_as_texts(labels: Labels, samples: list[Any], known: Known) -> dict[int, str]:
    """Return the names that say something, by label number. A batch adds only its new labels'."""
    phrases = {j: phrase_of(name) for j, name in enumerate(labels.label_names)}
    phrases = {j: phrase for j, phrase in phrases.items() if any(map(str.isalpha, phrase))}
    codes = [j for j, phrase in phrases.items() if _is_code(phrase)]
    if samples and 2 * len(codes) > len(phrases):  # such as UUIDs, unless the texts use them
        used = {word for sample in samples for word in split_words(str(sample))}
        for j in codes:
            if not used.issuperset(split_words(phrases[j])):
                del phrases[j]
    learned = known.previous.labels if known.is_batch and known.previous else ()
    return {j: phrase for j, phrase in phrases.items() if labels.values[j] not in learned}


def _is_code(phrase: str) -> bool:
    """Tell whether most of a name is in words with digits, as ``team3 queue7`` is."""
    words = phrase.split()
    with_digits = [word for word in words if any(map(str.isdigit, word))]
    return 2 * sum(map(len, with_digits)) > sum(map(len, words))


def _require_common_terms(X: Rows, counts: Array) -> None:
    """Refuse texts from which nothing can carry over to others."""
    if not X.shape[0] or np.bincount(X.indices).max(initial=0) > 1:
        return
    if not X.nnz:
        raise ValueError("no text has a letter, a digit or an emoji, so there are no features")
    fault = "no two texts have a feature in common: no word, and no part of one"
    if counts.max() > 1:
        raise ValueError(f"{fault}. A model would only guess. Give more texts, or an encoder")
    warnings.warn(f"{fault}. The model knows only the words of these texts", stacklevel=6)
