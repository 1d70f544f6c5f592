"""How alike labels are, by their examples and by their names, and vectors that say so.

Weights with the label vectors ``A`` have the prior covariance ``K = A.T @ A`` across labels. So
``K`` should be high for labels that behave alike. Descending the training objective does not find
that: it mostly pushes labels apart. Here ``K`` is estimated first, and ``A`` is its square root.

Every estimate is an (m, m) matrix of cosines, taken after the mean over labels is removed, since
what all labels share decides nothing. The shares were chosen on the dev sets of five tagging tasks,
banking77, clinc150 and 20 Newsgroups together.
"""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from ...core.corpus import Corpus
from ...core.types import Array, Matrix
from ...labels.vectors import random_vectors, unit_columns

#: The share of the likeness that comes from rare features: the same stems, endings or rare words.
RARE = 0.45
#: The share from mean features: the same common words, or pixels.
MEAN = 0.3
#: The share from the labels before and after: the same place in a sentence.
NEIGHBOURS = 0.25
#: Few examples make a label seem unlike all others. This much of each eigenvalue is taken for that.
NOISE = 0.6
#: Where each label is set against the rest, a direction that all share gets this eigenvalue.
COMMON = 4.0
#: Vectors that are cut short get a random part of this length, so that no two labels merge.
RANDOM_LENGTH = 0.2
#: The random share of a vector's squared length in `spread`. With less, similar labels start
#: too close, which costs 0.3 points on 20 Newsgroups; with more, they share too little.
MIXED_SHARE = 0.5
#: In fewer dimensions than this, labels are crowded and can hardly undo a random order.
LOW_RANK = 10
# Singular values and unit columns are imposed in turn this often, by when both nearly hold.
_RESHAPINGS = 10
# A cut keeps more of a common label's vector: its weight is its count to this power.
_COUNT_POWER = 0.15
# Mean counts of words are weighted by their idf to this power.
_IDF_POWER = 3
# With n examples a label, one over n to this power of an estimate is put down to chance.
_TRUST_POWER = 1.5
# A mistake between unrelated labels costs this much.
_FULL_COST = 1.25
# Labels in one block of a product, and the most whose eigenvectors are found exactly.
_BLOCK = 500


def memberships(corpus: Corpus, Y: Array, m: int, weights: Array | None = None) -> Matrix:
    """Return each label's weight in each row of features, as CSR of shape (m, n_rows).

    ``Y`` has a label for each row, or -1 for none; or for sets, a 0 or 1 for each row and label.
    """
    n = corpus.features.shape[0]
    if len(Y) == n:
        rows = np.flatnonzero(Y >= 0)
        labels = Y[rows]
    else:
        rows, labels = Y.reshape(n, m).nonzero()
    each = np.ones(n) if weights is None else weights.repeat(np.diff(corpus.kinds[0].offsets))
    members = sparse.csr_matrix((each[rows], (labels, rows)), (m, n), dtype=np.float32)
    members.eliminate_zeros()
    return members


def of_examples(corpus: Corpus, members: Matrix, are_vectors: bool = False) -> Array:
    """Estimate the labels' likeness from their `memberships`. One with no example is like none.

    If the samples ``are_vectors``, their means say all.
    """
    X = corpus.features
    counts = np.asarray(members.sum(axis=1)).ravel()
    sums = members @ X._replace(dense=None).tocsr()
    if X.dense is not None:
        dense = sparse.csr_matrix(members @ X.dense)
        dense.resize(sums.shape)
        sums = sums + dense
    seen = counts > 0
    means = sparse.diags(1 / np.where(seen, counts, 1)) @ sums
    if len(corpus.kinds) == 1 and not are_vectors and 2 * (X.values >= 1).sum() > X.nnz:
        # Words that are only counted would make labels alike for sharing "the" and "what".
        idf = 1 + np.log(X.shape[0] / X.column_sums()[1].clip(1))
        means = means @ sparse.diags(idf**_IDF_POWER)
    K = MEAN * _centred_cosines(means, seen)
    if are_vectors:
        return _cosines(K)
    # Features that every label has, as in an image, say nothing by being there.
    rare = _by_rarity(sums, 0.25)
    K += RARE * rare.nnz / max(sums.nnz, 1) * _centred_cosines(_unit_rows(rare), seen)
    if len(corpus.kinds) > 1 and corpus.kinds[1].nodes.shape[1] == 2:
        first, second = corpus.kinds[1].nodes.T
        by_node = members.T.tocsr()
        pairs = by_node[first].T @ by_node[second].sign()
        around = sparse.hstack([_unit_rows(_by_rarity(side, 0.5)) for side in (pairs, pairs.T)])
        K += NEIGHBOURS * _centred_cosines(around, seen)
    return _cosines(K)


