"""Where the label vectors start, and how they are learned from there.

A start is a function of the training set and the resolved options. `STARTS` names them all.
"""

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ...checks import is_word
from ...core.types import Array
from ...core.weights import is_identity
from ...features.pretrained.vectors import read_label_vectors
from ...labels.attributes import attribute_table, parts_of
from ...labels.names import Labels
from ...labels.vectors import (
    attribute_loss,
    initial_vectors,
    random_vectors,
    unit_columns,
    vectors_of_parts,
)
from ..defaults import MAX_CLASSIFIER_RANK, MAX_RANK
from ..solvers.rounds import ROUNDS
from . import likeness
from .step import LIKENESS_STEP, RANDOM_STEP, has_few_features

if TYPE_CHECKING:
    from ..data.dataset import Dataset
    from ..options import Options

PAIRED_ROUNDS, PAIRED_STEP = 3, 0.02
#: The length of the random part of a vector, where attributes do not fill the ``rank``.
PADDING = 0.1
#: The length of the random part of a label that joins a trained model.
NOVELTY = 0.3
#: What single attributes count for in `paired_vectors`, beside 1 for their pairs.
SINGLES = 0.25
#: ``"auto"`` pairs attributes if there are this many labels for each of them.
LABELS_PER_ATTRIBUTE = 2
#: So few labels gain nothing by sharing. Of m labels, each keeps about this over m of its vector
#: to itself, within the bounds below.
FEW_LABELS, LEAST_OWN, MOST_OWN = 10, 0.07, 0.7
#: The log loss has no costs to go easy on labels that are close, so they keep more.
LEAST_OWN_IF_LOG = 0.35
#: Labels gain nothing either if most have this many examples, unless the features are few.
PLENTY = 400
#: Names count for this share of the likeness, once they agree with the examples by the second.
NAMES_SHARE, TELLING = 0.3, 0.15


class Start(NamedTuple):
    """The first label vectors, and what suits them.

    Attributes
    ----------
    vectors : ndarray of shape (d, m), or None for one-hot
    n_rounds : int
        The rounds that ``n_rounds="auto"`` means.
    costs : ndarray of shape (m, m), or None
        The hinge's loss for each true and guessed label, if not every mistake costs 1.
    is_random : bool
    step : float, optional
        How far a vector moves in the first round, where that is not the usual distance.
    """

    vectors: Array | None
    n_rounds: int = ROUNDS
    costs: Array | None = None
    is_random: bool = False
    step: float | None = None


def one_hot(data: "Dataset", options: "Options") -> Start:
    """Give every label a dimension to itself: the standard model."""
    if options.rank not in (None, m := len(data.labels)):
        raise ValueError(f"one-hot vectors of {m} labels cannot have rank={options.rank}")
    return Start(None, ROUNDS if options.nuclear_penalty else 0)


def at_random(data: "Dataset", options: "Options") -> Start:
    """Draw seeded unit vectors."""
    m = len(data.labels)
    vectors = initial_vectors(m, options.rank or min(m, MAX_RANK), None, options.seed)
    return Start(vectors, is_random=True)


def from_attributes(data: "Dataset", options: "Options") -> Start:
    """Give each attribute in the labels' names a dimension."""
    attributes = _attributes(data.labels, options.sep)
    d = options.rank or min(*attributes.shape, MAX_RANK)
    return Start(_resized(attributes, d, options.seed), costs=overlap_costs(attributes))


def from_pairs(data: "Dataset", options: "Options") -> Start:
    """Stand for the attributes in the labels' names, and for pairs of them."""
    attributes = _attributes(data.labels, options.sep)
    n, m = attributes.shape
    d = options.rank or min(m, MAX_RANK)
    vectors = _resized(paired_vectors(attributes, min(max(d, n), m)), d, options.seed)
    if options.nuclear_penalty:
        return Start(vectors, costs=overlap_costs(attributes))
    return Start(vectors, PAIRED_ROUNDS, overlap_costs(attributes), step=PAIRED_STEP)


