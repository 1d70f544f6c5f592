"""Made-up samples that stand in for those that a model was trained on, which it does not keep.

Each has a label, and features that are drawn for that label. Dense ones are normal about the
label's centre. A sparse one is as common as it was in training, and commoner for the labels that
it has most weight for.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core import sparse
from ...core.corpus import offsets_of
from ...core.rows import Rows
from ...core.types import Array, Matrix
from ...core.weights import Weights
from ...inference.chain import ChainDecoder
from ...labels.targets import Targets
from ...trained.batch_state import SKETCH_ROWS, BatchState
from ...trained.model import Trained
from ..data.dataset import Dataset
from .batch import Batch

#: How many nodes are made up.
N_NODES = 2000
#: Their weight, over that of the real ones, which come nearer to a new label than they do.
WEIGHT = 3.0
#: A label with fewer examples than this, as sparse rows, is learned from their rare features and
#: can take little from the others. So the weight falls in proportion,
FEW_EXAMPLES = 30
#: down to this share.
LEAST_WEIGHT_SHARE = 0.05
#: The tokens of a made-up sentence.
SENTENCE_LENGTH = 8
#: A feature's rate with a label is in proportion to ``exp(CONTRAST * z)``, where z is the standard
#: score of that label's weight among the feature's weights.
CONTRAST = 1.0
#: Real features come in groups, such as a word and its parts, so real scores vary more than sums of
#: independent features do. Drawing them less often and larger multiplies the variance by this.
DISPERSION = 3.0
#: Beside the batch's features, the commonest are drawn: as many as have this many weights by label.
MOST_WEIGHTS = 300_000
#: A feature that has been seen fewer times than this is left out of `look_alikes`.
RARE = 10
#: They weigh this many times the old spans' tokens, since they are found less often than real ones.
LOOK_ALIKE_WEIGHT = 1.5
#: One stands for at most this many tokens, or even its own sentence could not be learned.
MOST_STOOD_FOR = 4.0


class StandIns(NamedTuple):
    """Samples with the batch's columns, and the scores (n_nodes, m) of their other features."""

    data: Dataset
    other_scores: Array


def stand_ins(
    model: Trained,
    batch: Batch,
    weights: Weights,
    past: BatchState,
    n_examples: int,
    random: np.random.Generator,
) -> StandIns:
    """Make up samples that weigh `WEIGHT` times as much as all the earlier ones.

    ``weights`` and ``past`` are the model's for the batch's columns. ``n_examples`` is the most
    that a label to be learned has.
    """
    shares = model.counts / model.counts.sum()
    # Rare labels get more than their share, and so have enough to show what they are like.
    per_label = np.ceil(N_NODES * np.sqrt(shares) / np.sqrt(shares).sum()).astype(np.int64)
    labels = np.arange(len(shares)).repeat(per_label)

    X = _batch_columns(batch, weights, past, shares, per_label, random)
    other_scores = _other_scores(model, batch, shares, per_label, random)
    total = WEIGHT * past.total_weight
    if batch.data.kind != "chains" and not past.n_dense:
        total *= np.clip(n_examples / FEW_EXAMPLES, LEAST_WEIGHT_SHARE, 1)
    if batch.data.kind == "chains":
        order = random.permutation(len(labels))
        X, other_scores = X.take(order), other_scores[order]
        offsets = np.r_[0 : len(labels) : SENTENCE_LENGTH, len(labels)]
        targets = Targets("sentences", model.labels, labels[order], offsets)
        sample_weights = np.full(len(targets), total / len(labels))
    else:
        targets = replace(Targets.of_numbers(model.labels, labels), kind=batch.data.targets.kind)
        sample_weights = total * shares[labels] / per_label[labels]
    data = replace(batch.data, features=X, targets=targets, weights=sample_weights)
    return StandIns(data, other_scores)


def look_alikes(
    model: Trained, batch: Batch, weights: Weights, past: BatchState, labels: Array
) -> StandIns | None:
    """Make up sentences for the old spans that look like the batch's tokens of these ``labels``.

    One span type differs from another by little but its words, which `stand_ins` do not show. So
    these are the batch's sentences without their rare features. If the model takes such a token
    for an old span, then the old spans are like it, and their counts are shared out as weights.
    """
    data, X = batch.data, batch.data.features
    is_learned = np.isin(data.targets.numbers, np.flatnonzero(labels))
    if not data.has_spans or past.n_dense or not is_learned.any():
        return None
    X = X._replace(values=X.values * (past.counts[X.indices] >= RARE))
    copies = replace(data, features=X)
    bias = np.where(labels & (model.counts == 0), -1e4, 0).astype(np.float32)
    found = np.asarray(ChainDecoder(weights.replaced(bias=bias)).decode(copies.corpus).labellings)

    is_outside = np.array([name == "O" for name in model.labels.label_names])
    counts = np.where(labels | is_outside, 0, model.counts)
    n_stood_for = np.minimum(LOOK_ALIKE_WEIGHT * counts[found] / is_learned.sum(), MOST_STOOD_FOR)
    token_weights = is_learned * n_stood_for * past.total_weight / past.n_nodes
    sentence_weights = np.bincount(data.targets.owners, token_weights, len(data.targets))
    if not sentence_weights.any():
        return None
    targets = Targets("sentences", model.labels, found, data.targets.offsets)
    copies = replace(copies, targets=targets, weights=sentence_weights)
    return StandIns(copies, np.zeros((len(found), len(labels))))


