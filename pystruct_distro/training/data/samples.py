"""A classifier's samples and labels: read, and put in a canonical form."""

import copy
import warnings
from collections.abc import Callable, Container, Hashable
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.validation import column_or_1d

from ...checks import SampleError, require, sample_weights
from ...core.rows import Rows
from ...core.types import Array, Matrix
from ...features.featuriser import Featuriser
from ...features.pretrained.texts import DocumentEncoder
from ...features.tfidf import DocumentFeaturiser, are_texts, as_texts, phrase_of
from ...labels.names import Labels
from ...labels.targets import (
    as_indicator,
    as_label_lists,
    as_labels,
    column_labels,
    discrete,
    is_indicator,
    labelled_samples,
    marked,
)
from ...trained.model import TrainedClassifier, checked_rows
from ..limits import check_training_fits
from ..options import Options
from .scaling import Scaling


class Targets(NamedTuple):
    """A classifier's ``y`` as numbers.

    Attributes
    ----------
    labels : Labels
    kept : ndarray of bool, shape (n_samples,)
        The samples that count: those that have a label, and any weight.
    Y : ndarray of shape (n_kept,), or of zeros and ones, (n_kept, m), for several labels a sample
    listed : bool
        Whether several labels came as lists, rather than as a matrix.
    """

    labels: Labels
    kept: Array
    Y: Array
    listed: bool = False

    @classmethod
    def to_score(cls, y: Any, n: int, labels: Labels, multilabel: bool) -> "Targets":
        """Read the labels of n held-out samples. A single label that is unknown gets m."""
        if not multilabel:
            given = as_labels(y, n)
            kept = labelled_samples(given, labels)
            return cls(labels, kept, labels.encode(given)[kept])
        if (lists := as_label_lists(y, n)) is None:
            return cls(labels, np.ones(n, dtype=bool), as_indicator(y, n, len(labels)))
        kept = np.array([own is not None for own in lists])
        return cls(labels, kept, marked([own for own in lists if own is not None], labels), True)

    @classmethod
    def to_learn(
        cls,
        y: Any,
        kept: Array,
        previous: TrainedClassifier | None,
        declared: Any,
        labels_with: Callable[[list[Hashable]], Labels],
    ) -> "Targets":
        """Read the labels of the ``kept`` training samples, beside some that were ``declared``."""
        n, old = len(kept), previous.labels.names if previous else []
        if is_indicator(y):
            Y = as_indicator(y, n)
            return cls(column_labels(declared, Y.shape[1], old), kept, Y[kept])
        lists, known = as_label_lists(y, n), [*old, *([] if declared is None else declared)]
        # Lists that all hold one label are a column, as scikit-learn takes them.
        is_column = lists is None or all(
            isinstance(own, list | np.ndarray) and len(own) == 1 for own in y
        )
        if lists is None or (is_column and not (previous and previous.multilabel)):
            given = as_labels(y, n)
            if getattr(y, "ndim", 1) == 2:
                column_or_1d(y, warn=True)  # as scikit-learn's estimators warn
            kept = kept & labelled_samples(given, known)
            given = list(compress(given, kept))
            labels = labels_with(discrete(given))
            return cls(labels, kept, labels.encode(given))
        kept = kept & [own is not None for own in lists]
        held = [own or [] for own in compress(lists, kept)]
        if not (known or any(held)):
            raise ValueError("no sample has a label: every list in y is empty")
        for i in (i for i, own in enumerate(lists) if own and "" in own and "" not in known):
            raise SampleError(i, ' has the empty label. Leave it out, or list "" in labels')
        found = labels_with(discrete(list(chain(*held)))).names
        labels = Labels(dict.fromkeys([*old, *found]))  # columns keep their places
        return cls(labels, kept, marked(held, labels), True)


class TrainingRows(NamedTuple):
    """What a `Dataset` holds of a classifier's training set."""

    rows: Rows
    targets: Targets
    weights: Array
    counts: Array
    scaling: Scaling
    featuriser: Featuriser | None
    named: Array


