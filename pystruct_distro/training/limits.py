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
