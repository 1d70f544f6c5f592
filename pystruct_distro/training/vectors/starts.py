"""Where the label vectors start, and how they are learned from there.

A start is a function of the training set and the `StartSettings`. `STARTS` names them all.
"""

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ...checks import is_word
from ...core.types import Array
from ...core.weights import is_identity, one_hot_vectors
from ...features.pretrained.vectors import read_label_vectors
from ...labels.attributes import attribute_table, attributes_of
from ...labels.names import Labels
from ...labels.tree import Tree
from ...labels.vectors import (
    attribute_loss,
    initial_vectors,
    random_vectors,
    unit_columns,
    vectors_of_parts,
)
from ..data.dataset import Dataset
from . import likeness
from .step import INFORMED, RANDOM, StepRule, has_few_features, rule_for_rank

#: Without a ``rank``, most starts get at most this many dimensions.
MAX_RANK = 100
#: How far vectors from pairs of attributes move. They start near their best.
PAIRED = StepRule(0.02)
#: The costs at a rank that is imposed come from vectors of up to this many dimensions.
COSTS_RANK = 256
#: The length of the random part of a vector, where attributes do not fill the ``rank``.
RANDOM_FILL = 0.1
#: The length of the random part of a label that joins a trained model.
NOVELTY = 0.3
#: What single attributes count for in `paired_vectors`, beside 1 for their pairs.
SINGLES = 0.25
#: So few labels gain nothing by sharing. Of m labels, each keeps the share ``FEW_LABELS / m`` of
#: its vector's squared length to itself, within the bounds below.
FEW_LABELS = 10
LEAST_UNSHARED = 0.07
MOST_UNSHARED = 0.7
#: The log loss has no costs to go easy on labels that are close, so they keep more.
LEAST_UNSHARED_IF_LOG = 0.35
#: Names whose `likeness.agreement` with the examples is this high are trusted in full.
TELLING = 0.15
#: The names' share of the labels' likeness is ``NAMES_SHARE * min(agreement / TELLING, 1)``.
NAMES_SHARE = 0.3


class StartSettings(NamedTuple):
    """What the options and the plan ask of a start.

    Attributes
    ----------
    start : str, array, mapping or path
        A name in `STARTS`, or the user's ``label_vectors``.
    rank : int
        The dimensions if ``is_rank_given``, and else the most that there may be.
    is_rank_given, is_penalised : bool
        Whether the user set ``rank``, or a ``nuclear_penalty``.
    is_learned : bool
        Whether the vectors get any rounds.
    loss, sep, seed
        As for the estimators.
    """

    start: Any
    rank: int
    is_rank_given: bool
    is_penalised: bool
    is_learned: bool
    loss: str
    sep: str
    seed: int

    @property
    def given_rank(self) -> int | None:
        """The user's ``rank``."""
        return self.rank if self.is_rank_given else None


class Start(NamedTuple):
    """The first label vectors, and what suits them.

    Attributes
    ----------
    vectors : ndarray of shape (d, m)
    costs : ndarray of shape (m, m), or None
        The hinge's loss for each true and guessed label, if not every mistake costs 1.
    rule : StepRule
        How the vectors move.
    """

    vectors: Array
    costs: Array | None = None
    rule: StepRule = INFORMED


def one_hot(data: Dataset, settings: StartSettings) -> Start:
    """Give every label a dimension to itself: the standard model."""
    if settings.rank != (m := len(data.labels)):
        raise ValueError(f"one-hot vectors of {m} labels cannot have rank={settings.rank}")
    return Start(one_hot_vectors(m))


def at_random(data: Dataset, settings: StartSettings) -> Start:
    """Draw seeded unit vectors."""
    vectors = initial_vectors(len(data.labels), settings.rank, None, settings.seed)
    return Start(vectors, rule=RANDOM)


def from_attributes(data: Dataset, settings: StartSettings) -> Start:
    """Give each attribute in the labels' names a dimension."""
    attributes = _attributes(data.labels, settings.sep)
    d = settings.given_rank or min(len(attributes), settings.rank)
    is_cut = settings.is_rank_given and d < len(attributes)
    rule = rule_for_rank(data.corpus) if is_cut else INFORMED
    return Start(_resized(attributes, d, settings.seed), overlap_costs(attributes), rule)