def from_likeness(data: "Dataset", options: "Options") -> Start:
    """Make labels as alike as their examples are, and their names as far as those agree."""
    m, seed = len(data.labels), options.seed
    K = likeness.trusted(data.likeness, np.count_nonzero(data.Y >= 0) / m)
    least = LEAST_OWN if options.loss != "log" else LEAST_OWN_IF_LOG
    own = min(max(FEW_LABELS / m, least), MOST_OWN)
    table = attribute_table(_parts(data.labels, options.sep))
    if table.nnz > table.shape[1]:  # some names share an attribute
        names, share = likeness.of_names(table), NAMES_SHARE
        if not data.shows_all_labels:  # a label with no example has nothing but its name
            share, own = max(share, own), least
        elif options.sep == "auto":
            share *= min(likeness.agreement(names, data.likeness) / TELLING, 1)
        K = (1 - share) * K + share * names
    if options.rank == 1:
        return at_random(data, options)
    if options.rank is None:
        d = min(m, MAX_RANK if data.kind == "chains" else MAX_CLASSIFIER_RANK)
        against_rest = data.kind == "label sets" or options.loss == "squared_hinge"
        vectors = likeness.embedded(
            K, d, data.counts, seed, own, against_rest, not data.has_vectors
        )
    else:
        vectors = likeness.spread(K, options.rank, data.counts, seed)
    if has_few_features(data.corpus):
        return Start(vectors, step=RANDOM_STEP)
    if options.nuclear_penalty or options.rank:
        step = None if options.nuclear_penalty else LIKENESS_STEP
        return Start(vectors, costs=overlap_costs(vectors), step=step)
    return Start(vectors, 0, likeness.distance_costs(vectors))


#: Every start that ``label_vectors`` can name.
STARTS: dict[str, Callable[["Dataset", "Options"], Start]] = {
    "likeness": from_likeness,
    "attributes": from_attributes,
    "pairs": from_pairs,
    "one-hot": one_hot,
    "random": at_random,
}


def automatic_start(data: "Dataset", options: "Options") -> str:
    """Return the name of the start that ``label_vectors="auto"`` means."""
    m, is_free = len(data.labels), options.rank is None and not options.nuclear_penalty
    table = attribute_table(_parts(data.labels, options.sep))
    n = table.shape[1]
    are_few = 0 < n < MAX_RANK and m >= LABELS_PER_ATTRIBUTE * n
    # Span tags are sure to mean what they say. Other names must agree with the examples.
    if data.has_spans and table.nnz > n:
        return "pairs" if is_free and are_few else "attributes"
    if is_free and options.sep == "auto" and data.kind == "label sets":
        return "one-hot"  # sharing lowers the recall of each
    if is_free and options.sep == "auto" and data.shows_all_labels:
        are_known = np.median(data.counts) >= PLENTY and not has_few_features(data.corpus)
        if m <= FEW_LABELS or are_known:
            return "one-hot"
    if are_few and likeness.agreement(likeness.of_names(table), data.likeness) >= TELLING:
        return "pairs" if is_free else "attributes"
    return "likeness"


def make_start(data: "Dataset", options: "Options") -> Start:
    """Return the start that resolved options name or supply, with the rounds that they ask for."""
    m, rank = len(data.labels), options.rank
    if rank is not None and rank > m:
        raise ValueError(f"rank must be an integer from 1 to the {m} labels, got {rank!r}")
    given = _supplied(data.labels, options)
    start = STARTS[str(options.label_vectors)](data, options) if given is None else Start(given)
    rounds = options.n_rounds
    return start if isinstance(rounds, str) else start._replace(n_rounds=rounds)


def paired_vectors(attributes: Array, d: int) -> Array:
    """Return (d, m) unit vectors that stand for the labels' attributes and for pairs of them.

    A score that is linear in single attributes cannot say that an ending marks the genitive in
    nouns but not in pronouns. With a dimension for each pair, two labels' cosine would be the
    square of their ``attributes``' cosine. These vectors come near that in d dimensions, which
    must be at least the rank of ``attributes``.
    """
    cosines = attributes.T @ attributes
    # Every attribute keeps its direction, however rare, so that no two labels merge.
    basis = randomized_svd(1000 * cosines + cosines**2, d, random_state=0)[0]
    values, axes = np.linalg.eigh(basis.T @ (SINGLES * cosines + cosines**2) @ basis)
    return unit_columns((basis @ axes * np.sqrt(np.abs(values))).T)