def training_rows(
    X: Any,
    y: Any,
    weights: Any,
    options: Options,
    previous: TrainedClassifier | None,
    classes: Any,
    labels_with: Callable[[list[Hashable]], Labels],
    batch: bool,
) -> TrainingRows:
    """Read texts or rows and their labels. The arguments are those of `prepare`."""
    reads_texts = are_texts(X)
    if previous and reads_texts != (previous.featuriser is not None):
        raise ValueError("a model cannot go on from texts to rows of numbers, or back")
    require(reads_texts or options.encoder is None, "encoder", options.encoder, "None for rows")
    X = as_texts(X) if reads_texts else checked_rows(X)
    weights = sample_weights(weights, len(X) if reads_texts else X.shape[0])
    declared = options.labels if classes is None else classes

    def labels_or_names(seen: list[Hashable]) -> Labels:
        if reads_texts and len(seen) < 2 and declared is not None:  # names are examples too
            seen = list({*seen, *declared})
        return labels_with(seen)

    targets = Targets.to_learn(y, weights > 0, previous, declared, labels_or_names)
    labels = targets.labels.titled(options.label_names, previous.labels if previous else None)
    kept, Y, weights = targets.kept, targets.Y, weights[targets.kept]
    multilabel, class_weight = Y.ndim == 2, options.class_weight
    if previous and previous.multilabel != multilabel:
        raise ValueError("a model cannot go on from one label a sample to several, or back")
    if multilabel:
        require(class_weight is None, "class_weight", class_weight, "None if multi-label")
    counts = Y.sum(axis=0) if multilabel else np.bincount(Y, minlength=len(labels))

    phrases = _phrases(labels, previous.labels if batch and previous else ()) if reads_texts else {}
    if not kept.any() and len(phrases) < 2:
        raise ValueError("there is no sample that has a label and a weight above zero")
    featuriser = None
    if reads_texts:
        featuriser = _featuriser(options, previous)
        X = featuriser.fit_transform([*compress(X, kept), *phrases.values()]).tocsr()
        if not (batch or featuriser.encoder):
            _require_common_terms(X[: len(Y)], counts)
    elif not kept.all():
        X = X[kept]
    check_training_fits(Rows.of(X), 1, len(labels), 0)  # before an array as wide as X is made
    X, named = single_precision(X), np.array(list(phrases), dtype=np.int64)
    # A name is one more example of its label, and no heavier than the others.
    name_weights = np.full(len(named), min(weights.mean(), 1) if len(weights) else 1.0)
    rows = np.arange(len(Y))
    if options.backend is None or options.backend.takes_weights:
        rows, weights = canonical(X, Y, weights)
    X, weights = X[np.r_[rows, len(Y) : X.shape[0]]], np.r_[weights, name_weights]
    Y = np.r_[Y[rows], named[:, None] == np.arange(len(labels)) if multilabel else named]

    scaling = Scaling.none(X.shape[1], options.fit_intercept and not batch)
    if not batch:
        rescales = options.C is None and not reads_texts
        scaling = Scaling.of_samples(X, weights, options.fit_intercept, rescales)
    targets = targets._replace(labels=labels, Y=Y)
    return TrainingRows(scaling.samples(X), targets, weights, counts, scaling, featuriser, named)


def _featuriser(options: Options, previous: TrainedClassifier | None) -> DocumentFeaturiser:
    if previous and isinstance(previous.featuriser, DocumentFeaturiser):
        featuriser = copy.copy(previous.featuriser)  # so that a failed fit changes nothing
        featuriser.verbose = options.verbose
        return featuriser
    encoder = None if options.encoder is None else DocumentEncoder.pinned(options.encoder)
    return DocumentFeaturiser(encoder=encoder, verbose=options.verbose)


def _phrases(labels: Labels, done: Container[Hashable]) -> dict[int, str]:
    """Return as texts the names that have letters, by label number, but for the ``done`` labels."""
    phrases = {j: phrase_of(title) for j, title in enumerate(labels.titles)}
    return {
        j: phrase
        for j, phrase in phrases.items()
        if labels.names[j] not in done and any(map(str.isalpha, phrase))
    }


def _require_common_terms(X: Matrix, counts: Array) -> None:
    """Refuse texts from which nothing can carry over to others."""
    if not X.shape[0] or X.getnnz(axis=0).max(initial=0) > 1:
        return
    if not X.nnz:
        raise ValueError("no text has a letter, a digit or an emoji, so there are no features")
    fault = "no two texts have a feature in common: no word, and no part of one"
    if counts.max() > 1:
        raise ValueError(f"{fault}. A model would only guess. Give more texts, or an encoder")
    warnings.warn(f"{fault}. The model knows only the words of these texts", stacklevel=6)


def single_precision(X: Matrix) -> Matrix:
    """Return a float32 CSR copy, with sorted, distinct indices and no stored zeros."""
    with np.errstate(over="ignore"):
        X = sparse.csr_matrix(X)  # astype would sort the user's matrix in place
        arrays = X.data.astype(np.float32), X.indices.copy(), X.indptr.copy()
        X = sparse.csr_matrix(arrays, shape=X.shape)
    X.sum_duplicates()
    X.eliminate_zeros()
    if not np.isfinite(X.data).all():
        raise ValueError("a feature is too large for single precision: scale it down")
    return X


def canonical(X: Matrix, y: Array, weights: Array) -> tuple[Array, Array]:
    """List the distinct (row, label) pairs in the order of a hash of their content; sum weights.

    The learner stops within a tolerance, at a point that depends on the order of the rows. In
    this form neither shuffling them nor repeating one instead of weighting it changes the model.
    """
    entries = X.indices.astype(np.uint64) << np.uint64(32)
    entries |= X.data.view(np.uint32)
    running = np.zeros(len(entries) + 1, dtype=np.uint64)
    np.cumsum(_scrambled(entries), out=running[1:])
    labels = y.astype(np.uint64)
    if y.ndim == 2:
        labels = labels @ _scrambled(np.arange(y.shape[1], dtype=np.uint64))
    keys = _scrambled(np.diff(running[X.indptr[: len(y) + 1]]) + labels)
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    return first, np.bincount(group, weights)


def _scrambled(values: Array) -> Array:
    """Mix the bits of each 64-bit integer in place, with the constants of SplitMix64."""
    values += np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        values ^= values >> np.uint64(shift)
        values *= np.uint64(factor)
    return values
