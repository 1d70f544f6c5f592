"""Noticing, before training starts, a job that is too large."""

from ..core.memory import require_memory
from ..core.rows import Rows

# The live weights, the last round's, and the best on a dev set or a second thread's.
_WEIGHT_COPIES = 3
# Losses, cosines and transitions, mostly in float64.
_BYTES_PER_LABEL_PAIR = 48
_BYTES_PER_LABEL_TRIPLE = 16
# A value and an index, in the caller's matrix and in the learner's.
_BYTES_PER_ENTRY = 16
# Dual variables and indices.
_BYTES_PER_NODE = 200
# For sets of labels: the flags, the scores, and the dual variables with their copies.
_BYTES_PER_SAMPLE_AND_LABEL = 64
# With sparse weights, fitted to measured peaks: an entry's copies by row and by column,
_BYTES_PER_SPARSE_ENTRY = 24
# its copies in each fold, which are all held at once,
_BYTES_PER_FOLD_ENTRY = 16
# and a feature's weights in each fold's models.
_BYTES_PER_FOLD_FEATURE = 150
# A sample's labels, weights and places in the folds, and the weights that its labels bring.
_BYTES_PER_SPARSE_ROW = 500
# A weight in the model so far, and while a batch's are merged in.
_BYTES_PER_SPARSE_WEIGHT = 48
# A label's relatives of each kind, and their copies in its vector.
_BYTES_PER_LABEL = 1500
# A dense column's float32 copies, for each sample and each label.
_BYTES_PER_DENSE_VALUE = 24


def check_sparse_training_fits(
    X: Rows, m: int, n_dense: int, n_weights: int = 0, n_folds: int = 0
) -> None:
    """Raise if adding the rows ``X`` to ``n_weights`` sparse weights would not fit in memory."""
    n = X.shape[0]
    per_fold = _BYTES_PER_FOLD_ENTRY * len(X.values) + _BYTES_PER_FOLD_FEATURE * X.width
    needed = (
        _BYTES_PER_SPARSE_ENTRY * len(X.values)
        + per_fold * max(n_folds, 1)  # the final model takes as much as a fold
        + _BYTES_PER_SPARSE_ROW * n
        + _BYTES_PER_SPARSE_WEIGHT * n_weights
        + _BYTES_PER_LABEL * m
        + _BYTES_PER_DENSE_VALUE * (n + m) * n_dense
    )
    what = f"training on {n:,} samples and names, with {m:,} labels,"
    require_memory(needed, what, "Give the samples to partial_fit in batches")


def check_label_sets_fit(n: int, m: int) -> None:
    """Raise if the dense solvers could not hold a variable for each of n samples and m labels."""
    require_memory(_BYTES_PER_SAMPLE_AND_LABEL * n * m, f"a y of shape {n, m}", "Use partial_fit")


def check_training_fits(X: Rows, d: int, m: int, order: int) -> None:
    """Raise if training on the stacked features ``X`` would need more memory than there is."""
    n_nodes, n_features = map(int, X.shape)
    entries = X.nnz
    needed = (
        4 * _WEIGHT_COPIES * int(d) * n_features
        + _BYTES_PER_LABEL_PAIR * m**2
        + _BYTES_PER_LABEL_TRIPLE * m**3 * (order == 2)
        + _BYTES_PER_ENTRY * entries
        + _BYTES_PER_NODE * n_nodes
    )
    sizes = f"{n_features:,} features, {m:,} labels and {d:,} dimensions"
    advice = "Lower the rank, or use fewer features or less data"
    require_memory(needed, f"training with {sizes}", advice)