def from_pairs(data: Dataset, settings: StartSettings) -> Start:
    """Stand for the attributes in the labels' names, and for pairs of them."""
    attributes, d = _attributes(data.labels, settings.sep), settings.rank
    n, m = attributes.shape
    vectors = _resized(paired_vectors(attributes, min(max(d, n), m)), d, settings.seed)
    return Start(vectors, overlap_costs(attributes), INFORMED if settings.is_penalised else PAIRED)


def from_likeness(data: Dataset, settings: StartSettings) -> Start:
    """Make labels as alike as their examples are, and their names as far as those agree."""
    if settings.rank == 1:
        return at_random(data, settings)
    K, unshared = _estimated_likeness(data, settings)
    counts, seed = data.counts, settings.seed
    against_rest = data.kind == "label sets" or settings.loss == "squared_hinge"
    is_narrow = has_few_features(data.corpus)

    def embedded(d: int) -> Array:
        is_noisy = not data.has_dense_rows
        return likeness.embedded(K, d, counts, seed, unshared, against_rest, is_noisy)

    if settings.is_rank_given:
        # Many features can learn any arrangement of the labels. Few cannot, nor can transitions.
        mixed = settings.is_learned and not (is_narrow or data.order)
        vectors = likeness.spread(K, settings.rank, counts, seed, against_rest, mixed)
        rule = rule_for_rank(data.corpus)
        if is_narrow:
            return Start(vectors, rule=rule)
        if settings.rank < likeness.LOW_RANK:  # crowded labels cannot be a whole margin apart
            return Start(vectors, overlap_costs(vectors), rule)
        # These vectors' cosines are partly chance, so the costs come from longer ones.
        return Start(vectors, overlap_costs(embedded(min(len(K), COSTS_RANK))), rule)
    vectors = embedded(settings.rank)
    if is_narrow:
        return Start(vectors, rule=RANDOM)
    if settings.is_penalised:
        return Start(vectors, overlap_costs(vectors))
    return Start(vectors, likeness.distance_costs(vectors))


def _estimated_likeness(data: Dataset, settings: StartSettings) -> tuple[Array, float]:
    """Return the labels' (m, m) cosines, and the share of a vector that is to be its label's."""
    m = len(data.labels)
    K = likeness.trusted(data.likeness, np.count_nonzero(data.Y >= 0) / m)
    least = LEAST_UNSHARED_IF_LOG if settings.loss == "log" else LEAST_UNSHARED
    unshared = min(max(FEW_LABELS / m, least), MOST_UNSHARED)
    table = attribute_table(attribute_sets(data.labels, settings.sep))
    if table.nnz <= table.shape[1]:  # no two names share an attribute
        return K, unshared
    names, share = likeness.of_names(table), NAMES_SHARE
    # A label with no example has nothing but its name, unless the examples refute the names.
    if not data.shows_all_labels and likeness.agreement(names, data.likeness, 2) >= TELLING:
        share, unshared = max(share, unshared), least
    elif settings.sep == "auto":
        share *= min(likeness.agreement(names, data.likeness) / TELLING, 1)
    return (1 - share) * K + share * names, unshared


#: Every start that ``label_vectors`` can name.
STARTS: dict[str, Callable[[Dataset, StartSettings], Start]] = {
    "likeness": from_likeness,
    "attributes": from_attributes,
    "pairs": from_pairs,
    "one-hot": one_hot,
    "random": at_random,
}


def make_start(data: Dataset, settings: StartSettings) -> Start:
    """Return the start that the settings name or supply."""
    m, rank = len(data.labels), settings.rank
    if rank > m:
        raise ValueError(f"rank must be an integer from 1 to the {m} labels, got {rank!r}")
    given = _supplied(data.labels, settings)
    return STARTS[settings.start](data, settings) if given is None else Start(given)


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


