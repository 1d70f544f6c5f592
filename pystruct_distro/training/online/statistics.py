"""Keeping a `BatchState` up to date, and guessing what a model's file lacks of one."""

from dataclasses import replace

import numpy as np

from ...core.rows import Rows
from ...core.types import Array, Matrix
from ...core.weights import Weights
from ...labels.targets import Targets
from ...trained.batch_state import SKETCH_ROWS, BatchState
from ..data.dataset import Dataset
from .batch import Batch

#: The sketch of the dense columns' spread takes at most this many rows of a training set.
SKETCHED = 1000
#: A centre that must be guessed lies this many standard deviations out along its label's weights.
CENTRE_DISTANCE = 3.0
#: A guessed spread has a standard deviation of this share of the batch's mean, in that direction.
REACH = 0.35
#: At least this share of a column's mean square is taken to be variance, if its mean is guessed.
LEAST_VARIANCE = 0.25


def state_after_fit(data: Dataset) -> BatchState:
    """Return the state of a model that was fitted on a training set from `Dataset.scaled`."""
    X, scaling = data.features, data.scaling
    sizes, counts = X.column_sums()
    state = BatchState(
        n_nodes=float(X.shape[0]),
        n_fitted_nodes=float(X.shape[0]),
        total_weight=total_weight(data),
        sizes=sizes,
        counts=counts,
    )
    if scaling is not None:
        state.height = scaling.height
        if scaling.means.any():
            state.means = scaling.means
        if (scaling.scales != 1).any():
            state.scales = scaling.scales
    add_dense_columns(state, data, np.zeros(len(data.labels)), np.random.default_rng(0))
    return state


def total_weight(data: Dataset) -> float:
    """Return the sum of the nodes' weights."""
    if data.weights is None:
        return float(data.features.shape[0])
    return float(data.weights @ np.diff(data.corpus.offsets))


def n_dense_columns(data: Dataset) -> int:
    """Return how many of the first columns are dense, however they are stored."""
    X = data.features
    if X.dense is not None:
        return int(X.dense.shape[1])
    return X.width if data.has_dense_rows and data.featuriser is None else 0


def add_dense_columns(
    state: BatchState, data: Dataset, earlier: Array, random: np.random.Generator
) -> None:
    """Give the state new ``centres`` and ``spread``, given the labels' ``earlier`` counts."""
    k, m = state.n_dense, len(earlier)
    if not k:
        k = 0 if earlier.any() else n_dense_columns(data)
        if not k:
            return
        state.centres, state.spread = np.zeros((m, k)), np.zeros((SKETCH_ROWS, k))
    X = _first_columns(data.features, k)
    members = _members(data)
    sums = earlier[:, None] * state.centres + _as_array(members.T @ X)
    counts = earlier + np.asarray(members.sum(axis=0)).ravel()
    state.centres = (sums / counts.clip(1)[:, None]).astype(np.float32)

    n_labels = np.asarray(members.sum(axis=1)).ravel()
    labelled = np.flatnonzero(n_labels)
    rows = labelled[:: 1 + len(labelled) // SKETCHED]
    offsets = _as_array(X[rows]) - members[rows] @ state.centres / n_labels[rows, None]
    size = np.sqrt(X.shape[0] / max(len(rows), 1))
    signs = random.choice([-size, size], (SKETCH_ROWS, len(rows)))
    state.spread = (state.spread + signs @ offsets).astype(np.float32)


def recalled(state: BatchState, batch: Batch, weights: Weights, label_counts: Array) -> BatchState:
    """Return a copy of the state for the batch's columns, with guesses for what is not recorded.

    ``weights`` are `Batch.narrowed`. Files before format 3 have no counts, and before 4 no centres.
    """
    past = replace(
        state,
        sizes=state.sizes[batch.columns],
        counts=state.counts[batch.columns],
        fitted_counts=state.fitted_counts[batch.columns],
        squares=state.squares[batch.columns],
        peaks=state.peaks[batch.columns],
    )
    # A feature with weights and no count is taken to have been as common as it is in the batch.
    is_unrecorded = (past.counts == 0) & weights["emission"].any(axis=1)
    if is_unrecorded.any():
        sizes, counts = batch.data.features.column_sums()
        growth = max(state.n_nodes / batch.n_nodes, 1)
        past.sizes[is_unrecorded] = growth * sizes[is_unrecorded]
        past.counts[is_unrecorded] = growth * counts[is_unrecorded]
    if state.n_nodes and not state.n_dense and n_dense_columns(batch.data):
        past.centres, past.spread = _guessed_dense_columns(past, batch, weights, label_counts)
    return past


def _guessed_dense_columns(
    past: BatchState, batch: Batch, weights: Weights, label_counts: Array
) -> tuple[Array, Array]:
    """Return ``centres`` that lie where the weights say, and a ``spread`` like the batch's."""
    k = n_dense_columns(batch.data)
    has_intercept = bool(past.height)
    X = _as_array(_first_columns(batch.data.features, k)[:SKETCHED])
    mean_squares = past.sizes[:k] / past.n_nodes
    largest = np.sqrt(mean_squares * past.counts[:k] / past.n_nodes)  # by Cauchy and Schwarz
    mean = np.where(batch.is_centred[:k], 0, X.mean(axis=0).clip(-largest, largest))
    variances = np.maximum(mean_squares - mean**2, LEAST_VARIANCE * mean_squares)
    variances[:has_intercept] = 0

    directions = weights.by_label(weights["emission"][:k]).T
    directions -= directions.mean(axis=0)
    deviations = np.sqrt(directions**2 @ variances).clip(1e-30)
    shifts = CENTRE_DISTANCE * directions * variances / deviations[:, None]
    centres = mean + shifts - label_counts @ shifts / max(label_counts.sum(), 1)

    # The batch shows the correlations. Independent noise makes up the variance that it lacks.
    random = np.random.default_rng(0)
    offsets = X - X.mean(axis=0)
    lacking = (variances - offsets.var(axis=0)).clip(0)
    spread = random.choice([-1, 1], (SKETCH_ROWS, len(X))) @ offsets / np.sqrt(len(X))
    spread += random.normal(size=(SKETCH_ROWS, k)) * np.sqrt(lacking)
    # Along the batch's own mean, which is where a new label pulls, the past may well reach further.
    # That goes twice for a column whose mean is only guessed from it.
    reach = REACH * (X.mean(axis=0) + mean) * (variances > 0)
    spread += random.normal(size=(SKETCH_ROWS, 1)) * reach
    return centres.astype(np.float32), (spread * np.sqrt(past.n_nodes)).astype(np.float32)


def _members(data: Dataset) -> Matrix:
    """Flag each node's labels, in a CSR matrix of shape (n_nodes, m)."""
    targets = data.targets
    if data.kind == "chains":
        targets = Targets.of_numbers(data.labels, targets.numbers)
    return targets.matrix().astype(np.float32)


def _first_columns(X: Rows, k: int) -> Matrix:
    if X.dense is not None and X.dense.shape[1] >= k:
        return X.dense[:, :k]
    return X.tocsr()[:, :k]


def _as_array(X: Matrix) -> Array:
    return X if isinstance(X, np.ndarray) else np.asarray(X.toarray())
