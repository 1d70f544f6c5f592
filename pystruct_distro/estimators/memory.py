"""Refusing a job that cannot fit in memory, before it starts."""

from scipy import sparse

from ..core.memory import gigabytes, memory_limit
from ..core.types import Matrix

# The live weights, the best and the trial solutions, and the float64 vector at the end.
_WEIGHT_COPIES = 5
# Losses, cosines and transitions, mostly in float64.
_BYTES_PER_LABEL_PAIR = 48
_BYTES_PER_LABEL_TRIPLE = 16
# A value and an index, in the caller's matrix and in the learner's.
_BYTES_PER_ENTRY = 16
# Dual variables and indices.
_BYTES_PER_NODE = 200


def check_training_fits(X: Matrix, d: int, m: int, order: int) -> None:
    """Raise if training on the stacked features ``X`` would need more memory than there is."""
    n_nodes, n_features = map(int, X.shape)
    entries = int(X.nnz if sparse.issparse(X) else X.size)
    needed = (
        4 * _WEIGHT_COPIES * int(d) * n_features
        + _BYTES_PER_LABEL_PAIR * m**2
        + _BYTES_PER_LABEL_TRIPLE * m**3 * (order == 2)
        + _BYTES_PER_ENTRY * entries
        + _BYTES_PER_NODE * n_nodes
    )
    if needed > memory_limit():
        raise ValueError(
            f"training needs about {gigabytes(needed)} of memory for {n_features:,} features, "
            f"{m:,} labels and {d:,} dimensions, but there is {gigabytes(memory_limit())}. "
            "Lower the rank, or use fewer features or less data"
        )