def of_names(attributes: Matrix) -> Array:
    """Estimate the labels' likeness from the (m, n) table of the attributes in their names."""
    rows = _unit_rows(_by_rarity(attributes, 1.0))
    return _centred_cosines(rows, np.diff(rows.indptr) > 0)


def agreement(names: Array, examples: Array, errors: float = -2) -> float:
    """Return how well two estimates correlate over pairs of labels, plus some standard errors.

    The correlation is about 0.4 for names that spell out real attributes, and 0 for names dealt at
    random. By default the result is the least that it can well be.
    """
    both = np.flatnonzero(names.diagonal() * examples.diagonal())
    both = both[:: 1 + len(both) // (2 * _BLOCK)]
    pairs = np.triu_indices(len(both), 1)
    first, second = (K[np.ix_(both, both)][pairs] for K in (names, examples))
    if len(first) < 3 or not min(first.std(), second.std()) > 1e-6:
        return float(errors > 0)
    return max(float(np.corrcoef(first, second)[0, 1]) + errors / np.sqrt(len(first)), 0.0)


def trusted(K: Array, n_examples: float) -> Array:
    """Fade an estimate that rests on so many examples a label. One shows nothing but itself."""
    faded: Array = K * np.float32(1 - max(n_examples, 1) ** -_TRUST_POWER)
    np.fill_diagonal(faded, K.diagonal())
    return faded


def embedded(
    K: Array, d: int, counts: Array, seed: int, unshared: float, common: bool, noisy: bool = True
) -> Array:
    """Return (d, m) unit vectors whose cosines come near an estimate.

    Parameters
    ----------
    K : ndarray of shape (m, m)
    d : int
    counts : ndarray of shape (m,)
        How often each label occurs.
    seed : int
    unshared : float
        The share of a vector's squared length that no other label's has, if d is m.
    common : bool
        Whether scores are compared with zero, so that all labels need a direction in common.
    noisy : bool, default=True
        Whether the estimate has the `NOISE` that sparse features bring.
    """
    m = len(K)
    values, axes = _leading_axes(K, d, counts)
    # Where a cut removes the noise, the dimensions that it leaves are all needed.
    noise = noisy * (min(NOISE, values.min() / 2) if d < m else NOISE)
    shared = _unit((axes * np.sqrt((values - noise).clip(0))).T)
    together = COMMON / m * common
    if d < m:
        shared += RANDOM_LENGTH * random_vectors(d, m, seed)
        if common:
            shared[values.argmin()] = np.sqrt(together)
        return unit_columns(shared)
    cosines = (1 - unshared) * shared.T @ shared + unshared * np.eye(m) + together
    values, axes = np.linalg.eigh(cosines)
    return unit_columns(axes * np.sqrt(values) @ axes.T)


def spread(K: Array, d: int, counts: Array, seed: int, common: bool, mixed: bool = False) -> Array:
    """Return (d, m) unit vectors for a rank that is imposed.

    A plain cut to the d leading directions of ``K`` merges the very labels that are hardest to tell
    apart. So the vectors get a random part, and are then given those directions' eigenvalues again:
    no dimension is wasted, and none is spent on what all labels share.

    Parameters
    ----------
    K, d, counts, seed, common
        As for `embedded`.
    mixed : bool, default=False
        Give the labels that have examples the `MIXED_SHARE`. Only learning can put that to use.
    """
    values, axes = _leading_axes(K, d, counts)
    lengths = np.sqrt(values.clip(NOISE))
    random_share = np.full(len(K), RANDOM_LENGTH**2)
    if mixed:
        mixed_share = MIXED_SHARE * min(d / LOW_RANK, 1) ** 2
        random_share[counts > 0] = max(mixed_share, RANDOM_LENGTH**2)
    informed = _unit((axes * lengths).T)
    drawn = random_vectors(d, len(K), seed)
    A = informed * np.sqrt(1 - random_share) + drawn * np.sqrt(random_share)
    singular_values = np.sort(lengths)[::-1]
    for _ in range(_RESHAPINGS):
        left, _, right = np.linalg.svd(A - A.mean(axis=1, keepdims=True), full_matrices=False)
        A = _unit(left * singular_values @ right)
    if common:  # it takes the weakest direction, which may have been all that parted two labels
        A = left.T @ A + RANDOM_LENGTH * drawn
        A[-1] = np.sqrt(COMMON / len(K))
    return unit_columns(A)


def distance_costs(A: Array) -> Array:
    """Return the hinge's (m, m) costs, in which a mistake costs more the further off its vector is.

    Labels that share most of their weights are then not forced a whole margin apart.
    """
    V = A.astype(np.float32)
    costs = V.T @ V
    costs -= 1
    costs *= -_FULL_COST
    np.fill_diagonal(np.maximum(costs, 0.01, out=costs), 0)
    return costs


def _leading_axes(K: Array, d: int, counts: Array) -> tuple[Array, Array]:
    """Return the d largest eigenvalues and their (m, d) eigenvectors."""
    weights = (1.0 + counts) ** (_COUNT_POWER * (d < len(K)))
    weights = (weights / np.sqrt(np.mean(weights**2))).astype(np.float32)
    K = K * weights
    K *= weights[:, None]
    if d < len(K) > _BLOCK:
        axes, values, _ = randomized_svd(K, d, n_oversamples=d // 2 + 5, n_iter=3, random_state=0)
        return values, axes.astype(np.float64)
    values, axes = np.linalg.eigh(K.astype(np.float64))
    axes = axes[:, -d:]
    # An eigenvector's sign is arbitrary, and rounding could flip it.
    return values[-d:], axes * np.where(np.sqrt(np.arange(len(K))) @ axes < 0, -1, 1)


def _unit(columns: Array) -> Array:
    """Scale columns to length 1, but leave those of labels that are like none near zero."""
    return np.asarray(columns / (np.linalg.norm(columns, axis=0) + 1e-6))


def _by_rarity(table: Matrix, power: float) -> Matrix:
    """Damp the sums in an (m, n) table, and weigh each column by how few labels have it."""
    table = sparse.csr_matrix(table, dtype=np.float32, copy=True)
    table.eliminate_zeros()
    m = np.count_nonzero(np.diff(table.indptr))
    rarity = np.log(max(m, 1) / np.bincount(table.indices, minlength=table.shape[1]).clip(1))
    table.data = np.sign(table.data) * np.abs(table.data) ** power * rarity[table.indices]
    table.eliminate_zeros()
    return table


def _unit_rows(table: Matrix) -> Matrix:
    lengths = np.sqrt(table.multiply(table) @ np.ones(table.shape[1]))
    return sparse.diags(1 / np.where(lengths > 0, lengths, 1)) @ table


def _centred_cosines(table: Matrix, known: Array) -> Array:
    """Return the cosines between the ``known`` rows of a table, less their mean; 0 for others."""
    table = sparse.csr_matrix(table, dtype=np.float64)
    m = table.shape[0]
    table.data /= np.abs(table.data).max(initial=1e-300)
    # Columns that many labels have are quicker dense, and lose no precision if centred first.
    common = np.bincount(table.indices, minlength=table.shape[1]) > m / 8
    dense, rest = table[:, common].toarray(), table[:, ~common]
    shares = known / max(known.sum(), 1)
    dense -= shares @ dense
    mean = shares @ rest
    columns = rest.T.tocsr()
    along = rest @ mean
    K = np.empty((m, m), np.float32)
    for start in range(0, m, _BLOCK):
        rows = slice(start, start + _BLOCK)
        products = dense[rows] @ dense.T + (rest[rows] @ columns).toarray()
        K[rows] = (products - along[rows, None] - along + mean @ mean) * known * known[rows, None]
    return _cosines(K)


def _cosines(products: Array) -> Array:
    """Scale inner products in place, so that each label's with itself is 1, or else 0."""
    squares = products.diagonal().copy()
    scales = (squares > 1e-12) / np.sqrt(squares.clip(1e-12))
    products *= scales
    products *= scales[:, None]
    return products