def resumed(A: Array, old: Labels, labels: Labels, settings: StartSettings) -> Array:
    """Return the trained ``A`` of the ``old`` labels with the new ones added."""
    m, rank, kept = len(labels), settings.given_rank, labels.encode(old.values)
    if is_identity(A) and rank in (None, m):
        return one_hot_vectors(m)
    if rank not in (None, len(A)):
        raise ValueError(f"warm_start cannot change the model's {len(A)} dimensions to rank={rank}")
    if m == len(old):
        return A[:, old.encode(labels.values)]
    given = _supplied(labels, settings)
    if given is not None and given[:, kept].shape == A.shape and np.allclose(given[:, kept], A):
        return given
    # A new label is the mixture of the trained vectors that its name or given vector is of theirs.
    described = vectors_of_parts(attribute_sets(labels, settings.sep)) if given is None else given
    new = np.setdiff1d(np.arange(m), kept)
    known = described[:, kept]
    products = known @ known.T + 0.1 * np.eye(len(known))
    mixed = A @ known.T @ np.linalg.solve(products, described[:, new])
    # Up to MAX_RANK it also gets a dimension to itself, and after that a random part.
    n_added = 0 if rank else int(np.clip(MAX_RANK - len(A), 0, len(new)))
    novel = np.vstack([random_vectors(len(A), len(new), settings.seed), np.eye(n_added, len(new))])
    novel[: len(A), :n_added] = 0
    vectors = np.zeros((len(A) + n_added, m))
    vectors[: len(A), kept], vectors[: len(A), new] = A, mixed
    vectors[:, new] = unit_columns(vectors[:, new] + NOVELTY * novel)
    return vectors


def _supplied(labels: Labels, settings: StartSettings) -> Array | None:
    """Return the vectors that ``label_vectors`` holds, or None if it names a start."""
    given = settings.start
    if is_word(given, "auto", *STARTS):
        return None
    if isinstance(given, str | os.PathLike):
        given = read_label_vectors(given, labels.values)
    return initial_vectors(len(labels), settings.given_rank, _columns(given, labels), settings.seed)


def _columns(given: Any, labels: Labels) -> Any:
    """Return ``label_vectors`` as one column per label, if it was a mapping."""
    if not isinstance(given, Mapping):
        return given
    columns: list[Array] = []
    for name in labels.values:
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
                f"but label_vectors[{labels.values[0]!r}] has {len(columns[0])}"
            )
        columns.append(column)
    return np.column_stack(columns)


def _resized(vectors: Array, d: int, seed: int) -> Array:
    """Return vectors in d dimensions. What a cut takes from one, a random part half replaces."""
    n, m = vectors.shape
    if d > n:
        return unit_columns(np.vstack([vectors, RANDOM_FILL * random_vectors(d - n, m, seed)]))
    if d in (1, n):
        return initial_vectors(m, d, vectors, seed)
    _, values, axes = np.linalg.svd(vectors, full_matrices=False)
    kept = values[:d, None] * axes[:d]
    lost = np.sqrt((1 - np.square(kept).sum(axis=0)).clip(0))
    return unit_columns(kept + lost / 2 * random_vectors(d, m, seed))


def attribute_sets(labels: Labels, sep: str) -> list[frozenset[str]]:
    """Return the attributes in each label's name. Its ancestors in ``label_parents`` are more."""
    found = [attributes_of(name, sep) for name in labels.label_names]
    if labels.parents and (tree := Tree.of(labels)):
        lineages = tree.members.T.tolil().rows
        has_children = tree.members.getnnz(axis=1) > 1
        for j, nodes in enumerate(lineages):
            found[j] |= {f"under node {node}" for node in nodes if has_children[node]}
    return found


def _attributes(labels: Labels, sep: str) -> Array:
    parts = attribute_sets(labels, sep)
    if not any(parts):
        raise ValueError(
            f"attributes need labels that are strings, or label_names, got {labels.values[0]!r}"
        )
    return vectors_of_parts(parts)


def overlap_costs(A: Array) -> Array:
    """Return the hinge's (m, m) costs, which are lower between labels whose vectors overlap."""
    return attribute_loss(A).astype(np.float32)
