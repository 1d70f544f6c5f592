"""A way out of a random start, for labels that truly lie in few dimensions.

In two or three dimensions labels cannot pass each other, so gradient steps keep whatever order the
random start put them in. Where labels need more dimensions than they get, as in text, a random
start does better than this guess, so it is then not made.
"""

import numpy as np
from scipy import sparse

from ..core.contraction import merge
from ..core.label_vectors import unit_columns
from ..core.mixed import Mixed
from ..core.types import Array
from .problem import Problem

# The share of the labels' spread that d dimensions must explain.
_EXPLAINED = 0.85


def low_rank_guess(problem: Problem, A: Array) -> Array | None:
    """Embed the labels' mean features in ``A``'s shape, or return None if they do not fit."""
    if problem.structure.n_labels:  # a sample is no example of any one label
        return None
    d, m = A.shape
    X = problem.corpus.features
    X = X.tocsr() if isinstance(X, Mixed) else X
    nodes = problem.tally(problem.labels)[0]._replace(features=X)
    counts = np.bincount(problem.labels, nodes.weights, m)
    if 2 * d > m or not counts.all():
        return None
    means = sparse.diags(1 / counts) @ sparse.csr_matrix(merge(nodes, m).features)
    if isinstance(X, np.ndarray):
        energy = np.einsum("ij,ij->j", X, X, dtype=np.float64)
    else:  # not X.power(2), which would sort the user's matrix in place
        energy = np.bincount(X.indices, np.square(X.data, dtype=np.float64), X.shape[1])
    means = means @ sparse.diags(1 / np.sqrt(energy + np.median(energy) + 1e-300))
    centring = np.eye(m) - 1 / m
    products = centring @ (means @ means.T).toarray() @ centring
    lengths = np.sqrt(np.abs(products.diagonal())) + 1e-150  # so that each label counts alike
    values, vectors = np.linalg.eigh(products / np.outer(lengths, lengths))
    if not values[-d:].sum() > _EXPLAINED * values.sum() > 0:
        return None
    guess = vectors[:, -d:].T
    if np.linalg.norm(guess, axis=0).min() < 1e-8:
        return None
    # Rotated towards A, which changes no score and spares the warm start of w.
    left, _, right = np.linalg.svd(A @ guess.T)
    return unit_columns(left @ right @ guess)