def resumed(A: Array, old: Labels, labels: Labels, options: "Options") -> Array | None:
    """Return the trained ``A`` of the ``old`` labels with the new ones added; None if one-hot."""
    m, rank, kept = len(labels), options.rank, labels.encode(old.names)
    if is_identity(A) and rank in (None, m):
        return None
    if rank not in (None, len(A)):
        raise ValueError(f"warm_start cannot change the model's {len(A)} dimensions to rank={rank}")
    if m == len(old):
        return A[:, old.encode(labels.names)]
    given = _supplied(labels, options)
    if given is not None and given[:, kept].shape == A.shape and np.allclose(given[:, kept], A):
        return given
    # A new label is the mixture of the trained vectors that its name or given vector is of theirs.
    described = vectors_of_parts(_parts(labels, options.sep)) if given is None else given
    new, known = np.setdiff1d(np.arange(m), kept), described[:, kept]
    products = known @ known.T + 0.1 * np.eye(len(known))
    mixed = A @ known.T @ np.linalg.solve(products, described[:, new])
    # While there is room it also gets a dimension to itself, and after that a random part.
    room = 0 if rank else int(np.clip(MAX_RANK - len(A), 0, len(new)))
    own = np.vstack([random_vectors(len(A), len(new), options.seed), np.eye(room, len(new))])
    own[: len(A), :room] = 0
    vectors = np.zeros((len(A) + room, m))
    vectors[: len(A), kept], vectors[: len(A), new] = A, mixed
    vectors[:, new] = unit_columns(vectors[:, new] + NOVELTY * own)
    return vectors


def _supplied(labels: Labels, options: "Options") -> Array | None:
    """Return the vectors that ``label_vectors`` holds, or None if it names a start."""
    given = options.label_vectors
    if is_word(given, "auto", *STARTS):
        return None
    if isinstance(given, str | os.PathLike):
        given = read_label_vectors(given, labels.names)
    return initial_vectors(len(labels), options.rank, _columns(given, labels), options.seed)


def _columns(given: Any, labels: Labels) -> Any:
    """Return ``label_vectors`` as one column per label, if it was a mapping."""
    if not isinstance(given, Mapping):
        return given
    columns: list[Array] = []
    for name in labels.names:
        if name not in given:
            raise ValueError(f"label_vectors has no vector for the label {name!r}")
        try:
            column = np.asarray(given[name], dtype=np.float64)
        except (TypeError, ValueError):
            column = np.empty(0)
        if column.ndim != 1 or not column.any() or not np.isfinite(column).all():
            raise ValueError(f"label_vectors[{name!r}] must be a finite vector that is not zero")
        if columns and len(column) != len(columns[0]):
            raise ValueError(
                f"label_vectors[{name!r}] has length {len(column)}, "
                f"but label_vectors[{labels.names[0]!r}] has {len(columns[0])}"
            )
        columns.append(column)
    return np.column_stack(columns)


def _resized(vectors: Array, d: int, seed: int) -> Array:
    """Return vectors in d dimensions. What a cut takes from one, a random part half replaces."""
    n, m = vectors.shape
    if d > n:
        return unit_columns(np.vstack([vectors, PADDING * random_vectors(d - n, m, seed)]))
    if d in (1, n):
        return initial_vectors(m, d, vectors, seed)
    _, values, axes = np.linalg.svd(vectors, full_matrices=False)
    kept = values[:d, None] * axes[:d]
    lost = np.sqrt((1 - np.square(kept).sum(axis=0)).clip(0))
    return unit_columns(kept + lost / 2 * random_vectors(d, m, seed))


def _parts(labels: Labels, sep: str) -> list[frozenset[str]]:
    return [parts_of(title, sep) for title in labels.titles]


def _attributes(labels: Labels, sep: str) -> Array:
    parts = _parts(labels, sep)
    if not any(parts):
        raise ValueError(
            f"attributes need labels that are strings, or label_names, got {labels.names[0]!r}"
        )
    return vectors_of_parts(parts)


def overlap_costs(A: Array) -> Array:
    """Return the hinge's (m, m) costs, which are lower between labels whose vectors overlap."""
    return attribute_loss(A).astype(np.float32)