def _batch_columns(
    batch: Batch,
    weights: Weights,
    past: BatchState,
    shares: Array,
    per_label: Array,
    random: np.random.Generator,
) -> Rows:
    """Draw the batch's g columns, for so many nodes of each label in turn."""
    frequencies = past.counts / past.n_nodes
    frequencies[: past.n_dense] = 0
    sums = np.asarray(batch.data.features.tocsr().sum(axis=0)).ravel()
    values = np.copysign(np.sqrt(past.sizes / past.counts.clip(1)), sums)
    chances = _chances(frequencies, weights.by_label(weights["emission"]), shares)
    X = Rows.of(_drawn(chances, values, per_label, random))
    is_centred = batch.is_centred[X.indices]
    X.values[is_centred] *= random.normal(size=np.count_nonzero(is_centred))
    if not past.n_dense:
        return X

    # The sketch has the main correlations, and independent noise covers the directions it lacks.
    n = X.shape[0]
    spread = past.spread / np.sqrt(SKETCH_ROWS * past.n_nodes, dtype=np.float32)
    dense = past.centres.repeat(per_label, axis=0)
    dense += random.standard_normal((n, SKETCH_ROWS), np.float32) @ spread
    dense += random.standard_normal(dense.shape, np.float32) * np.linalg.norm(spread, axis=0)
    return X._replace(dense=dense)


def _other_scores(
    model: Trained, batch: Batch, shares: Array, per_label: Array, random: np.random.Generator
) -> Array:
    """Draw the commonest features that the batch lacks, and return the scores that they add."""
    state = model.batch_state
    assert state is not None
    counts = state.counts.copy()
    counts[batch.columns] = 0
    n_kept = min(MOST_WEIGHTS // len(shares), len(counts))
    columns = np.argpartition(counts, -n_kept)[-n_kept:]
    columns = np.sort(columns[counts[columns] > 0])
    features = columns - bool(state.height)

    values = np.sqrt(state.sizes[columns] / counts[columns])
    if state.scales.size:
        values /= state.scales[features]
    label_weights = model.weights.by_label(model.weights["emission"][features])
    chances = _chances(counts[columns] / state.n_nodes, label_weights, shares)
    return np.asarray(_drawn(chances, values, per_label, random) @ label_weights)


def _chances(frequencies: Array, label_weights: Array, shares: Array) -> Array:
    """Guess the chance that a node of each label has each feature; shape (n_features, m)."""
    z = label_weights - label_weights[:, shares > 0].mean(axis=1, keepdims=True)
    z *= shares > 0
    z /= z[:, shares > 0].std(axis=1, keepdims=True).clip(1e-30)
    rates = np.exp(CONTRAST * (z - z.max(axis=1, keepdims=True)))
    rates /= (rates @ shares)[:, None]
    # As for counts from a Poisson law. A feature that every node has then stays so.
    return np.asarray(1 - (1 - frequencies.clip(0, 1))[:, None] ** rates)


def _drawn(chances: Array, values: Array, per_label: Array, random: np.random.Generator) -> Matrix:
    """Draw a CSR matrix, whose column f has the mean ``values[f] * chances[f, label]``."""
    factors = chances + DISPERSION * (1 - chances)
    hits = random.binomial(per_label, chances / factors)
    features, labels = np.nonzero(hits)
    hits = hits[features, labels]
    entries = (values[features] * factors[features, labels]).astype(np.float32)

    # A label's rows are cut into as many stretches as the feature has hits, starting anywhere,
    # and each stretch gets one. So no row gets two.
    pair = np.arange(len(hits)).repeat(hits)
    stretch = np.arange(len(pair)) - offsets_of(hits)[pair]
    n_rows, start = per_label[labels][pair], random.integers(per_label[labels])[pair]
    rows = random.integers(stretch * n_rows // hits[pair], (stretch + 1) * n_rows // hits[pair])
    rows = offsets_of(per_label)[labels][pair] + (start + rows) % n_rows
    shape = per_label.sum(), len(values)
    return sparse.csr_matrix((entries[pair], (rows, features[pair])), shape)
